package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/release"
)

func newAbortCommand(a *app) *cobra.Command {
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "abort SUBSCRIPTION",
		Short: "Roll the current rollout back",
		Long: `Roll the current rollout back: the clusters that it reached return to what they had.

Nothing is held. The next change starts a new rollout, and 'atoll resume' tries this one again.`,
		Example:           "  atoll abort shop -n retail --wait",
		GroupID:           groupSteer,
		Args:              oneSubscription,
		ValidArgsFunction: completingFirst(a.subscriptionNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, ref := cmd.Context(), a.subscriptionRef(args[0])
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			var aborted *appsapi.Subscription
			err = annotateSubscription(ctx, hub, ref, func(sub *appsapi.Subscription) error {
				aborted = sub
				return release.RequestAbort(sub)
			})
			if err != nil {
				return err
			}
			fmt.Fprintf(a.out, "Subscription %s: aborted revision %d; the clusters that it reached return to what they had\n", ref, aborted.Status.Rollout.Revision)
			a.warnIfSuspended(aborted)
			wait.judge = func(s standing) (bool, error) { return s.rolledBack(aborted.Status.Rollout) }
			wait.success = ref.String() + ": rolled back"
			return wait.run(ctx, a, hub, ref)
		},
	}
	wait.addTo(cmd)
	return cmd
}

// rolledBack tells whether the clusters that a rollout reached are healthy again without it.
func (s standing) rolledBack(aborted *appsapi.RolloutStatus) (bool, error) {
	if s.Rollout == nil || s.Rollout.ID != aborted.ID || s.Rollout.Phase != appsapi.RolloutRolledBack {
		return false, fmt.Errorf("the rollout ended or was replaced before it could be aborted; see %s", release.Command("status", s.SubscriptionRef))
	}
	return !slices.ContainsFunc(s.Clusters, func(c appsapi.ClusterStatus) bool {
		return c.State == appsapi.StateProgressing || c.Revision > s.Rollout.CompletedRevision && !c.Held
	}), nil
}
