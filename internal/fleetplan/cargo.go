package fleetplan

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/preview"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// cargo is what one Subscription changes in one cluster, as far as pods go.
type cargo struct {
	// arriving are the new and changed objects, at their shares.
	arriving []*fleet.Template
	// replaced tells of each workload that is there already whether its pod template changes.
	replaced map[appsapi.ObjectRef]bool
	// shrinking are the workloads that lose replicas, each with the number that it keeps.
	shrinking []*workload.Workload
	// before and after have the replicas of every workload that has a number of them, changed or not.
	before, after map[appsapi.ObjectRef]int32
	makesPods     bool
}

// payloads opens each distinct payload once.
type payloads struct {
	unpack  release.Unpacker
	decoded map[string][]*render.Object
	overlay preview.Overlay
}

func (p *payloads) open(d *appsapi.Description) (objects []*render.Object, err error) {
	if known, found := p.decoded[d.Spec.Payload.Digest]; found {
		return known, nil
	}
	if objects, err = release.Delivered(d, p.unpack); err != nil {
		return nil, err
	}
	if p.decoded == nil {
		p.decoded = map[string][]*render.Object{}
	}
	p.decoded[d.Spec.Payload.Digest] = objects
	return objects, nil
}

// leaves tells whether a cluster loses the Subscription, now or once its replicas run elsewhere.
func (t *tenant) leaves(step *release.Step) bool {
	return step.Placed() && !step.Eligible && (step.Action == release.Remove || t.plan.Block == release.Block{} && !t.plan.Stays(step))
}

// target returns what a cluster moves to, now or at its turn in a rollout, or nil.
func (t *tenant) target(step *release.Step) *release.Target {
	if step.Next != nil && t.plan.Block == (release.Block{}) {
		return step.Next
	}
	if step.Action == release.Move {
		return step.Target
	}
	return nil
}

// shares returns a cluster's now, and once all moves are over.
func (t *tenant) shares(step *release.Step) (before, after []appsapi.Share) {
	if step.Placed() {
		before = step.Description.Spec.Shares
	}
	switch {
	case t.leaves(step) || !step.Placed() && t.target(step) == nil:
		return before, nil
	case t.plan.Division.Decided():
		return before, t.plan.Division.Goals(step.Cluster.Name)
	case fleet.DividingOf(&t.in.Subscription.Spec) == "" && t.target(step) != nil:
		return before, nil
	}
	return before, step.Shares
}

func sameReplicas(a, b appsapi.Share) bool {
	return a.ObjectRef == b.ObjectRef && a.Replicas == b.Replicas
}

// cargoOf returns nil if no workload changes in the step's cluster.
func (p *Planner) cargoOf(t *tenant, step *release.Step) (_ *cargo, err error) {
	target, leaves := t.target(step), t.leaves(step)
	sharesBefore, sharesAfter := t.shares(step)
	if target == nil && !leaves && slices.EqualFunc(sharesBefore, sharesAfter, sameReplicas) {
		return nil, nil
	}
	var before, after []*render.Object
	if step.Placed() {
		if before, err = p.payloads.open(step.Description); err != nil {
			return nil, err
		}
	}
	if target != nil {
		result := target.Render()
		after = result.Objects
		if len(result.Failures) > 0 {
			return nil, nil // the report has the failure
		}
	} else if !leaves {
		after = before
	}
	before, after = p.payloads.overlay.Apply(before, sharesBefore), p.payloads.overlay.Apply(after, sharesAfter)
	c, err := newCargo(before, after, t.in.Subscription.Spec.PreserveOnDeletion)
	if err != nil || !c.makesPods && len(sharesBefore)+len(sharesAfter) == 0 {
		return nil, err
	}
	return c, nil
}

func newCargo(before, after []*render.Object, preserves bool) (*cargo, error) {
	c := &cargo{replaced: map[appsapi.ObjectRef]bool{}, before: map[appsapi.ObjectRef]int32{}, after: map[appsapi.ObjectRef]int32{}}
	had, has := byRef(before), byRef(after)
	for _, object := range slices.Concat(after, slices.DeleteFunc(slices.Clone(before), func(o *render.Object) bool { return has[o.Ref] != nil })) {
		if err := c.add(had[object.Ref], has[object.Ref], preserves); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func byRef(objects []*render.Object) map[appsapi.ObjectRef]*render.Object {
	found := make(map[appsapi.ObjectRef]*render.Object, len(objects))
	for _, object := range objects {
		found[object.Ref] = object
	}
	return found
}

// add takes one object as it is and as it will be. Either may be nil.
func (c *cargo) add(old, next *render.Object, preserves bool) error {
	ref := cmp.Or(next, old).Ref
	was, _ := scalable(old) // one that a member must have refused has no pods
	is, err := scalable(next)
	if err != nil {
		return err
	}
	if was != nil {
		c.before[ref] = was.Replicas
	}
	if is != nil {
		c.after[ref] = is.Replicas
	}
	if was != nil && (is == nil && !preserves || is != nil && !is.ReplicasOmitted && is.Replicas < was.Replicas) {
		was.Replicas = c.after[ref]
		c.shrinking, c.makesPods = append(c.shrinking, was), true
	}
	if next == nil || old != nil && reflect.DeepEqual(old.Steady().Content, next.Steady().Content) {
		return nil
	}
	template, err := fleet.NewTemplate(next.Content, "")
	if err != nil {
		return err
	}
	template.Ref = ref // a chart's object may leave out its namespace
	path, makesPods := workload.SpecPath(ref)
	c.arriving, c.makesPods = append(c.arriving, template), c.makesPods || makesPods
	if makesPods && old != nil {
		earlier, _, _ := unstructured.NestedFieldNoCopy(old.Content, path[:len(path)-1]...)
		later, _, _ := unstructured.NestedFieldNoCopy(next.Content, path[:len(path)-1]...)
		c.replaced[ref] = !reflect.DeepEqual(earlier, later)
	}
	return nil
}

// scalable returns nil unless the object is a workload with a number of replicas.
func scalable(object *render.Object) (*workload.Workload, error) {
	if object == nil || !slices.Contains([]string{workload.KindDeployment, workload.KindStatefulSet, workload.KindReplicaSet}, object.Ref.Kind) {
		return nil, nil
	}
	return workload.From(&fleet.Template{Ref: object.Ref, Object: object.Content, JSON: object.JSON()})
}
