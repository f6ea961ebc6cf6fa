package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/drain"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/observe"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

// ledgerTimeout bounds the reading of one cluster that may take replicas.
const ledgerTimeout = time.Minute

// guardDrain refuses a drain after which divided replicas would have no place. With force it only warns.
func (a *app) guardDrain(ctx context.Context, hub client.Reader, after drain.Fleet, tenants []drain.Tenant, force bool) error {
	stranded, err := a.rehearseDrain(ctx, hub, after, tenants)
	if err != nil && !force {
		return fmt.Errorf("nothing was drained, since the room elsewhere cannot be checked; --force drains all the same: %w", err)
	}
	if err != nil {
		a.warnf("the room elsewhere was not checked: %v", err)
	}
	homeless := after.Stranded(tenants)
	maps.Copy(homeless, stranded)
	var losses []string
	for sub, replicas := range homeless {
		losses = append(losses, fmt.Sprintf("Subscription %s would have no place for %s", sub, phrase.Count(replicas, "replica")))
	}
	if slices.Sort(losses); len(losses) > 0 && !force {
		return fmt.Errorf("nothing was drained, because\n  %s\nmake room in another cluster that it selects, or pass --force to do without them", strings.Join(losses, "\n  "))
	}
	for _, loss := range losses {
		a.warnf("%s", loss)
	}
	return nil
}

// rehearseDrain reads no member unless replicas of a Dynamic Subscription have to move.
func (a *app) rehearseDrain(ctx context.Context, hub client.Reader, after drain.Fleet, tenants []drain.Tenant) (map[appsapi.SubscriptionRef]int32, error) {
	displaced := drain.Displaced(tenants)
	subs := slices.DeleteFunc(slices.Clone(after.Subscriptions), func(sub *appsapi.Subscription) bool {
		return displaced[fleet.RefTo(sub)] == 0 || fleet.DividingOf(&sub.Spec) != appsapi.DynamicDividing
	})
	if len(subs) == 0 {
		return nil, nil
	}
	state, err := store.ReadState(ctx, hub, true)
	if err != nil {
		return nil, err
	}
	state.Clusters = after.Clusters
	inputs := make([]*release.Input, len(subs))
	for i, sub := range subs {
		records, err := store.ReadRecords(ctx, hub, fleet.RefTo(sub))
		if err != nil {
			return nil, fmt.Errorf("read Subscription %s: %w", fleet.RefTo(sub), err)
		}
		inputs[i] = release.NewInput(release.SubjectIn(state, sub), records, store.Unpacker(ctx, hub), after.Now)
	}
	rehearsal := drain.NewRehearsal(inputs, after.Now)
	ledgers := a.readLedgers(ctx, hub, slices.DeleteFunc(clusterNames(after.Clusters), func(name string) bool { return !rehearsal.Asks(name) }))
	return rehearsal.Unplaced(ctx, ledgers), ctx.Err()
}

// estimateRoom returns nil unless the cluster's agent has reported its capacity.
func estimateRoom(ctx context.Context, hub client.Reader, name string) *fit.Ledger {
	clusters, err := store.List[*clustersapi.ManagedCluster](ctx, hub, &clustersapi.ManagedClusterList{}, client.MatchingFields{"metadata.name": name})
	if err != nil || len(clusters) != 1 || clusters[0].Spec.SyncMode == clustersapi.Push || clusters[0].Status.Capacity == nil {
		return nil
	}
	return observe.Estimate(clusters[0].Status.Capacity)
}

// readLedgers gives a cluster that was not read no nodes, and so no room.
func (a *app) readLedgers(ctx context.Context, hub client.Reader, names []string) func(string) fit.Member {
	ledgers, failures := make([]*fit.Ledger, len(names)), make([]error, len(names))
	var group errgroup.Group
	group.SetLimit(parallelMeasurements)
	for i, name := range names {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
			defer cancel()
			config, err := a.reachMember(ctx, hub, name)
			if failures[i] = err; err == nil {
				ledgers[i], failures[i] = observe.Read(ctx, config)
			}
			return nil
		})
	}
	_ = group.Wait() // the other clusters may have room enough
	for i, err := range failures {
		if err == nil {
			continue
		}
		if ledgers[i] = estimateRoom(ctx, hub, names[i]); ledgers[i] != nil {
			a.warnf("cluster %s cannot be read from here, so its room is estimated from its agent's report", names[i])
		} else {
			a.warnf("cluster %s is taken to have no room: %v", names[i], err)
		}
	}
	return func(name string) fit.Member {
		if i := slices.Index(names, name); i >= 0 && ledgers[i] != nil {
			return ledgers[i]
		}
		return fit.NewLedger()
	}
}
