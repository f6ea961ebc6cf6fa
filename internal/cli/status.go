package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

func newStatusCommand(a *app) *cobra.Command {
	var (
		allNamespaces bool
		all           bool
		output        outputFlag
		wait          waitFlags
	)
	cmd := &cobra.Command{
		Use:   "status [SUBSCRIPTION]",
		Short: "Show each cluster's revision, health, replicas, pending overrides and errors",
		Long: `Show each cluster's revision, health, replicas, pending overrides and errors.
For divided replicas it adds each cluster's share, what is unplaced and why, and who preempts whom.

Without a name it shows the Subscriptions in the namespace of -n, and without -n those of all namespaces.
With --wait it fails as soon as a Subscription cannot become Ready by itself, or when the time is up.
It goes on waiting for unplaced replicas, since room may come.`,
		Example:           "  atoll status\n  atoll status shop -n retail --wait --timeout 2m",
		GroupID:           groupSteer,
		Args:              arguments(0, 1, "name one Subscription, or none for all"),
		ValidArgsFunction: completingFirst(a.subscriptionNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			refs, err := a.namedOrAllSubscriptions(ctx, hub, args, allNamespaces)
			if err != nil {
				return err
			}
			a.warnIfHubStopped(ctx, hub)
			waitErr := wait.await(ctx, a, hub, refs...)
			if ctx.Err() != nil {
				return waitErr
			}
			standings := wait.last
			if standings == nil || waitErr != nil {
				standings, err = readStandings(ctx, hub, refs)
			}
			if err == nil && all {
				if err = addOmitted(ctx, standings, a.viewAsItIs); err != nil {
					err = fmt.Errorf("--all needs the permissions of 'atoll diff': %w", err)
				}
			}
			switch {
			case err != nil:
			case output.structured():
				err = output.print(a.out, map[string]any{"subscriptions": standings})
			default:
				err = a.printStandings(standings, all)
			}
			a.noteSimulatedIn(ctx, hub, standings)
			return cmp.Or(waitErr, err)
		},
	}
	cmd.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "show the Subscriptions of all namespaces, whatever -n says")
	addAllFlag(cmd, &all, "Subscription and cluster")
	output.addTo(cmd)
	wait.addTo(cmd)
	return cmd
}

func (a *app) namedOrAllSubscriptions(ctx context.Context, hub client.Reader, args []string, allNamespaces bool) ([]appsapi.SubscriptionRef, error) {
	if len(args) == 1 {
		if allNamespaces {
			return nil, usagef("a name and --all-namespaces exclude each other")
		}
		ref := a.subscriptionRef(args[0])
		_, err := getSubscription(ctx, hub, ref)
		return []appsapi.SubscriptionRef{ref}, err
	}
	namespace := a.namespace
	if allNamespaces {
		namespace = metav1.NamespaceAll
	}
	subs, err := store.List[*appsapi.Subscription](ctx, hub, &appsapi.SubscriptionList{}, client.InNamespace(namespace))
	refs := make([]appsapi.SubscriptionRef, len(subs))
	for i, sub := range subs {
		refs[i] = fleet.RefTo(sub)
	}
	return refs, err
}

