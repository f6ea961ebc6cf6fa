package place

import (
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
)

// A nomination is recorded, then met by a Loss in each victim's Placement, then ended by a raised share.
// Each step is stored before the next is decided, so a hub that is killed repeats none.

// nominationLimit ends a nomination whose victims never leave.
const nominationLimit = 15 * time.Minute

// resume restores what earlier rounds began, before any member is asked.
func (s *scheduler) resume(c *claimant) {
	for _, loss := range c.spec.Losses {
		if w, i := c.find(loss.Workload, loss.Cluster); w != nil {
			n := w.note(i)
			n.lost += loss.Outstanding
			if s.awaited(loss) {
				n.yielded, n.doomed = true, append(n.doomed, loss.Pods...)
			}
		}
	}
	c.spec.Nominations = slices.DeleteFunc(c.spec.Nominations, func(n appsapi.Nomination) bool {
		unmet := s.unmet(n)
		valid := slices.DeleteFunc(slices.Clone(unmet), func(v appsapi.Victim) bool {
			w, _ := s.find(keyOf(v), n.Cluster)
			return w == nil || w.owner.Digest != v.Demand || !s.mayTake(c, w.owner)
		})
		if !s.paid(n) {
			return len(valid) < len(unmet) // nobody has given way yet, so the choice can be made again
		}
		c.remember(&n)
		for _, victim := range valid {
			w, i := s.find(keyOf(victim), n.Cluster)
			w.doom(i, victim)
		}
		return false
	})
}

// awaited tells whether the nomination behind a loss goes on.
func (s *scheduler) awaited(loss appsapi.Loss) bool {
	to := s.claimants[loss.To]
	return to != nil && slices.ContainsFunc(to.spec.Nominations, func(n appsapi.Nomination) bool { return n.ID == loss.Nomination })
}

// unmet returns the victims whose shares have not been lowered.
func (s *scheduler) unmet(n appsapi.Nomination) []appsapi.Victim {
	return slices.DeleteFunc(slices.Clone(n.Victims), func(v appsapi.Victim) bool {
		victim := s.claimants[v.Subscription]
		return victim != nil && slices.ContainsFunc(victim.spec.Losses, func(l appsapi.Loss) bool { return l.Nomination == n.ID && l.Workload == v.Workload })
	})
}

// paid tells whether some victim has given way.
func (s *scheduler) paid(n appsapi.Nomination) bool { return len(s.unmet(n)) < len(n.Victims) }

// doom makes a victim count as leaving, so that nobody else counts on it.
func (w *placing) doom(i int, victim appsapi.Victim) {
	n := w.note(i)
	n.yielding, n.doomed = n.yielding+victim.Replicas, append(n.doomed, victim.Pods...)
}

// eachDoomed visits the victims that doom marked and whose shares have not been lowered.
func (s *scheduler) eachDoomed(c *claimant, n appsapi.Nomination, visit func(w *placing, i int, victim appsapi.Victim)) {
	for _, victim := range s.unmet(n) {
		if w, i := s.find(keyOf(victim), n.Cluster); w != nil && w.owner.Digest == victim.Demand && s.mayTake(c, w.owner) {
			w.note(i).yielding -= victim.Replicas
			visit(w, i, victim)
			w.claim(i)
		}
	}
}

func (s *scheduler) endNominations(c *claimant, ends func(*appsapi.Nomination) bool) {
	var kept []appsapi.Nomination
	for _, n := range c.spec.Nominations {
		if !ends(&n) {
			kept = append(kept, n)
			continue
		}
		s.eachDoomed(c, n, func(w *placing, i int, victim appsapi.Victim) {
			w.notes[i].doomed = slices.DeleteFunc(w.notes[i].doomed, func(pod string) bool { return slices.Contains(victim.Pods, pod) })
		})
		if w, i := c.find(n.Workload, n.Cluster); w != nil {
			w.setSeats(i, nil)
		}
	}
	c.spec.Nominations = kept
}

func (s *scheduler) expired(n *appsapi.Nomination) bool {
	return !s.wakeAt(slices.MaxFunc([]time.Time{n.Since.Time, s.Awake}, time.Time.Compare).Add(nominationLimit))
}

// holdSeats also dooms the victims of nominations that nobody has met yet. If they counted as leaving any
// sooner, a higher priority would wait for their room, which ends the nomination that was to free it.
func (s *scheduler) holdSeats(c *claimant) {
	c.spec.Nominations = slices.DeleteFunc(c.spec.Nominations, func(n appsapi.Nomination) bool {
		if !s.paid(n) {
			if slices.ContainsFunc(n.Victims, func(v appsapi.Victim) bool { return s.spokenFor(v, n.Cluster) }) {
				return true
			}
			for _, victim := range n.Victims {
				w, i := s.find(keyOf(victim), n.Cluster)
				w.doom(i, victim)
				w.claim(i)
			}
		}
		s.hold(c, n)
		return false
	})
}

// spokenFor tells whether another nomination, which did not know of this victim, takes from the same share.
func (s *scheduler) spokenFor(victim appsapi.Victim, cluster string) bool {
	w, i := s.find(keyOf(victim), cluster)
	n := w.note(i)
	return n.picked || w.shares[i]-n.yielding < victim.Replicas || slices.ContainsFunc(victim.Pods, func(pod string) bool { return slices.Contains(n.doomed, pod) })
}

func (s *scheduler) hold(c *claimant, n appsapi.Nomination) {
	if w, i := c.find(n.Workload, n.Cluster); w != nil && w.Shapes[i] != nil {
		s.seat(w, i, n.Replicas)
	}
}

// seat holds the room that leaving pods free, for up to so many replicas, and returns for how many.
func (s *scheduler) seat(w *placing, i int, replicas int32) int32 {
	w.setSeats(i, nil)
	answer := w.owner.members[i].ask(s.ctx, fit.Question{Bid: &fit.Bid{Key: w.key(), Shape: w.Shapes[i], Want: replicas}})
	w.setSeats(i, answer.Seats)
	return min(answer.Room, replicas)
}

func (w *placing) setSeats(i int, seats []string) {
	if n := w.note(i); len(n.seats)+len(seats) > 0 {
		n.seats = seats
		w.claim(i)
	}
}

func (w *placing) dropSeats() {
	for i := range w.notes {
		w.setSeats(i, nil)
	}
}

func (w *placing) nominated() []appsapi.Nomination {
	return slices.DeleteFunc(slices.Clone(w.owner.spec.Nominations), func(n appsapi.Nomination) bool { return n.Workload != w.Ref })
}
