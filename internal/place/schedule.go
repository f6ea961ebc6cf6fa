package place

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
)

// DefaultPatience is how long a replica may stay unschedulable in a member.
const DefaultPatience = 30 * time.Second

// Round is all that the scheduler decides from.
type Round struct {
	Demands []*Demand
	// Placements holds the stored decisions. Schedule does not change them.
	Placements map[appsapi.SubscriptionRef]*appsapi.PlacementSpec
	Member     func(cluster string) fit.Member
	// Awake is when this hub began to act.
	Now, Awake time.Time
	// Patience also scales every back-off.
	Patience          time.Duration
	DisablePreemption bool
}

// Decision is a Placement that differs from the stored one.
type Decision struct {
	Ref  appsapi.SubscriptionRef
	Spec *appsapi.PlacementSpec
}

// Outcome is what a round decided.
type Outcome struct {
	// Decisions are in the order of priority. Any part of them may be stored: the next round makes up for the rest.
	Decisions []Decision
	// Recheck is when time alone changes the outcome. It is zero if it never does.
	Recheck time.Time
}

type scheduler struct {
	*Round
	ctx       context.Context // a scheduler lasts for one call
	members   map[string]*member
	claimants map[appsapi.SubscriptionRef]*claimant
	recheck   time.Time
}

// Schedule decides for all Dynamic Subscriptions, the highest priority first. Each sees what those before it were promised.
func Schedule(ctx context.Context, round Round) Outcome {
	s := &scheduler{Round: &round, ctx: ctx, members: map[string]*member{}, claimants: make(map[appsapi.SubscriptionRef]*claimant, len(round.Demands))}
	queue := make([]*claimant, len(round.Demands))
	for i, demand := range round.Demands {
		queue[i] = s.newClaimant(demand)
		s.claimants[demand.Ref] = queue[i]
	}
	slices.SortFunc(queue, compareClaimants)
	for _, c := range queue {
		s.resume(c)
	}
	s.open(queue)
	// What is given up anyway goes first, so that nobody is preempted for it.
	for _, c := range queue {
		s.release(c)
	}

	for rest := queue; len(rest) > 0; {
		level := rest
		if end := slices.IndexFunc(rest, func(c *claimant) bool { return c.Priority != rest[0].Priority }); end >= 0 {
			level = rest[:end]
		}
		// Only now, so that higher priorities could take nominated room, and equal ones cannot.
		for _, c := range level {
			s.holdSeats(c)
		}
		for _, c := range level {
			s.decide(c)
		}
		rest = rest[len(level):]
	}

	var outcome Outcome
	for _, c := range queue {
		if spec := c.conclusion(); spec != nil {
			outcome.Decisions = append(outcome.Decisions, Decision{c.Ref, spec})
		}
	}
	outcome.Recheck = s.recheck
	return outcome
}

func compareClaimants(a, b *claimant) int {
	return cmp.Or(
		cmp.Compare(b.Priority, a.Priority), trueFirst(len(a.spec.Nominations) > 0, len(b.spec.Nominations) > 0),
		a.Created.Compare(b.Created), cmp.Compare(a.Ref.Namespace, b.Ref.Namespace), cmp.Compare(a.Ref.Name, b.Ref.Name),
	)
}

func (s *scheduler) release(c *claimant) {
	if c.Frozen {
		return
	}
	s.forgetOldTrouble(c)
	for _, w := range c.workloads {
		s.withdrawStuck(w)
		if !c.afresh {
			s.shrink(w)
		}
	}
}

func (s *scheduler) decide(c *claimant) {
	if c.Frozen {
		s.endNominations(c, s.expired)
		return
	}
	workloads := c.largestFirst()
	if c.afresh {
		s.divideAfresh(c, workloads)
	}
	for _, w := range workloads {
		s.grow(w)
	}
	s.reviewNominations(c)
	for _, w := range workloads {
		s.explain(w, s.preempt(w))
	}
	s.reviewLosses(c)
	s.choose(c)
}

// wakeAt tells whether a time is still to come, and asks for a round then.
func (s *scheduler) wakeAt(t time.Time) bool {
	if !t.After(s.Now) {
		return false
	}
	s.recheck = Earliest(s.recheck, t)
	return true
}
