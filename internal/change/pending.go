package change

import (
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

const maxListedOverrides = 10

// Timing says when a change reaches one Subscription's clusters.
type Timing struct {
	Subscription appsapi.SubscriptionRef
	// Released are overrides that were pending, and go out with this change. Pending wait for a later one.
	// Neither speaks of held clusters.
	Released, Pending []string
	// Notes say how it is divided and goes through stages, and Warnings what keeps it from clusters.
	Notes, Warnings []string
}

// Staged tells whether Timing needs a concerned Subscription's Revisions.
func (p *Plan) Staged(ref appsapi.SubscriptionRef) bool {
	was := p.before.subjects[ref]
	return was != nil && (was.Spec.Rollout != nil || p.after.subjects[ref].Spec.Rollout != nil)
}

// Existing returns the concerned Subscriptions that the hub already has. A new one has no records to read.
func (p *Plan) Existing() []appsapi.SubscriptionRef {
	return slices.DeleteFunc(slices.Clone(p.Concerned), func(ref appsapi.SubscriptionRef) bool { return p.before.subjects[ref] == nil })
}

// Timing compares what the hub would do for a concerned Subscription with and without the change.
func (p *Plan) Timing(ref appsapi.SubscriptionRef, records release.Records, unpack release.Unpacker) Timing {
	timing := Timing{Subscription: ref}
	was, is := newOutlook(p.before, ref, nil, records, unpack, p.now), newOutlook(p.after, ref, p.Lift[ref], records, unpack, p.now)
	timing.noteHeld(is)
	timing.noteShares(was, is)
	if status := is.in.Subscription.Status.Rollout; is.in.Subscription.Spec.Rollout != nil && status != nil && is.in.ReadFailed() && is.in.Revisions[status.Revision] != nil {
		if _, err := is.in.Thaw(is.in.Revisions[status.Revision]); err != nil {
			timing.warn("a change goes through its stages, but how far, and what stays pending, is not known, as revision %d cannot be read: %v", status.Revision, err)
			return timing
		}
	}
	next := is.rollout()
	if !is.blocked() {
		timing.noteRollout(was, is, next)
	}
	timing.noteOverrides(was, is, next)
	return timing
}

// noteOverrides says which overrides go out with the change, and which stay pending.
func (t *Timing) noteOverrides(was, is *outlook, next *appsapi.RolloutStatus) {
	var released, pending tally[string]
	for i := range is.plan.Steps {
		step := &is.plan.Steps[i]
		if !step.Placed() || step.Hold != nil || is.blocked() && step.Cause != "" {
			continue
		}
		name := step.Cluster.Name
		left, waited := is.left(name), was.left(name)
		for _, change := range left {
			pending.add(change.String(), name)
		}
		if step.Next != nil && rollout.Stopped(next) {
			continue
		}
		for _, change := range waited {
			if !change.Now && mentions(step.Changes, change) && !mentions(left, change) {
				released.add(change.String(), name)
			}
		}
	}
	t.Released, t.Pending = listOverrides(released), listOverrides(pending)
}

// TimingUnknown is what can be said to one who may not read the Subscription's records.
func (p *Plan) TimingUnknown(ref appsapi.SubscriptionRef) Timing {
	timing := Timing{Subscription: ref}
	timing.noteHeld(newOutlook(p.after, ref, nil, release.Records{}, nil, p.now))
	if p.after.subjects[ref].Spec.Rollout != nil {
		timing.warn("a change goes through its stages, but how far, and what stays pending, is not known, as you may not list Descriptions and Revisions")
	} else {
		timing.warn("what stays pending is not known, as you may not list Descriptions")
	}
	return timing
}

func (t *Timing) note(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf("Subscription %s: %s", t.Subscription, fmt.Sprintf(format, args...)))
}

func (t *Timing) warn(format string, args ...any) {
	t.Warnings = append(t.Warnings, fmt.Sprintf("Subscription %s: %s", t.Subscription, fmt.Sprintf(format, args...)))
}

func listOverrides(t tally[string]) []string {
	var lines []string
	for _, text := range t.order[:min(len(t.order), maxListedOverrides)] {
		lines = append(lines, text+", in "+describeClusters(t.clusters[text]))
	}
	if more := len(t.order) - maxListedOverrides; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
