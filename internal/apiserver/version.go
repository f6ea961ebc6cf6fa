package apiserver

import (
	"runtime/debug"
	"strings"

	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/util/compatibility"
	base "k8s.io/component-base/compatibility"
)

// version reports the Kubernetes release whose libraries are linked. They would say v0.0.0, which no chart accepts.
type version struct{ base.EffectiveVersion }

func newVersion() version { return version{compatibility.DefaultBuildEffectiveVersion()} }

func (v version) Info() *apiversion.Info {
	info := *v.EffectiveVersion.Info()
	release := info.Major + "." + info.Minor + ".0"
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if rest, ok := strings.CutPrefix(module.Version, "v0."); ok && module.Path == "k8s.io/apiserver" {
				release = "1." + rest
			}
		}
	}
	info.GitVersion = "v" + release + "+embedded"
	info.GitCommit, info.BuildDate = "", ""
	return &info
}
