package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
)

func newPromoteCommand(a *app) *cobra.Command {
	var stageName string
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "promote SUBSCRIPTION",
		Short: "Approve the stage or the removal that is waiting",
		Long: `Approve the stage or the removal that 'atoll status' shows as waiting.

A stage waits for this when it says 'approval: Manual'. A change of selectors or labels waits when it would take
a Subscription off more than three clusters, and over half of them. An approval is good for exactly
that stage of that rollout, or those clusters. If both wait, the removal is approved unless --stage is given.`,
		Example:           "  atoll promote shop -n retail\n  atoll promote shop --stage production --wait",
		GroupID:           groupSteer,
		Args:              oneSubscription,
		ValidArgsFunction: completingFirst(a.subscriptionNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, ref := cmd.Context(), a.subscriptionRef(args[0])
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			var approved string
			err = annotateSubscription(ctx, hub, ref, func(sub *appsapi.Subscription) error {
				stage, err := release.RequestPromotion(sub, stageName)
				if stage != nil {
					approved = fmt.Sprintf("revision %d for stage %s, %s", sub.Status.Rollout.Revision, stage.Name, phrase.Count(stage.Clusters, "cluster"))
				} else if err == nil {
					approved = describeRemoval(sub.Status.AwaitingRemoval)
				}
				return err
			})
			if err != nil {
				return err
			}
			fmt.Fprintf(a.out, "Subscription %s: approved %s\n", ref, printable(approved))
			return wait.run(ctx, a, hub, ref)
		},
	}
	cmd.Flags().StringVar(&stageName, "stage", "", "fail unless this is the stage that waits")
	wait.addTo(cmd)
	return cmd
}

func describeRemoval(removal *appsapi.AwaitingRemoval) string {
	names := strings.Join(removal.Clusters, ", ")
	if int(removal.Count) > len(removal.Clusters) {
		names += ", ..."
	}
	return fmt.Sprintf("its removal from %s: %s", phrase.Count(removal.Count, "cluster"), names)
}
