package push

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

func TestStatusWrites(t *testing.T) {
	f := newFixture(t)
	f.declare("reporting", clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Push})
	stale := f.describe("reporting", "one")
	hub := hubClients{cached: f.hub, live: f.hub, writer: f.hub}.inbox(stale.Namespace)
	want := func(objects int32, when string) {
		t.Helper()
		stored := &appsapi.Description{}
		f.must(f.hub.Get(t.Context(), client.ObjectKeyFromObject(stale), stored))
		if got := stored.Status.Objects; got != objects {
			t.Errorf("%s: the status is %d, want %d", when, got, objects)
		}
	}

	f.describe("reporting", "two")
	f.must(hub.WriteStatus(t.Context(), stale, appsapi.DescriptionStatus{Objects: 1}))
	want(1, "after a change of spec")

	f.must(f.hub.Delete(t.Context(), stale))
	f.must(hub.WriteStatus(t.Context(), stale, appsapi.DescriptionStatus{Objects: 3}))
	f.describe("reporting", "one")
	f.must(hub.WriteStatus(t.Context(), stale, appsapi.DescriptionStatus{Objects: 3}))
	want(0, "after a write meant for its predecessor")
}
