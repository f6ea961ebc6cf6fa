package drain

import (
	"context"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/release"
)

// Rehearsal is a round of the hub's scheduler for the Dynamic Subscriptions that a drain displaces.
// It counts only free room, since room that is taken by preemption leaves somebody else short.
type Rehearsal struct{ round place.Round }

// NewRehearsal takes the Subscriptions as they would stand once the clusters are drained.
func NewRehearsal(inputs []*release.Input, now time.Time) *Rehearsal {
	round := place.Round{Placements: map[appsapi.SubscriptionRef]*appsapi.PlacementSpec{}, Now: now, Awake: now, Patience: place.DefaultPatience, DisablePreemption: true}
	for _, in := range inputs {
		if division := release.Decide(in).Division; division.Demand != nil && division.Placement != nil {
			round.Demands, round.Placements[division.Demand.Ref] = append(round.Demands, division.Demand), division.Placement
		}
	}
	return &Rehearsal{round}
}

// Asks tells whether a cluster's room matters.
func (r *Rehearsal) Asks(cluster string) bool {
	for _, demand := range r.round.Demands {
		for _, candidate := range demand.Candidates {
			if candidate.Name == cluster && candidate.Closed == "" {
				return true
			}
		}
	}
	return false
}

// Unplaced counts, by Subscription, how many more replicas than now would have no place.
func (r *Rehearsal) Unplaced(ctx context.Context, member func(cluster string) fit.Member) map[appsapi.SubscriptionRef]int32 {
	r.round.Member = member
	more := map[appsapi.SubscriptionRef]int32{}
	for _, decision := range place.Schedule(ctx, r.round).Decisions {
		if n := unplaced(decision.Spec) - unplaced(r.round.Placements[decision.Ref]); n > 0 {
			more[decision.Ref] = n
		}
	}
	return more
}

func unplaced(placement *appsapi.PlacementSpec) (n int32) {
	for _, workload := range placement.Workloads {
		n += workload.Unplaced
	}
	return n
}
