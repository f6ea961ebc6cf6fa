package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/drain"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/spelling"
	"github.com/atoll-fleet/atoll/internal/store"
)

func newCordonCommand(a *app) *cobra.Command {
	return a.taintCommand("cordoned", drain.Cordoned, &cobra.Command{
		Use:   "cordon (NAME... | -l SELECTOR)",
		Short: "Keep new Subscriptions and more replicas away from clusters",
		Long: `Give clusters the taint ` + clustersapi.TaintCordoned + `:NoSchedule.

What they run stays and is still updated. They get no new Subscription and no larger share.`,
		ValidArgsFunction: completingEach(a.clusterNames),
		Example:           "  atoll cordon east\n  atoll cordon -l region=eu",
	})
}

func newUncordonCommand(a *app) *cobra.Command {
	return a.taintCommand("uncordoned", drain.Uncordoned, &cobra.Command{
		Use:   "uncordon (NAME... | -l SELECTOR)",
		Short: "Undo a cordon or a drain",
		Long: `Remove the taints of 'atoll cordon' and 'atoll drain' from clusters, and no others.

Replicas of Dynamic Subscriptions that have moved away come back only with 'atoll rebalance'.`,
		ValidArgsFunction: completingEach(a.clusterNames),
		Example:           "  atoll uncordon east",
	})
}

// taintCommand completes a command that edits the taints of clusters, which are then in the given state.
func (a *app) taintCommand(state string, edit func([]corev1.Taint) []corev1.Taint, cmd *cobra.Command) *cobra.Command {
	var choice clusterChoice
	choice.addTo(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, err := a.hubClient()
		if err != nil {
			return err
		}
		clusters, err := choice.find(cmd.Context(), hub, args)
		if err != nil {
			return err
		}
		return a.editTaints(cmd.Context(), hub, clusters, choice.dryRun, state, edit)
	}
	return cmd
}

// clusterChoice holds the flags of a command that changes the clusters which are named or selected.
type clusterChoice struct {
	selector labels.Selector
	dryRun   bool
}

func (c *clusterChoice) addTo(cmd *cobra.Command) {
	var selector string
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "the clusters that match this label selector, such as region=eu")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "say what would happen, and change nothing")
	cmd.GroupID = groupMembers
	cmd.Args = func(_ *cobra.Command, names []string) (err error) {
		if c.selector, err = labels.Parse(selector); err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		// A script's unset variable must not mean every cluster.
		if c.selector.Empty() == (len(names) == 0) {
			return errors.New("either name clusters or select them with -l; 'atoll clusters' lists them")
		}
		return nil
	}
}

// find fails unless every name is a member's, so that a slip changes nothing.
func (c *clusterChoice) find(ctx context.Context, hub client.Reader, names []string) (chosen []fleet.Cluster, err error) {
	members, err := listMembers(ctx, hub)
	if err != nil {
		return nil, err
	}
	known := clusterNames(members)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no cluster %q; %s", name, spelling.Advice(name, known, "'atoll clusters' lists them"))
		}
	}
	for _, member := range members {
		if slices.Contains(names, member.Name) || len(names) == 0 && c.selector.Matches(labels.Set(member.Labels)) {
			chosen = append(chosen, member)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no cluster has the labels %s; 'atoll clusters' lists them", c.selector)
	}
	return chosen, nil
}

func listMembers(ctx context.Context, hub client.Reader) ([]fleet.Cluster, error) {
	managed, err := store.List[*clustersapi.ManagedCluster](ctx, hub, &clustersapi.ManagedClusterList{})
	if err != nil {
		return nil, fmt.Errorf("list clusters: %w", err)
	}
	members, _ := fleet.Members(managed)
	return members, nil
}

func clusterNames(clusters []fleet.Cluster) []string {
	names := make([]string, len(clusters))
	for i, cluster := range clusters {
		names[i] = cluster.Name
	}
	return names
}

// editTaints has the hub judge every change before it makes the first. An edit only adds or only removes.
func (a *app) editTaints(ctx context.Context, hub client.Client, clusters []fleet.Cluster, dryRun bool, state string, edit func([]corev1.Taint) []corev1.Taint) error {
	for _, cluster := range clusters {
		if _, err := patchTaints(ctx, client.NewDryRunClient(hub), cluster, edit); err != nil {
			return err
		}
	}
	if dryRun {
		hub = client.NewDryRunClient(hub)
	}
	for _, cluster := range clusters {
		switch changed, err := patchTaints(ctx, hub, cluster, edit); {
		case err != nil:
			return err
		case !changed:
			fmt.Fprintf(a.out, "cluster %s already %s\n", cluster.Name, state)
		case dryRun:
			fmt.Fprintf(a.out, "cluster %s %s (dry run)\n", cluster.Name, state)
		default:
			fmt.Fprintf(a.out, "cluster %s %s\n", cluster.Name, state)
		}
	}
	a.warnIfHubStopped(ctx, hub)
	return nil
}

func patchTaints(ctx context.Context, hub client.Client, cluster fleet.Cluster, edit func([]corev1.Taint) []corev1.Taint) (changed bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		mc := &clustersapi.ManagedCluster{}
		if err := hub.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Name}, mc); err != nil {
			return err
		}
		before := mc.DeepCopy()
		mc.Spec.Taints = edit(mc.Spec.Taints)
		if changed = len(mc.Spec.Taints) != len(before.Spec.Taints); !changed {
			return nil
		}
		return hub.Patch(ctx, mc, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
	if err != nil {
		return false, fmt.Errorf("change the taints of cluster %s: %w", cluster.Name, err)
	}
	return changed, nil
}
