package fit

import (
	"cmp"
	"slices"

	"github.com/atoll-fleet/atoll/internal/pods"
)

// search seats a bid's replicas one by one, makes the cheapest move whenever the next has no room, and then spares every
// victim that turns out needless. It is greedy: the very fewest victims would be a covering problem.
type search struct {
	*Ledger
	bid   *Bid
	model *model
	local bool // nodes are freed of the bidder's own namespace, for as long as that works

	victims []*replica
	slack   map[*budget]*slack
	trial   *pods.Trial
	moves   moves

	candidates []candidate
	occupants  []*pods.Occupant
}

// run leaves the ledger as it finds it.
func (s *search) run(free int) outcome {
	want := int(s.bid.Want)
	var seated []*pods.Occupant
	for len(seated) < want {
		node := s.cluster.Best(s.model.Model)
		if node == "" {
			if s.freeNode(want - len(seated)) {
				continue
			}
			if !s.local {
				break
			}
			s.local, s.trial = false, nil
			continue
		}
		seated = append(seated, s.cluster.OccupyAs(s.model.Model, node))
		if !s.freeQuota(len(seated)) {
			break
		}
	}
	s.cluster.Vacate(seated...)
	result := outcome{room: free}
	if len(s.victims) > 0 && s.room(s.model, want) > free {
		result.room = s.spare()
		result.victims = slices.Clone(s.victims)
	}
	s.suppose(false, s.victims...)
	s.rollBack(0)
	return result
}

// eligible returns the claim of a replica that may be a victim, and is not one yet.
func (s *search) eligible(r *replica) *claim {
	c := r.claim()
	if c == nil || r.taken || !s.yields(c) {
		return nil
	}
	c.ladder()
	if r.below == notOnLadder {
		return nil
	}
	return c
}

func (s *search) yields(c *claim) bool {
	return c.Preemptible && c.Priority <= *s.bid.Ceiling && c.taken < int(c.Replicas) && c.Key.Subscription != s.bid.Key.Subscription
}

// take marks a replica as a victim, with all that would go before it, unless a budget forbids that.
func (s *search) take(r *replica) bool {
	c, before := r.claim(), len(s.victims)
	allowed := true
	if c.taken < r.below {
		for _, lower := range c.rungs[:r.below] {
			if allowed = lower.taken || s.mark(lower, c); !allowed {
				break
			}
		}
	}
	if allowed && (r.taken || s.mark(r, c)) {
		return true
	}
	s.rollBack(before)
	return false
}

func (s *search) mark(r *replica, c *claim) (allowed bool) {
	s.victims = append(s.victims, r)
	return s.debit(r, c, 1) && c.taken <= int(c.Replicas)
}

func (s *search) rollBack(length int) {
	for _, r := range s.victims[length:] {
		s.debit(r, r.claim(), -1)
	}
	s.victims = s.victims[:length]
}

// debit counts a victim against its claim and budgets (+1) or no longer (-1), and reports whether the budgets hold.
func (s *search) debit(r *replica, c *claim, sign int) (holds bool) {
	r.taken, c.taken, holds = sign > 0, c.taken+sign, true
	pay := func(b *budget, healthy bool) {
		left := s.slack[b]
		if left == nil {
			left = new(b.slack())
			s.slack[b] = left
		}
		left.replicas -= sign
		if healthy {
			left.ready -= sign
		}
		holds = holds && left.replicas >= 0 && (!healthy || left.ready >= 0)
	}
	for _, b := range r.budgets {
		pay(b, r.stage == ready)
	}
	for _, b := range c.budgets {
		if !slices.Contains(r.budgets, b) {
			pay(b, false)
		}
	}
	return holds
}

// freeQuota takes victims in the bidder's namespace until the quotas admit so many replicas.
func (s *search) freeQuota(replicas int) bool {
	for {
		allowed := s.allowance(s.model)
		if allowed.replicas >= replicas {
			return true
		}
		before := len(s.victims)
		if !slices.ContainsFunc(s.quotaCandidates(&allowed), func(c candidate) bool { return s.take(c.replica) }) {
			return false
		}
		s.commit(before)
	}
}

// quotaCandidates returns the first replica of each claim that would free some of a bound, the best first.
func (s *search) quotaCandidates(allowed *allowance) (found []candidate) {
	space := s.spaces[s.model.namespace]
	if space == nil {
		return nil
	}
	for c := range space.claims {
		if !c.steerable() || !s.yields(c) {
			continue
		}
		if i := slices.IndexFunc(c.ladder(), func(r *replica) bool { return !r.taken && allowed.relief(r) > 0 }); i >= 0 {
			r := c.rungs[i]
			found = append(found, candidate{replica: r, priority: c.Priority, price: r.price(c), size: float64(allowed.relief(r))})
		}
	}
	slices.SortFunc(found, byWorth)
	return found
}

// spare gives back, the most important first, each victim without which as many replicas fit. It returns the room that is left.
func (s *search) spare() (room int) {
	want := int(s.bid.Want)
	slices.SortFunc(s.victims, byExpendability)
	for again := true; again; {
		again, room = false, s.room(s.model, want)
		needed := min(room, want)
		var last *claim
		implied := 0 // rungs of that claim which go because a victim above them does
		for i, r := range slices.Backward(slices.Clone(s.victims)) {
			if c := r.claim(); c != last {
				last, implied = c, 0
			}
			if r.rung < implied {
				continue
			}
			s.suppose(false, r)
			if s.allowance(s.model).replicas >= needed && s.cluster.Fits(s.model.Model, needed) {
				s.debit(r, last, -1)
				s.victims, again = slices.Delete(s.victims, i, i+1), true
			} else {
				s.suppose(true, r)
				implied = max(implied, r.below)
			}
		}
	}
	return room
}

// candidate is a replica that may be taken.
type candidate struct {
	replica     *replica
	priority    int32
	price       int
	share, size float64 // see pods.Trial.Relief
}

func byWorth(a, b candidate) int {
	if order := cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(b.share/float64(b.price), a.share/float64(a.price)),
		cmp.Compare(b.size/float64(b.price), a.size/float64(a.price)), cmp.Compare(a.replica.stage, b.replica.stage)); order != 0 {
		return order
	}
	return byExpendability(a.replica, b.replica)
}
