package cli

import (
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

// printPlacement says where a Subscription stands with the scheduler, but for what its headline has said.
func (s standing) printPlacement(w io.Writer) {
	if s.Priority != nil {
		fmt.Fprintf(w, "  priority %d\n", *s.Priority)
	}
	short := []appsapi.WorkloadStatus{}
	for _, workload := range s.Workloads {
		if workload.Unplaced > 0 {
			short = append(short, workload)
		}
	}
	if len(short) > 1 || s.Reason != appsapi.ReasonUnplaced {
		printUnplaced(w, short)
	}
	for _, kind := range []string{appsapi.ConditionPreempting, appsapi.ConditionPreempted} {
		if c := meta.FindStatusCondition(s.Conditions, kind); c != nil {
			fmt.Fprintf(w, "  %s=%s: %s\n", kind, c.Status, oneLine(c.Message))
		}
	}
	for _, n := range s.NominatedClusters {
		source := "pods that are leaving"
		if len(n.Victims) > 0 {
			source = "Subscription " + strings.Join(n.Victims, ", ")
		}
		fmt.Fprintf(w, "  nominated: %s, for %s of %s, in the room of %s\n", n.Name, phrase.Count(n.Replicas, "replica"), oneLine(n.Workload.String()), source)
	}
}

func printUnplaced(w io.Writer, workloads []appsapi.WorkloadStatus) {
	for _, s := range workloads {
		if s.Unplaced > 0 {
			fmt.Fprintln(w, "  "+oneLine(fmt.Sprintf("unplaced: %d of %s of %s: %s", s.Unplaced, phrase.Count(s.Replicas, "replica"), s.ObjectRef, s.Shortfall)))
		}
	}
}

// printNotChosen gives clusters with the same reason one line.
func printNotChosen(w io.Writer, clusters []appsapi.PassedCluster) {
	var reasons []string
	names := map[string][]string{}
	for _, c := range clusters {
		if names[c.Message] == nil {
			reasons = append(reasons, c.Message)
		}
		names[c.Message] = append(names[c.Message], c.Name)
	}
	shown := bounded(reasons, false)
	for _, reason := range shown {
		fmt.Fprintf(w, "  not chosen: %s: %s\n", phrase.FirstFew(names[reason], maxNamedClusters), oneLine(reason))
	}
	if more := len(reasons) - len(shown); more > 0 {
		fmt.Fprintf(w, "  ... and %s; -o json shows them\n", phrase.Count(more, "more reason"))
	}
}
