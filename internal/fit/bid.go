package fit

import (
	"cmp"
	"maps"
	"slices"
)

func (l *Ledger) bid(bid *Bid) Answer {
	m, want := l.admit(bid.Shape), int(bid.Want)
	if m.refusal != "" {
		return Answer{Why: m.refusal}
	}
	defer l.supposeLeft()()
	var answer Answer
	room := l.room(m, want)
	if room < want && bid.Ceiling != nil {
		var victims []*replica
		victims, room = l.chooseVictims(bid, m, room)
		l.suppose(true, victims...)
		defer l.suppose(false, victims...)
		answer.Victims = describe(victims)
	}
	answer.Room = int32(room)
	seats := l.cluster.Fill(m.Model, min(room, want))
	for _, seat := range seats {
		answer.Seats = append(answer.Seats, seat.Node())
	}
	l.cluster.Vacate(seats...)
	return answer
}

// suppose takes replicas off their nodes and out of their quotas, or puts them back.
func (l *Ledger) suppose(gone bool, replicas ...*replica) {
	move, times := l.cluster.Restore, 1
	if gone {
		move, times = l.cluster.Lift, -1
	}
	for _, r := range replicas {
		if r.gone == gone {
			continue
		}
		r.gone = gone
		r.charge(times)
		if r.occupant != nil {
			move(r.occupant)
		}
	}
}

// supposeLeft takes away the pods that are leaving, and gives their room to whoever waits for some, as the cluster will.
func (l *Ledger) supposeLeft() (undo func()) {
	var leaving []*replica
	for r := range l.terminating {
		if !r.overdue {
			leaving = append(leaving, r)
		}
	}
	for c := range l.shrinking {
		leaving = append(leaving, c.leaving...)
	}
	if len(leaving) == 0 {
		return func() {}
	}
	l.suppose(true, leaving...)
	seated, waiting := l.seatQueued(), slices.SortedFunc(maps.Keys(l.waiting), byUrgency)
	phantoms, admitted := make([]int, len(waiting)), make([]int, len(waiting))
	for i, c := range waiting {
		phantoms[i], admitted[i] = len(c.phantoms), c.admitted
		l.fill(c)
	}
	return func() {
		for i, c := range waiting {
			l.unfill(c, phantoms[i], admitted[i])
		}
		for _, r := range seated {
			l.unseat(r)
		}
		l.suppose(false, leaving...)
	}
}

// chooseVictims returns the room that its victims leave, which is the free room if there are none.
func (l *Ledger) chooseVictims(bid *Bid, m *model, free int) ([]*replica, int) {
	allowed := l.allowance(m)
	if allowed.unstated {
		return nil, free
	}
	try := func(local bool) outcome {
		s := search{Ledger: l, bid: bid, model: m, local: local, slack: map[*budget]*slack{}}
		return s.run(free)
	}
	best := try(false)
	// A victim in the bidder's namespace can free both a node and quota, where another would need a second victim.
	if allowed.replicas < int(bid.Want) {
		if local := try(true); local.beats(&best, int(bid.Want)) {
			best = local
		}
	}
	return best.victims, best.room
}

// outcome is the result of a search. Its victims are in order of priority.
type outcome struct {
	victims []*replica
	room    int
}

func (o *outcome) beats(other *outcome, want int) bool {
	if order := cmp.Compare(min(o.room, want), min(other.room, want)); order != 0 || len(o.victims) == 0 || len(other.victims) == 0 {
		return order > 0
	}
	top := func(of *outcome) int32 { return of.victims[len(of.victims)-1].claim().Priority }
	return cmp.Or(cmp.Compare(top(o), top(other)), cmp.Compare(len(o.victims), len(other.victims))) < 0
}

func byExpendability(a, b *replica) int {
	x, y := a.claim(), b.claim()
	if x == y {
		return cmp.Compare(a.rung, b.rung)
	}
	if x.Priority != y.Priority {
		return cmp.Compare(x.Priority, y.Priority)
	}
	return compareKeys(&x.Key, &y.Key)
}

func describe(victims []*replica) (described []Victim) {
	for _, r := range victims {
		victim := Victim{Key: r.claim().Key, Pod: r.name}
		if r.host != nil {
			victim.Node = r.host.name
		}
		described = append(described, victim)
	}
	return described
}