// standing is one Subscription in the output of 'atoll status'.
type standing struct {
	appsapi.SubscriptionRef
	// Ready is false while the status is not Current.
	Ready bool `json:"ready"`
	// Current tells whether the hub has seen everything that was written.
	Current bool   `json:"current"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	appsapi.SubscriptionStatus
}

// readStandings leaves out the Subscriptions that are gone.
func readStandings(ctx context.Context, hub client.Reader, refs []appsapi.SubscriptionRef) ([]standing, error) {
	state, err := store.ReadState(ctx, hub, false)
	state.Subscriptions = among(state.Subscriptions, refs)
	unobserved := release.Unobserved(state)
	if apierrors.IsForbidden(err) {
		// Somebody who may read only Subscriptions can still tell whether the hub has seen their specs.
		state.Subscriptions, err = readSubscriptions(ctx, hub, refs)
	}
	return standingsOf(state.Subscriptions, unobserved), err
}

func among(subs []*appsapi.Subscription, refs []appsapi.SubscriptionRef) []*appsapi.Subscription {
	wanted := sets.New(refs...)
	return slices.DeleteFunc(subs, func(sub *appsapi.Subscription) bool { return !wanted.Has(fleet.RefTo(sub)) })
}

func standingsOf(subs []*appsapi.Subscription, unobserved map[appsapi.SubscriptionRef]bool) []standing {
	standings := []standing{}
	for _, sub := range subs {
		s := standing{SubscriptionRef: fleet.RefTo(sub), SubscriptionStatus: sub.Status}
		s.Current = !unobserved[s.SubscriptionRef] && sub.Status.ObservedGeneration == sub.Generation
		s.Reason, s.Message = appsapi.ReasonProgressing, "the hub has not seen the latest change; if this lasts, check that 'atoll hub' is running"
		if sub.DeletionTimestamp != nil {
			s.Reason = appsapi.ReasonRemoving
		}
		if ready := meta.FindStatusCondition(sub.Status.Conditions, appsapi.ConditionReady); ready != nil && s.Current {
			s.Ready, s.Reason, s.Message = ready.Status == metav1.ConditionTrue, ready.Reason, ready.Message
		}
		standings = append(standings, s)
	}
	return standings
}

func readSubscriptions(ctx context.Context, hub client.Reader, refs []appsapi.SubscriptionRef) ([]*appsapi.Subscription, error) {
	if len(refs) > planRows {
		if subs, err := store.List[*appsapi.Subscription](ctx, hub, &appsapi.SubscriptionList{}); !apierrors.IsForbidden(err) {
			return among(subs, refs), err
		}
	}
	var subs []*appsapi.Subscription
	for _, ref := range refs {
		sub := &appsapi.Subscription{}
		if err := hub.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, sub); err == nil {
			subs = append(subs, sub)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return subs, nil
}

// headline leaves a message about one cluster to that cluster's row.
func (s standing) headline() string {
	if slices.ContainsFunc(s.Clusters, func(c appsapi.ClusterStatus) bool { return strings.HasPrefix(s.Message, c.Name+": ") }) {
		return s.tally()
	}
	return s.Message
}

func (s standing) tally() string {
	tally := fmt.Sprintf("%d of %s ready", s.CompletedReleases, phrase.Count(s.DesiredReleases, "cluster"))
	if s.Fleet != nil {
		tally = fmt.Sprintf("%d of %s ready; in all, %s", s.CompletedReleases, phrase.Count(s.DesiredReleases, "member"), release.DescribeTally(*s.Fleet))
	}
	if s.HeldClusters > 0 {
		tally += fmt.Sprintf(", %d held", s.HeldClusters)
	}
	return tally
}

func (a *app) printStandings(standings []standing, all bool) error {
	if len(standings) > maxWhole && !all {
		return a.printOverview(standings)
	}
	if len(standings) == 0 {
		fmt.Fprintln(a.errOut, "No Subscriptions. Make one with 'atoll subscribe' or 'atoll apply'.")
	}
	var errs []error
	for i, s := range standings {
		if i > 0 {
			fmt.Fprintln(a.out)
		}
		fmt.Fprintf(a.out, "Subscription %s: %s\n  %s\n", s.SubscriptionRef, a.tint(a.out, stateColor(s.Reason), s.Reason), printable(s.headline()))
		if unsupported := meta.FindStatusCondition(s.Conditions, appsapi.ConditionUnsupported); unsupported != nil && s.Reason != appsapi.ReasonUnsupported {
			a.warnf("Subscription %s: %s", s.SubscriptionRef, unsupported.Message)
		}
		if s.HeldClusters > 0 && s.Reason != appsapi.ReasonHeld {
			fmt.Fprintf(a.out, "  a rollback holds %s, until %s\n", phrase.Count(s.HeldClusters, "cluster"), release.Command("resume", s.SubscriptionRef))
		}
		if s.Fleet != nil && s.headline() != s.tally() {
			fmt.Fprintf(a.out, "  in all, %s\n", release.DescribeTally(*s.Fleet))
		}
		s.printPlacement(a.out)
		errs = append(errs, a.printStages(s.Rollout), a.printClusterStatuses(&s.SubscriptionStatus, all))
		if len(s.NotChosen) > 0 {
			fmt.Fprintln(a.out)
			printNotChosen(a.out, s.NotChosen)
		}
	}
	return errors.Join(errs...)
}

func (a *app) printClusterStatuses(status *appsapi.SubscriptionStatus, all bool) error {
	if len(status.Clusters) == 0 {
		return nil
	}
	fmt.Fprintln(a.out)
	shown := worstOf(status.Clusters, all, clusterStatusBadness)
	omitted := len(status.Clusters) - len(shown) + int(status.OmittedClusters)
	if omitted > 0 {
		fmt.Fprintln(a.out, fleetCounts(status))
	}
	headers := []string{"CLUSTER", "STATE", "REVISION", "REPLICAS", "PENDING", "MESSAGE"}
	if status.Fleet != nil {
		headers = slices.Insert(headers, 4, belowHeader)
	}
	divided := slices.ContainsFunc(status.Clusters, func(c appsapi.ClusterStatus) bool { return c.Share != nil })
	if divided {
		headers = slices.Insert(headers, 3, "SHARE")
	}
	if status.Rollout != nil {
		headers = slices.Insert(headers, 1, "STAGE")
	}
	table := newTable(a.outWithStates(), headers...)
	for _, c := range shown {
		revision, replicas := "-", "-"
		if c.Revision > 0 {
			revision = fmt.Sprint(c.Revision)
		}
		if c.Replicas+c.ReadyReplicas > 0 {
			replicas = fmt.Sprintf("%d/%d", c.ReadyReplicas, c.Replicas)
		}
		if c.Held && c.State != appsapi.StateHeld {
			revision += " (held)"
		}
		cells := []any{c.Name, c.State, revision, replicas, cmp.Or(strings.Join(c.Pending, ", "), "-"), c.Message}
		if status.Fleet != nil {
			cells = slices.Insert(cells, 4, any(tallyCell(c.Below)))
		}
		if c.Share != nil {
			cells = slices.Insert(cells, 3, any(*c.Share))
		} else if divided {
			cells = slices.Insert(cells, 3, "-")
		}
		if status.Rollout != nil {
			cells = slices.Insert(cells, 1, any(cmp.Or(c.Stage, "-")))
		}
		table.row(cells...)
	}
	err := table.flush()
	if omitted > 0 {
		fmt.Fprintf(a.out, "... and %s; those that need attention are listed first, and --all shows every one\n", phrase.Count(omitted, "more cluster"))
	}
	return err
}
