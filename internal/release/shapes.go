package release

import (
	"cmp"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
)

// ShapeCache holds the pod shapes that the last two plans needed. Its zero value is empty.
type ShapeCache struct {
	recent, earlier map[string]*shapeSet
}

// shapeSet holds the shapes in one rendering.
type shapeSet struct {
	shapes map[appsapi.ObjectRef]*fit.Shape
	// failure says why it could not be rendered, and err why a workload has no shape.
	failure string
	err     error
}

func (c *ShapeCache) turn() { c.earlier, c.recent = c.recent, map[string]*shapeSet{} }

// get keeps nothing if compute returns nil.
func (c *ShapeCache) get(key string, workloads []place.Workload, compute func() *shapeSet) *shapeSet {
	for _, w := range workloads {
		key += " " + w.Ref.String()
	}
	set := cmp.Or(c.recent[key], c.earlier[key])
	if set == nil {
		set = compute()
	}
	c.recent[key] = set
	return set
}

func newShapeSet(objects []map[string]any, workloads []place.Workload) *shapeSet {
	set := &shapeSet{shapes: map[appsapi.ObjectRef]*fit.Shape{}}
	for _, object := range objects {
		if ref, err := fleet.RefOf(object); err == nil && slices.ContainsFunc(workloads, func(w place.Workload) bool { return w.Ref == ref }) {
			set.shapes[ref], err = fit.NewShape(ref, object, objects)
			set.err = cmp.Or(set.err, err)
		}
	}
	return set
}

// shapesFor returns the pods that another replica would be in a cluster: what it runs, unless it is about to move.
// Only with a failure can a shape be nil.
func (in *Input) shapesFor(step *Step, counted *Subject, workloads []place.Workload) (shapes []*fit.Shape, failure string, err error) {
	inputs := counted.Inputs(step.Cluster)
	key := inputs.Templates
	for _, override := range inputs.Overrides {
		key += override.Kind + override.Name + override.Digest
	}
	next := in.Shapes.get(key, workloads, func() *shapeSet {
		result := counted.Renderer.Render(step.Cluster)
		objects := make([]map[string]any, len(result.Objects))
		for i, object := range result.Objects {
			objects[i] = object.Content
		}
		set := newShapeSet(objects, workloads)
		set.failure = firstFailure(&result)
		return set
	})
	if next.err != nil {
		return nil, "", next.err
	}
	running := &shapeSet{}
	if step.Placed() {
		recorded := &step.Description.Spec.Inputs
		stays := next.failure != "" || in.holds.Of(step.Cluster.Name) != nil || cause(recorded, inputs) == ""
		if stays && (recorded.Templates != inputs.Templates || !slices.Equal(recorded.Overrides, inputs.Overrides)) {
			running = cmp.Or(in.runningShapes(step.Description, workloads), running)
		}
	}
	for _, w := range workloads {
		shapes = append(shapes, cmp.Or(running.shapes[w.Ref], next.shapes[w.Ref]))
	}
	if slices.Contains(shapes, nil) || !step.Placed() {
		failure = next.failure
	}
	return shapes, failure, nil
}

// runningShapes returns nil if the payload cannot be read now.
func (in *Input) runningShapes(d *appsapi.Description, workloads []place.Workload) *shapeSet {
	return in.Shapes.get(d.Spec.Payload.Digest, workloads, func() *shapeSet {
		if in.Unpack == nil {
			return nil
		}
		var objects []map[string]any
		text, err := in.Unpack(d.Namespace, d.Spec.Payload)
		if err == nil {
			objects, err = content.DecodeObjects(text)
		}
		if err != nil {
			in.readFailed = true
			return nil
		}
		return newShapeSet(objects, workloads)
	})
}
