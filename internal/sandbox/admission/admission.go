// Package admission does for a simulated member what depends on its other objects: it gives pods their
// priority and default resources, Services their addresses and ports, and claims and Ingresses their class.
//
// It reads those objects afresh for each request. A cache would miss the PriorityClass that the same
// `kubectl apply` created a moment before, and nothing would ever correct the pod.
package admission

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/kubernetes"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

type plugin struct {
	*admission.Handler
	client    kubernetes.Interface
	allocator allocator
}

// New is an entry for apiserver.Config.Admission, on a server of builtin.Member's kinds.
func New(env *apiserver.Env) (admission.Interface, error) {
	return &plugin{Handler: admission.NewHandler(admission.Create, admission.Update, admission.Delete), client: env.Client}, nil
}

func (p *plugin) Admit(ctx context.Context, request admission.Attributes, _ admission.ObjectInterfaces) error {
	if request.GetSubresource() != "" {
		return nil
	}
	creating := request.GetOperation() == admission.Create
	switch obj := request.GetObject().(type) {
	case *corev1.Pod:
		if creating {
			return p.admitPod(ctx, request, obj)
		}
		keepAdmitted(obj, request.GetOldObject().(*corev1.Pod))
	case *corev1.Service:
		old, _ := request.GetOldObject().(*corev1.Service)
		return p.admitService(ctx, request, obj, old)
	case *schedulingv1.PriorityClass:
		return p.admitPriorityClass(ctx, request, obj)
	case *corev1.PersistentVolumeClaim:
		if creating {
			return p.admitClaim(ctx, obj)
		}
	case *networkingv1.Ingress:
		if creating {
			return p.admitIngress(ctx, obj)
		}
	}
	return nil
}

// Validate sees each object that is to be deleted, also those of a collection.
func (p *plugin) Validate(_ context.Context, request admission.Attributes, _ admission.ObjectInterfaces) error {
	if class, isClass := request.GetOldObject().(*schedulingv1.PriorityClass); isClass && request.GetOperation() == admission.Delete {
		return keepSystemClass(class)
	}
	return nil
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}
