package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/atoll-fleet/atoll/deploy/internal/pack"
)

const (
	checksumsName = "SHA256SUMS"
	homepage      = "https://github.com/atoll-fleet/atoll"
	summary       = "Distribute applications to fleets of clusters"
	description   = `Atoll distributes manifests and Helm charts to fleets of Kubernetes clusters,
each cluster with its own differences. It shows what each cluster will get,
and why, before anything changes. Changes go out in stages and can be undone.
`
)

// target is the program for one platform, and what goes with it.
type target struct {
	os, arch string
	pack.Program
	license []byte
}

// assemble returns every file of a release. The checksums come last.
func assemble(o options, license []byte, build builder) ([]pack.File, error) {
	var files []pack.File
	var downloads []download
	version := o.version
	for _, platform := range o.platforms {
		t := target{license: license}
		t.os, t.arch, _ = strings.Cut(platform, "/")
		var err error
		switch t.Program, err = build(t.os, t.arch, o.version); {
		case err != nil:
			return nil, err
		case t.Version == "":
			return nil, errors.New("the version cannot be taken from Git here; give one with --version")
		case version != "" && t.Version != version:
			return nil, fmt.Errorf("the checkout went from %s to %s during the build; run this again", version, t.Version)
		}
		version = t.Version
		archive, err := t.archive()
		if err != nil {
			return nil, err
		}
		files = append(files, archive)
		downloads = append(downloads, download{os: t.os, arch: t.arch, program: t.programName(), archive: archive})
		if t.os == "linux" {
			deb, err := t.deb(o.maintainer)
			if err != nil {
				return nil, err
			}
			files = append(files, deb)
		}
	}
	manifest, err := krewManifest(version, o.baseURL, downloads)
	files = append(files, manifest)
	return append(files, checksums(files)), err
}

func (t target) programName() string {
	if t.os == "windows" {
		return "atoll.exe"
	}
	return "atoll"
}

// modified is the time of the commit. Without Git it is a fixed one that both tar and zip take without complaint.
func (t target) modified() time.Time {
	if committed, err := time.Parse(time.RFC3339, t.Settings["vcs.time"]); err == nil {
		return committed
	}
	return time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
}

func (t target) archive() (pack.File, error) {
	name := fmt.Sprintf("atoll_%s_%s_%s", strings.TrimPrefix(t.Version, "v"), t.os, t.arch)
	files := []pack.File{pack.Data("LICENSE", t.license), pack.Executable(t.programName(), t.Content)}
	if t.os == "windows" {
		var zipped bytes.Buffer
		err := pack.WriteZip(&zipped, files, t.modified())
		return pack.Data(name+".zip", zipped.Bytes()), err
	}
	content, err := tarball(files, t.modified())
	return pack.Data(name+".tar.gz", content), err
}

func tarball(files []pack.File, modified time.Time) ([]byte, error) {
	var content bytes.Buffer
	compressor := gzip.NewWriter(&content)
	compressor.ModTime = modified
	err := errors.Join(pack.WriteTar(compressor, files, modified), compressor.Close())
	return content.Bytes(), err
}

func checksum(file pack.File) string { return fmt.Sprintf("%x", sha256.Sum256(file.Content)) }

// checksums is in the form that 'sha256sum --check' reads.
func checksums(files []pack.File) pack.File {
	var text []byte
	for _, file := range slices.SortedFunc(slices.Values(files), byName) {
		text = fmt.Appendf(text, "%s  %s\n", checksum(file), file.Name)
	}
	return pack.Data(checksumsName, text)
}

func byName(a, b pack.File) int { return strings.Compare(a.Name, b.Name) }
