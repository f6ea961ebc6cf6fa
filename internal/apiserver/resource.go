package apiserver

import (
	"context"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Resource is a built-in kind. Only Object and Plural are required. Every hook gets objects of Object's type.
//
// The server adds to two kinds. Namespaces get their finalizer, their phase and /finalize. Events of
// core/v1 expire, and are also served as events.k8s.io/v1.
type Resource struct {
	// Object is an empty object of a type in client-go's scheme, which gives the group, version, kind and list type.
	Object     runtime.Object
	Plural     string
	Namespaced bool
	ShortNames []string
	Categories []string

	// HasStatus serves /status, and keeps every other write from changing the field Status.
	// It is emptied before PrepareForCreate, unless CreateWithStatus is set, as for Nodes.
	HasStatus        bool
	CreateWithStatus bool
	// Generation makes metadata.generation count changes to anything but metadata and status.
	Generation bool
	// CreateOnUpdate lets PUT create an object.
	CreateOnUpdate bool
	// OrphanByDefault keeps what an object owns when a deletion names no propagation policy, as for Jobs.
	OrphanByDefault bool
	// Initial are objects of a kind without namespaces that the server creates as it starts, if they are missing.
	Initial []runtime.Object

	// Default fills in fields whenever an object is decoded, from a request or from etcd, and after an apply.
	Default func(obj runtime.Object)
	// PrepareForCreate and PrepareForUpdate may change obj before it is validated. Writes to /status skip them.
	PrepareForCreate func(ctx context.Context, obj runtime.Object)
	PrepareForUpdate func(ctx context.Context, obj, old runtime.Object)
	// ValidateName checks names and their prefixes. The default is a DNS subdomain. The server checks the rest of the metadata.
	ValidateName func(name string, prefix bool) []string
	// Validate checks a creation, where old is nil, or an update. Writes to /status get ValidateStatus instead.
	Validate       func(obj, old runtime.Object) field.ErrorList
	ValidateStatus func(obj, old runtime.Object) field.ErrorList
	// GracePeriod makes deletion graceful. It returns the seconds that obj gets, given those that
	// the request asks for, if any. With 0 the object goes at once.
	GracePeriod func(obj runtime.Object, requested *int64) int64

	// Fields returns what field selectors may name besides the name and namespace. It must return every key for an empty object too.
	Fields func(obj runtime.Object) fields.Set
	// Columns are what `kubectl get` prints, all of them, and Cells returns one row. The default is the name and the age.
	Columns []metav1.TableColumnDefinition
	Cells   func(obj runtime.Object) []any

	// Scale serves /scale.
	Scale        *Scale
	Subresources []Subresource
	// Views serve the same objects in other versions or groups.
	Views []View

	// Storage replaces etcd, for a resource such as a review. Of the other fields only Object and Plural then count.
	// It must implement rest.Scoper and rest.SingularNameProvider. Its types need not be in client-go's
	// scheme if Object, and what New and NewList return, state their apiVersion and kind.
	Storage func(*Env) rest.Storage
}

// Scale maps an object to its /scale.
type Scale struct {
	// Get returns the spec and status. The wanted number must be the object's spec.replicas.
	Get func(obj runtime.Object) (autoscalingv1.ScaleSpec, autoscalingv1.ScaleStatus)
	Set func(obj runtime.Object, replicas int32)
}

// Subresource is a path below an object, such as a pod's "binding".
type Subresource struct {
	Name string
	// Storage gets the parent's store. The types that the result takes, options included, must be in
	// client-go's scheme. If its kind is of another group or version than the parent, it must
	// implement rest.GroupVersionKindProvider.
	Storage func(env *Env, parent *registry.Store) rest.Storage
}

// View is another type under which a Resource's objects are served, with the same plural and subresources.
type View struct {
	// Object is an empty object of a type in client-go's scheme.
	Object runtime.Object
	// ToStored and FromStored fill in all of out, which is empty, but its TypeMeta. They may share memory with in.
	ToStored, FromStored func(in, out runtime.Object)
	// Fields maps the names that this view's field selectors use to those of Resource.Fields.
	Fields map[string]string
}
