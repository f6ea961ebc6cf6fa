package main

import (
	"fmt"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/atoll-fleet/atoll/deploy/internal/pack"
)

// program is a binary that needs no other file to run.
type program struct {
	content  []byte
	platform ocispec.Platform
}

func buildProgram(architecture, version string) (program, error) {
	built, err := pack.Build(pack.Atoll, "linux", architecture, version)
	platform, _ := platformOf(built.Settings)
	return program{built.Content, platform}, err
}

func readProgram(path string) (program, error) {
	const remedy = "build it with CGO_ENABLED=0 GOOS=linux, or leave out --binary"
	read, err := pack.Read(path)
	if err != nil {
		return program{}, fmt.Errorf("%w; %s", err, remedy)
	}
	platform, usable := platformOf(read.Settings)
	if !usable {
		return program{}, fmt.Errorf("%s was built with GOOS=%s and CGO_ENABLED=%s, so it may not run in an empty image; %s", path, read.Settings["GOOS"], read.Settings["CGO_ENABLED"], remedy)
	}
	return program{read.Content, platform}, nil
}

func platformOf(settings map[string]string) (platform ocispec.Platform, usable bool) {
	platform = ocispec.Platform{OS: settings["GOOS"], Architecture: settings["GOARCH"]}
	if version, _, _ := strings.Cut(settings["GOARM"], ","); version != "" {
		platform.Variant = "v" + version
	}
	return platform, platform.OS == "linux" && settings["CGO_ENABLED"] == "0"
}
