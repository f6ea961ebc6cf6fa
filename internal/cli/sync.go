package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

func newSyncCommand(a *app) *cobra.Command {
	var clusters []string
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "sync SUBSCRIPTION",
		Short: "Release pending overrides now",
		Long: `Make clusters due, so that they get just what 'atoll render' shows, pending ApplyLater overrides included.

Without --cluster, this also releases whatever an interrupted 'atoll apply' had written.`,
		Example:           "  atoll sync shop\n  atoll sync shop --cluster cluster-01 --wait",
		GroupID:           groupSteer,
		Args:              oneSubscription,
		ValidArgsFunction: completingFirst(a.subscriptionNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, ref := cmd.Context(), a.subscriptionRef(args[0])
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			var synced *appsapi.Subscription
			err = annotateSubscription(ctx, hub, ref, func(sub *appsapi.Subscription) error {
				if err := checkSelected(ctx, hub, sub, clusters); err != nil {
					return err
				}
				synced = sub
				return release.RequestSync(sub, clusters, time.Now())
			})
			if err != nil {
				return err
			}
			a.warnIfSuspended(synced)
			for _, passed := range synced.Status.NotChosen {
				if slices.Contains(clusters, passed.Name) {
					a.warnf("cluster %s does not get Subscription %s, and a sync does not change that: %s", passed.Name, ref, passed.Message)
				}
			}
			if synced.Annotations[appsapi.AnnotationHold] != "" {
				a.warnf("the clusters that a rollback holds do not move until %s", release.Command("resume", ref))
			}
			reach := "all its clusters"
			if len(clusters) > 0 {
				reach = phrase.Count(len(clusters), "cluster")
			}
			fmt.Fprintf(a.out, "Subscription %s: sync requested for %s\n", ref, reach)
			wait.clusters = clusters
			return wait.run(ctx, a, hub, ref)
		},
	}
	cmd.Flags().StringSliceVar(&clusters, "cluster", nil, "sync only this cluster (repeatable)")
	wait.addTo(cmd)
	return cmd
}

func checkSelected(ctx context.Context, hub client.Reader, sub *appsapi.Subscription, names []string) error {
	if len(names) == 0 {
		return nil
	}
	selector, err := place.NewSelector(&sub.Spec)
	if err != nil {
		return fmt.Errorf("correct Subscription %s first: %w", fleet.RefTo(sub), err)
	}
	managed, err := store.List[*clustersapi.ManagedCluster](ctx, hub, &clustersapi.ManagedClusterList{})
	if err != nil {
		return err
	}
	members, _ := fleet.Members(managed)
	for _, name := range names {
		i := slices.IndexFunc(members, func(c fleet.Cluster) bool { return c.Name == name })
		if i < 0 {
			return fmt.Errorf("there is no cluster %q; 'atoll clusters' lists them", name)
		}
		if !selector.Selects(members[i]) {
			return fmt.Errorf("cluster %s is not selected by Subscription %s; %s lists those that are", name, fleet.RefTo(sub), release.Command("status", fleet.RefTo(sub)))
		}
	}
	return nil
}
