package pack

import (
	"archive/tar"
	"archive/zip"
	"io"
	"io/fs"
	"strings"
	"time"
)

// File is an entry of an archive. One whose name ends in a slash is a folder.
type File struct {
	Name    string
	Mode    int64
	Content []byte
	// Target makes it a symbolic link.
	Target string
}

// Folder returns the entry for a folder that all may read.
func Folder(name string) File { return File{Name: name + "/", Mode: 0o755} }

// Data returns the entry for a file that all may read.
func Data(name string, content []byte) File { return File{Name: name, Mode: 0o644, Content: content} }

// Executable returns the entry for a file that all may run.
func Executable(name string, content []byte) File {
	return File{Name: name, Mode: 0o755, Content: content}
}

// WriteTar gives every file to root, and one time, so that equal files make equal archives.
func WriteTar(w io.Writer, files []File, modified time.Time) error {
	archive := tar.NewWriter(w)
	for _, f := range files {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: f.Name, Mode: f.Mode, Size: int64(len(f.Content)), ModTime: modified}
		if strings.HasSuffix(f.Name, "/") {
			header.Typeflag = tar.TypeDir
		} else if f.Target != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, f.Target
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.Content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// WriteZip is WriteTar for Windows, and for regular files only.
func WriteZip(w io.Writer, files []File, modified time.Time) error {
	archive := zip.NewWriter(w)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.Name, Method: zip.Deflate, Modified: modified.UTC()}
		header.SetMode(fs.FileMode(f.Mode))
		entry, err := archive.CreateHeader(header)
		if err == nil {
			_, err = entry.Write(f.Content)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}
