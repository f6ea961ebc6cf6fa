package preview

import (
	"fmt"
	"maps"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
)

// use is the most that an override did in any cluster.
type use int

const (
	unreached use = iota
	ineffective
	unknown
	effective
)

// reviewOverrides reports the overrides that are invalid, and those that do nothing.
func (r *run) reviewOverrides() {
	for _, o := range r.overrides {
		note := func(topic Topic, text string) Note {
			return Note{Topic: topic, Override: o.OverrideID, Message: o.Describe() + ": " + text}
		}
		for _, problem := range o.Problems() {
			invalid := note(Invalid, problem.Error())
			delete(r.errors, invalid.Message) // rendering said the same of some clusters
			r.errors.add(invalid)
		}
		for _, text := range o.Warnings() {
			r.warnings.add(note(Rendering, text))
		}
		for _, field := range fleet.UnsupportedInOverride(&o.Spec) {
			r.warnings.add(note(Unsupported, field.Message))
		}
		if text := r.whyIdle(o, r.fleet); text != "" {
			r.warnings.add(note(NoEffect, text))
		}
	}
}

func (r *run) whyIdle(o *render.Override, clusters []fleet.Cluster) string {
	feed, use := o.Spec.Feed, r.uses[o.OverrideID]
	switch {
	case use == effective:
		return ""
	case feed == nil:
		return `has no spec.feed, so it matches nothing; name a template, or all of them with kind "*"`
	case use == unreached && !slices.ContainsFunc(r.catalog.All(), o.Matches) && (!slices.ContainsFunc(r.catalog.All(), o.MayMatch) || r.wasTried(o)),
		!slices.ContainsFunc(r.catalog.All(), o.MayMatch):
		return fmt.Sprintf("spec.feed (%s) matches no %s; %s", fleet.DescribeFeed(*feed), fleet.Noun(*feed), r.catalog.Advice(*feed))
	case !slices.ContainsFunc(clusters, o.Selects):
		if o.Kind == appsapi.KindLocalization {
			return fmt.Sprintf("namespace %s is no cluster's; put the Localization in its cluster's namespace, by default clusternet-NAME", o.Namespace)
		}
		if len(clusters) == 0 {
			return ""
		}
		return "spec.clusterAffinity selects no cluster; check it against the clusters' labels"
	case use == unknown || slices.ContainsFunc(r.others, o.Selects):
		return ""
	case use == unreached:
		return "has no effect, as no Subscription gives its templates to a cluster that it is for"
	default:
		return "is ineffective: it changes nothing, or later overrides or a divided workload's shares beat all that it sets; see 'atoll explain'"
	}
}

// wasTried tells whether every cluster that an override is for has been rendered, with its charts.
func (r *run) wasTried(o *render.Override) bool {
	return slices.ContainsFunc(r.fleet, o.Selects) && !slices.ContainsFunc(r.others, o.Selects)
}

type rivals struct{ loser, winner fleet.OverrideID }

// dispute holds all that two overrides conflict on.
type dispute struct {
	fields   map[string]bool
	clusters []string
}

func (r *run) noteConflict(conflict render.Conflict, cluster string) {
	if r.conflicts == nil {
		r.conflicts = map[rivals]*dispute{}
	}
	pair := rivals{conflict.Loser, conflict.Winner}
	if r.conflicts[pair] == nil {
		r.conflicts[pair] = &dispute{fields: map[string]bool{}}
	}
	d := r.conflicts[pair]
	d.fields[conflict.Field()], d.clusters = true, append(d.clusters, cluster)
}

func (r *run) reportConflicts() {
	for pair, d := range r.conflicts {
		message := render.DescribeConflict(pair.loser, pair.winner, firstFew(slices.Sorted(maps.Keys(d.fields))))
		r.warnings.add(Note{Topic: Conflict, Override: pair.loser, Clusters: d.clusters, Message: message})
	}
}
