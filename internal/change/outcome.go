// Package change works out what a command must write to a hub, whom that touches, and whether it is sound.
package change

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/kindname"
)

// Verb says what happens to an object.
type Verb string

// The verbs are kubectl's.
const (
	Created    Verb = "created"
	Configured Verb = "configured"
	Unchanged  Verb = "unchanged"
	Deleted    Verb = "deleted"
)

// Outcome is what happened to one object.
type Outcome struct {
	Ref  appsapi.ObjectRef
	Verb Verb
}

// String gives a line like kubectl's, with the namespace, since a fleet repeats names across namespaces.
func (o Outcome) String() string {
	line := kindname.Qualified(o.Ref.Group, o.Ref.Kind) + "/" + o.Ref.Name + " " + string(o.Verb)
	switch {
	case o.Ref.Namespace == "":
		return line
	case o.Verb == Deleted:
		return line + " from " + o.Ref.Namespace
	}
	return line + " in " + o.Ref.Namespace
}

// RefOf returns an object's identity.
func RefOf(object *unstructured.Unstructured) appsapi.ObjectRef {
	return appsapi.ObjectRef{Group: object.GroupVersionKind().Group, Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// HubNamespace returns a Namespace that is marked as the hub's own, so that it is not taken for a template.
func HubNamespace(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1",
		"kind":       "Namespace",
		"metadata":   map[string]any{"name": name, "labels": map[string]any{appsapi.LabelHubNamespace: "true"}},
	}}
}
