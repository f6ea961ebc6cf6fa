package version

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestTheLinkerOverridesWhatTheGoCommandRecorded(t *testing.T) {
	tagged := debug.BuildInfo{
		Main:     debug.Module{Version: "v1.2.3"},
		Deps:     []*debug.Module{{Path: "k8s.io/apiserver", Version: "v0.37.2"}, {Path: "k8s.io/utils", Version: "v0.1.0"}},
		Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}},
	}
	for name, c := range map[string]struct {
		build           debug.BuildInfo
		version, commit string
		want            Info
	}{
		"no record":  {want: Info{Version: Unknown}},
		"go run":     {build: debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}, want: Info{Version: Unknown}},
		"a tag":      {build: tagged, want: Info{Version: "v1.2.3", Commit: "abc", Kubernetes: "v1.37.2"}},
		"overridden": {tagged, "v2.0.0", "def", Info{Version: "v2.0.0", Commit: "def", Kubernetes: "v1.37.2"}},
	} {
		c.want.Go, c.want.Platform = runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH
		if got := describe(&c.build, c.version, c.commit); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
