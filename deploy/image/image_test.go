package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/content/oci"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func programFor(architecture string) program {
	return program{[]byte("a program for " + architecture), ocispec.Platform{OS: "linux", Architecture: architecture}}
}

func archiveOf(t *testing.T, programs ...program) []byte {
	name, err := reference.ParseDockerRef("example.com/atoll:1")
	must(t, err)
	var archive bytes.Buffer
	_, err = writeArchive(&archive, name.(reference.NamedTagged), programs)
	must(t, err)
	return archive.Bytes()
}

// Another library reads the archive, and checks each digest and size as it does.
func TestArchiveHoldsANonRootImageForEachArchitecture(t *testing.T) {
	programs := []program{programFor("amd64"), programFor("arm64")}
	archive := archiveOf(t, programs...)
	if !bytes.Equal(archive, archiveOf(t, programs...)) {
		t.Error("two builds differ")
	}
	path := filepath.Join(t.TempDir(), "atoll.tar")
	must(t, os.WriteFile(path, archive, 0o600))
	store, err := oci.NewFromTar(t.Context(), path)
	must(t, err)
	fetch := func(blob ocispec.Descriptor) []byte {
		text, err := content.FetchAll(t.Context(), store, blob)
		must(t, err)
		return text
	}
	top, err := store.Resolve(t.Context(), "1")
	must(t, err)
	var index ocispec.Index
	must(t, json.Unmarshal(fetch(top), &index))
	if len(index.Manifests) != len(programs) {
		t.Fatalf("the index has %d images", len(index.Manifests))
	}
	for i, image := range index.Manifests {
		var manifest ocispec.Manifest
		must(t, json.Unmarshal(fetch(image), &manifest))
		var config ocispec.Image
		must(t, json.Unmarshal(fetch(manifest.Config), &config))
		want := programs[i].platform.Architecture
		if config.Config.User != "65532:65532" || config.Architecture != want || image.Platform.Architecture != want {
			t.Errorf("the image for %s has the configuration %+v", want, config)
		}
		layer, files := unpack(t, fetch(manifest.Layers[0]))
		if config.RootFS.DiffIDs[0] != layer {
			t.Errorf("the layer is %s, and the configuration says %s", layer, config.RootFS.DiffIDs[0])
		}
		if got := files[config.Config.Entrypoint[0]]; !bytes.Equal(got, programs[i].content) {
			t.Errorf("the entrypoint for %s is %q", want, got)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files["/etc/ssl/certs/ca-certificates.crt"]) {
			t.Error("the image trusts no authority")
		}
	}
}

func unpack(t *testing.T, compressed []byte) (digest.Digest, map[string][]byte) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	must(t, err)
	plain, err := io.ReadAll(reader)
	must(t, err)
	files := map[string][]byte{}
	for archive := tar.NewReader(bytes.NewReader(plain)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return digest.FromBytes(plain), files
		}
		must(t, err)
		files["/"+header.Name], err = io.ReadAll(archive)
		must(t, err)
	}
}

func TestOnlyStaticLinuxProgramsAreUsable(t *testing.T) {
	for _, c := range []struct {
		os, cgo string
		want    bool
	}{{"linux", "0", true}, {"linux", "1", false}, {"darwin", "0", false}} {
		platform, usable := platformOf(map[string]string{"GOOS": c.os, "CGO_ENABLED": c.cgo, "GOARCH": "arm", "GOARM": "7,softfloat"})
		if usable != c.want || platform.Variant != "v7" {
			t.Errorf("%+v gives %+v, %t", c, platform, usable)
		}
	}
}

func TestAFailureLeavesNoArchive(t *testing.T) {
	for args, want := range map[string]string{
		"--binary main.go":              "CGO_ENABLED=0",
		"--version 1":                   "v1.2.3",
		"--tag Atoll":                   "--tag",
		"--binary main.go --arch arm64": "either",
	} {
		dir := t.TempDir()
		err := run(append(strings.Fields(args), "--output", filepath.Join(dir, "atoll.tar")), io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", args, err, want)
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%s left %v", args, left)
		}
	}
}
