package gateway

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// watchOver returns why something that was opened for a cluster must end: the cluster has changed, or recheck says so.
// It returns nil when ctx ends.
func (g *Gateway) watchOver(ctx context.Context, cluster *clustersapi.ManagedCluster, recheck func() refusal) refusal {
	changed, stop := g.view.follow(cluster.Name)
	defer stop()
	for {
		if refused := g.view.unchanged(cluster); refused != nil {
			return refused
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(wait.Jitter(g.options.Recheck/2, 1)): // tunnels open together after a restart
			if refused := recheck(); refused != nil && ctx.Err() == nil {
				return refused
			}
		}
	}
}
