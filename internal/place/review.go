package place

import (
	"errors"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
)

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
	paid := s.paid(*n)
	if need == 0 || !paid && len(n.Victims) > 0 && (need < n.Replicas || w.grew(i)) {
		return false
	}
	if s.closed(w, i) != "" || s.expired(n) || paid && w.ruledOut(i) {
		if paid {
			s.fail(c)
		}
		return false
	}
	room := s.seat(w, i, need)
	switch {
	case m.err != nil && !paid && !errors.Is(m.err, fit.ErrWarming):
		return false // nothing is lost by turning to a cluster that answers
	case m.err != nil || s.victimUnknown(n):
		n.Replicas = need
		return true
	case room < need && !paid:
		return false
	case room < need && (m.takenBy == nil || *m.takenBy <= c.Priority):
		s.fail(c)
	}
	n.Replicas = room
	if room > 0 && slices.Contains(c.Recorded, n.ID) {
		s.lowerVictims(c, n)
	}
	return room > 0
}

// ruledOut tells whether the rules allow no replica in a nominated cluster, as when the room that was to balance it is gone.
func (w *placing) ruledOut(i int) bool {
	room := make([]int32, len(w.shares))
	for _, n := range w.nominated() {
		if at, found := w.owner.indexOf(n.Cluster); found {
			room[at] = n.Replicas
		}
	}
	shares := w.division(w.shares, room).fill()
	return sum(shares) < w.Replicas && shares[i] == w.shares[i]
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
	if len(n.Victims) > 0 {
		c.remember(n)
	}
}

// remember notes a nomination that took victims. Dated by the nomination, it comes out the same however often it is done.
func (c *claimant) remember(n *appsapi.Nomination) {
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
	if last := c.spec.LastPreemption; last.NotBefore == nil {
		last.Failures++
		last.NotBefore = new(s.backOff(last.Failures, maxBackOff))
	}
}
