// Package charts makes Helm charts for tests, and serves them on loopback.
package charts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"embed"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
)

//go:embed all:shop
var shop embed.FS

// ShopFiles returns the chart "shop", whose values.yaml says what it can be made to do.
func ShopFiles(tb testing.TB, version string) map[string]string {
	tb.Helper()
	folder, err := fs.Sub(shop, "shop")
	check(tb, err)
	files := Files(tb, folder)
	files["Chart.yaml"] = "apiVersion: v2\nname: shop\nversion: " + version + "\n"
	return files
}

// Shop returns the archive of ShopFiles.
func Shop(tb testing.TB, version string) []byte {
	tb.Helper()
	return Archive(tb, ShopFiles(tb, version))
}

// Files reads a chart's folder.
func Files(tb testing.TB, folder fs.FS) map[string]string {
	tb.Helper()
	files := map[string]string{}
	check(tb, fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(folder, path)
		files[path] = string(text)
		return err
	}))
	return files
}

// Archive packs files, by their paths within the chart. The same files give the same bytes.
func Archive(tb testing.TB, files map[string]string) []byte {
	tb.Helper()
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		check(tb, archive.WriteHeader(&tar.Header{Name: "chart/" + path, Mode: 0o644, Size: int64(len(files[path]))}))
		_, err := strings.NewReader(files[path]).WriteTo(archive)
		check(tb, err)
	}
	check(tb, errors.Join(archive.Close(), compressor.Close()))
	return packed.Bytes()
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
