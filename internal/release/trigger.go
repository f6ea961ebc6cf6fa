package release

import (
	"slices"
	"strconv"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// Trigger is a change that a Subscription's rollout has yet to take account of. No cluster moves on until it has.
type Trigger struct {
	// Token is equal in two readings of the hub that differ only in what triggers nothing. It is empty when there is no trigger.
	Token string
	// Cuts is set when what users have written now is to be rolled out, rather than the same Revision.
	Cuts bool
}

// Confirmation lets a rollout take account of a Trigger. The hub gives it once it has read past its cache and stored the Revision.
type Confirmation struct {
	Token    string
	Revision int64
}

// storedRollout returns the status to go on from. Before the first rollout, the oldest Revision in use counts as completed.
func (in *Input) storedRollout() *appsapi.RolloutStatus {
	if stored := in.Subscription.Status.Rollout; stored != nil {
		return stored
	}
	first := &appsapi.RolloutStatus{}
	for _, d := range in.Descriptions {
		if !d.Spec.Remove && (first.CompletedRevision == 0 || d.Spec.Revision < first.CompletedRevision) {
			first.CompletedRevision = d.Spec.Revision
		}
	}
	return first
}

func (in *Input) trigger(stored *appsapi.RolloutStatus, steps []*Step) Trigger {
	requests := rollout.Requests(in.Subscription)
	cuts := in.Revisions[stored.Revision] == nil || rollout.Releases(stored.Observed, requests) || in.outdates(stored.Revision, steps)
	retries := rollout.Retries(stored.Observed, requests)
	for _, step := range steps {
		if stored.Phase == appsapi.RolloutCompleted && step.Hold == nil && step.Cluster.NotReady == "" {
			cuts = cuts || in.relabelled(step)
			retries = retries || in.passedBy(step, stored)
		}
	}
	if len(steps) == 0 || !cuts && !retries {
		return Trigger{}
	}
	parts := []string{stored.ID, strconv.FormatBool(cuts), strconv.FormatInt(requests.Generation, 10), requests.Sync, requests.ClusterSyncs, requests.Resume, in.shared.Templates}
	for _, step := range steps {
		for _, o := range globalizations(step.Inputs.Overrides) {
			if o.Policy == appsapi.ApplyNow {
				parts = append(parts, step.Cluster.Name, o.Name, o.Digest)
			}
		}
	}
	return Trigger{fleet.Hash(parts...), cuts}
}

// outdates tells whether a template, or an ApplyNow Globalization of some cluster, differs from a Revision's.
func (in *Input) outdates(revision int64, steps []*Step) bool {
	frozen, err := in.withCurrent(revision)
	if err != nil {
		return false // it may be readable again in a moment, and a cut would release what is pending
	}
	return frozen.shared.Templates != in.shared.Templates || slices.ContainsFunc(steps, func(step *Step) bool {
		return firstUrgent(Changes(globalizations(frozen.Inputs(step.Cluster).Overrides), globalizations(step.Inputs.Overrides))) != ""
	})
}

// relabelled tells whether a cluster is due because its own labels or annotations changed what ApplyNow Globalizations give it.
// That needs a rollout like any other change, whereas a cluster that merely missed its stage needs none.
func (in *Input) relabelled(step *Step) bool {
	current := globalizations(step.Inputs.Overrides)
	if !step.Placed() || firstUrgent(Changes(globalizations(step.Description.Spec.Inputs.Overrides), current)) == "" {
		return false
	}
	sources, err := readSources(step.Description, in.Unpack)
	return err != nil || firstUrgent(Changes(globalizations(in.applied(sources.Cluster)), current)) != ""
}

// passedBy tells whether a cluster needs a Revision that completed without running its stage, as when all of that was
// deselected at the time. The stage has then approved and limited nothing, so the cluster needs a rollout of its own.
func (in *Input) passedBy(step *Step, completed *appsapi.RolloutStatus) bool {
	goal, err := in.withCurrent(completed.Revision)
	if err != nil || !step.Placed() || goal.whyDiffers(step) == "" {
		return false
	}
	_, stage := in.strategy.StageOf(step.Cluster.Labels)
	return rollout.Stage(completed, stage).State != appsapi.StagePassed
}

// Overrides are recorded in the order of their application, so the Globalizations come first.
func globalizations(applied []appsapi.AppliedOverride) []appsapi.AppliedOverride {
	if i := slices.IndexFunc(applied, func(o appsapi.AppliedOverride) bool { return o.Kind == appsapi.KindLocalization }); i >= 0 {
		return applied[:i]
	}
	return applied
}

func localizations(applied []appsapi.AppliedOverride) []appsapi.AppliedOverride {
	return applied[len(globalizations(applied)):]
}
