package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/scheme"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

// silentHub has one Subscription. Its watches end at once and without an error, as the client's do when a connection times out.
type silentHub struct {
	client.WithWatch
	lost atomic.Bool
}

func (*silentHub) Scheme() *runtime.Scheme { return scheme.Hub() }

func (*silentHub) GroupVersionKindFor(object runtime.Object) (schema.GroupVersionKind, error) {
	return apiutil.GVKForObject(object, scheme.Hub())
}

func (*silentHub) Watch(context.Context, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
	return watch.NewEmptyWatch(), nil
}

func (h *silentHub) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	if h.lost.Load() {
		return os.ErrDeadlineExceeded
	}
	into.(*appsapi.SubscriptionList).Items = make([]appsapi.Subscription, 1)
	return nil
}

func TestAHubThatTimesOutIsAnOutageAndItsObjectsStay(t *testing.T) {
	hub := &silentHub{}
	m := New(t.Context(), hub)
	for _, want := range []error{nil, os.ErrDeadlineExceeded, nil} {
		hub.lost.Store(want != nil)
		testenv.Eventually(t, func() error {
			if got := m.Outage(); !errors.Is(got, want) {
				return errors.Join(fmt.Errorf("want the outage to be %q", fmt.Sprint(want)), got)
			}
			return nil
		})
		list := &appsapi.SubscriptionList{}
		if err := m.List(t.Context(), list); err != nil || len(list.Items) != 1 {
			t.Errorf("with the outage %v, got %d Subscriptions and %v", want, len(list.Items), err)
		}
	}
}

func TestAnyUnstructuredListIsFilled(t *testing.T) {
	// The store reads with a type of its own, for a faster decoder.
	list := &struct{ unstructured.UnstructuredList }{}
	list.SetGroupVersionKind(appsapi.GroupVersion.WithKind("SubscriptionList"))
	if err := New(t.Context(), &silentHub{}).List(t.Context(), list); err != nil {
		t.Fatal(err)
	}
	if len(list.Items) != 1 || list.Items[0].GetKind() != "Subscription" {
		t.Errorf("want one Subscription, got %v", list.Items)
	}
}
