package deliver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
)

// errNotServed is the member's definite answer that it has no such kind. A failure to ask is another error.
var errNotServed = errors.New("the member does not serve this kind")

// kind is one version of a kind, as the member serves it.
type kind struct {
	name       string
	resource   schema.GroupVersionResource
	namespaced bool
	// replicas is a JSON pointer, or empty if the kind cannot be scaled.
	replicas string
}

var (
	autoscalers  = kind{name: plan.AutoscalerKind.Kind, namespaced: true, resource: schema.GroupVersionResource{Group: plan.AutoscalerKind.Group, Version: "v2", Resource: "horizontalpodautoscalers"}}
	volumeClaims = kind{name: "PersistentVolumeClaim", namespaced: true, resource: schema.GroupVersionResource{Version: "v1", Resource: "persistentvolumeclaims"}}
	definitions  = kind{name: plan.CRDKind.Kind, resource: schema.GroupVersionResource{Group: plan.CRDKind.Group, Version: "v1", Resource: "customresourcedefinitions"}}
)

func (k kind) gvk() schema.GroupVersionKind { return k.resource.GroupVersion().WithKind(k.name) }

func (k kind) observe(object *unstructured.Unstructured) (appsapi.ObjectRef, *plan.Live) {
	ref := appsapi.ObjectRef{Group: k.resource.Group, Kind: k.name, Namespace: object.GetNamespace(), Name: object.GetName()}
	return ref, plan.Observe(ref, object, k.replicas)
}

// discovery asks only about the kinds in use, so that a broken aggregated API harms no other, and remembers what it finds.
type discovery struct {
	client *client
	known  sync.Map // schema.GroupVersionKind to kind
}

func (d *discovery) forget(k kind) { d.known.Delete(k.gvk()) }

func (d *discovery) find(ctx context.Context, gvk schema.GroupVersionKind) (kind, error) {
	if known, ok := d.known.Load(gvk); ok {
		return known.(kind), nil
	}
	path := []string{"/apis", gvk.Group, gvk.Version}
	if gvk.Group == "" {
		path = []string{"/api", gvk.Version}
	}
	var served metav1.APIResourceList
	if err := d.read(ctx, &served, path...); err != nil {
		return kind{}, err
	}
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == gvk.Kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return kind{}, errNotServed
	}
	resource := served.APIResources[i]
	found := kind{name: gvk.Kind, resource: gvk.GroupVersion().WithResource(resource.Name), namespaced: resource.Namespaced}
	if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Name+"/scale" }) {
		var err error
		if found.replicas, err = d.replicasPointer(ctx, found); err != nil {
			return kind{}, err
		}
	}
	d.known.Store(gvk, found)
	return found, nil
}

// findAnyVersion is for deletion, where any version will do if the one that was applied is no longer served.
func (d *discovery) findAnyVersion(ctx context.Context, preferred schema.GroupVersionKind) (kind, error) {
	found, err := d.find(ctx, preferred)
	if !errors.Is(err, errNotServed) || preferred.Group == "" {
		return found, err
	}
	var group metav1.APIGroup
	if err := d.read(ctx, &group, "/apis", preferred.Group); err != nil {
		return kind{}, err
	}
	for _, version := range group.Versions {
		if found, err := d.find(ctx, preferred.GroupKind().WithVersion(version.Version)); !errors.Is(err, errNotServed) {
			return found, err
		}
	}
	return kind{}, errNotServed
}

func (d *discovery) read(ctx context.Context, into any, path ...string) error {
	body, err := d.client.core.RESTClient().Get().AbsPath(path...).Do(ctx).Raw()
	if apierrors.IsNotFound(err) {
		return errNotServed
	}
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return fmt.Errorf("discover %s: %w", strings.Join(path, "/"), err)
	}
	return nil
}

// replicasPointer finds the field that a kind's scale subresource writes.
func (d *discovery) replicasPointer(ctx context.Context, k kind) (string, error) {
	const usual = "/spec/replicas"
	if !plan.IsCustom(appsapi.ObjectRef{Group: k.resource.Group, Kind: k.name}) {
		return usual, nil
	}
	definition, err := d.client.get(ctx, definitions, appsapi.ObjectRef{Name: k.resource.GroupResource().String()})
	if err != nil {
		return "", fmt.Errorf("read the definition of %s: %w", k.name, err)
	}
	if definition == nil {
		return usual, nil // an aggregated API serves it
	}
	versions, _, _ := unstructured.NestedSlice(definition.Object, "spec", "versions")
	for _, version := range versions {
		version, _ := version.(map[string]any)
		if path, found, _ := unstructured.NestedString(version, "subresources", "scale", "specReplicasPath"); found && version["name"] == k.resource.Version {
			return strings.ReplaceAll(path, ".", "/"), nil
		}
	}
	return usual, nil
}
