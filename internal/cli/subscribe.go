package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
)

func newSubscribeCommand(a *app) *cobra.Command {
	var flags applyFlags
	var clusters string
	cmd := &cobra.Command{
		Use:   "subscribe NAME (-f FILE | -k FOLDER)... [--clusters SELECTOR]",
		Short: "Store templates, and make the Subscription that sends them to clusters",
		Long: `Like 'atoll apply', with a Subscription added that lists every template of the input. -n is the namespace
of the Subscription, and of the templates that name none.

Running it again replaces the Subscription's feeds, so what the input no longer has is removed from the clusters.
It replaces the choice of clusters too, so give --clusters each time.`,
		Example: `  atoll subscribe shop -f shop/ -n shop --clusters region=eu --wait

  # Print the Subscription and the stored templates instead.
  atoll subscribe shop -f shop/ --dry-run -o yaml`,
		GroupID:           groupDistribute,
		Args:              arguments(1, 1, "give the Subscription one name; each file or folder needs its own -f"),
		ValidArgsFunction: completingFirst(a.subscriptionNamesHere),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(validation.IsDNS1123Subdomain(args[0])) > 0 {
				return usagef("%q cannot name a Subscription; use lower-case letters, digits, '-' and '.'", args[0])
			}
			affinity, err := change.ParseAffinity(clusters)
			if err != nil {
				return usagef("--clusters: %v", err)
			}
			ref := appsapi.SubscriptionRef{Namespace: a.namespaceOrDefault(), Name: args[0]}
			return a.apply(cmd, args, &flags, func(hub *change.Hub, items []change.Item) ([]change.Item, error) {
				if !cmd.Flags().Changed("clusters") && change.SelectsSome(hub, ref) {
					a.warnf("Subscription %s selected only some clusters, and without --clusters it selects all; to narrow it, run this again with --clusters", ref)
				}
				sub, err := change.Subscribe(ref, items, affinity)
				return append(items, sub), err
			})
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&clusters, "clusters", "", "a label selector for the clusters, such as region=eu (default: all)")
	return cmd
}
