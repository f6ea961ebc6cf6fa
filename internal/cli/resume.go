package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

func newResumeCommand(a *app) *cobra.Command {
	var clusters []string
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "resume SUBSCRIPTION",
		Short: "Lift the hold of a rollback, or let a rollout that failed go on",
		Long: `Lift the hold of a rollback, or let a rollout that failed go on.

Clusters then get what is written now, which is what was rolled back unless you have corrected it:
'atoll diff' shows it first. Without --cluster, a paused rollout goes on with a new deadline, and
one that was rolled back starts again from its first stage.`,
		Example:           "  atoll resume shop\n  atoll resume shop --cluster cluster-03 --wait",
		GroupID:           groupSteer,
		Args:              oneSubscription,
		ValidArgsFunction: completingFirst(a.subscriptionNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, ref := cmd.Context(), a.subscriptionRef(args[0])
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			var outcome string
			err = annotateSubscription(ctx, hub, ref, func(sub *appsapi.Subscription) error {
				holds, _ := release.ReadHolds(sub) // RequestResume reports what is wrong with them
				var selected []string
				for _, name := range clusters {
					if holds.Clusters[name] == nil { // one that has left the fleet can still be struck off
						selected = append(selected, name)
					}
				}
				if err := checkSelected(ctx, hub, sub, selected); err != nil {
					return err
				}
				outcome = describeResume(sub, clusters)
				return release.RequestResume(sub, clusters, time.Now())
			})
			if err != nil {
				return err
			}
			fmt.Fprintf(a.out, "Subscription %s: %s\n", ref, outcome)
			wait.clusters = clusters
			return wait.run(ctx, a, hub, ref)
		},
	}
	cmd.Flags().StringSliceVar(&clusters, "cluster", nil, "resume only this cluster (repeatable)")
	wait.addTo(cmd)
	return cmd
}

func describeResume(sub *appsapi.Subscription, clusters []string) string {
	switch status := sub.Status.Rollout; {
	case len(clusters) > 0:
		return "resumed " + phrase.Count(len(clusters), "cluster")
	case rollout.Stopped(status):
		return fmt.Sprintf("resumed; revision %d is tried again", status.Revision)
	}
	return "resumed all its clusters"
}
