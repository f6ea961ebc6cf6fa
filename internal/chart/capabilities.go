package chart

import (
	"fmt"
	"regexp"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

const maxKubeMinor = 99

var asksForAPI = regexp.MustCompile(`APIVersions\.Has\s+"([^"]+)"`)

// askedAPIs lists the APIs beyond Helm's default ones that a chart's templates ask about.
func askedAPIs(c *chartv2.Chart) (apis []string) {
	for _, file := range c.Templates {
		for _, match := range asksForAPI.FindAllSubmatch(file.Data, -1) {
			if api := string(match[1]); !common.DefaultVersionSet.Has(api) {
				apis = append(apis, api)
			}
		}
	}
	for _, subchart := range c.Dependencies() {
		apis = append(apis, askedAPIs(subchart)...)
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

// member is what a rendering takes a member to have, beyond Helm's defaults.
type member struct {
	apis []string
	// hasObjects makes lookup find a blank object of any name. Asked is set when it is called.
	hasObjects bool
	asked      *bool
}

func (m member) lookup(apiVersion, kind, namespace, name string) map[string]any {
	*m.asked = true
	if !m.hasObjects {
		return map[string]any{}
	}
	blank := func() map[string]any { return map[string]any{} }
	return map[string]any{
		"apiVersion": apiVersion, "kind": kind, "items": []any{}, "data": blank(), "spec": blank(), "status": blank(),
		"metadata": map[string]any{"name": name, "namespace": namespace, "uid": "known-only-in-the-member", "labels": blank(), "annotations": blank()},
	}
}

// assumingLeast renders for the barest member that a chart accepts. It may refuse to render without an API or an object
// that the real ones have, and the hub must not keep it from them.
func assumingLeast[T any](apis []string, render func(member) (T, error)) (T, error) {
	assumed := member{asked: new(bool)}
	result, err := render(assumed)
	if err != nil && len(apis) > 0 {
		assumed.apis = apis
		result, err = render(assumed)
	}
	if err != nil && *assumed.asked {
		assumed.hasObjects = true
		if found, foundErr := render(assumed); foundErr == nil { // an error may be about the blanks, so the earlier one stands
			result, err = found, nil
		}
	}
	for i := len(assumed.apis) - 1; i >= 0 && err == nil; i-- {
		barer := assumed
		barer.apis = slices.Delete(slices.Clone(assumed.apis), i, i+1)
		if leaner, err := render(barer); err == nil {
			assumed, result = barer, leaner
		}
	}
	return result, err
}

// kubeVersionFor returns a version of Kubernetes that a chart admits, or nil if Helm's default is one, or none is.
// Whether the members run such a version is for them to say.
func kubeVersionFor(constraint string) *common.KubeVersion {
	standard := common.DefaultCapabilities.KubeVersion
	if constraint == "" || chartutil.IsCompatibleRange(constraint, standard.String()) {
		return nil
	}
	var below *common.KubeVersion
	for minor, passed := 0, false; minor <= maxKubeMinor; minor++ {
		passed = passed || fmt.Sprint(minor) == standard.Minor
		for _, patch := range []int{0, 99} {
			version, err := common.ParseKubeVersion(fmt.Sprintf("v1.%d.%d", minor, patch))
			if err != nil || !chartutil.IsCompatibleRange(constraint, version.String()) {
				continue
			}
			if passed {
				return version
			}
			below = version
		}
	}
	return below
}
