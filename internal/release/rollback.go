package release

import (
	"errors"
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/render"
)

// A rollback reads only Revisions and Descriptions, so it works whatever has become of templates and overrides.

func (in *Input) hold(plan *Plan, step *Step) {
	step.Cause = ""
	if step.Placed() && step.Hold.metBy(&step.Description.Spec) {
		return
	}
	step.Cause = "a rollback was requested"
	if plan.Block.Reason == appsapi.ReasonSuspended || !step.Placed() && !plan.mayMove(step) {
		return
	}
	target, err := in.heldTarget(step)
	if status := in.Subscription.Status.Rollout; err == nil && status != nil && target.Revision > status.CompletedRevision {
		target.Series = status.Series // it has passed no rollout, so it is nothing for an abort to leave or to go back to
	}
	in.try(step, target, err)
}

func (in *Input) heldTarget(step *Step) (*Target, error) {
	hold := step.Hold
	if !step.Placed() && hold.Change == 0 {
		return in.newcomerTarget(step, hold.Revision)
	}
	var history History
	if step.Description != nil {
		var err error
		if history, err = ReadHistory(step.Description, in.Unpack); err != nil {
			return nil, fmt.Errorf("it cannot be rolled back: %w", err)
		}
	}
	if hold.Change == 0 {
		return in.earlierRevision(history, hold.Revision)
	}
	change := history.Numbered(hold.Change)
	if change == nil || change.Revision != hold.Revision {
		return nil, errors.New("the change that it is held on is no longer in its history; roll it back with --to, or resume it")
	}
	return in.restore(change, compile(change.Sources.Localizations), fmt.Sprintf("rolled back to change %d", change.Number))
}

// newcomerTarget gives a new cluster a Revision that need not be the newest, and leaves it due for that one.
func (in *Input) newcomerTarget(step *Step, revision int64) (*Target, error) {
	subject, err := in.withCurrent(revision)
	if err != nil {
		return nil, err
	}
	return subject.target(revision, step.Cluster, causeSelected).stillDue(in.owing()), nil
}

// owing is a record that leaves a cluster due.
func (in *Input) owing() appsapi.Inputs { return appsapi.Inputs{SubscriptionUID: in.Subscription.UID} }

// restore brings back a change with its record, so that whatever made the cluster due then does so again.
func (in *Input) restore(change *content.Change, localizations []*render.Override, cause string) (*Target, error) {
	subject, err := in.with(change.Revision, localizations, change.Sources.Pins)
	if err != nil {
		return nil, err
	}
	target := subject.target(change.Revision, change.Sources.Cluster, cause).stillDue(change.Inputs)
	target.Restores = change.Number
	return target, nil
}

// earlierRevision keeps a cluster's Localizations. Objects that return get those that they had when they left.
func (in *Input) earlierRevision(history History, revision int64) (*Target, error) {
	present := history[len(history)-1]
	localizations := compile(present.Sources.Localizations)
	then, running := history.last(func(c *content.Change) bool { return c.Revision == revision }), in.thaw(present.Revision)
	if then != nil && running.err == nil {
		for _, old := range compile(then.Sources.Localizations) {
			if !slices.ContainsFunc(running.Templates, old.MayMatch) && named(localizations, old.Name) == nil {
				localizations = append(localizations, old)
			}
		}
	}
	subject, err := in.with(revision, localizations, present.Sources.Pins)
	if err != nil {
		return nil, err
	}
	return subject.target(revision, present.Sources.Cluster, fmt.Sprintf("rolled back to revision %d", revision)).stillDue(in.owing()), nil
}

// fallback takes a cluster back to what it had before a series of rollouts, but for urgent Localizations since.
func (in *Input) fallback(plan *Plan, step *Step, status *appsapi.RolloutStatus) (*Target, error) {
	history, err := ReadHistory(step.Description, in.Unpack)
	if err != nil {
		return nil, fmt.Errorf("it cannot be rolled back: %w", err)
	}
	change := history.before(status.Series)
	if change == nil {
		return in.earlierRevision(history, status.CompletedRevision)
	}
	cause := fmt.Sprintf("the rollout of revision %d was rolled back", status.Revision)
	earlier := compile(change.Sources.Localizations)
	if plan.Block.Reason != appsapi.ReasonApplyUnfinished {
		target, err := in.restore(change, withUrgent(earlier, in.localizationsOf(step.Cluster)), cause)
		if err != nil || firstFailure(in.Findings(target.Subject, target.Cluster)) == "" {
			return target, err
		}
	}
	return in.restore(change, earlier, cause)
}

// withUrgent brings a cluster's Localizations up to date in all that is, or was, ApplyNow.
func withUrgent(recorded, current []*render.Override) []*render.Override {
	urgent := func(o *render.Override) bool { return o != nil && o.Spec.EffectivePolicy() == appsapi.ApplyNow }
	var merged []*render.Override
	for _, o := range recorded {
		if !urgent(o) && !urgent(named(current, o.Name)) {
			merged = append(merged, o)
		}
	}
	for _, o := range current {
		if urgent(o) || urgent(named(recorded, o.Name)) {
			merged = append(merged, o)
		}
	}
	return merged
}

func named(overrides []*render.Override, name string) *render.Override {
	if i := slices.IndexFunc(overrides, func(o *render.Override) bool { return o.Name == name }); i >= 0 {
		return overrides[i]
	}
	return nil
}
