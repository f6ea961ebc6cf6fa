package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/atoll-fleet/atoll/internal/forecast"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// planRows bounds each part of a plan's table, unless all is asked for.
const planRows = 20

func bounded[T any](items []T, all bool) []T {
	if all {
		return items
	}
	return items[:min(len(items), planRows)]
}

func printPlan(out io.Writer, plan *forecast.Plan, all bool) error {
	w := bufio.NewWriter(out)
	total := plan.Summary
	fmt.Fprintf(w, "%s: %d scheduled, %d by preempting %s, %d unschedulable.", phrase.Count(total.Pods, "new pod"),
		total.Scheduled, total.Preempts, phrase.Count(total.Victims, "victim"), total.Unschedulable)
	if total.Removed > 0 {
		fmt.Fprintf(w, " %s removed.", phrase.Count(total.Removed, "old pod"))
	}
	fmt.Fprintln(w)
	return cmp.Or(printPlannedWorkloads(w, plan.Workloads, all), printPlannedPods(w, plan.Pods, all), w.Flush())
}

// excerpt returns the items to show. If not all fit, the worst come first.
func excerpt[T any](items []T, all bool, badness func(T) int) []T {
	if !all && len(items) > planRows {
		items = slices.Clone(items)
		slices.SortStableFunc(items, func(a, b T) int { return badness(b) - badness(a) })
	}
	return bounded(items, all)
}

func printOmitted(w io.Writer, n int, noun string) {
	if n > 0 {
		fmt.Fprintf(w, "... and %s; -o wide and -o json show all\n", phrase.Count(n, "more "+noun))
	}
}

func printPlannedWorkloads(w io.Writer, workloads []forecast.Workload, all bool) error {
	// A new bare Pod's row among the pods says it all.
	workloads = slices.DeleteFunc(slices.Clone(workloads), func(w forecast.Workload) bool { return w.Kind == workload.KindPod && len(w.Notes) == 0 })
	if len(workloads) == 0 {
		return nil
	}
	shown := excerpt(workloads, all, func(w forecast.Workload) int { return w.Victims + w.Unschedulable })
	fmt.Fprintln(w)
	t := newTable(w, "WORKLOAD", "ACTION", "RUNNING", "REMOVED", "SCHEDULED", "PREEMPTS", "UNSCHEDULABLE")
	var notes strings.Builder
	for _, row := range shown {
		name := row.Kind + " " + row.Namespace + "/" + row.Name
		t.row(name, row.Action, row.Running, row.Removed, row.Scheduled, row.Preempts, row.Unschedulable)
		for _, note := range row.Notes {
			fmt.Fprintf(&notes, "  %s: %s\n", name, note)
		}
	}
	err := t.flush()
	printOmitted(w, len(workloads)-len(shown), "workload")
	fmt.Fprint(w, printable(notes.String()))
	return err
}

// podRow stands for a pod and for more, which follow it in its workload and fare alike.
type podRow struct {
	*forecast.Pod
	more  int
	nodes map[string]bool
}

func podRows(planned []forecast.Pod, fold bool) []*podRow {
	var rows []*podRow
	type likeness struct{ namespace, workload, unschedulable string }
	alike := map[likeness]*podRow{}
	for i := range planned {
		pod := &planned[i]
		like := likeness{namespace: pod.Namespace, workload: pod.Workload}
		if pod.Outcome == pods.Unschedulable {
			like.unschedulable = pod.Reason
		}
		folds := fold && pod.Outcome != pods.Preempts
		if row := alike[like]; row != nil && folds {
			row.more, row.nodes[pod.Node] = row.more+1, true
			continue
		}
		rows = append(rows, &podRow{Pod: pod, nodes: map[string]bool{pod.Node: true}})
		if folds {
			alike[like] = rows[len(rows)-1]
		}
	}
	return rows
}

func printPlannedPods(w io.Writer, planned []forecast.Pod, all bool) error {
	if len(planned) == 0 {
		return nil
	}
	// The first few of each outcome come first, so that one outcome cannot crowd out another.
	rows, seen, rank := podRows(planned, !all && len(planned) > planRows), map[pods.Outcome]int{}, map[*podRow]int{}
	for _, row := range rows {
		if seen[row.Outcome]++; row.Outcome != pods.Scheduled {
			rank[row]++
		}
		if seen[row.Outcome] <= planRows/4 {
			rank[row] += 2
		}
	}
	fmt.Fprintln(w)
	t := newTable(w, "POD", "PRIORITY", "QOS", "OUTCOME", "NODE", "VICTIMS")
	omitted := len(planned)
	var reasons []string
	whose := map[string][]*podRow{}
	for _, row := range excerpt(rows, all, func(row *podRow) int { return rank[row] }) {
		node, victims := cmp.Or(row.Node, "-"), row.Victims
		if len(row.nodes) > 1 {
			node = phrase.Count(len(row.nodes), "node")
		}
		if few := 3; !all && len(victims) > few {
			victims = append(victims[:few:few], fmt.Sprintf("%d more", len(victims)-few))
		}
		t.row(andMorePods(row.Pod, row.more), row.Priority, row.QOSClass, row.Outcome, node, cmp.Or(strings.Join(victims, ", "), "-"))
		omitted -= 1 + row.more
		if row.Outcome == pods.Unschedulable || row.PreemptedBy != "" {
			if whose[row.Reason] == nil {
				reasons = append(reasons, row.Reason)
			}
			whose[row.Reason] = append(whose[row.Reason], row)
		}
	}
	err := t.flush()
	printOmitted(w, omitted, "pod")
	for _, reason := range reasons {
		more := -1
		for _, row := range whose[reason] {
			more += 1 + row.more
		}
		fmt.Fprintln(w, printable("  "+andMorePods(whose[reason][0].Pod, more)+": "+reason))
	}
	return err
}

func andMorePods(pod *forecast.Pod, more int) string {
	if more == 0 {
		return pod.Namespace + "/" + pod.Name
	}
	return fmt.Sprintf("%s/%s and %d more", pod.Namespace, pod.Name, more)
}
