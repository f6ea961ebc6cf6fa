package change

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// outlook is the hub's own plan for a Subscription in one world.
type outlook struct {
	in   *release.Input
	plan *release.Plan
	// steps are those of the eligible clusters, by name.
	steps map[string]*release.Step
}

// newOutlook disregards the unfinished applies that are lifted.
func newOutlook(w *world, ref appsapi.SubscriptionRef, lifted Holds, records release.Records, unpack release.Unpacker, now time.Time) *outlook {
	s := w.subjects[ref]
	if s == nil {
		return &outlook{}
	}
	sub := s.DeepCopy()
	maps.DeleteFunc(sub.Annotations, func(key, _ string) bool { return lifted[key] != "" })
	subject := release.NewSubject(sub, s.templates, s.problems, w.Clusters, w.overrides)
	subject.Definitions = place.Definitions(w.Templates)
	in := release.NewInput(subject, records, unpack, now)
	// Some templates are only heads here, and the checks have reported what does not render.
	in.Findings = func(*release.Subject, fleet.Cluster) *render.Result { return &render.Result{} }
	o := &outlook{in: in, plan: release.Decide(in), steps: map[string]*release.Step{}}
	for i := range o.plan.Steps {
		if step := &o.plan.Steps[i]; step.Eligible {
			o.steps[step.Cluster.Name] = step
		}
	}
	return o
}

func (o *outlook) blocked() bool { return o.plan.Block != release.Block{} }

// left returns the changes to overrides that a cluster lacks even when its moves, now and at its turn, are made.
func (o *outlook) left(cluster string) []release.Change {
	step := o.steps[cluster]
	if step == nil {
		return nil
	}
	if final := cmp.Or(step.Next, step.Target); final != nil && !o.blocked() {
		return lacking(step, final)
	}
	return step.Changes
}

func lacking(step *release.Step, target *release.Target) []release.Change {
	return release.Changes(target.Record.Overrides, step.Inputs.Overrides)
}

// rollout returns the status once the hub has taken account of this world, or nil.
func (o *outlook) rollout() *appsapi.RolloutStatus {
	if o.plan.Trigger.Token == "" {
		return o.plan.Rollout
	}
	stored := cmp.Or(o.in.Subscription.Status.Rollout, &appsapi.RolloutStatus{})
	revision := stored.Revision
	if o.plan.Trigger.Cuts {
		if revision = o.in.NewestRevision(); !o.holdsAll(o.in.Revisions[revision]) {
			revision++
		}
	}
	return rollout.Begin(stored, revision, rollout.Requests(o.in.Subscription), o.in.Now)
}

// holdsAll tells whether a Revision has what is written now. It compares digests, which a template's head has too.
func (o *outlook) holdsAll(revision *appsapi.Revision) bool {
	if revision == nil {
		return false
	}
	frozen, err := o.in.Thaw(revision)
	written := o.in.Freeze()
	return err == nil &&
		slices.EqualFunc(frozen.Templates, written.Templates, func(a, b *fleet.Template) bool { return a.Digest == b.Digest }) &&
		slices.EqualFunc(frozen.Globalizations, written.Globalizations, func(a *render.Override, b fleet.Override) bool {
			b.Source = ""
			return reflect.DeepEqual(a.Override, b)
		})
}

func mentions(changes []release.Change, change release.Change) bool {
	return slices.ContainsFunc(changes, func(c release.Change) bool { return c.Kind == change.Kind && c.Name == change.Name })
}
