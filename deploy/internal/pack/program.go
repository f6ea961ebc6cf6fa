// Package pack builds Atoll and puts files into archives, so that the same source gives the same bytes.
package pack

import (
	"bytes"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/Masterminds/semver/v3"
)

const module = "github.com/atoll-fleet/atoll"

// Atoll is the package of the program that is distributed.
const Atoll = module + "/cmd/atoll"

// Program is a binary, with what the Go command recorded in it.
type Program struct {
	Content []byte
	// Version is the one that 'atoll version' shows. It is empty if there is none.
	Version string
	// Settings has such keys as GOOS, GOARCH and vcs.time.
	Settings map[string]string
}

// CheckVersion checks the value of a flag --version, which may be empty.
func CheckVersion(version string) error {
	number, prefixed := strings.CutPrefix(version, "v")
	if _, err := semver.StrictNewVersion(number); version != "" && (err != nil || !prefixed) {
		return fmt.Errorf("--version %q is not a version such as v1.2.3 or v1.2.3-rc.1", version)
	}
	return nil
}

// Build compiles a main package without what differs between two checkouts of a commit: paths and the build ID.
// An empty version leaves it to the Go command, which takes it from Git.
func Build(main, goos, goarch, version string) (_ Program, err error) {
	dir, err := os.MkdirTemp("", "atoll-build-")
	if err != nil {
		return Program{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	path := filepath.Join(dir, "atoll")
	fmt.Fprintf(os.Stderr, "building for %s/%s; the first time takes some minutes\n", goos, goarch)
	ldflags := "-ldflags=-s -w -buildid= -X " + module + "/internal/version.version=" + version
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=auto", ldflags, "-o", path, main)
	// The builder's own choice of processor must not narrow down where the program runs.
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch, "GOAMD64=v1", "GOARM64=v8.0")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return Program{}, fmt.Errorf("build for %s/%s: %w", goos, goarch, err)
	}
	program, err := Read(path)
	if version != "" {
		program.Version = version
	}
	return program, err
}

// Read reads a binary that Go has built.
func Read(path string) (Program, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Program{}, err
	}
	info, err := buildinfo.Read(bytes.NewReader(content))
	if err != nil {
		return Program{}, fmt.Errorf("%s: %w", path, err)
	}
	program := Program{Content: content, Settings: map[string]string{}}
	if info.Main.Version != "(devel)" {
		program.Version = info.Main.Version
	}
	for _, setting := range info.Settings {
		program.Settings[setting.Key] = setting.Value
	}
	return program, nil
}
