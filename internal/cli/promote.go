package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/release"
)

func newPromoteCommand(a *app) *cobra.Command {
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "promote SUBSCRIPTION",
		Short: "Approve a removal that is waiting",
		Long: `Approve the removal that 'atoll status' shows as waiting.

A change of selectors or labels waits for this when it would take a Subscription off more than
three clusters, and over half of them. The approval is good for exactly those clusters.`,
		Example: "  atoll promote shop -n retail",
		GroupID: groupDistribute,
		Args:    oneSubscription,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, ref := cmd.Context(), a.subscriptionRef(args[0])
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			var approved *appsapi.AwaitingRemoval
			err = annotateSubscription(ctx, hub, ref, func(sub *appsapi.Subscription) error {
				if approved = sub.Status.AwaitingRemoval; approved == nil {
					return fmt.Errorf("nothing waits for approval in Subscription %s; see %s", ref, release.Command("status", ref))
				}
				sub.Annotations[appsapi.AnnotationApprovedRemoval] = approved.Token
				return nil
			})
			if err != nil {
				return err
			}
			names := strings.Join(approved.Clusters, ", ")
			if int(approved.Count) > len(approved.Clusters) {
				names += ", ..."
			}
			fmt.Fprintf(a.out, "Subscription %s: approved its removal from %s: %s\n", ref, release.Count(approved.Count, "cluster"), printable(names))
			return wait.run(ctx, a, hub, ref)
		},
	}
	wait.addTo(cmd)
	return cmd
}
