package preview

import (
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/release"
)

// divide asks the hub's own plan which clusters a Subscription chooses, and what their shares are.
func (r *run) divide(s *subscription, sub *appsapi.Subscription) {
	sub, definitions := Unhindered(sub), place.Definitions(r.catalog.All())
	if _, err := place.RankOf(&sub.Spec, definitions); err != nil && r.options.Records == nil && fleet.DividingOf(&sub.Spec) == appsapi.DynamicDividing {
		r.warnings.add(s.note(Invalid, err.Error())) // the hub may have the class
		sub.Spec.PriorityClassName = ""
	}
	subject := release.NewSubject(sub, s.templates, nil, r.fleet, r.overrides)
	subject.Definitions = definitions
	in := release.NewInput(subject, r.options.Records[s.ref], nil, r.options.Now)
	decided := Placing(in)
	if decided.Block.Reason == appsapi.ReasonInvalid {
		s.invalid = true
		r.errors.add(s.note(Invalid, decided.Block.Message))
		return
	}
	s.division, s.passed = &decided.Division, map[string]string{}
	for _, passed := range decided.NotChosen {
		s.passed[passed.Name] = passed.Message
	}
	if len(s.division.Divided()) > 0 && !s.division.Decided() {
		r.notes.add(s.note(Undecided, "its replicas are divided by room, and the hub's scheduler has not decided this; each cluster is shown with the full count, and 'atoll plan --fleet' shows the shares"))
	}
	for _, w := range s.division.Workloads {
		if w.Unplaced > 0 && len(decided.Steps) > 0 {
			r.warnings.add(s.note(NoEffect, fmt.Sprintf("%d of %s of %s unplaced: %s", w.Unplaced, phrase.Count(w.Replicas, "replica"), w.ObjectRef, w.Shortfall)))
		}
	}
	if fleet.DividingOf(&sub.Spec) != "" {
		_, remarks, _ := place.Workloads(s.templates, definitions, s.dividedPaths())
		for _, remark := range remarks {
			r.warnings.add(s.note(NoEffect, remark))
		}
	}
}

func (s *subscription) dividedPaths() map[appsapi.ObjectRef]string {
	if s.division == nil {
		return nil
	}
	return release.PathsOf(s.division.Divided())
}

// Share is a cluster's part of a divided workload.
type Share struct {
	Subscription appsapi.SubscriptionRef
	appsapi.Share
	// Undecided is set, and the number of replicas is not, when that is for the hub's scheduler to say.
	Undecided bool
}

// ShareOf returns what a cluster would get of an object, or nil if no Subscription divides it there.
func ShareOf(state fleet.State, options Options, cluster fleet.Cluster, object appsapi.ObjectRef) *Share {
	r := newRun(state, options, cluster.Name)
	for _, s := range r.subscriptions(state.Subscriptions) {
		if s.division == nil || !r.judge(s, cluster).Eligible || !slices.ContainsFunc(s.division.Divided(), func(w place.Workload) bool { return w.Ref == object }) {
			continue
		}
		if share := plan.ShareOf(s.division.Goals(cluster.Name), object); share != nil {
			return &Share{Subscription: s.ref, Share: *share}
		}
		return &Share{Subscription: s.ref, Undecided: true}
	}
	return nil
}
