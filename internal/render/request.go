package render

import (
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Request is a source that a chart needs fetched, with the means to reach it.
type Request struct {
	Spec appsapi.HelmChartSpec
	// Localized is set when only Localizations give the source.
	Localized bool
}

// Requests returns the chart's own source, and then each that overrides make of it in some cluster, sorted.
func Requests(t *fleet.Template, overrides []*Override, clusters []fleet.Cluster) (requests []Request) {
	add := func(own []*Override, cluster fleet.Cluster, localized bool) {
		r, hc := renderSpec(t, own, cluster)
		if len(r.failures) > 0 {
			return
		}
		if i := slices.IndexFunc(requests, func(r Request) bool { return r.Spec.Source() == hc.Spec.Source() }); i < 0 {
			requests = append(requests, Request{hc.Spec, localized})
		} else {
			requests[i].Localized = requests[i].Localized && localized
		}
	}
	add(nil, fleet.Cluster{}, false)
	first := len(requests)
	renderer := New([]*fleet.Template{t}, slices.DeleteFunc(matching(overrides, t), func(o *Override) bool {
		return !slices.ContainsFunc(o.entries, func(e *entry) bool { return isHelm(e) && e.OverrideChart })
	}))
	done := map[string]bool{"": true}
	for _, cluster := range clusters {
		selecting := renderer.Selecting(cluster)
		global := slices.DeleteFunc(slices.Clone(selecting), func(o *Override) bool { return o.Kind == appsapi.KindLocalization })
		for _, own := range [][]*Override{global, selecting} {
			var key string
			for _, o := range own {
				key += o.Kind + o.digestFor(cluster)
			}
			if !done[key] {
				done[key] = true
				add(own, cluster, len(own) > len(global))
			}
		}
	}
	slices.SortFunc(requests[first:], func(a, b Request) int { return fleet.CompareSources(a.Spec.Source(), b.Spec.Source()) })
	return requests
}
