package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
)

// Local is a chart from a folder or a file.
type Local struct {
	Name, Version, Digest string
	Archive               []byte
}

// IsFolder tells whether a folder is a chart's.
func IsFolder(path string) bool {
	info, err := os.Stat(filepath.Join(path, "Chart.yaml"))
	return err == nil && info.Mode().IsRegular()
}

// IsArchive goes by the name of a file.
func IsArchive(path string) bool {
	path = strings.ToLower(path)
	return strings.HasSuffix(path, ".tgz") || strings.HasSuffix(path, ".tar.gz")
}

// FolderName returns the name of the chart in a folder without reading the rest, or "".
func FolderName(path string) string {
	var metadata struct{ Name string }
	text, _ := os.ReadFile(filepath.Join(path, "Chart.yaml")) // ReadLocal reports what is wrong
	_ = yaml.Unmarshal(text, &metadata)
	return metadata.Name
}

// ReadLocal reads a chart's folder, without what its .helmignore names, or its archive.
func ReadLocal(path string) (Local, error) {
	read := readArchive
	if IsFolder(path) {
		read = packFolder
	}
	archive, err := read(path)
	if err != nil {
		return Local{}, err
	}
	return NewLocal(archive)
}

// NewLocal describes an archive.
func NewLocal(archive []byte) (Local, error) {
	loaded, err := Load(archive)
	if err != nil {
		return Local{}, err
	}
	return Local{loaded.Name(), loaded.Metadata.Version, fleet.Digest(archive), archive}, nil
}

func readArchive(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	archive, err := io.ReadAll(io.LimitReader(file, payload.MaxArchive+1))
	return archive, errors.Join(err, file.Close())
}

// packFolder, unlike 'helm package', gives the same bytes for the same files, so applying a folder again changes nothing.
func packFolder(path string) ([]byte, error) {
	loaded, err := loader.LoadDir(path)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, file := range slices.SortedFunc(slices.Values(loaded.Raw), func(a, b *common.File) int { return strings.Compare(a.Name, b.Name) }) {
		if strings.HasPrefix(file.Name, ".git/") {
			continue
		}
		if err := archive.WriteHeader(&tar.Header{Name: loaded.Name() + "/" + file.Name, Mode: 0o644, Size: int64(len(file.Data))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.Data); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(archive.Close(), compressor.Close()); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}
