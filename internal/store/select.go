package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kindname"
)

// AllKinds as a Query's kind asks for the templates of every kind.
const AllKinds = "all"

// Query asks for objects as a command line does.
type Query struct {
	// Kind is in any of kubectl's spellings. An empty Name asks for all objects of the kind.
	Kind, Name string
	// Namespace is empty when none was given.
	Namespace     string
	AllNamespaces bool
	Labels        labels.Selector
	// AsTemplate looks for Atoll's kinds among the templates.
	AsTemplate bool
}

// Found is one of Atoll's own objects, or a template.
type Found struct {
	Ref    appsapi.ObjectRef
	Object *unstructured.Unstructured
	// Head and Manifest are set for a template, and Object is then nil.
	Head     *fleet.Template
	Manifest *appsapi.Manifest
}

// Own returns the kind of Atoll's that the query asks for, unless it asks for templates.
func (q Query) Own() (kindname.Resource, bool) {
	resource, own := kindname.Own(q.Kind)
	return resource, own && !q.AsTemplate
}

// Scope returns the namespace to look in, or "" for all.
func (q Query) Scope() string {
	resource, own := q.Own()
	switch {
	case q.AllNamespaces || own && !resource.Namespaced:
		return metav1.NamespaceAll
	case own && resource.Kind == clustersapi.KindManagedCluster: // each has a namespace to itself
		return q.Namespace
	case own && resource.Kind == appsapi.KindManifest:
		return cmp.Or(q.Namespace, appsapi.TemplateNamespace)
	}
	return cmp.Or(q.Namespace, metav1.NamespaceDefault)
}

// Select returns what a query asks for. Stored need only be set for a query about templates.
func Select(ctx context.Context, hub client.Reader, stored *change.Hub, q Query) ([]Found, error) {
	resource, own := q.Own()
	if !own {
		return q.templates(stored)
	}
	options := []client.ListOption{client.InNamespace(q.Scope()), client.MatchingLabelsSelector{Selector: q.Labels}}
	if q.Name != "" {
		options = append(options, client.MatchingFields{metav1.ObjectNameField: q.Name})
	}
	objects, err := listOwn(ctx, hub, resource, options...)
	found := make([]Found, len(objects))
	for i, object := range objects {
		found[i] = Found{Ref: change.RefOf(object), Object: object}
	}
	return found, err
}

func templateRefs(stored *change.Hub) []appsapi.ObjectRef {
	refs := make([]appsapi.ObjectRef, len(stored.Templates))
	for i, head := range stored.Templates {
		refs[i] = head.Ref
	}
	return refs
}

// CheckKind fails for a kind that is not built in, Atoll's or any template's. Stored is as for Select.
func (q Query) CheckKind(stored *change.Hub) error {
	if _, own := q.Own(); own || q.Kind == AllKinds {
		return nil
	}
	switch known, meant := kindname.Known(q.Kind, templateRefs(stored)); {
	case known:
		return nil
	case meant != "":
		return fmt.Errorf("no kind or template is known as %q; did you mean %q?", q.Kind, meant)
	}
	return fmt.Errorf("no kind or template is known as %q; 'atoll get all -A' lists every template", q.Kind)
}

func (q Query) templates(stored *change.Hub) ([]Found, error) {
	refs := templateRefs(stored)
	kinds := kindname.Resolve(q.Kind, refs)
	if len(kinds) > 1 {
		return nil, fmt.Errorf("%q names several kinds; write %s or %s", q.Kind,
			kindname.Qualified(kinds[0].Group, kinds[0].Kind), kindname.Qualified(kinds[1].Group, kinds[1].Kind))
	}
	var found []Found
	scope := q.Scope()
	for i, head := range stored.Templates {
		ref := head.Ref
		if (i == 0 || refs[i-1] != ref) && (q.Kind == AllKinds || slices.Contains(kinds, schema.GroupKind{Group: ref.Group, Kind: ref.Kind})) &&
			(q.Name == "" || q.Name == ref.Name) && (scope == "" || ref.Namespace == "" || ref.Namespace == scope) && q.Labels.Matches(labels.Set(head.Labels)) {
			found = append(found, Found{Ref: ref, Head: head, Manifest: stored.Holders[ref][0]})
		}
	}
	return found, nil
}

// Nothing says that a query found nothing, and where there is something like it.
func Nothing(ctx context.Context, hub client.Reader, stored *change.Hub, q Query) string {
	if err := q.CheckKind(stored); err != nil {
		return err.Error()
	}
	text := "no " + q.Kind + " template"
	if resource, own := q.Own(); own {
		text = "no " + resource.Kind
	} else if q.Kind == AllKinds {
		text = "no template"
	}
	if q.Name != "" {
		text += fmt.Sprintf(" named %q", q.Name)
	}
	text += " was found"
	if !q.Labels.Empty() {
		text += " with labels " + q.Labels.String()
	}
	if q.Scope() != "" {
		text += " in namespace " + q.Scope()
	}
	q.AllNamespaces = true
	if elsewhere, _ := Select(ctx, hub, stored, q); len(elsewhere) > 0 && q.Name != "" { // a hint is not worth failing for
		return text + "; try -n " + elsewhere[0].Ref.Namespace
	} else if len(elsewhere) > 0 {
		return text + "; -A looks in all namespaces"
	}
	if _, own := q.Own(); !own && !strings.EqualFold(q.Kind, AllKinds) {
		text += "; 'atoll get all -A' lists every template"
	}
	return text
}

// Whole returns a found object as users wrote it.
func (f Found) Whole(ctx context.Context, hub client.Reader) (*unstructured.Unstructured, error) {
	if f.Object != nil {
		return change.Editable(f.Object), nil
	}
	template, err := OpenTemplate(ctx, hub, f.Manifest)
	if err != nil {
		return nil, err
	}
	return &unstructured.Unstructured{Object: template.Object}, nil
}

// IsCurrent tells whether a later reading of the hub still has the object as it was found.
func (f Found) IsCurrent(stored *change.Hub) bool {
	if f.Object != nil {
		now := stored.Objects[f.Ref]
		return now != nil && now.GetUID() == f.Object.GetUID() && change.Same(now, f.Object)
	}
	now := stored.Holders[f.Ref]
	return len(now) > 0 && now[0].UID == f.Manifest.UID && now[0].Generation == f.Manifest.Generation
}
