package hub

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// joinAnother adds a selected cluster and returns its namespace. Once deleted, that stays terminating.
func (b *bench) joinAnother() *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: b.name + "-other"}}
	b.must(b.hub.Create(b.Context(), namespace))
	b.must(b.hub.Create(b.Context(), &clustersapi.ManagedCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: namespace.Name, Labels: map[string]string{"test": b.name}},
		Spec:       clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Push},
	}))
	return namespace
}

func TestAClusterWhoseNamespaceIsGoingHoldsBackNoOther(t *testing.T) {
	b := newBench(t, "neighbour-going")
	other := b.joinAnother()
	l := &appsapi.Localization{ObjectMeta: metav1.ObjectMeta{Namespace: other.Name, Name: "l"}, Spec: b.override(appsapi.ApplyNow, "first", "local")}
	b.must(b.hub.Create(t.Context(), l))
	b.expect("first=v1 second=v1")
	b.must(b.hub.Delete(t.Context(), other))
	b.must(b.hub.Delete(t.Context(), l))
	b.store("ConfigMap", "first", "v2")
	b.expect("first=v2 second=v1")
}

func TestOldPayloadsAreSweptWhileAClusterIsRefused(t *testing.T) {
	b := newBench(t, "neighbour-refused")
	b.must(b.hub.Delete(t.Context(), b.joinAnother()))
	for _, version := range []string{"v2", "v3"} {
		b.store("Secret", "second", version)
		b.expect(fmt.Sprintf("first=v1 second=%s", version))
	}
	var secrets corev1.SecretList
	b.must(b.hub.List(t.Context(), &secrets, client.InNamespace(b.name), client.MatchingLabels{appsapi.LabelPayloadOf: appsapi.KindDescription}))
	if len(secrets.Items) != 1 {
		t.Errorf("the Description has %d payload Secrets, want 1", len(secrets.Items))
	}
}

func TestAStalledCacheIsAwaitedEverMoreSlowly(t *testing.T) {
	b := newBench(t, "stalled-cache")
	b.store("ConfigMap", "first", "v2")
	b.freeze(&appsapi.ManifestList{})
	b.store("ConfigMap", "first", "v3")
	reconcile := func() time.Duration {
		result, err := b.r.Reconcile(t.Context(), requestFor(b.name, b.name))
		b.must(err)
		return result.RequeueAfter
	}
	first := reconcile()
	for range 4 {
		reconcile()
	}
	if last := reconcile(); first == 0 || last < 10*first {
		t.Errorf("the waits went from %v to %v", first, last)
	}
	clear(b.stale)
	if wait := reconcile(); wait != 0 {
		t.Errorf("still waits %v after the cache caught up", wait)
	}
}

// The member still has its inventory, and would prune whatever the new Description lacks.
func TestALostDescriptionIsNotRemadeFromHalfDeletedTemplates(t *testing.T) {
	b := newBench(t, "remade")
	// Really deleting the namespace would spoil the server for other tests.
	b.r.live = interceptor.NewClient(b.hub, interceptor.Funcs{Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
		err := c.Get(ctx, key, object, options...)
		if key.Name == appsapi.TemplateNamespace {
			object.SetDeletionTimestamp(new(metav1.Now()))
		}
		return err
	}})
	b.must(b.hub.Delete(t.Context(), &appsapi.Manifest{ObjectMeta: metav1.ObjectMeta{
		Namespace: appsapi.TemplateNamespace, Name: fleet.ManifestName(appsapi.ObjectRef{Kind: "Secret", Namespace: b.name, Name: "second"}),
	}}))
	b.expect("first=v1 second=v1")
	b.must(b.hub.DeleteAllOf(t.Context(), &appsapi.Description{}, client.InNamespace(b.name)))
	b.expect("")
}
