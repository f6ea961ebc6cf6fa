package change

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Hub is one reading of a hub.
type Hub struct {
	// Templates are sorted by identity. One that lies in a payload is only its head.
	Templates []*fleet.Template
	// Holders has the Manifests of each template: one, unless somebody stored it twice.
	Holders map[appsapi.ObjectRef][]*appsapi.Manifest
	// Objects are those of Atoll's own kinds.
	Objects map[appsapi.ObjectRef]*unstructured.Unstructured

	manifests map[string]*appsapi.Manifest
	clusters  map[string]*unstructured.Unstructured
}

// NewHub indexes a hub's objects. A Manifest that holds no identifiable template gives none.
func NewHub(manifests []*appsapi.Manifest, objects []*unstructured.Unstructured) *Hub {
	h := &Hub{
		Holders:   map[appsapi.ObjectRef][]*appsapi.Manifest{},
		Objects:   map[appsapi.ObjectRef]*unstructured.Unstructured{},
		manifests: map[string]*appsapi.Manifest{},
		clusters:  map[string]*unstructured.Unstructured{},
	}
	for _, manifest := range manifests {
		h.manifests[manifest.Name] = manifest
		if head, err := content.TemplateHead(manifest); err == nil {
			h.Templates = append(h.Templates, head)
			h.Holders[head.Ref] = append(h.Holders[head.Ref], manifest)
		}
	}
	slices.SortStableFunc(h.Templates, func(a, b *fleet.Template) int { return fleet.CompareRefs(a.Ref, b.Ref) })
	for _, object := range objects {
		h.Objects[RefOf(object)] = object
		if object.GetKind() != clustersapi.KindManagedCluster {
			continue
		}
		// A name belongs to the oldest cluster that has it.
		if other := h.clusters[object.GetName()]; other == nil || object.GetCreationTimestamp().Time.Before(other.GetCreationTimestamp().Time) {
			h.clusters[object.GetName()] = object
		}
	}
	return h
}

// State returns all that users wrote.
func (h *Hub) State() (fleet.State, error) { return decoder{}.stateOf(h.Templates, h.Objects) }

// Find returns an object of Atoll's own kinds, or nil. A cluster is found by its name alone.
func (h *Hub) Find(ref appsapi.ObjectRef) *unstructured.Unstructured {
	if ref.Kind == clustersapi.KindManagedCluster {
		return cmp.Or(h.Objects[ref], h.clusters[ref.Name])
	}
	return h.Objects[ref]
}

// HeldBy returns the identity of the template in the Manifest of the given name.
func (h *Hub) HeldBy(name string) (appsapi.ObjectRef, bool) {
	if manifest := h.manifests[name]; manifest != nil {
		if head, err := content.TemplateHead(manifest); err == nil {
			return head.Ref, true
		}
	}
	return appsapi.ObjectRef{}, false
}

// decoder remembers the typed forms of objects, which the states before and after a change mostly share.
type decoder map[*unstructured.Unstructured]any

func decode[T any](d decoder, object *unstructured.Unstructured) (*T, error) {
	if typed, known := d[object].(*T); known {
		return typed, nil
	}
	typed := new(T)
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
	if err == nil {
		d[object] = typed
	}
	return typed, err
}

func (d decoder) stateOf(templates []*fleet.Template, objects map[appsapi.ObjectRef]*unstructured.Unstructured) (fleet.State, error) {
	state := fleet.State{Templates: slices.Clone(templates)}
	var clusters []*clustersapi.ManagedCluster
	for _, ref := range slices.SortedFunc(maps.Keys(objects), fleet.CompareRefs) {
		var err error
		switch ref.Kind {
		case appsapi.KindSubscription:
			var sub *appsapi.Subscription
			sub, err = decode[appsapi.Subscription](d, objects[ref])
			state.Subscriptions = append(state.Subscriptions, sub)
		case appsapi.KindHelmChart:
			var hc *appsapi.HelmChart
			if hc, err = decode[appsapi.HelmChart](decoder{}, objects[ref]); err == nil { // fetching changes a chart, so each state has its own
				var t *fleet.Template
				t, err = fleet.NewChart(hc, "", nil)
				state.Templates = append(state.Templates, t)
			}
		case appsapi.KindGlobalization:
			var globalization *appsapi.Globalization
			globalization, err = decode[appsapi.Globalization](d, objects[ref])
			state.Overrides = append(state.Overrides, fleet.FromGlobalization(globalization))
		case appsapi.KindLocalization:
			var localization *appsapi.Localization
			localization, err = decode[appsapi.Localization](d, objects[ref])
			state.Overrides = append(state.Overrides, fleet.FromLocalization(localization))
		case clustersapi.KindManagedCluster:
			var cluster *clustersapi.ManagedCluster
			cluster, err = decode[clustersapi.ManagedCluster](d, objects[ref])
			clusters = append(clusters, cluster)
		}
		if err != nil {
			return fleet.State{}, fmt.Errorf("read %s: %w", ref, err)
		}
	}
	state.Clusters, _ = fleet.Members(clusters)
	return state, nil
}

// SubscriptionObject gives a Subscription's identity as an object.
func SubscriptionObject(sub appsapi.SubscriptionRef) appsapi.ObjectRef {
	return appsapi.ObjectRef{Group: appsapi.GroupVersion.Group, Kind: appsapi.KindSubscription, Namespace: sub.Namespace, Name: sub.Name}
}

func overrideObject(id fleet.OverrideID) appsapi.ObjectRef {
	return appsapi.ObjectRef{Group: appsapi.GroupVersion.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
}
