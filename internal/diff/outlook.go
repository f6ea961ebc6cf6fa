package diff

import (
	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/preview"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// outlook is one Subscription's future. It is worked out on first use, since one that is not shown seldom matters.
type outlook struct {
	sub   *appsapi.Subscription
	world *world
	// input adds what the hub has stored.
	input func(*release.Subject) *release.Input
	// has returns what a Description holds, with the full replica counts.
	has func(*release.Step) (objects, error)
	// earlier is the division that the Descriptions stand for, where they cannot say. Written is the one once nothing waits.
	earlier release.Division
	written *release.Division
	sharer  sharer
	// known holds every object that the Subscription has or gets in any cluster.
	known map[appsapi.ObjectRef]bool
	// hasCharts says that it has others too.
	hasCharts bool

	in             *release.Input
	plan           *release.Plan
	steps, resumed map[string]*release.Step
	turn           When
}

func (o *outlook) name() string {
	if o.sub.Name == "" {
		return ""
	}
	return fleet.RefTo(o.sub).String()
}

func (o *outlook) know(refs []appsapi.ObjectRef) {
	if o.known == nil {
		o.known = map[appsapi.ObjectRef]bool{}
	}
	for _, ref := range refs {
		o.known[ref], o.hasCharts = true, o.hasCharts || ref.Kind == appsapi.KindHelmChart
	}
}

// decide returns the hub's plan, past the moments that it waits before a removal.
func (o *outlook) decide(sub *appsapi.Subscription) (*release.Input, *release.Plan, map[string]*release.Step) {
	in := o.input(o.world.subject(sub))
	plan := preview.Decide(in)
	steps := make(map[string]*release.Step, len(plan.Steps))
	for i := range plan.Steps {
		steps[plan.Steps[i].Cluster.Name] = &plan.Steps[i]
	}
	return in, plan, steps
}

func (o *outlook) prepare() error {
	if o.plan != nil {
		return nil
	}
	o.in, o.plan, o.steps = o.decide(o.sub.DeepCopy())
	o.written = &o.plan.Division
	if unhindered := preview.Unhindered(o.sub); fleet.DividingOf(&o.sub.Spec) != "" {
		unhindered.Spec.ConfirmRemovals, unhindered.Status.AwaitingRemoval = o.sub.Spec.ConfirmRemovals, o.plan.Removal.Awaiting
		o.written = &preview.Placing(o.input(o.world.subject(unhindered))).Division
	}
	if lifted := o.sub.DeepCopy(); lifted.Annotations[appsapi.AnnotationHold] != "" && release.RequestResume(lifted, nil, o.in.Now) == nil {
		_, _, o.resumed = o.decide(lifted)
	}
	status := o.plan.Rollout
	if trigger := o.plan.Trigger; trigger.Token != "" && rollout.Stopped(status) {
		number := status.Revision
		if trigger.Cuts {
			revision, _, err := o.in.Cut(func(*appsapi.Revision) bool { return true })
			if err != nil {
				return err
			}
			number = revision.Spec.Number
		}
		status = rollout.Begin(status, number, rollout.Requests(o.sub), o.in.Now)
	}
	o.turn = Staged
	if rollout.Stopped(status) {
		o.turn = Stopped
	}
	return nil
}
