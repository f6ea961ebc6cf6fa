// Package builtin lists the kinds of Kubernetes that the embedded API servers serve, with the
// defaults, checks and columns that Kubernetes 1.34 gives them, as far as applications meet those.
package builtin

import (
	"context"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

// Hub returns what a hub needs. It has no workloads, so nothing can be mistaken to run there.
func Hub() []apiserver.Resource {
	return []apiserver.Resource{
		namespaces(), secrets(), configMaps(), serviceAccounts(), events(), leases(),
		roles(), roleBindings(), clusterRoles(), clusterRoleBindings(),
	}
}

// Member returns the hub's kinds, and those that ordinary applications and charts bring.
// What depends on other objects, such as a pod's priority or a Service's address, is left to admission.
func Member() []apiserver.Resource {
	return append(Hub(),
		pods(), nodes(), limitRanges(), resourceQuotas(), priorityClasses(), runtimeClasses(), disruptionBudgets(),
		deployments(), replicaSets(), statefulSets(), daemonSets(), controllerRevisions(), jobs(), cronJobs(), autoscalers(),
		services(), endpoints(), endpointSlices(), ingresses(), ingressClasses(), networkPolicies(),
		claims(), volumes(), storageClasses(),
		validatingWebhooks(), mutatingWebhooks(), admissionPolicies(), admissionPolicyBindings(),
	)
}

// rules are a Resource's hooks, for objects of a known type. All are optional.
type rules[T any] struct {
	defaults func(obj *T)
	create   func(obj *T)
	update   func(obj, old *T)
	// validate gets a nil old for a creation.
	validate func(c *check, obj, old *T)
	fields   func(obj *T) fields.Set
	columns  []column[T]
}

// of completes a Resource.
func (k rules[T]) of(r apiserver.Resource) apiserver.Resource {
	r.Object = any(new(T)).(runtime.Object)
	if k.defaults != nil {
		r.Default = func(obj runtime.Object) { k.defaults(as[T](obj)) }
	}
	if k.create != nil {
		r.PrepareForCreate = func(_ context.Context, obj runtime.Object) { k.create(as[T](obj)) }
	}
	if k.update != nil {
		r.PrepareForUpdate = func(_ context.Context, obj, old runtime.Object) { k.update(as[T](obj), as[T](old)) }
	}
	if k.validate != nil {
		r.Validate = func(obj, old runtime.Object) field.ErrorList {
			var c check
			k.validate(&c, as[T](obj), as[T](old))
			return c.errs
		}
	}
	if k.fields != nil {
		r.Fields = func(obj runtime.Object) fields.Set { return k.fields(as[T](obj)) }
	}
	r.Columns, r.Cells = table(k.columns)
	return r
}

// as returns nil for nil.
func as[T any](obj any) *T {
	typed, _ := obj.(*T)
	return typed
}

// inAll is the category that `kubectl get all` lists.
func inAll() []string { return []string{"all"} }

// fill sets a field that is empty.
func fill[T comparable](field *T, value T) {
	var empty T
	if *field == empty {
		*field = value
	}
}

// fillPointer sets an optional field that is absent.
func fillPointer[T any](field **T, value T) {
	if *field == nil {
		*field = new(value)
	}
}
