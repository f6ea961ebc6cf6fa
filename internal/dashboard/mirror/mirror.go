// Package mirror answers reads of Atoll's kinds from watches, so that a page can ask often at little cost to the hub.
package mirror

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/wake"
)

// Mirror is a client.Reader. It begins to follow a kind when that is first read. Other kinds, Secrets
// among them, and those that the caller may not list in all namespaces, are read from the hub each time.
type Mirror struct {
	// Changed is raised whenever a read may give another answer than before.
	Changed wake.Signal

	lifetime context.Context
	hub      client.WithWatch
	mu       sync.Mutex
	kinds    map[schema.GroupVersionKind]*followed
}

// New returns a mirror whose watches end with ctx.
func New(ctx context.Context, hub client.WithWatch) *Mirror {
	return &Mirror{Changed: wake.New(), lifetime: ctx, hub: hub, kinds: map[schema.GroupVersionKind]*followed{}}
}

// Outage says why the answers may be out of date, and is nil while they are not.
func (m *Mirror) Outage() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, resource := range kindname.Atoll {
		if kind := m.kinds[resource.GroupVersionKind]; kind != nil {
			if err := kind.outage(); err != nil {
				return err
			}
		}
	}
	return nil
}

// follow returns nil for a kind that only the hub can answer for.
func (m *Mirror) follow(ctx context.Context, object runtime.Object) (*followed, error) {
	gvk, err := m.hub.GroupVersionKindFor(object)
	if err != nil || !kindname.IsAtollGroup(gvk.Group) {
		return nil, err
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	m.mu.Lock()
	kind := m.kinds[gvk]
	if kind == nil {
		kind = &followed{gvk: gvk, hub: m.hub, changed: m.Changed, tried: make(chan struct{})}
		m.kinds[gvk] = kind
		go kind.run(m.lifetime)
	}
	m.mu.Unlock()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-kind.tried:
	}
	if !kind.held() {
		return nil, kind.outage()
	}
	return kind, nil
}

// Get implements client.Reader.
func (m *Mirror) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	kind, err := m.follow(ctx, into)
	if err != nil {
		return err
	}
	if _, untyped := into.(runtime.Unstructured); kind == nil || untyped {
		return m.hub.Get(ctx, key, into, options...)
	}
	found := kind.get(key)
	if found == nil {
		resource, _ := meta.UnsafeGuessKindToResource(kind.gvk)
		return apierrors.NewNotFound(resource.GroupResource(), key.Name)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(found.DeepCopyObject()).Elem())
	return nil
}

// List implements client.Reader. It gives everything as one page.
func (m *Mirror) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	kind, err := m.follow(ctx, into)
	if err != nil {
		return err
	}
	asked := (&client.ListOptions{}).ApplyOptions(options)
	if kind == nil || asked.FieldSelector != nil || asked.Continue != "" {
		return m.hub.List(ctx, into, options...)
	}
	found := kind.list(asked)
	slices.SortFunc(found, func(a, b client.Object) int {
		if a.GetNamespace() != b.GetNamespace() {
			return strings.Compare(a.GetNamespace(), b.GetNamespace())
		}
		return strings.Compare(a.GetName(), b.GetName())
	})
	_, untyped := into.(runtime.Unstructured)
	items := make([]runtime.Object, len(found))
	for i, object := range found {
		if !untyped {
			items[i] = object.DeepCopyObject()
			continue
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return err
		}
		items[i] = &unstructured.Unstructured{Object: content}
		items[i].GetObjectKind().SetGroupVersionKind(kind.gvk)
	}
	return meta.SetList(into, items)
}
