package main

import (
	"bytes"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// program is a binary that needs no other file to run.
type program struct {
	content  []byte
	platform ocispec.Platform
}

// buildProgram leaves out what differs between two checkouts: paths, the build ID and the state of Git.
func buildProgram(architecture string) (_ program, err error) {
	dir, err := os.MkdirTemp("", "atoll-image-")
	if err != nil {
		return program{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	path := filepath.Join(dir, "atoll")
	fmt.Fprintf(os.Stderr, "building for linux/%s; the first time takes some minutes\n", architecture)
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", path, "github.com/atoll-fleet/atoll/cmd/atoll")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return program{}, fmt.Errorf("build for linux/%s: %w", architecture, err)
	}
	return readProgram(path)
}

func readProgram(path string) (program, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return program{}, err
	}
	const remedy = "build it with CGO_ENABLED=0 GOOS=linux, or leave out --binary"
	info, err := buildinfo.Read(bytes.NewReader(content))
	if err != nil {
		return program{}, fmt.Errorf("%s: %w; %s", path, err, remedy)
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	platform, usable := platformOf(settings)
	if !usable {
		return program{}, fmt.Errorf("%s was built with GOOS=%s and CGO_ENABLED=%s, so it may not run in an empty image; %s", path, settings["GOOS"], settings["CGO_ENABLED"], remedy)
	}
	return program{content, platform}, nil
}

func platformOf(settings map[string]string) (platform ocispec.Platform, usable bool) {
	platform = ocispec.Platform{OS: settings["GOOS"], Architecture: settings["GOARCH"]}
	if version, _, _ := strings.Cut(settings["GOARM"], ","); version != "" {
		platform.Variant = "v" + version
	}
	return platform, platform.OS == "linux" && settings["CGO_ENABLED"] == "0"
}
