package gateway

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// source lists and watches one kind.
type source struct {
	hub       client.WithWatch
	empty     client.ObjectList
	namespace string
	fields    fields.Selector
}

func (s source) options(raw metav1.ListOptions) *client.ListOptions {
	return &client.ListOptions{Namespace: s.namespace, FieldSelector: s.fields, Limit: raw.Limit, Continue: raw.Continue, Raw: &raw}
}

func (s source) list(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
	list := s.empty.DeepCopyObject().(client.ObjectList)
	return list, s.hub.List(ctx, list, s.options(raw))
}

func (s source) watch(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
	return s.hub.Watch(ctx, s.empty, s.options(raw))
}

func indexByName(object any) ([]string, error) {
	return []string{object.(client.Object).GetName()}, nil
}

func trim(object any) (any, error) {
	if accessor, err := meta.Accessor(object); err == nil {
		accessor.SetManagedFields(nil)
	}
	if cluster, ok := object.(*clustersapi.ManagedCluster); ok {
		cluster.Status = clustersapi.ManagedClusterStatus{}
	}
	return object, nil
}

// onChange passes over a cluster's changes of status, which are many.
func onChange(changed func(name string)) toolscache.ResourceEventHandler {
	notify := func(object any) {
		if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
			changed(name.Name)
		}
	}
	return toolscache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(before, after any) {
		b, a := before.(client.Object), after.(client.Object)
		if a.GetGeneration() == 0 || a.GetGeneration() != b.GetGeneration() || a.GetUID() != b.GetUID() {
			notify(after)
		}
	}}
}
