package sandbox

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/store"
)

// join makes the member join once. After that its membership and its labels are the user's.
func (m *member) join(ctx context.Context, hub client.Client) error {
	if m.record.Joined {
		// A credential that cannot be refreshed shows in 'atoll clusters', and is no reason to keep the hub down.
		if isMember, err := membership.Refresh(ctx, hub, m.client, m.administrator()); err != nil {
			m.log.Error(err, "Cannot refresh the hub's credential for a simulated cluster")
		} else if !isMember {
			m.log.Info("The simulated cluster runs, but has left the hub; 'atoll join' brings it back")
		}
		return nil
	}
	namesake, err := findCluster(ctx, hub, m.name)
	if err != nil {
		return err
	}
	if namesake != nil && !fleet.NewCluster(namesake).Simulated() && namesake.Status.KubernetesVersion != "" {
		return errors.New("a real member of the hub has that name; start with a smaller --sandbox, or with another --data-dir")
	}
	config := m.administrator()
	config.UserAgent, config.WarningHandler = userAgent, rest.NoWarnings{}
	if _, err := membership.Join(ctx, hub, membership.JoinRequest{Name: m.name, Labels: m.labels, Member: config}); err != nil {
		return err
	}
	return m.remember(ctx, func(r *record) { r.Joined = true })
}

// findCluster returns nil if the hub has no cluster of that name.
func findCluster(ctx context.Context, hub client.Reader, name string) (*clustersapi.ManagedCluster, error) {
	found, err := store.List[*clustersapi.ManagedCluster](ctx, hub, &clustersapi.ManagedClusterList{}, client.MatchingFields{"metadata.name": name})
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}
