package place

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fit"
)

// closed says why a workload may get no more replicas in a cluster, whatever its room, or returns "".
func (s *scheduler) closed(w *placing, i int) string {
	candidate := &w.owner.Candidates[i]
	switch n := w.notes[i]; {
	case candidate.Lost:
		return "is unreachable, and has failed over"
	case candidate.Closed != "":
		return candidate.Closed
	case n != nil && (n.yielded || n.yielding > 0):
		return "is being cleared for a Subscription of higher priority"
	}
	for _, avoided := range w.avoided {
		if avoided.Cluster == candidate.Name && s.wakeAt(avoided.Until.Time) {
			return fmt.Sprintf("is avoided until %s, since replicas stayed unschedulable there: %s", clock(avoided.Until.Time), avoided.Message)
		}
	}
	return ""
}

// measure asks every open cluster for its free room.
func (s *scheduler) measure(w *placing, want int32) {
	w.room = make([]int32, len(w.shares))
	for i, answer := range askAll(s.ctx, len(w.room), func(i int) (*member, fit.Question) {
		if s.closed(w, i) != "" {
			return nil, fit.Question{}
		}
		return w.owner.members[i], fit.Question{Ask: &fit.Ask{Key: w.key(), Shape: w.Shapes[i], Want: want}}
	}) {
		w.room[i] = answer.Room
	}
}

// grow places what is unplaced in free room, its own nominated room included.
func (s *scheduler) grow(w *placing) {
	if w.unplaced() == 0 {
		return
	}
	w.dropSeats()
	s.measure(w, w.unplaced())
	s.reclaim(w)
	d := w.division(w.shares, w.room)
	shares := d.fill()
	if sum(shares) < w.Replicas && d.maxClusters > 0 && len(w.nominated()) > 0 {
		// A little room elsewhere must not use up the clusters allowed, and leave the nominated room useless.
		for _, n := range w.nominated() {
			if i, found := w.owner.indexOf(n.Cluster); found {
				d.used[i] = true
			}
		}
		shares = d.fill()
	}
	for i, room := range w.room {
		w.exhausted = w.exhausted || shares[i]-w.shares[i] >= room
	}
	for n := range w.owner.spec.Nominations {
		nomination := &w.owner.spec.Nominations[n]
		if own, i := w.owner.find(nomination.Workload, nomination.Cluster); own == w {
			nomination.Replicas = max(0, nomination.Replicas-(shares[i]-w.shares[i]))
		}
	}
	w.setShares(shares)
	if len(w.owner.workloads) > 1 { // the others grow next
		for _, n := range w.nominated() {
			s.hold(w.owner, n)
		}
	}
}

// reclaim adds the room of the workload's own pods that a move has not removed yet.
// Without it, a move that fails would stop them, only to start them again.
func (s *scheduler) reclaim(w *placing) {
	for i, ready := range w.Ready {
		if n := w.notes[i]; ready > w.shares[i] && (n == nil || n.lost == 0) && w.owner.members[i].err == nil && s.closed(w, i) == "" {
			w.room[i] = saturate(w.room[i], ready-w.shares[i])
		}
	}
}

// shrink divides a smaller total within the present shares, so that nothing moves.
func (s *scheduler) shrink(w *placing) {
	if sum(w.shares) <= w.Replicas {
		return
	}
	d := w.division(make([]int32, len(w.shares)), w.shares)
	shares := d.fill()
	// What already runs is kept even where the rules would not put it now.
	d.Rules, d.start, d.room = &Rules{seed: d.seed, binpack: d.binpack}, shares, slices.Clone(w.shares)
	for i, share := range shares {
		d.room[i] -= share
	}
	w.setShares(d.fill())
}

// divideAfresh forgets the present shares. What runs in a cluster counts as room there, so only growth needs free room.
func (s *scheduler) divideAfresh(c *claimant, workloads []*placing) {
	if last := c.spec.LastPreemption; last != nil {
		last.Failures, last.NotBefore = 0, nil
	}
	sameRules := c.Rules.onlyRebalances(c.stored.Rules)
	present := make([][]int32, len(workloads))
	for n, w := range workloads {
		if sameRules {
			s.shrink(w) // so that what stays put is within the total
		}
		present[n], w.shares, w.avoided = w.shares, make([]int32, len(w.shares)), nil
	}
	worse := false
	for n, w := range workloads {
		s.measure(w, w.Replicas)
		for i, share := range present[n] {
			if sameRules && (c.members[i].err != nil || c.Candidates[i].Closed != "") {
				// Its room is unknown, not small. And what left a cluster that is cut off would run twice.
				w.shares[i] = share
			} else {
				w.room[i] = saturate(w.room[i], share)
			}
		}
		shares := w.division(w.shares, w.room).fill()
		w.shares = slices.Clone(present[n])
		w.setShares(shares)
		worse = worse || sum(shares) < min(sum(present[n]), w.Replicas)
	}
	if !worse || !sameRules {
		c.spec.Clusters = nil
		return
	}
	// Under the same rules, stopping replicas is no better balance.
	for n, w := range workloads {
		w.setShares(present[n])
	}
}

// withdrawStuck takes back the replicas that a member does not schedule. Its scheduler knows of things that the fit does not.
func (s *scheduler) withdrawStuck(w *placing) {
	for i := range w.shares {
		n := w.notes[i]
		if n == nil || n.stuck.Replicas == 0 || w.shares[i] == 0 {
			continue
		}
		w.shares[i] = max(0, w.shares[i]-n.stuck.Replicas)
		w.claim(i)
		name := w.owner.Candidates[i].Name
		at := slices.IndexFunc(w.avoided, func(a appsapi.AvoidedCluster) bool { return a.Cluster == name })
		if at < 0 {
			at, w.avoided = len(w.avoided), append(w.avoided, appsapi.AvoidedCluster{Cluster: name})
		}
		avoided := &w.avoided[at]
		avoided.Times++
		avoided.Until, avoided.Message = s.backOff(avoided.Times, maxAvoidance), condition.Clip(n.stuck.Why)
		if last := w.owner.spec.LastPreemption; last != nil && s.Now.Before(last.Time.Add(s.memory())) {
			s.fail(w.owner)
		}
	}
}

const (
	maxAvoidance = time.Hour
	maxBackOff   = 24 * time.Hour
)

// backOff doubles with each time. It ends on a whole second, since no more is stored.
func (s *scheduler) backOff(times int32, limit time.Duration) metav1.Time {
	wait := max(s.Patience, time.Second)
	for n := int32(0); n < times && wait < limit; n++ {
		wait *= 2
	}
	return stamp(s.Now.Add(min(wait, limit) + time.Second - 1))
}

// memory is how long trouble must stay away before it is forgotten.
func (s *scheduler) memory() time.Duration { return max(20*s.Patience, 2*time.Minute) }

func (s *scheduler) forgetOldTrouble(c *claimant) {
	for _, w := range c.workloads {
		w.avoided = slices.DeleteFunc(w.avoided, func(a appsapi.AvoidedCluster) bool { return !s.wakeAt(a.Until.Add(s.memory())) })
	}
	if last := c.spec.LastPreemption; last != nil && last.Failures > 0 && !c.short() {
		since := last.Time
		if last.NotBefore != nil {
			since = *last.NotBefore
		}
		if !s.wakeAt(since.Add(s.memory())) {
			last.Failures, last.NotBefore = 0, nil
		}
	}
}

func stamp(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

func clock(t time.Time) string { return t.UTC().Format(time.RFC3339) }
