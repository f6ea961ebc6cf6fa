package place

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Candidate is an eligible cluster.
type Candidate struct {
	Name   string
	Labels map[string]string
	// Placed is set when the Subscription is there already.
	Placed bool
	// Closed says why it may keep its replicas and get no more.
	Closed  string
	Shunned bool
	// Lost is set while it is unreachable and failed over, and Returned once it is back from that.
	Lost, Returned bool

	// group is the subscriber whose weight it takes.
	group int
}

// InTouchSince returns since when half of the fleet has been reachable. While most of it is not,
// the fault is taken to be the hub's, and nothing fails over.
func InTouchSince(clusters []fleet.Cluster) (since time.Time, inTouch bool) {
	var times []time.Time
	for i := range clusters {
		if clusters[i].NotReady == "" {
			times = append(times, clusters[i].Since)
		}
	}
	half := (len(clusters) + 1) / 2
	if len(times) == 0 || len(times) < half {
		return time.Time{}, false
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[half-1], true
}

// Chooses tells whether some eligible clusters may go without the Subscription.
func (r *Rules) Chooses() bool { return r.grouped || r.Dividing == appsapi.DynamicDividing }

// FailsOver returns when an unreachable cluster's replicas move, or zero if they never do.
// The time runs from when the cluster was lost or from notBefore, whichever is later.
func (r *Rules) FailsOver(cluster fleet.Cluster, notBefore time.Time) time.Time {
	if r.failover == nil || cluster.NotReady == "" {
		return time.Time{}
	}
	return slices.MaxFunc([]time.Time{cluster.Since, notBefore}, time.Time.Compare).Add(*r.failover)
}

// Keep returns the candidates that the subgroups keep, and says of each other one why not.
// Divide and Schedule take what it returns.
func (r *Rules) Keep(candidates []Candidate) (kept []Candidate, passed map[string]string) {
	groups := make([]int, len(candidates))
	for i := range groups {
		groups[i] = -1
	}
	passed = map[string]string{}
	for g, subscriber := range r.subscribers {
		var members []int
		for i := range candidates {
			if (r.grouped || groups[i] < 0) && subscriber.Matches(labels.Set(candidates[i].Labels)) {
				members = append(members, i)
			}
		}
		if keep := r.keep[g]; r.grouped && keep > 0 && keep < len(members) {
			slices.SortFunc(members, func(a, b int) int { return r.compareInGroup(&candidates[a], &candidates[b]) })
			why := fmt.Sprintf("is not among the %d that spec.subscribers[%d] keeps", keep, g)
			for _, i := range members[keep:] {
				passed[candidates[i].Name] = why
			}
			members = members[:keep]
		}
		for _, i := range members {
			if groups[i] < 0 {
				groups[i] = g
			}
		}
	}
	kept = make([]Candidate, 0, len(candidates))
	for i, candidate := range candidates {
		if candidate.group = groups[i]; candidate.group >= 0 {
			kept = append(kept, candidate)
			delete(passed, candidate.Name)
		}
	}
	return kept, passed
}

// compareInGroup puts the clusters that have the Subscription first, so that one which joins displaces none.
func (r *Rules) compareInGroup(a, b *Candidate) int {
	return cmp.Or(
		trueFirst(!a.Lost, !b.Lost), trueFirst(a.Placed, b.Placed), trueFirst(!a.Shunned, !b.Shunned),
		cmp.Compare(r.tie(a.Name), r.tie(b.Name)), cmp.Compare(a.Name, b.Name),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
