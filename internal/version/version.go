// Package version says which build of Atoll this is.
package version

import (
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
)

// Unknown is the version of a build that the Go command could not name, such as one by 'go run'.
const Unknown = "devel"

// These take the place of what the Go command records:
//
//	go build -ldflags '-X github.com/atoll-fleet/atoll/internal/version.version=v1.2.3' ./cmd/atoll
var version, commit string

// Info describes a build. Its JSON is the output of 'atoll version -o json'.
type Info struct {
	// Version is a tag such as v1.2.3, a pseudo-version for a commit between tags, or Unknown.
	// It ends in +dirty if the checkout had uncommitted changes.
	Version string `json:"version"`
	Commit  string `json:"commit,omitempty"`
	// Kubernetes is the release whose libraries are linked.
	Kubernetes string `json:"kubernetes,omitempty"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
}

// Get describes the running program.
func Get() Info { return running() }

var running = sync.OnceValue(func() Info {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		build = &debug.BuildInfo{}
	}
	return describe(build, version, commit)
})

func describe(build *debug.BuildInfo, version, commit string) Info {
	info := Info{Version: version, Commit: commit, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info.Version == "" {
		info.Version = build.Main.Version
	}
	if info.Version == "" || info.Version == "(devel)" {
		info.Version = Unknown
	}
	for _, setting := range build.Settings {
		if setting.Key == "vcs.revision" && info.Commit == "" {
			info.Commit = setting.Value
		}
	}
	for _, module := range build.Deps {
		// The libraries of Kubernetes 1.x.y are tagged v0.x.y.
		if rest, ok := strings.CutPrefix(module.Version, "v0."); ok && module.Path == "k8s.io/apiserver" {
			info.Kubernetes = "v1." + rest
		}
	}
	return info
}
