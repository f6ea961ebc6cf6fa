package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

func newRollbackCommand(a *app) *cobra.Command {
	var (
		clusters []string
		to       int64
		dryRun   bool
		wait     waitFlags
	)
	cmd := &cobra.Command{
		Use:   "rollback SUBSCRIPTION",
		Short: "Take clusters back to what they had, and hold them there",
		Long: `Take clusters back to what they had, and hold them there until 'atoll resume'.

With --cluster it undoes that cluster's last change, Localizations included. Without, all clusters return to the
Revision before, and keep their Localizations. Run again, it goes further back. --to names the Revision instead.
Templates and overrides stay as they are, and need not exist any more.`,
		Example:           "  atoll rollback shop\n  atoll rollback shop --cluster cluster-03 --wait\n  atoll rollback shop --to 4",
		GroupID:           groupSteer,
		Args:              oneSubscription,
		ValidArgsFunction: completingFirst(a.subscriptionNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("to") && to < 1 {
				return usagef("--to takes the number of a revision, from 1; 'atoll history' lists them")
			}
			ctx, ref := cmd.Context(), a.subscriptionRef(args[0])
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			sub, err := getSubscription(ctx, hub, ref)
			if err != nil {
				return err
			}
			planned, err := a.planRollback(ctx, hub, sub, clusters, to)
			if err != nil {
				return err
			}
			if !dryRun {
				err = annotateSubscription(ctx, hub, ref, func(latest *appsapi.Subscription) error {
					if latest.UID != sub.UID || latest.Annotations[appsapi.AnnotationHold] != sub.Annotations[appsapi.AnnotationHold] {
						return fmt.Errorf("somebody else rolled back or resumed just now; look at %s first", release.Command("status", ref))
					}
					return planned.holds.Write(latest)
				})
			}
			if err != nil {
				return err
			}
			a.printRollback(sub, planned, dryRun)
			if dryRun {
				return nil
			}
			wait.judge = func(s standing) (bool, error) { return s.heldIn(clusters) }
			wait.success = ref.String() + ": rolled back, and healthy"
			return wait.run(ctx, a, hub, ref)
		},
	}
	cmd.Flags().StringSliceVar(&clusters, "cluster", nil, "roll back only this cluster (repeatable)")
	cmd.Flags().Int64Var(&to, "to", 0, "the number of the Revision to return to")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would happen, and change nothing")
	wait.addTo(cmd)
	return cmd
}

// plannedRollback is a rollback that renders in every cluster.
type plannedRollback struct {
	holds release.Holds
	// steps are those of the clusters that it is for.
	steps        []release.Step
	clustersOnly bool
}

func (a *app) planRollback(ctx context.Context, hub client.Reader, sub *appsapi.Subscription, clusters []string, to int64) (planned plannedRollback, err error) {
	state, err := store.ReadState(ctx, hub, false)
	if err != nil {
		return planned, err
	}
	records, err := store.ReadRecords(ctx, hub, fleet.RefTo(sub))
	if err != nil {
		return planned, err
	}
	var forbidden bool
	unpack := func(namespace string, stored appsapi.Payload) ([]byte, error) {
		text, err := store.Unpacker(ctx, hub)(namespace, stored)
		forbidden = forbidden || apierrors.IsForbidden(err)
		return text, err
	}
	if planned.holds, err = release.NewInput(release.SubjectIn(state, sub), records, unpack, time.Now()).RequestRollback(clusters, to); err != nil {
		return planned, err
	}
	planned.clustersOnly = len(clusters) > 0
	held := sub.DeepCopy()
	held.Spec.Suspend = false
	if err := planned.holds.Write(held); err != nil {
		return planned, err
	}
	var obstacles []error
	for _, step := range release.Decide(release.NewInput(release.SubjectIn(state, held), records, unpack, time.Now())).Steps {
		if step.Hold == nil || len(clusters) > 0 && !slices.Contains(clusters, step.Cluster.Name) {
			continue
		}
		planned.steps = append(planned.steps, step)
		if step.Obstacle != "" && len(obstacles) < maxNamedClusters {
			obstacles = append(obstacles, fmt.Errorf("cluster %s: %s", step.Cluster.Name, step.Obstacle))
		}
	}
	switch {
	case len(planned.steps) == 0:
		return planned, fmt.Errorf("no cluster that is selected could be rolled back; see %s", release.Command("status", fleet.RefTo(sub)))
	case forbidden:
		a.warnf("the rollback was not tried first, as you may not read the Secrets that hold its Revision")
	case len(obstacles) == len(planned.steps) || len(obstacles) > 0 && len(clusters) > 0:
		return planned, fmt.Errorf("nothing was rolled back; --cluster without --to brings back a cluster's earlier Localizations too:\n%w", errors.Join(obstacles...))
	default: // one cluster's trouble must not keep a fleet from being rolled back
		for _, obstacle := range obstacles {
			a.warnf("%v; undo its last change with --cluster", obstacle)
		}
	}
	return planned, nil
}

const maxNamedClusters = 10

func (a *app) printRollback(sub *appsapi.Subscription, planned plannedRollback, dryRun bool) {
	var outcomes []string
	names := map[string][]string{}
	for _, step := range planned.steps {
		outcome := describeRollback(step)
		if names[outcome] == nil {
			outcomes = append(outcomes, outcome)
		}
		names[outcome] = append(names[outcome], step.Cluster.Name)
	}
	verb := "rolling back"
	if dryRun {
		verb = "would roll back"
	}
	ref := fleet.RefTo(sub)
	fmt.Fprintf(a.out, "Subscription %s: %s %s\n", ref, verb, phrase.Count(len(planned.steps), "cluster"))
	for _, outcome := range outcomes {
		fmt.Fprintf(a.out, "  %s: %s\n", phrase.FirstFew(names[outcome], maxNamedClusters), printable(outcome))
	}
	if fleet.DividingOf(&sub.Spec) != "" && planned.clustersOnly {
		fmt.Fprintln(a.out, "Shares are not rolled back: they go on following the replicas of the whole Subscription.")
	} else if fleet.DividingOf(&sub.Spec) != "" {
		fmt.Fprintln(a.out, "The replicas of that revision are divided among the clusters.")
	}
	if !dryRun {
		fmt.Fprintf(a.out, "No change reaches a held cluster until %s.\n", release.Command("resume", ref))
	}
	a.warnIfSuspended(sub)
}

func describeRollback(step release.Step) string {
	switch {
	case step.Description == nil:
		return fmt.Sprintf("gets revision %d", step.Hold.Revision)
	case step.Cause == "":
		return fmt.Sprintf("stays on revision %d", step.Description.Spec.Revision)
	case step.Hold.Change != 0:
		return fmt.Sprintf("back to change %d, on revision %d", step.Hold.Change, step.Hold.Revision)
	}
	return fmt.Sprintf("revision %d to %d", step.Description.Spec.Revision, step.Hold.Revision)
}

// heldIn tells whether the named clusters, or all, are healthy on what a rollback gave them.
// Those that are not are listed first, so none of them is among the omitted.
func (s standing) heldIn(clusters []string) (bool, error) {
	done := true
	for _, c := range s.Clusters {
		switch {
		case len(clusters) > 0 && !slices.Contains(clusters, c.Name) || !c.Held:
		case c.State == appsapi.StateFailed || c.State == appsapi.StateSuspended:
			return false, fmt.Errorf("cluster %s is %s after the rollback: %s", c.Name, c.State, c.Message)
		case c.State != appsapi.StateHeld:
			done = false
		}
	}
	return done, nil
}
