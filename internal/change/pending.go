package change

import (
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

const maxListedOverrides = 10

// Timing says when changes to overrides reach one Subscription's clusters.
type Timing struct {
	Subscription appsapi.SubscriptionRef
	// Released were pending, and go out with this change. Pending wait for a later one.
	Released, Pending []string
}

// Timing compares a concerned Subscription with what its Descriptions, by namespace, recorded before the change.
func (p *Plan) Timing(ref appsapi.SubscriptionRef, recorded map[string]*appsapi.Inputs) Timing {
	timing := Timing{Subscription: ref}
	was, is := p.before.subjects[ref], p.after.subjects[ref]
	if was == nil {
		return timing
	}
	earlier := map[string]fleet.Cluster{}
	for _, cluster := range was.selected {
		earlier[cluster.Name] = cluster
	}
	before, after := render.New(was.templates, p.before.overrides), render.New(is.templates, p.after.overrides)
	blocked := is.Spec.Suspend || len(is.problems) > 0
	var released, pending tally
	for _, cluster := range is.selected {
		inputs := recorded[cluster.Namespace]
		if inputs == nil {
			continue
		}
		current := applied(after, cluster)
		changes := release.Changes(inputs.Overrides, current)
		due := release.Due(is.Subscription, cluster.Name, inputs, is.templates, current) != ""
		var waited []release.Change
		if old, selected := earlier[cluster.Name]; selected && due && !blocked {
			waited = release.Changes(inputs.Overrides, applied(before, old))
		}
		for _, change := range changes {
			if !due {
				pending.add(change, cluster.Name)
			} else if slices.ContainsFunc(waited, func(w release.Change) bool { return !w.Now && w.Kind == change.Kind && w.Name == change.Name }) {
				released.add(change, cluster.Name)
			}
		}
	}
	timing.Released, timing.Pending = released.lines(), pending.lines()
	return timing
}

func applied(renderer *render.Renderer, cluster fleet.Cluster) []appsapi.AppliedOverride {
	var all []appsapi.AppliedOverride
	for _, override := range renderer.Reaching(cluster) {
		all = append(all, override.Applied(cluster))
	}
	return all
}

// tally groups clusters by change, in the order of first sight.
type tally struct {
	order    []string
	clusters map[string][]string
}

func (t *tally) add(change release.Change, cluster string) {
	if t.clusters == nil {
		t.clusters = map[string][]string{}
	}
	text := change.String()
	if t.clusters[text] == nil {
		t.order = append(t.order, text)
	}
	t.clusters[text] = append(t.clusters[text], cluster)
}

func (t *tally) lines() []string {
	var lines []string
	for _, text := range t.order[:min(len(t.order), maxListedOverrides)] {
		lines = append(lines, text+", in "+describeClusters(t.clusters[text]))
	}
	if more := len(t.order) - maxListedOverrides; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
