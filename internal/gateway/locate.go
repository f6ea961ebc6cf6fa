package gateway

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/spelling"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

// Path is what follows the gateway's URL in that of a member's API.
func Path(cluster string) string { return clustersPath + cluster }

// Locate finds the gateway through which a member is reached, with no more rights than reaching it takes.
// The namespace is the cluster's on the hub, and may be empty.
func Locate(ctx context.Context, hub client.Reader, name, namespace string) (tunnel.Address, error) {
	cluster, err := findCluster(ctx, hub, name, namespace)
	if err != nil {
		return tunnel.Address{}, err
	}
	if cluster.Spec.SyncMode == clustersapi.Pull {
		return tunnel.Address{}, errors.New(pullOnly(name))
	}
	// The original is there before a new cluster's copy, and fewer people can write it.
	address, err := tunnel.ReadAddress(ctx, hub, clustersapi.AgentsNamespace)
	if apierrors.IsForbidden(err) {
		address, err = tunnel.ReadAddress(ctx, hub, cluster.Namespace)
	}
	if errors.Is(err, tunnel.ErrNotPublished) {
		err = fmt.Errorf("%w; run 'atoll hub' with --gateway-addr", err)
	}
	return address, err
}

func findCluster(ctx context.Context, hub client.Reader, name, namespace string) (*clustersapi.ManagedCluster, error) {
	clusters, err := store.List[*clustersapi.ManagedCluster](ctx, hub, &clustersapi.ManagedClusterList{})
	if apierrors.IsForbidden(err) {
		return getCluster(ctx, hub, name, namespace)
	} else if err != nil {
		return nil, fmt.Errorf("list the hub's clusters: %w", err)
	}
	if cluster := memberAmong(clusters, name); cluster != nil {
		return cluster, nil
	}
	var names []string
	for _, cluster := range clusters {
		names = append(names, cluster.Name)
	}
	return nil, fmt.Errorf("cluster %q is not a member of this hub; %s", name, spelling.Advice(name, names, "'atoll clusters' lists the members"))
}

func getCluster(ctx context.Context, hub client.Reader, name, namespace string) (*clustersapi.ManagedCluster, error) {
	if namespace == "" {
		namespace = fleet.DefaultClusterNamespace(name)
	}
	var cluster clustersapi.ManagedCluster
	switch err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &cluster); {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("you may not read cluster %s in namespace %s of the hub; ask for ClusterRole %s there, or name the cluster's namespace with -n",
			name, namespace, clustersapi.RoleClusterAccess)
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("the hub has no cluster %s in namespace %s; check the name, or name the cluster's namespace with -n", name, namespace)
	case err != nil:
		return nil, fmt.Errorf("read cluster %s: %w", name, err)
	}
	return &cluster, nil
}
