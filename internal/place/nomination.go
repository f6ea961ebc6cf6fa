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
			if n.lost += loss.Outstanding; s.awaited(loss) {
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
		if len(valid) < len(unmet) && len(unmet) == len(n.Victims) {
			return true // nobody has given way yet, so the choice can be made again
		}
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

func (s *scheduler) holdSeats(c *claimant) {
	for _, n := range c.spec.Nominations {
		if w, i := c.find(n.Workload, n.Cluster); w != nil && w.Shapes[i] != nil {
			s.seat(w, i, n.Replicas)
		}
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

// reviewNominations runs after the claimant has taken what is free, so no victim gives way for what is no longer needed.
func (s *scheduler) reviewNominations(c *claimant) {
	needs := map[*placing]int32{}
	for _, w := range c.workloads {
		needs[w] = w.unplaced()
	}
	s.endNominations(c, func(n *appsapi.Nomination) bool {
		w, i := c.find(n.Workload, n.Cluster)
		if w == nil {
			return true
		}
		goesOn := s.review(w, i, n, min(n.Replicas, needs[w]))
		if goesOn {
			needs[w] -= n.Replicas
		}
		return !goesOn
	})
}

func (s *scheduler) review(w *placing, i int, n *appsapi.Nomination, need int32) (goesOn bool) {
	c, m := w.owner, w.owner.members[i]
	paid := len(s.unmet(*n)) < len(n.Victims)
	if need == 0 || !paid && len(n.Victims) > 0 && (need < n.Replicas || w.grew(i)) {
		return false
	}
	if s.closed(w, i) != "" || s.expired(n) {
		if paid {
			s.fail(c)
		}
		return false
	}
	room := s.seat(w, i, need)
	switch {
	case m.err != nil || s.victimUnknown(n):
		n.Replicas = need
		return true
	case room < need && !paid:
		return false
	case room < need && (m.takenBy == nil || *m.takenBy <= c.Priority):
		s.fail(c)
	}
	if n.Replicas = room; room > 0 && slices.Contains(c.Recorded, n.ID) {
		s.lowerVictims(c, n)
	}
	return room > 0
}

// grew tells whether a share is above the stored one.
func (w *placing) grew(i int) bool { return w.shares[i] > w.owner.newPlacing(w.Wanted).shares[i] }

// victimUnknown tells whether the member cannot know that some victim's pods are leaving.
func (s *scheduler) victimUnknown(n *appsapi.Nomination) bool {
	return slices.ContainsFunc(n.Victims, func(v appsapi.Victim) bool {
		victim := s.claimants[v.Subscription]
		return victim != nil && victim.Frozen && len(victim.workloads) == 0
	})
}

func (s *scheduler) lowerVictims(c *claimant, n *appsapi.Nomination) {
	s.eachDoomed(c, *n, func(w *placing, i int, victim appsapi.Victim) {
		taken := min(victim.Replicas, w.shares[i])
		w.shares[i] -= taken
		w.notes[i].lost += taken
		w.notes[i].yielded = true
		w.owner.spec.Losses = append(w.owner.spec.Losses, appsapi.Loss{
			Nomination: n.ID, To: c.Ref, Cluster: n.Cluster, Workload: w.Ref, Replicas: taken, Pods: victim.Pods, Outstanding: taken, Time: stamp(s.Now),
		})
	})
	if len(n.Victims) == 0 {
		return
	}
	// Dated by the nomination, this comes out the same however often it is done.
	last := c.spec.LastPreemption
	if last == nil {
		last = &appsapi.Preemption{}
	}
	if last.Time.Before(&n.Since) {
		last = &appsapi.Preemption{Time: n.Since, Failures: last.Failures}
	}
	for _, victim := range n.Victims {
		if !slices.Contains(last.Victims, victim.Subscription) {
			last.Victims = append(last.Victims, victim.Subscription)
		}
	}
	c.spec.LastPreemption = last
}

// fail counts the latest preemption, once, as one whose room went to somebody else.
func (s *scheduler) fail(c *claimant) {
	if c.spec.LastPreemption == nil { // a hub was killed between the victim's write and the preemptor's
		c.spec.LastPreemption = &appsapi.Preemption{Time: stamp(s.Now), Victims: []appsapi.SubscriptionRef{}}
	}
	if last := c.spec.LastPreemption; last.NotBefore == nil {
		last.Failures++
		last.NotBefore = new(s.backOff(last.Failures, maxBackOff))
	}
}
