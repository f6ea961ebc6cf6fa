package apiserver_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

func TestNamespaceStaysUntilItIsFinalized(t *testing.T) {
	s, name := shared(t)
	client, ctx := s.Client.CoreV1().Namespaces(), t.Context()
	get := func() *corev1.Namespace { return must(client.Get(ctx, name, metav1.GetOptions{}))(t) }

	check(t, client.Delete(ctx, name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
	if err := client.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions("another")); !apierrors.IsConflict(err) {
		t.Errorf("deleting with another UID: %v", err)
	}
	if n := get(); n.Status.Phase != corev1.NamespaceActive || n.Labels[corev1.LabelMetadataName] != name {
		t.Fatalf("want it active and labelled with its name: %v", n)
	}

	for range 2 {
		check(t, client.Delete(ctx, name, metav1.DeleteOptions{}))
	}
	testenv.Eventually(t, func() error {
		_, err := s.Client.CoreV1().ConfigMaps(name).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "c"}}, metav1.CreateOptions{})
		if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil
		}
		return apierrors.NewBadRequest("a terminating namespace still takes objects")
	})
	n := get()
	n.Spec.Finalizers = nil
	must(client.Update(ctx, n, metav1.UpdateOptions{}))(t)
	if n = get(); n.Status.Phase != corev1.NamespaceTerminating || !slices.Contains(n.Spec.Finalizers, corev1.FinalizerKubernetes) {
		t.Fatalf("want it terminating, with its finalizer: %v", n)
	}

	n.Spec.Finalizers = nil
	must(client.Finalize(ctx, n, metav1.UpdateOptions{}))(t)
	if _, err := client.Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("after finalizing: %v", err)
	}
}

func TestNamespacesAreGuarded(t *testing.T) {
	s, _ := shared(t)
	core, ctx := s.Client.CoreV1(), t.Context()
	for _, name := range []string{"default", "kube-system"} {
		if err := core.Namespaces().Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsForbidden(err) {
			t.Errorf("deleting %s: %v", name, err)
		}
	}
	if err := core.RESTClient().Delete().Resource("namespaces").Do(ctx).Error(); !apierrors.IsMethodNotSupported(err) {
		t.Errorf("deleting all namespaces: %v", err)
	}
	if err := core.Namespaces().Delete(ctx, "absent", metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("deleting an absent namespace: %v", err)
	}
	if _, err := core.ConfigMaps("absent").Create(ctx, &corev1.ConfigMap{ObjectMeta: named("a")}, metav1.CreateOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("creating in an absent namespace: %v", err)
	}
}
