package membership

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// secretless is a hub with one cluster, which notes where Secrets are asked for.
type secretless struct {
	client.Reader
	mode  clustersapi.SyncMode
	asked []string
}

func (h *secretless) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	switch list := into.(type) {
	case *clustersapi.ManagedClusterList:
		list.Items = []clustersapi.ManagedCluster{{ObjectMeta: metav1.ObjectMeta{Namespace: "its-own", Name: "edge"}, Spec: clustersapi.ManagedClusterSpec{SyncMode: h.mode}}}
	case *corev1.SecretList:
		h.asked = append(h.asked, (&client.ListOptions{}).ApplyOptions(options).Namespace)
	}
	return nil
}

func TestReachAsksForNoOtherMembersCredential(t *testing.T) {
	for mode, want := range map[clustersapi.SyncMode][]string{clustersapi.Push: {"its-own"}, clustersapi.Dual: nil} {
		hub := &secretless{mode: mode}
		if _, err := Reach(t.Context(), hub, "edge"); errors.Is(err, ErrHasAgent) != (want == nil) || !slices.Equal(hub.asked, want) {
			t.Errorf("%s: it asked for Secrets in %q, and ended with %v", mode, hub.asked, err)
		}
	}
}
