package install

import (
	"context"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/manifests"
)

// Removal is what an uninstallation will delete, as read from a cluster.
type Removal struct {
	// program is what runs the component, and lets it act.
	program []*unstructured.Unstructured
	// Data is nil for an agent, and when the hub's data is kept.
	Data *Data
	// last are the objects that may hold others.
	last []*unstructured.Unstructured
	// Occupant, if set, is why manifests.Namespace stays.
	Occupant string
}

// PlanRemoval reads the cluster and changes nothing.
func PlanRemoval(ctx context.Context, cluster client.Reader, component manifests.Component, keepData bool) (*Removal, error) {
	program, err := Find(ctx, cluster, component)
	if err != nil {
		return nil, err
	}
	r := &Removal{program: program}
	switch {
	case keepData:
		// With the token at hand, the agent can be installed again by its name alone.
		r.program = without(program, []*unstructured.Unstructured{named(secretKind, manifests.Namespace, manifests.BootstrapSecret)})
		return r, nil
	case component == manifests.ComponentAgent:
		r.last, err = existing(ctx, cluster,
			named(secretKind, manifests.Namespace, manifests.CredentialSecret),
			named(coordinationv1.SchemeGroupVersion.WithKind("Lease"), manifests.Namespace, manifests.AgentLease))
	default:
		r.Data, r.last, err = readData(ctx, cluster)
	}
	if err != nil {
		return nil, err
	}
	return r, r.planNamespace(ctx, cluster)
}

// existing returns the cluster's version of each object that is not on its way out already.
func existing(ctx context.Context, cluster client.Reader, objects ...*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	var found []*unstructured.Unstructured
	for _, object := range objects {
		live, err := get(ctx, cluster, object)
		if err != nil {
			return nil, err
		}
		if live != nil && live.GetDeletionTimestamp() == nil {
			found = append(found, live)
		}
	}
	return found, nil
}

// planNamespace keeps the namespace for the other component, for a member's inventories and push account, and for what people put there.
func (r *Removal) planNamespace(ctx context.Context, cluster client.Reader) error {
	namespace, err := existing(ctx, cluster, named(namespaceKind, "", manifests.Namespace))
	if err != nil || len(namespace) == 0 {
		return err
	}
	// Kubernetes puts these into every namespace.
	disposable := slices.Concat(r.program, r.last, []*unstructured.Unstructured{
		named(accountKind, manifests.Namespace, metav1.NamespaceDefault), named(configMapKind, manifests.Namespace, "kube-root-ca.crt"),
	})
	for _, kind := range []schema.GroupVersionKind{
		deploymentKind, secretKind, accountKind, configMapKind, serviceKind,
		corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"),
		deploymentKind.GroupVersion().WithKind("StatefulSet"),
		deploymentKind.GroupVersion().WithKind("DaemonSet"),
	} {
		objects, err := list(ctx, cluster, kind, client.InNamespace(manifests.Namespace))
		if err != nil {
			return err
		}
		if others := without(objects, disposable); len(others) > 0 {
			r.Occupant = fmt.Sprintf("%s %s", kind.Kind, others[0].GetName())
			return nil
		}
	}
	r.last = append(r.last, namespace...)
	return nil
}

// Outcomes lists the objects to delete, in order. Data says what goes with the CustomResourceDefinitions among them.
func (r *Removal) Outcomes() []change.Outcome {
	var definitions []*unstructured.Unstructured
	if r.Data != nil {
		definitions = r.Data.definitions
	}
	var outcomes []change.Outcome
	for _, object := range slices.Concat(r.program, definitions, r.last) {
		outcomes = append(outcomes, deleted(object))
	}
	return outcomes
}
