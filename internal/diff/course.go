package diff

import (
	"cmp"
	"reflect"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/preview"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// objects are sorted by identity.
type objects []*render.Object

func (o objects) find(ref appsapi.ObjectRef) *render.Object {
	if i, found := slices.BinarySearchFunc(o, ref, func(o *render.Object, ref appsapi.ObjectRef) int { return fleet.CompareRefs(o.Ref, ref) }); found {
		return o[i]
	}
	return nil
}

// course is what one cluster has of a Subscription, and what it gets after that, in order.
type course struct {
	has     objects
	moves   []move
	failure string
}

type move struct {
	when    When
	objects objects
	// preserves is set when what leaves is not deleted.
	preserves bool
}

// gives tells whether the cluster has an object once a move of that sort is made, or is to get it later.
func (c course) gives(ref appsapi.ObjectRef, when When) bool {
	staying := c.has
	for _, m := range c.moves {
		if m.when == Now || when != Now {
			staying = m.objects
		} else if m.objects.find(ref) != nil {
			return true
		}
	}
	return staying.find(ref) != nil
}

// world is what users have written, ready to be rendered.
type world struct {
	fleet.State
	catalog     *fleet.Catalog
	overrides   []*render.Override
	definitions []*fleet.Template
	releases    map[*fleet.Release]*render.Object
}

// newWorld compiles those overrides that are not among the given ones.
func newWorld(state fleet.State, compiled ...*render.Override) *world {
	w := &world{State: state, catalog: fleet.NewCatalog(state.Templates), definitions: place.Definitions(state.Templates), releases: map[*fleet.Release]*render.Object{}}
	known := make(map[fleet.OverrideID]*render.Override, len(compiled))
	for _, o := range compiled {
		known[o.OverrideID] = o
	}
	for _, override := range state.Overrides {
		o := known[override.OverrideID]
		if o == nil || !reflect.DeepEqual(o.Spec, override.Spec) || !reflect.DeepEqual(o.ClusterAffinity, override.ClusterAffinity) {
			o = render.Compile(override)
		}
		w.overrides = append(w.overrides, o)
	}
	return w
}

func (w *world) subject(sub *appsapi.Subscription) *release.Subject {
	templates, problems := w.catalog.Resolve(sub.Spec.Feeds)
	subject := release.NewSubject(sub, templates, problems, w.Clusters, w.overrides)
	subject.Definitions = w.definitions
	return subject
}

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
	if o.turn = Staged; rollout.Stopped(status) {
		o.turn = Stopped
	}
	return nil
}

func (o *outlook) courseOf(cluster string) (c course, err error) {
	if err := o.prepare(); err != nil {
		return c, err
	}
	step := o.steps[cluster]
	if step == nil {
		return c, nil
	}
	var whole objects
	if step.Placed() {
		if whole, err = o.has(step); err != nil {
			return c, err
		}
		c.has = o.sharer.divide(whole, &o.earlier, cluster, step.Description.Spec.Shares)
	}
	// blocked is what everything that the plan does not do waits for.
	var blocked When
	switch o.plan.Block.Reason {
	case "":
	case appsapi.ReasonSuspended:
		blocked = Suspended
	case appsapi.ReasonApplyUnfinished:
		blocked = Unfinished
	default:
		c.failure = o.plan.Block.Message
	}
	switch {
	case step.Eligible:
		// Shares move by themselves, whatever the objects wait for.
		if step.Placed() && step.Action != release.Move && (len(o.plan.Division.Divided()) > 0 || len(step.Shares) < len(step.Description.Spec.Shares)) {
			c.moves = []move{{when: Now, objects: o.sharer.divide(whole, &o.plan.Division, cluster, step.Shares)}}
		}
		o.addMoves(&c, step, blocked)
	case step.Action == release.Remove, step.Placed() && o.plan.Block == release.Block{} && !o.plan.Stays(step):
		c.moves = []move{{when: Now}}
	case step.Placed() && c.failure == "":
		c.moves = []move{{when: cmp.Or(blocked, Approval)}}
	}
	for i, m := range c.moves {
		c.moves[i].preserves = o.sub.Spec.PreserveOnDeletion || m.when == Now && step.Policy.PreserveOnDeletion
	}
	return c, nil
}

func (o *outlook) addMoves(c *course, step *release.Step, blocked When) {
	add := func(when When, result *render.Result) {
		division, other := o.written, []appsapi.Share(nil)
		if when == Now {
			division, other = &o.plan.Division, step.Shares
		}
		if len(result.Failures) == 0 {
			c.moves = append(c.moves, move{when: when, objects: o.sharer.divide(o.world.lineUp(result.Objects), division, step.Cluster.Name, other)})
		}
	}
	reach := func(when When, target *release.Target) {
		if target != nil && target.Subject == o.in.Subject {
			add(when, step.Findings)
		} else if target != nil {
			add(when, new(target.Render()))
		}
	}
	if step.Action == release.Move {
		reach(Now, step.Target)
	}
	if len(o.in.FeedProblems) > 0 { // what is written is incomplete
		c.failure = cmp.Or(c.failure, o.in.FeedProblems[0].Message)
	}
	if c.failure != "" {
		return
	}
	c.failure = cmp.Or(step.Obstacle, step.Failure())
	rest := cmp.Or(blocked, Pending)
	switch resumed := o.resumed[step.Cluster.Name]; {
	case blocked != "":
	case step.Hold == nil:
		reach(o.turn, step.Next)
	case step.Action == release.Move: // what a resume gives is known once the rollback is through
		rest = Held
	case resumed.Next != nil:
		reach(Held, resumed.Next)
	case resumed.Action == release.Move:
		reach(Held, resumed.Target)
	}
	add(rest, step.Findings)
}
