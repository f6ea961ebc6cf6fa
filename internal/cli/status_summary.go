package cli

import (
	"fmt"
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

// printOverview stands in for the tables of many Subscriptions.
func (a *app) printOverview(standings []standing) error {
	fmt.Fprintf(a.out, "%s: %s\n\n", phrase.Count(len(standings), "Subscription"), countsOf(standings, func(s standing) string { return s.Reason }))
	shown := worstOf(standings, false, standing.badness)
	table := newTable(a.outWithStates(), "SUBSCRIPTION", "STATE", "READY", "FAILED", "PENDING", "MESSAGE")
	for _, s := range shown {
		table.row(s.SubscriptionRef, s.Reason, fmt.Sprintf("%d/%d", s.CompletedReleases, s.DesiredReleases), s.FailedClusters, s.PendingClusters, s.Message)
	}
	err := table.flush()
	fmt.Fprintf(a.out, "... and %s; the worst come first, a name or -n shows their clusters, and --all shows everything\n", phrase.Count(len(standings)-len(shown), "more Subscription"))
	return err
}

func (s standing) badness() int {
	return firstTrue(s.FailedClusters > 0, s.stalled(), !s.Ready, s.PendingClusters > 0)
}

func clusterStatusBadness(c appsapi.ClusterStatus) int {
	return firstTrue(c.State == appsapi.StateFailed, c.State == appsapi.StateUnreachable, c.State == appsapi.StateRemoving || c.State == appsapi.StateDeselected,
		c.State == appsapi.StateProgressing, c.State != appsapi.StateReady, len(c.Pending) > 0)
}

// firstTrue gives a higher rank the earlier a sign is, and 0 if there is none.
func firstTrue(signs ...bool) int {
	if i := slices.Index(signs, true); i >= 0 {
		return len(signs) - i
	}
	return 0
}

// fleetCounts sums up clusters that are too many to list.
func fleetCounts(status *appsapi.SubscriptionStatus) string {
	parts := []string{fmt.Sprint(status.CompletedReleases, " ready")}
	for _, part := range []struct {
		count int32
		words string
	}{
		{status.FailedClusters, "failed"},
		{int32(len(status.Clusters)) + status.OmittedClusters - status.CompletedReleases - status.FailedClusters, "not ready"},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprint(part.count, " ", part.words))
		}
	}
	text := phrase.Count(int32(len(status.Clusters))+status.OmittedClusters, "cluster") + ": " + strings.Join(parts, ", ")
	if status.PendingClusters > 0 {
		text += fmt.Sprintf("; %d with pending overrides", status.PendingClusters)
	}
	return text
}
