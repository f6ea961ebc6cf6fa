package membership

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/store"
)

// checkRole refuses to turn a member into a hub: what was delivered to it as the one would never be removed from the other.
// Leaving --hub out changes nothing, so that a hub's credential is renewed like any other.
func checkRole(known *clustersapi.ManagedCluster, asHub bool) error {
	if known != nil && asHub && !known.Spec.Hub {
		return fmt.Errorf("cluster %s is known as an ordinary member, and cannot become a hub; run 'atoll leave %[1]s' first", known.Name)
	}
	return nil
}

// checkNotItself refuses a hub as its own child. It may be its own ordinary member.
func checkNotItself(ctx context.Context, hub client.Reader, name, clusterID string) error {
	system := &corev1.Namespace{}
	if err := hub.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("identify the hub: %w", err)
	}
	if string(system.UID) == clusterID {
		return Refuse(fmt.Errorf("%s is this hub itself, which cannot be its own child; give the kubeconfig of another hub", name))
	}
	return nil
}

// checkChild makes sure that a member which is to join as a hub is one, and is not this hub's parent.
func checkChild(ctx context.Context, hub client.Reader, member *rest.Config, name, clusterID string) error {
	if err := checkNotItself(ctx, hub, name, clusterID); err != nil {
		return err
	}
	child, err := store.Connect(member)
	if err != nil {
		return memberError{err}
	}
	if err := child.List(ctx, &appsapi.RevisionList{}, client.Limit(1)); errors.Is(err, store.ErrNotInstalled) {
		return fmt.Errorf("the member at %s is not an Atoll hub; run 'atoll install' there first, or join it without --hub", member.Host)
	}
	var hubs clustersapi.ManagedClusterList
	if err := child.List(ctx, &hubs, client.HasLabels{clustersapi.LabelHub}); err != nil {
		return memberError{fmt.Errorf("list the member's own child hubs: %w", err)}
	}
	for _, other := range hubs.Items {
		if _, isParent := errors.AsType[Refusal](checkNotItself(ctx, hub, other.Name, other.Spec.ClusterID)); isParent {
			return fmt.Errorf("%s is this hub's parent, which knows it as %s; hubs cannot be joined in a circle", name, other.Name)
		}
	}
	return nil
}
