package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/atoll-fleet/atoll/internal/history"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
)

const (
	maxGroupedChanges = 20
	maxNamesInCell    = 2
	rollbackTarget    = "rollback target"
)

var revisionStates = map[history.State]string{
	history.RollingOut: "rolling out", history.Paused: "paused", history.RolledBack: "rolled back", history.Abandoned: "abandoned",
}

func printHistory(w io.Writer, report *history.Report, grouped bool, now time.Time) error {
	if len(report.Revisions)+len(report.Changes) == 0 {
		_, err := fmt.Fprintf(w, "Subscription %s has no history yet; see %s\n", report.Subscription, release.Command("status", report.Subscription))
		return err
	}
	revisions := newTable(w, "REVISION", "AGE", "CLUSTERS", "STATE", "WHAT CHANGED")
	for _, r := range report.Revisions {
		var marks []string
		if r.State != "" {
			marks = append(marks, revisionStates[r.State])
		}
		if r.RollbackTarget {
			marks = append(marks, rollbackTarget)
		}
		revisions.row(r.Number, duration.HumanDuration(now.Sub(r.Time)), r.Clusters, cmp.Or(strings.Join(marks, ", "), "-"), r.Cause)
	}
	if err := revisions.flush(); err != nil || len(report.Changes) == 0 {
		return err
	}
	fmt.Fprintln(w)
	shown := report.Changes
	if grouped {
		shown = shown[max(0, len(shown)-maxGroupedChanges):]
	}
	changes := newTable(w, "CHANGE", "TIME (UTC)", "CLUSTERS", "REVISION", "LOCALIZATIONS", "STATE", "CAUSE")
	for _, c := range shown {
		numbers, names, marks := summarizeEntries(c.Clusters)
		changes.row(numbers, c.Time.Format(time.DateTime), names, c.Revision, cmp.Or(history.Clip(c.Localizations, maxNamesInCell, ", "), "-"), cmp.Or(marks, "-"), c.Cause)
	}
	if err := changes.flush(); err != nil {
		return err
	}
	if omitted := len(report.Changes) - len(shown); omitted > 0 {
		fmt.Fprintf(w, "Not shown: %s; use --cluster NAME, or -o json.\n", phrase.Count(omitted, "earlier change"))
	}
	if held := heldClusters(report); len(held) > 0 {
		fmt.Fprintf(w, "\nHeld until %s: %s\n", release.Command("resume", report.Subscription), history.Clip(held, maxNamedClusters, ", "))
	}
	return nil
}

// summarizeEntries gives a mark a count when it is not true of all the clusters.
func summarizeEntries(entries []history.Entry) (numbers, names, marks string) {
	least, most := entries[0].Number, entries[0].Number
	var clusters, said []string
	counts := map[string]int{}
	for _, e := range entries {
		least, most, clusters = min(least, e.Number), max(most, e.Number), append(clusters, e.Name)
		for mark, applies := range map[string]bool{"current": e.Current, "held": e.Held, rollbackTarget: e.RollbackTarget} {
			if applies {
				counts[mark]++
			}
		}
	}
	for _, mark := range []string{"current", "held", rollbackTarget} {
		if n := counts[mark]; n == len(entries) {
			said = append(said, mark)
		} else if n > 0 {
			said = append(said, fmt.Sprintf("%s (%d)", mark, n))
		}
	}
	if numbers = strconv.FormatInt(least, 10); most > least {
		numbers += "-" + strconv.FormatInt(most, 10)
	}
	if names = strings.Join(clusters, ", "); len(clusters) > maxNamesInCell {
		names = fmt.Sprintf("%s and %d more", clusters[0], len(clusters)-1)
	}
	return numbers, names, strings.Join(said, ", ")
}

func heldClusters(report *history.Report) []string {
	var held []string
	for _, change := range report.Changes {
		for _, entry := range change.Clusters {
			if entry.Held {
				held = append(held, entry.Name)
			}
		}
	}
	return held
}
