// Package install puts the hub or the agent into a cluster, upgrades it there, and takes it out again.
package install

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/store"
)

var (
	deploymentKind  = appsv1.SchemeGroupVersion.WithKind("Deployment")
	clusterRoleKind = rbacv1.SchemeGroupVersion.WithKind("ClusterRole")
	namespaceKind   = corev1.SchemeGroupVersion.WithKind("Namespace")
	secretKind      = corev1.SchemeGroupVersion.WithKind("Secret")
	accountKind     = corev1.SchemeGroupVersion.WithKind("ServiceAccount")
	configMapKind   = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	flowSchemaKind  = flowcontrolv1.SchemeGroupVersion.WithKind("FlowSchema")
	serviceKind     = corev1.SchemeGroupVersion.WithKind("Service")
)

// ownKinds are in the order of deletion. A kind must stay here after the manifests drop it, so that upgrades prune it.
var ownKinds = []schema.GroupVersionKind{
	deploymentKind,
	rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"),
	rbacv1.SchemeGroupVersion.WithKind("RoleBinding"),
	clusterRoleKind,
	rbacv1.SchemeGroupVersion.WithKind("Role"),
	policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"),
	flowSchemaKind,
	flowcontrolv1.SchemeGroupVersion.WithKind("PriorityLevelConfiguration"),
	serviceKind,
	accountKind,
	configMapKind,
	secretKind,
}

// Find returns what any release installed of a component. It refuses a component that Helm manages.
func Find(ctx context.Context, cluster client.Reader, component manifests.Component) ([]*unstructured.Unstructured, error) {
	var found []*unstructured.Unstructured
	for _, kind := range ownKinds {
		if kind.Group == flowcontrolv1.GroupName && component != manifests.ComponentHub {
			continue // whoever installs an agent need not be allowed to list these
		}
		options := []client.ListOption{client.MatchingLabels{manifests.LabelInstalledAs: string(component)}}
		// A copy in another namespace is somebody's backup. Only roles and queues are installed elsewhere.
		if kind.Group != rbacv1.GroupName && kind.Group != flowcontrolv1.GroupName {
			options = append(options, client.InNamespace(manifests.Namespace))
		}
		objects, err := list(ctx, cluster, kind, options...)
		if err != nil {
			return nil, err
		}
		found = append(found, objects...)
	}
	for _, object := range found {
		if release := object.GetAnnotations()["meta.helm.sh/release-name"]; release != "" {
			return nil, fmt.Errorf("%s belongs to the Helm release %s in namespace %s, so nothing was changed; use 'helm upgrade', or 'helm uninstall' first",
				change.RefOf(object), release, object.GetAnnotations()["meta.helm.sh/release-namespace"])
		}
	}
	return found, nil
}

// list gives nothing of a kind that the server lacks, as the embedded hub lacks Deployments.
func list(ctx context.Context, cluster client.Reader, kind schema.GroupVersionKind, options ...client.ListOption) ([]*unstructured.Unstructured, error) {
	empty := &unstructured.UnstructuredList{}
	empty.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	objects, err := store.List[*unstructured.Unstructured](ctx, cluster, empty, options...)
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("list the %s objects: %w", kind.Kind, err)
	}
	return objects, nil
}

func named(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// get returns the cluster's version of an object, or nil.
func get(ctx context.Context, cluster client.Reader, like *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := named(like.GroupVersionKind(), like.GetNamespace(), like.GetName())
	err := cluster.Get(ctx, client.ObjectKeyFromObject(like), live)
	if err == nil {
		return live, nil
	}
	if client.IgnoreNotFound(err) == nil {
		return nil, nil
	}
	return nil, fmt.Errorf("read %s: %w", change.RefOf(like), err)
}

// HasJoined tells whether an agent in the cluster holds a credential of its own.
func HasJoined(ctx context.Context, cluster client.Reader) (bool, error) {
	credential, err := get(ctx, cluster, named(secretKind, manifests.Namespace, manifests.CredentialSecret))
	return credential != nil, err
}
