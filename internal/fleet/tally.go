package fleet

import (
	"math"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// AddTallies neither overflows nor goes below zero, whatever a member has reported.
func AddTallies(a, b appsapi.Tally) appsapi.Tally {
	add := func(x, y int32) int32 { return int32(min(int64(max(x, 0))+int64(max(y, 0)), math.MaxInt32)) }
	return appsapi.Tally{
		Hubs: add(a.Hubs, b.Hubs), Clusters: add(a.Clusters, b.Clusters),
		Ready: add(a.Ready, b.Ready), Failed: add(a.Failed, b.Failed), Pending: add(a.Pending, b.Pending),
	}
}

// TallyOf counts the clusters that a Subscription reaches, with or without hubs on the way.
func TallyOf(status *appsapi.SubscriptionStatus) appsapi.Tally {
	if status.Fleet != nil {
		return *status.Fleet
	}
	return appsapi.Tally{Clusters: status.DesiredReleases, Ready: status.CompletedReleases, Failed: status.FailedClusters, Pending: status.PendingClusters}
}
