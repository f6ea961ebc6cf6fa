package fleet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// Template is an object to distribute. It is shared, so nothing may change it once it is made.
type Template struct {
	Ref    appsapi.ObjectRef
	Labels map[string]string
	// Object holds only JSON's types, with numbers as int64 or float64.
	Object map[string]any
	// JSON is Object with its keys sorted.
	JSON []byte
	// Digest identifies JSON.
	Digest string
	// Source says where the template came from, such as "app.yaml:12". It may be empty.
	Source string
	// Chart is set for a HelmChart that is to be installed. One that is stored as a template, for a nested hub, has none.
	Chart *Chart
}

// NewTemplate takes ownership of object.
func NewTemplate(object map[string]any, source string) (*Template, error) {
	ref, err := RefOf(object)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(object)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", ref, err)
	}
	labels := (&unstructured.Unstructured{Object: object}).GetLabels()
	return &Template{Ref: ref, Labels: labels, Object: object, JSON: encoded, Digest: Digest(encoded), Source: source}, nil
}

// ParseTemplate reads a template from JSON.
func ParseTemplate(text []byte, source string) (*Template, error) {
	var object map[string]any
	if err := utiljson.Unmarshal(text, &object); err != nil {
		return nil, fmt.Errorf("the template is not a JSON object: %w", err)
	}
	return NewTemplate(object, source)
}

// RefOf returns an object's identity.
func RefOf(object map[string]any) (appsapi.ObjectRef, error) {
	u := unstructured.Unstructured{Object: object}
	if u.GetAPIVersion() == "" || u.GetKind() == "" || u.GetName() == "" {
		return appsapi.ObjectRef{}, errors.New("an object needs apiVersion, kind and metadata.name")
	}
	version, err := schema.ParseGroupVersion(u.GetAPIVersion())
	if err != nil {
		return appsapi.ObjectRef{}, fmt.Errorf("apiVersion %q must be VERSION or GROUP/VERSION", u.GetAPIVersion())
	}
	return appsapi.ObjectRef{Group: version.Group, Kind: u.GetKind(), Namespace: u.GetNamespace(), Name: u.GetName()}, nil
}

// IsSecret tells whether ref is a core Secret.
func IsSecret(ref appsapi.ObjectRef) bool { return ref.Group == "" && ref.Kind == "Secret" }

// CompareRefs orders identities by kind, group, namespace and name.
func CompareRefs(a, b appsapi.ObjectRef) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
