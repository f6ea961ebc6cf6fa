package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleetplan"
	"github.com/atoll-fleet/atoll/internal/forecast"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/pods"
)

func printFleetPlan(out io.Writer, report *fleetplan.Report, all bool) error {
	w := bufio.NewWriter(out)
	if len(report.Subscriptions) == 0 {
		fmt.Fprintln(w, "No replica would move.")
		return w.Flush()
	}
	total := report.Summary
	fmt.Fprintf(w, "%s: %s would give way, %d would be unplaced.\n", phrase.Count(len(report.Subscriptions), "Subscription"), phrase.Count(total.Victims, "replica"), total.Unplaced)
	var errs []error
	shown := bounded(report.Subscriptions, all)
	for _, s := range shown {
		errs = append(errs, printPlannedSubscription(w, s, all))
	}
	printOmitted(w, len(report.Subscriptions)-len(shown), "Subscription")
	return errors.Join(append(errs, printFleetVictims(w, report.Victims, all), printPlannedMembers(w, report.Members, all), w.Flush())...)
}

func printPlannedSubscription(w io.Writer, s fleetplan.Subscription, all bool) error {
	strategy := s.Strategy
	if s.Priority != nil {
		strategy += fmt.Sprintf(", priority %d", *s.Priority)
	}
	reach := phrase.Count(len(s.Clusters), "cluster")
	if len(s.Added) > 0 {
		reach += "; new in " + phrase.FirstFew(s.Added, maxNamedClusters)
	}
	if len(s.Removed) > 0 {
		reach += "; leaves " + phrase.FirstFew(s.Removed, maxNamedClusters)
	}
	fmt.Fprintf(w, "\nSubscription %s (%s): %s\n", s.Subscription, strategy, reach)
	if s.Blocked != "" {
		fmt.Fprintln(w, "  blocked: "+oneLine(s.Blocked))
	}
	type row struct {
		workload appsapi.ObjectRef
		fleetplan.Share
	}
	var rows []row
	var statuses []appsapi.WorkloadStatus
	for _, workload := range s.Workloads {
		statuses = append(statuses, workload.WorkloadStatus)
		for _, share := range workload.Shares {
			rows = append(rows, row{workload.ObjectRef, share})
		}
	}
	var err error
	if len(rows) > 0 {
		t := newTable(w, "  WORKLOAD", "CLUSTER", "BEFORE", "AFTER")
		shown := excerpt(rows, all, func(r row) int { return int(max(r.After-r.Before, r.Before-r.After)) })
		for _, r := range shown {
			t.row("  "+r.workload.String(), r.Cluster, r.Before, r.After)
		}
		err = t.flush()
		printOmitted(w, len(rows)-len(shown), "share")
	}
	printUnplaced(w, statuses)
	printNotChosen(w, s.NotChosen)
	return err
}

func printFleetVictims(w io.Writer, victims []fleetplan.Victim, all bool) error {
	if len(victims) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	t := newTable(w, "GIVES WAY", "TO", "CLUSTER", "WORKLOAD", "REPLICAS", "PODS", "THEN")
	shown := bounded(victims, all)
	for _, v := range shown {
		var then []string
		for _, share := range v.MovesTo {
			then = append(then, fmt.Sprintf("%d to %s", share.Replicas, share.Cluster))
		}
		if v.Unplaced > 0 {
			then = append(then, fmt.Sprintf("%d unplaced", v.Unplaced))
		}
		few := 3
		if all {
			few = len(v.Pods)
		}
		t.row(v.Subscription, v.To, v.Cluster, v.Workload, v.Replicas, cmp.Or(phrase.FirstFew(v.Pods, few), "-"), cmp.Or(strings.Join(then, ", "), "-"))
	}
	err := t.flush()
	printOmitted(w, len(victims)-len(shown), "victim")
	return err
}

// printPlannedMembers names only the pods that preempt or find no node, unless all is asked for.
func printPlannedMembers(w io.Writer, members []fleetplan.Member, all bool) error {
	if len(members) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	t := newTable(w, "MEMBER", "NEW PODS", "SCHEDULED", "PREEMPTS", "UNSCHEDULABLE")
	shown := excerpt(members, all, func(m fleetplan.Member) int { return m.Summary.Preempts + m.Summary.Unschedulable })
	for _, m := range shown {
		t.row(m.Cluster, m.Summary.Pods, m.Summary.Scheduled, m.Summary.Preempts, m.Summary.Unschedulable)
	}
	errs := []error{t.flush()}
	printOmitted(w, len(members)-len(shown), "member")
	for _, m := range shown {
		troubled := slices.DeleteFunc(slices.Clone(m.Pods), func(pod forecast.Pod) bool { return !all && pod.Outcome == pods.Scheduled && pod.PreemptedBy == "" })
		if len(troubled) > 0 {
			fmt.Fprintf(w, "\nThe scheduler of %s:", m.Cluster)
			errs = append(errs, printPlannedPods(w, troubled, all))
		}
	}
	return errors.Join(errs...)
}
