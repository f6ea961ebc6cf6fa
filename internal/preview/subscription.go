package preview

import (
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

// subscription is a Subscription with its feeds resolved.
type subscription struct {
	ref       appsapi.SubscriptionRef
	templates []*fleet.Template
	// selector is nil if every cluster is concerned: for the implied Subscription, and if the selectors are invalid.
	selector             *place.Selector
	invalid, unsupported bool
	rollout              *appsapi.Rollout
	// division is nil unless it divides or has subgroups. Passed then says why clusters were not chosen.
	division *release.Division
	passed   map[string]string
}

func (s *subscription) note(topic Topic, text string) Note {
	if s.ref != (appsapi.SubscriptionRef{}) {
		text = fmt.Sprintf("Subscription %s: %s", s.ref, text)
	}
	return Note{Topic: topic, Subscription: s.ref, Message: text}
}

func (r *run) subscriptions(written []*appsapi.Subscription) []*subscription {
	if len(written) == 0 && r.options.ImplySubscription && len(r.catalog.All()) > 0 {
		return []*subscription{r.resolve(appsapi.SubscriptionRef{}, []appsapi.Feed{{Kind: appsapi.AnyKind}})}
	}
	var all []*subscription
	for _, sub := range written {
		if sub.DeletionTimestamp != nil {
			continue
		}
		s := r.resolve(fleet.RefTo(sub), sub.Spec.Feeds)
		s.rollout = sub.Spec.Rollout
		s.selector, _ = place.NewSelector(&sub.Spec) // its fault is one of the rules'
		if _, err := place.NewRules(sub); err != nil {
			s.invalid = true
			r.errors.add(s.note(Invalid, err.Error()))
		}
		for _, field := range fleet.UnsupportedInSubscription(&sub.Spec) {
			s.unsupported = s.unsupported || field.Blocks
			r.warnings.add(s.note(Unsupported, field.Message))
		}
		if Places(sub) && !s.invalid && !s.unsupported {
			r.divide(s, sub)
		}
		all = append(all, s)
	}
	return all
}

func (r *run) resolve(ref appsapi.SubscriptionRef, feeds []appsapi.Feed) *subscription {
	templates, problems := r.catalog.Resolve(feeds)
	// Sorting once here leaves little to sort for each cluster.
	slices.SortFunc(templates, func(a, b *fleet.Template) int { return applyOrder(a.Ref, b.Ref) })
	s := &subscription{ref: ref, templates: templates, invalid: len(problems) > 0}
	for _, problem := range problems {
		topic := Invalid
		if problem.Missing {
			topic = MissingFeed
		}
		r.errors.add(s.note(topic, problem.Message))
	}
	return s
}

func (r *run) judge(s *subscription, cluster fleet.Cluster) place.Verdict {
	if s.selector == nil {
		return place.Verdict{Eligible: true}
	}
	verdict := s.selector.Judge(cluster, r.options.Placed != nil && r.options.Placed(s.ref, cluster), r.options.Now)
	verdict.Eligible = verdict.Eligible && s.passed[cluster.Name] == ""
	return verdict
}

// distribute gives a Subscription's objects to its clusters.
func (r *run) distribute(s *subscription) {
	renderer := render.New(s.templates, r.overrides)
	renderer.Divide(s.dividedPaths())
	if s.invalid || s.unsupported {
		for _, o := range renderer.Overrides() {
			r.uses[o.OverrideID] = unknown
		}
	}
	if s.unsupported {
		return
	}
	placed := slices.ContainsFunc(r.others, func(other fleet.Cluster) bool { return r.judge(s, other).Eligible })
	reason := "selects no cluster; check spec.subscribers against the clusters' labels"
	for i := range r.clusters {
		c := &r.clusters[i]
		verdict := r.judge(s, c.Cluster)
		placed = placed || verdict.Eligible
		switch {
		case verdict.Barred != "":
			reason = fmt.Sprintf("goes to no cluster: %s %s; check spec.clusterTolerations", c.Name, verdict.Barred)
		case s.passed[c.Name] != "":
			reason = fmt.Sprintf("goes to no cluster: %s %s", c.Name, s.passed[c.Name])
		case verdict.Eligible && s.invalid:
			c.Incomplete = true
		case verdict.Eligible:
			r.deliver(s, renderer, c)
		}
	}
	if !placed && s.selector != nil {
		r.warnings.add(s.note(NoEffect, reason))
	}
}

func (r *run) deliver(s *subscription, renderer *render.Renderer, c *Cluster) {
	result := renderer.Render(c.Cluster)
	failed := len(result.Failures) > 0
	if s.division != nil {
		result.Objects = r.overlay.Apply(result.Objects, s.division.Goals(c.Name))
	}
	c.Objects, c.Incomplete = append(c.Objects, result.Objects...), c.Incomplete || failed
	for _, failure := range result.Failures {
		note := faultNote(failure)
		note.Subscription, note.Clusters = s.ref, []string{c.Name}
		r.errors.add(note)
	}
	for _, warning := range result.Warnings {
		r.warnings.add(faultNote(render.Failure(warning)))
	}
	for _, shift := range result.Shifts {
		r.shifts.Add(shift, c.Name)
	}
	for _, conflict := range result.Conflicts {
		r.noteConflict(conflict, c.Name)
	}
	reaching := renderer.Reaching(c.Cluster)
	if failed {
		reaching = renderer.Selecting(c.Cluster) // a chart's objects may be unknown
	}
	for _, o := range reaching {
		use := effective
		if failed {
			use = unknown
		} else if slices.Contains(result.Ineffective, o.OverrideID) {
			use = ineffective
		}
		r.uses[o.OverrideID] = max(r.uses[o.OverrideID], use)
	}
}

func faultNote(fault render.Failure) Note {
	note := Note{Topic: Rendering, Override: fault.Override, Object: fault.Object, Message: fault.Message}
	if fault.InTemplate {
		note.Topic = TemplateField
	}
	return note
}
