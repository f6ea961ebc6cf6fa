package push

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/store"
)

// frozenCache shows one Description as it once was.
type frozenCache struct {
	client.Reader
	description *appsapi.Description
}

func (c frozenCache) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*appsapi.DescriptionList).Items = []appsapi.Description{*c.description}
	return nil
}

// lostAnswers lets requests take effect, and then fails them.
type lostAnswers struct{ next http.RoundTripper }

func (l lostAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	return nil, errors.Join(errors.New("the answer was lost"), response.Body.Close())
}

func TestStatusWrites(t *testing.T) {
	f := newFixture(t)
	f.declare("reporting", clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Push})
	stale := f.describe("reporting", "one")
	hub := newDescriptions(hubClients{cached: frozenCache{description: stale}, live: f.hub, writer: f.hub}, stale.Namespace)
	want := func(objects int32, when string) {
		t.Helper()
		all, err := hub.Descriptions(t.Context())
		f.must(err)
		if got := all[0].Status.Objects; got != objects {
			t.Errorf("%s: delivery sees status %d, want %d", when, got, objects)
		}
	}

	f.describe("reporting", "two")
	f.must(hub.WriteStatus(t.Context(), stale, appsapi.DescriptionStatus{Objects: 1}))
	want(1, "after a change of spec, with a lagging cache")

	lossy := rest.CopyConfig(f.server.Config)
	lossy.Wrap(func(next http.RoundTripper) http.RoundTripper { return lostAnswers{next} })
	var err error
	hub.hub.writer, err = store.Connect(lossy)
	f.must(err)
	if hub.WriteStatus(t.Context(), stale, appsapi.DescriptionStatus{Objects: 2}) == nil {
		t.Error("a failed write is not reported, so it would not be retried")
	}
	want(2, "after a lost answer")

	hub.hub = hubClients{cached: f.hub, live: f.hub, writer: f.hub}
	if want(2, "once the cache has caught up"); len(hub.written) > 0 {
		t.Error("a write is remembered for ever")
	}

	f.must(f.hub.Delete(t.Context(), stale))
	f.must(hub.WriteStatus(t.Context(), stale, appsapi.DescriptionStatus{Objects: 3}))
	f.describe("reporting", "one")
	f.must(hub.WriteStatus(t.Context(), stale, appsapi.DescriptionStatus{Objects: 3}))
	if want(0, "after a write meant for its predecessor"); len(hub.written) > 0 {
		t.Error("a deleted Description is remembered for ever")
	}
}
