//go:build linux

package limits_test

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
)

// chartOf packs a chart with so many files of 1 MiB, which either do not compress or are all zeros.
func chartOf(files int, random bool) func(*os.File) error {
	return func(file *os.File) error {
		compressor := gzip.NewWriter(file)
		archive := tar.NewWriter(compressor)
		add := func(name string, content []byte) error {
			err := archive.WriteHeader(&tar.Header{Name: "big/" + name, Mode: 0o644, Size: int64(len(content))})
			_, writeErr := archive.Write(content)
			return errors.Join(err, writeErr)
		}
		err := errors.Join(add("Chart.yaml", []byte("{apiVersion: v2, name: big, version: 1.0.0}")), add("templates/a.yaml", []byte(thing)))
		noise, content := rand.NewChaCha8([32]byte{}), make([]byte, mib)
		for i := range files {
			if random {
				_, _ = noise.Read(content) // it cannot fail
			}
			err = errors.Join(err, add(fmt.Sprint("files/", i), content))
		}
		return errors.Join(err, archive.Close(), compressor.Close())
	}
}

func TestChartLimits(t *testing.T) {
	const renderChart = "render --cluster east -f ARCHIVE"
	for _, tr := range []trial{
		{"archive within 16 MiB", renderChart, chartOf(15, true), ""},
		{"archive past 16 MiB", renderChart, chartOf(16, true), "limit of 16 MiB"},
		{"archive that unpacks to more than Helm allows", renderChart, chartOf(120, false), "larger than the maximum size"},
	} {
		t.Run(tr.name, tr.run)
	}
}
