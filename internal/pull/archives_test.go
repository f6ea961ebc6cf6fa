package pull

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/scheme"
)

// The hub here lacks the original, so going to it is an error.
func TestOnlyAnIncompleteCopyNeedsTheOriginal(t *testing.T) {
	east := metav1.ObjectMeta{Namespace: "clusternet-east", Name: "east"}
	digest, parts := payload.PackArchive(make([]byte, 2<<20))
	description := &appsapi.Description{ObjectMeta: east}
	description.Spec.Inputs.Charts = []appsapi.AppliedChart{{}}
	description.Spec.Inputs.Charts[0].Digest = digest
	objects := []client.Object{description, &clustersapi.ManagedCluster{ObjectMeta: east, Spec: clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Pull}}}
	for _, part := range parts {
		part.Namespace = east.Namespace
		objects = append(objects, part)
	}
	hub := fake.NewClientBuilder().WithScheme(scheme.Hub()).WithObjects(objects...).Build()
	a, request := &archives{client: hub, cached: hub, live: hub}, reconcile.Request{NamespacedName: client.ObjectKey{Name: east.Namespace}}

	if _, err := a.Reconcile(t.Context(), request); err != nil {
		t.Fatalf("with a whole copy: %v", err)
	}
	if err := hub.Delete(t.Context(), &corev1.Secret{ObjectMeta: parts[1].ObjectMeta}); err != nil {
		t.Fatal(err)
	}
	if _, err := a.Reconcile(t.Context(), request); err == nil {
		t.Error("a copy that lacks a part is taken for whole")
	}
}
