package store

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// ReadToShow is Read and State for a command that writes nothing. The kinds that grow with the fleet are only in the state:
// decoded straight into their types, they take a fraction of the time and memory.
func ReadToShow(ctx context.Context, hub client.Reader) (stored *change.Hub, state fleet.State, err error) {
	var (
		group         errgroup.Group
		clusters      []*clustersapi.ManagedCluster
		localizations []*appsapi.Localization
	)
	group.Go(func() (err error) {
		clusters, err = List[*clustersapi.ManagedCluster](ctx, hub, &clustersapi.ManagedClusterList{})
		return err
	})
	group.Go(func() (err error) {
		localizations, err = List[*appsapi.Localization](ctx, hub, &appsapi.LocalizationList{})
		return err
	})
	group.Go(func() (err error) {
		if stored, err = readExcept(ctx, hub, clustersapi.KindManagedCluster, appsapi.KindLocalization); err == nil {
			state, err = stored.State()
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, fleet.State{}, err
	}
	slices.SortFunc(localizations, func(a, b *appsapi.Localization) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, localization := range localizations {
		state.Overrides = append(state.Overrides, fleet.FromLocalization(localization))
	}
	state.Clusters, _ = fleet.Members(clusters)
	return stored, state, nil
}
