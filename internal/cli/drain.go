package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/drain"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/store"
)

type drainFlags struct {
	clusterChoice
	force, wait bool
	timeout     time.Duration
}

func newDrainCommand(a *app) *cobra.Command {
	var flags drainFlags
	cmd := &cobra.Command{
		Use:   "drain (NAME... | -l SELECTOR)",
		Short: "Move every Subscription off clusters",
		Long: `Give clusters the taint ` + clustersapi.TaintDrained + `:NoExecute, and wait until what does not tolerate it has left.

Divided replicas start elsewhere before they stop here. Other Subscriptions are removed by the usual rules:
Namespaces, CRDs and volumes are kept. The clusters stay members, and 'atoll uncordon' ends the drain.`,
		Example:           "  atoll drain east --dry-run\n  atoll drain east\n  atoll drain -l region=eu --wait=false",
		ValidArgsFunction: completingEach(a.clusterNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			clusters, err := flags.find(cmd.Context(), hub, args)
			if err != nil {
				return err
			}
			defer a.noteSimulated(clusters...)
			return a.drain(cmd.Context(), hub, clusters, flags)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&flags.force, "force", false, "drain even if divided replicas would have no place")
	cmd.Flags().BoolVar(&flags.wait, "wait", true, "wait until the Subscriptions have left")
	cmd.Flags().DurationVar(&flags.timeout, "timeout", 5*time.Minute, "how long to wait; 0 is for ever")
	return cmd
}

func (a *app) drain(ctx context.Context, hub client.Client, clusters []fleet.Cluster, flags drainFlags) error {
	names := clusterNames(clusters)
	present, err := readTenancy(ctx, hub, clusters)
	if err != nil {
		return err
	}
	after := present.Draining(names)
	tenants := after.Tenants(names)
	if err := a.printTenants(tenants); err != nil {
		return err
	}
	// Running the command again only takes up the wait.
	if slices.ContainsFunc(clusters, func(c fleet.Cluster) bool { return !drain.IsDrained(c.Taints) }) {
		if err := a.guardDrain(ctx, hub, after, tenants, flags.force); err != nil {
			return err
		}
	}
	taint := func(taints []corev1.Taint) []corev1.Taint { return drain.Drained(taints, after.Now) }
	if err := a.editTaints(ctx, hub, clusters, flags.dryRun, "draining", taint); err != nil || flags.dryRun || !flags.wait {
		return err
	}
	if err := a.awaitDrain(ctx, hub, clusters, tenants, flags.timeout); err != nil {
		return err
	}
	for _, name := range names {
		fmt.Fprintf(a.out, "cluster %s drained\n", name)
	}
	return nil
}

// readTenancy reads the Descriptions of the given clusters only.
func readTenancy(ctx context.Context, hub client.Reader, clusters []fleet.Cluster) (f drain.Fleet, err error) {
	for _, cluster := range clusters {
		descriptions, err := store.List[*appsapi.Description](ctx, hub, &appsapi.DescriptionList{}, client.InNamespace(cluster.Namespace))
		if err != nil {
			return f, fmt.Errorf("list the Descriptions of cluster %s: %w", cluster.Name, err)
		}
		f.Descriptions = append(f.Descriptions, descriptions...)
	}
	if f.Subscriptions, err = store.List[*appsapi.Subscription](ctx, hub, &appsapi.SubscriptionList{}); err != nil {
		return f, fmt.Errorf("list Subscriptions: %w", err)
	}
	f.Clusters, err = listMembers(ctx, hub)
	f.Now = time.Now()
	return f, err
}

func (a *app) printTenants(tenants []drain.Tenant) error {
	if len(tenants) == 0 {
		return nil
	}
	t := newTable(a.out, "CLUSTER", "SUBSCRIPTION", "OUTLOOK")
	for _, tenant := range tenants {
		t.row(tenant.Cluster, tenant.Subscription, tenant.Outlook)
	}
	return t.flush()
}
