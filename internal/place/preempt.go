package place

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// auction gathers what clusters would free for one workload.
type auction struct {
	*scheduler
	w *placing
	// division has the offers' room.
	division *division
	// offers are in the order in which they were last raised.
	offers []*offer
	// queued marks the clusters that are left out, since others there are first in line for what victims would free.
	queued map[int]bool
}

type offer struct {
	fit.Answer
	cluster int
	ceiling *int32
}

// preempt nominates room for what is still unplaced. It returns what people should know of that.
func (s *scheduler) preempt(w *placing) string {
	c := w.owner
	switch last := c.spec.LastPreemption; {
	case w.unplaced() == 0:
		return ""
	case len(w.nominated()) > 0:
		return w.describeNominations()
	case !c.Preempts:
		return "it preempts nothing, since its preemptionPolicy is Never"
	case s.DisablePreemption:
		return "it preempts nothing, since the hub runs with --disable-preemption"
	case last != nil && last.NotBefore != nil && s.wakeAt(last.NotBefore.Time):
		return fmt.Sprintf("the room that it last freed went to others, so it preempts nothing until %s", clock(last.NotBefore.Time))
	case s.mayFindRoom(w):
		return "it preempts nothing until every cluster has been read"
	}
	queued := map[int]bool{}
	for done := false; !done; {
		a := &auction{scheduler: s, w: w, division: w.division(w.shares, make([]int32, len(w.shares))), queued: queued}
		a.gather()
		a.pare()
		done = a.accept()
	}
	if len(w.nominated()) > 0 {
		return w.describeNominations()
	}
	if len(queued) > 0 {
		return "it preempts nothing, since pods that are already waiting in " + c.Candidates[slices.Min(slices.Collect(maps.Keys(queued)))].Name + " would get the room"
	}
	return fmt.Sprintf("preempting Subscriptions of priority below %d would place no more", c.Priority)
}

// mayFindRoom tells whether a cluster that could take replicas is still being read.
func (s *scheduler) mayFindRoom(w *placing) bool {
	for i, m := range w.owner.members {
		if errors.Is(m.err, fit.ErrWarming) && s.closed(w, i) == "" {
			return true
		}
	}
	return false
}

func (a *auction) bid(cluster int, want int32, ceiling *int32) fit.Answer {
	return a.w.owner.members[cluster].ask(a.ctx, fit.Question{Bid: &fit.Bid{Key: a.w.key(), Shape: a.w.Shapes[cluster], Want: want, Ceiling: ceiling}})
}

// placed counts the replicas that would have a place if all offers were taken.
func (a *auction) placed() int32 { return sum(a.division.fill()) }

// gather begins with room that needs no victim, and goes up one priority at a time until there is enough.
func (a *auction) gather() {
	c, d := a.w.owner, a.division
	var open []int
	levels := map[int32]bool{}
	for i, m := range c.members {
		if m.err == nil && !a.queued[i] && a.closed(a.w, i) == "" {
			open = append(open, i)
			maps.Copy(levels, m.levels)
		}
	}
	slices.SortFunc(open, d.compare)
	ceilings := []*int32{nil}
	for _, level := range slices.Sorted(maps.Keys(levels)) {
		if level < c.Priority {
			ceilings = append(ceilings, &level)
		}
	}
	for _, ceiling := range ceilings {
		for _, i := range open {
			if ceiling != nil && !c.members[i].levels[*ceiling] {
				continue
			}
			answer := a.bid(i, a.w.unplaced(), ceiling)
			if answer.Room <= d.room[i] {
				continue
			}
			d.room[i] = answer.Room
			a.offers = append(slices.DeleteFunc(a.offers, func(o *offer) bool { return o.cluster == i }), &offer{answer, i, ceiling})
			if a.placed() == a.w.Replicas {
				return
			}
		}
	}
}

// pare cuts each offer, the dearest first, to what the others leave to do. Victims often free more
// than was asked, and that is taken off the next offer, so in the end no victim is needless.
func (a *auction) pare() {
	goal, room := a.placed(), a.division.room
	for _, o := range slices.Backward(a.offers) {
		least := int32(sort.Search(int(min(o.Room, a.w.unplaced())), func(n int) bool {
			room[o.cluster] = int32(n)
			return a.placed() >= goal
		}))
		if least == 0 {
			o.Answer = fit.Answer{}
		} else if least < min(o.Room, a.w.unplaced()) && len(o.Victims) > 0 {
			o.Answer = a.bid(o.cluster, least, o.ceiling)
		}
		room[o.cluster] = o.Room
	}
}

// accept nominates the offers. If one of them does not hold, it takes all back and leaves that cluster out.
func (a *auction) accept() bool {
	w, shares := a.w, a.division.fill()
	for _, o := range a.offers {
		if gain := shares[o.cluster] - w.shares[o.cluster]; gain > 0 && !a.nominate(w, o, gain) {
			a.queued[o.cluster] = true
			a.endNominations(w.owner, func(n *appsapi.Nomination) bool { return n.Workload == w.Ref })
			return false
		}
	}
	for _, n := range w.nominated() {
		i, _ := w.owner.indexOf(n.Cluster)
		w.owner.members[i].take(w.owner.Priority)
		for _, victim := range n.Victims {
			other, at := a.find(keyOf(victim), n.Cluster)
			other.notes[at].picked = true
		}
	}
	return true
}

// nominate tells whether the room is there once the victims count as leaving. The next round would otherwise end the nomination.
func (s *scheduler) nominate(w *placing, o *offer, replicas int32) bool {
	c := w.owner
	cluster := c.Candidates[o.cluster].Name
	n := appsapi.Nomination{
		ID:      fleet.Hash(string(c.UID), w.Ref.Group, w.Ref.String(), cluster, strconv.FormatInt(s.Now.UnixNano(), 10))[:12],
		Cluster: cluster, Workload: w.Ref, Replicas: replicas, Since: stamp(s.Now),
	}
	for _, victim := range o.Victims {
		at := slices.IndexFunc(n.Victims, func(v appsapi.Victim) bool { return keyOf(v) == victim.Key })
		if at < 0 {
			other, _ := s.find(victim.Key, cluster)
			if other == nil || !s.mayTake(c, other.owner) {
				return true // the member is not to be trusted with this
			}
			at, n.Victims = len(n.Victims), append(n.Victims, appsapi.Victim{Subscription: other.owner.Ref, Workload: other.Ref, Demand: other.owner.Digest})
		}
		n.Victims[at].Replicas++
		if victim.Pod != "" {
			n.Victims[at].Pods = append(n.Victims[at].Pods, victim.Pod)
		}
	}
	c.spec.Nominations = append(c.spec.Nominations, n)
	for _, victim := range n.Victims {
		other, i := s.find(keyOf(victim), cluster)
		other.doom(i, victim)
		other.claim(i)
	}
	return s.seat(w, o.cluster, replicas) == replicas
}

func (s *scheduler) mayTake(preemptor, victim *claimant) bool {
	return !s.DisablePreemption && !preemptor.Frozen && preemptor.Preempts && !victim.Frozen && victim.Preemptible && victim.Priority < preemptor.Priority
}

func keyOf(v appsapi.Victim) fit.Key {
	return fit.Key{Subscription: v.Subscription, Workload: v.Workload}
}
