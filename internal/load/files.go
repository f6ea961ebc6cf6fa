package load

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

const stdinName = "<stdin>"

func (l *loader) readPath(path string) {
	if path == "-" {
		l.readStdin()
		return
	}
	l.sources = append(l.sources, path)
	info, err := os.Stat(path)
	switch {
	case path == "":
		l.fail("-f", "the file name is empty")
	case err != nil && strings.Contains(path, "://"):
		l.fail(path, "only local files are read; download it, or pipe it to -f -")
	case err != nil && strings.Contains(path, ","):
		l.fail(path, "%v; to name several files, repeat -f", withoutPath(err))
	case err != nil:
		l.fail(path, "%v", withoutPath(err))
	case isKustomization(path) && !info.IsDir():
		l.fail(path, "this is a kustomization; build it with -k %s", filepath.Dir(path))
	case chart.IsFolder(path) || chart.IsArchive(path) && !info.IsDir():
		l.noteChart(path, true)
	case filepath.Base(path) == "Chart.yaml":
		l.fail(path, "this is part of a Helm chart; give its folder, with -f %s", filepath.Dir(path))
	case !info.IsDir():
		l.readFile(path, info)
	case l.readFolder(path, nil):
	case l.Recursive:
		l.fail(path, "the folder has no .yaml, .yml or .json files")
	default:
		l.fail(path, "the folder has no .yaml, .yml or .json files; to read its subfolders too, add -R")
	}
}

func (l *loader) readStdin() {
	if l.Stdin == nil {
		l.fail(stdinName, "there is no standard input")
	} else if !l.visited["-"] {
		l.visited["-"] = true
		l.sources = append(l.sources, stdinName)
		l.read(stdinName, l.Stdin, 0)
	}
}

// readFolder tells whether it found any file. Above are the folders that it lies in, to which a link may lead back.
func (l *loader) readFolder(folder string, above []fs.FileInfo) (found bool) {
	entries, err := os.ReadDir(folder)
	self, statErr := os.Stat(folder)
	if err = errors.Join(err, statErr); err != nil {
		l.fail(folder, "%v", withoutPath(err))
		return true
	}
	if slices.ContainsFunc(above, func(info fs.FileInfo) bool { return os.SameFile(info, self) }) {
		return false
	}
	for _, entry := range entries {
		// Hidden names are those of editors' locks, .git, and the inner folders of a mounted volume.
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		info, err := os.Stat(path)
		switch {
		case err == nil && (chart.IsFolder(path) || chart.IsArchive(path) && info.Mode().IsRegular()):
			l.noteChart(path, false)
			found = true
		case err == nil && info.IsDir() && !l.Recursive:
			l.subfolders = append(l.subfolders, path)
		case err == nil && info.IsDir():
			found = l.readFolder(path, append(above, self)) || found
		case isKustomization(path):
			l.warn(path, "the kustomization is passed over; to build it, use -k %s", folder)
		case !hasDataExtension(path):
		case err != nil:
			l.fail(path, "%v", withoutPath(err))
			found = true
		case info.Mode().IsRegular():
			l.readFile(path, info)
			found = true
		}
	}
	return found
}

func hasDataExtension(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

func isKustomization(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// warnOfSubfolders runs once all paths are read, since a subfolder may have been named as well.
func (l *loader) warnOfSubfolders() {
	for _, folder := range l.subfolders {
		if l.holdsUnread(folder) {
			l.warn(folder, "the subfolder holds manifests, but is passed over; to read it, add -R")
		}
	}
}

// holdsUnread looks only so far, since the folder may be a large tree that has nothing to do with the input.
func (l *loader) holdsUnread(folder string) (found bool) {
	const maxEntries, maxFileSize = 1000, 1 << 20
	entries, tree := 0, os.DirFS(folder)
	_ = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch entries++; {
		case found || entries > maxEntries:
			return fs.SkipAll
		case err != nil || name == ".":
		case strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case hasDataExtension(name) && !isKustomization(name) && !l.visited[realPath(filepath.Join(folder, name))]:
			if info, err := fs.Stat(tree, name); err == nil && info.Mode().IsRegular() {
				if found = info.Size() > maxFileSize; !found {
					text, _ := fs.ReadFile(tree, name)
					found = bytes.Contains(text, []byte("apiVersion")) && bytes.Contains(text, []byte("metadata"))
				}
			}
		}
		return nil //nolint:nilerr // what cannot be read is no input
	})
	return found
}

// realPath identifies a file. A pipe such as /dev/fd/63 has no real path, and is known by its name alone.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
			return resolved
		}
	}
	return path
}

func (l *loader) readFile(path string, info fs.FileInfo) {
	identity := realPath(path)
	if l.visited[identity] {
		return
	}
	l.visited[identity] = true
	file, err := os.Open(path) //nolint:gosec // reading the user's files is the point
	if err != nil {
		l.fail(path, "%v", withoutPath(err))
		return
	}
	defer func() { _ = file.Close() }() // nothing was written
	l.read(path, file, info.Size())
}

func (l *loader) read(name string, from io.Reader, size int64) {
	if !l.fits(name, size) {
		return
	}
	raw := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	size, err := raw.ReadFrom(io.LimitReader(from, l.room+1))
	if err != nil {
		l.fail(name, "%v", withoutPath(err))
		return
	}
	if !l.fits(name, size) {
		return
	}
	l.room -= size
	text, fault := DecodeText(raw.Bytes())
	if fault == nil {
		fault = findOversize(text)
	}
	if fault != nil {
		l.failSyntax(name, fault)
		return
	}
	for document := range yamljson.Documents(text) {
		l.failSyntax(name, slices.Concat(document.Errors, miscasedKeys(document))...)
		if len(document.Errors) == 0 {
			l.readPage(&page{file: name, document: document}, document.Value)
		}
	}
}

// fits reports the first file that is over the limit, and refuses all that follow.
func (l *loader) fits(name string, size int64) bool {
	if l.room >= 0 && size > l.room {
		l.fail(name, "the input is over the limit of %d MiB; split it between several commands", MaxInput>>20)
		l.room = -1
	}
	return l.room >= 0
}

func (l *loader) failSyntax(file string, faults ...*yamljson.Error) {
	slices.SortStableFunc(faults, func(a, b *yamljson.Error) int { return a.Line - b.Line })
	for _, fault := range faults {
		l.fail((&page{file: file}).source(fault.Line), "%s", fault.Message)
	}
}

// withoutPath drops the operation and path from a file error, since the message starts with the path.
func withoutPath(err error) error {
	if pathErr, is := errors.AsType[*fs.PathError](err); is {
		return pathErr.Err
	}
	return err
}
