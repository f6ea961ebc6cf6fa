package change

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kinds"
)

// ParentOf names the parent hub's Subscription that gave an object, or returns "". The label may have been taken off.
func ParentOf(object metav1.Object) string { return object.GetAnnotations()[appsapi.AnnotationParent] }

func guarded(object metav1.Object) bool {
	return ParentOf(object) != "" && object.GetLabels()[appsapi.LabelFromParent] == "true"
}

// MarkGiven says on an object which of the parent's Subscriptions gave it. An empty parent changes nothing.
func MarkGiven(object metav1.Object, parent string) {
	if parent != "" {
		object.SetLabels(with(object.GetLabels(), appsapi.LabelFromParent, "true"))
		object.SetAnnotations(with(object.GetAnnotations(), appsapi.AnnotationParent, parent))
	}
}

func with(entries map[string]string, key, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}

// lacksMark tells whether a template that a parent gives has to be written for its mark alone.
func (i Item) lacksMark(holder *appsapi.Manifest) bool {
	return i.Parent != "" && (!guarded(holder) || ParentOf(holder) != i.Parent)
}

// ModeOf returns what an input of some mode does with the item.
func (i Item) ModeOf(input Mode) Mode {
	if i.Drop {
		return Delete
	}
	return input
}

// checkGiven keeps a hub's own users from changing what its parent gave: their change would go to every cluster, and then be undone.
func (c *checker) checkGiven() {
	for _, step := range c.Steps {
		if !step.Changes() || step.Parent != "" || onlySuspends(step) {
			continue
		}
		var stored []metav1.Object
		if step.Live != nil {
			stored = append(stored, step.Live)
		}
		for _, holder := range step.Holders {
			stored = append(stored, holder)
		}
		for _, object := range stored {
			if guarded(object) {
				c.report(true, "%s: it comes from Subscription %s of the parent hub, which would undo this; change it there, or override it here with a Globalization or Localization"+
					" (if this hub has left its parent, remove the label %s with kubectl)", step.Item, ParentOf(object), appsapi.LabelFromParent)
			}
		}
	}
}

// onlySuspends spares the brake, which a child's users must always have.
func onlySuspends(step *Step) bool {
	if !step.IsSubscription() || step.Live == nil || step.Result == nil {
		return false
	}
	before, after := Editable(step.Live).Object, Editable(step.Result).Object
	unstructured.RemoveNestedField(before, "spec", "suspend")
	unstructured.RemoveNestedField(after, "spec", "suspend")
	return reflect.DeepEqual(before, after)
}

// holdDropped adds the Subscriptions that an apply deletes, so that they let go of nothing before their heirs are there.
func (p *Plan) holdDropped(steps []*Step) {
	for _, step := range steps {
		if step.Drop && step.IsSubscription() {
			p.Held = append(p.Held, step.Subscription())
		}
	}
}

// noteStrayHubObjects warns when what only a hub can use would go to a cluster that did not join as one.
func (c *checker) noteStrayHubObjects(name string, s *subject) {
	forHubs := slices.IndexFunc(s.templates, func(t *fleet.Template) bool { return t.Chart == nil && kinds.IsAtoll(t.Ref.Group, t.Ref.Kind) })
	if forHubs < 0 {
		return
	}
	if i := slices.IndexFunc(s.selected(), func(cluster fleet.Cluster) bool { return !cluster.Hub() }); i >= 0 {
		c.report(false, "%s: its template %s is for a hub, but it selects %s, which did not join as one and would run the other templates; select only clusters with the label %s=true",
			name, s.templates[forHubs].Ref, s.selected()[i].Name, clustersapi.LabelHub)
	}
}
