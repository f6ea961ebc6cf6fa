package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/history"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

func newHistoryCommand(a *app) *cobra.Command {
	var clusters []string
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "history SUBSCRIPTION",
		Short: "Show the Revisions, and what changed in each cluster and why",
		Long: `Show the Revisions that are kept, and what changed in each cluster and why.

It marks what runs now, what is held, and where 'atoll rollback' would go. Without --cluster, clusters that
had the same change share a line. Secrets' values are never shown.`,
		Example:           "  atoll history shop -n retail\n  atoll history shop --cluster cluster-03 -o json",
		GroupID:           groupSteer,
		Args:              oneSubscription,
		ValidArgsFunction: completingFirst(a.subscriptionNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			in, err := readHistory(cmd.Context(), hub, a.subscriptionRef(args[0]), clusters)
			if err != nil {
				return err
			}
			report, err := history.Tell(in, clusters)
			if err != nil {
				return err
			}
			a.warnOfFirst(report.Warnings, output.structured(), "-o json")
			if output.structured() {
				err = output.print(a.out, report)
			} else {
				err = printHistory(a.out, report, len(clusters) == 0, in.Now)
			}
			a.noteSimulated(slices.DeleteFunc(slices.Clone(in.Clusters), func(c fleet.Cluster) bool {
				return in.Descriptions[c.Namespace] == nil || len(clusters) > 0 && !slices.Contains(clusters, c.Name)
			})...)
			return err
		},
	}
	cmd.Flags().StringSliceVar(&clusters, "cluster", nil, "show all the changes of this cluster, and no others (repeatable)")
	output.addTo(cmd)
	return cmd
}

// readHistory reads no template or override: what they were is in the Revisions and Descriptions.
func readHistory(ctx context.Context, hub client.Reader, ref appsapi.SubscriptionRef, named []string) (*release.Input, error) {
	sub, err := getSubscription(ctx, hub, ref)
	if err != nil {
		return nil, err
	}
	managed, err := store.List[*clustersapi.ManagedCluster](ctx, hub, &clustersapi.ManagedClusterList{})
	if err != nil {
		return nil, err
	}
	members, _ := fleet.Members(managed)
	for _, name := range named {
		if _, err := clusterNamed(fleet.State{Clusters: members}, name); err != nil {
			return nil, err
		}
	}
	records, err := store.ReadRecords(ctx, hub, fleet.RefTo(sub))
	return release.NewInput(release.NewSubject(sub, nil, nil, members, nil), records, store.Unpacker(ctx, hub), time.Now()), err
}
