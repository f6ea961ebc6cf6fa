package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

func newRebalanceCommand(a *app) *cobra.Command {
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "rebalance SUBSCRIPTION",
		Short: "Divide a Subscription's replicas afresh",
		Long: `Divide a Dynamic Subscription's replicas by the room that there is now, as if none were running.
For a Static one, bring back the shares that failed over.

Replicas start in their new cluster before they stop in the old one.`,
		Example:           "  atoll rebalance shop --wait",
		GroupID:           groupSteer,
		Args:              oneSubscription,
		ValidArgsFunction: completingFirst(a.subscriptionNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, ref := cmd.Context(), a.subscriptionRef(args[0])
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			var rebalanced *appsapi.Subscription
			err = annotateSubscription(ctx, hub, ref, func(sub *appsapi.Subscription) error {
				if fleet.DividingOf(&sub.Spec) == "" {
					return fmt.Errorf("subscription %s gives each of its clusters every replica, so there is nothing to rebalance; to divide them, set spec.schedulingStrategy to Dividing", ref)
				}
				rebalanced, sub.Annotations[appsapi.AnnotationRebalance] = sub, time.Now().UTC().Format(time.RFC3339Nano)
				return nil
			})
			if err != nil {
				return err
			}
			a.warnIfSuspended(rebalanced)
			fmt.Fprintf(a.out, "Subscription %s: rebalance requested\n", ref)
			return wait.run(ctx, a, hub, ref)
		},
	}
	wait.addTo(cmd)
	return cmd
}
