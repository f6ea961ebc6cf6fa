package fit

import (
	"cmp"
	"maps"
	"slices"

	"github.com/atoll-fleet/atoll/internal/pods"
)

// Events only note which claims they touch. Phantoms are placed when the next question comes, so the order of events does not matter.

func (l *Ledger) unsettle(c *claim) {
	if l.changed = true; !c.unsettled {
		c.unsettled, l.unsettled = true, append(l.unsettled, c)
	}
}

func (l *Ledger) unsettleClaimsOf(r *replica) {
	if r.owner != nil {
		for _, c := range r.owner.claims {
			l.unsettle(c)
		}
	}
	for _, c := range r.space.byLabels {
		if c.selects(r) {
			l.unsettle(c)
		}
	}
}

// unsettleIn follows a change in what a namespace admits.
func (l *Ledger) unsettleIn(s *namespace) {
	for c := range s.claims {
		if c.model != nil {
			l.unsettle(c)
		}
	}
}

func (l *Ledger) unsettleAll() {
	for _, c := range l.claims {
		if c.model != nil {
			l.unsettle(c)
		}
	}
}

// displace has those who were only expected on a host placed again, since it may have no room for them now.
func (l *Ledger) displace(h *host) {
	for i := len(h.residents) - 1; i >= 0; i-- {
		switch r := h.residents[i]; {
		case !r.floating:
		case r.promised != nil:
			l.unsettle(r.promised)
		default:
			l.requeue(r)
		}
	}
}

func (l *Ledger) requeue(r *replica) {
	l.unseat(r)
	l.unseated.put(r, true)
	l.eased = true
}

func (l *Ledger) seat(r *replica, o *pods.Occupant, floating bool) {
	r.occupant, r.host, r.floating = o, l.host(o.Node()), floating
	r.host.residents = append(r.host.residents, r)
}

func (l *Ledger) unseat(r *replica) {
	if r.occupant == nil {
		return
	}
	l.cluster.Vacate(r.occupant)
	r.host.residents = without(r.host.residents, r)
	l.tidyHost(r.host)
	r.occupant, r.host = nil, nil
}

// settle gives room to nominees first, then to pods that wait for the scheduler, and then to phantoms.
func (l *Ledger) settle(order func(a, b *claim) int) {
	for i := 0; i < len(l.unsettled); i++ { // taking seats adds to the list
		c := l.unsettled[i]
		l.vacate(c)
		c.count()
		l.shrinking.put(c, len(c.leaving) > 0)
		if c.model = nil; c.Shape != nil && c.uncreated+len(c.Seats) > 0 {
			c.model = l.admit(c.Shape)
		}
		l.takeSeats(c)
	}
	if l.eased {
		for _, r := range l.seatQueued() {
			delete(l.unseated, r)
		}
	}
	slices.SortFunc(l.unsettled, order)
	if l.eased {
		for _, c := range slices.SortedFunc(maps.Keys(l.waiting), order) {
			if !c.unsettled {
				l.unsettled = append(l.unsettled, c)
			}
		}
	}
	for _, c := range l.unsettled {
		l.fill(c)
		l.waiting.put(c, c.model != nil && c.homeless() > 0)
		c.unsettled = false
	}
	clear(l.unsettled)
	l.unsettled, l.eased = l.unsettled[:0], false
}

// settleAfresh places everything again, so that a round starts from the objects and claims alone, whatever went before.
// The exception is a packing that only the order of the promises finds: forgetting that would promise its room twice.
func (l *Ledger) settleAfresh() {
	if !l.changed {
		return
	}
	homeless := l.resettle(byUrgency)
	if homeless > 0 && l.resettle(byPromise) >= homeless {
		l.resettle(byUrgency)
	}
	l.changed = false
}

func (l *Ledger) resettle(order func(a, b *claim) int) (homeless int) {
	l.unsettleAll()
	for r := range l.unbound {
		l.requeue(r)
	}
	l.settle(order)
	for c := range l.waiting {
		homeless += c.homeless()
	}
	return homeless
}

// byUrgency puts larger replicas first within a priority, which packs better.
func byUrgency(a, b *claim) int {
	size := func(c *claim, m measure) int64 {
		if c.model == nil {
			return 0
		}
		return c.model.usage.of(m)
	}
	if order := cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(size(b, cpu), size(a, cpu)), cmp.Compare(size(b, memory), size(a, memory))); order != 0 {
		return order
	}
	return compareKeys(&a.Key, &b.Key)
}

func byPromise(a, b *claim) int {
	if a.promise != b.promise {
		return cmp.Compare(a.promise, b.promise)
	}
	return byUrgency(a, b)
}

// seatQueued finds nodes for the pods that wait for one, in the scheduler's order, and returns those that got one.
// A gated pod may wait for ever, so it holds room only under a claim.
func (l *Ledger) seatQueued() (seated []*replica) {
	for _, r := range slices.SortedFunc(maps.Keys(l.unseated), func(a, b *replica) int {
		return cmp.Or(cmp.Compare(b.queued.priority, a.queued.priority), a.created.Compare(b.created),
			cmp.Compare(a.space.name, b.space.name), cmp.Compare(a.name, b.name))
	}) {
		if r.gone || r.queued.gated && (r.owner == nil || len(r.owner.claims) == 0) {
			continue
		}
		if node := l.cluster.Best(r.queued.model); node != "" {
			l.seat(r, l.cluster.OccupyAs(r.queued.model, node), true)
			seated = append(seated, r)
		}
	}
	return seated
}

func (c *claim) placeable() bool { return c.model != nil && c.model.refusal == "" }

func (c *claim) phantom() *replica {
	return &replica{owner: c.owner, promised: c, space: c.space, usage: c.model.usage, charged: true}
}

func (l *Ledger) takeSeats(c *claim) {
	if !c.placeable() {
		return
	}
	for _, node := range c.Seats {
		r := &replica{space: c.space, usage: c.model.usage, charged: true}
		r.charge(1)
		if h := l.hosts[node]; h != nil && h.node != nil {
			l.seat(r, l.cluster.OccupyAs(c.model.Model, node), false)
			l.displace(h)
		}
		c.seats = append(c.seats, r)
	}
}

// fill finds quota and nodes for a claim's homeless replicas. One that gets only quota will be a pending pod, and keeps it.
func (l *Ledger) fill(c *claim) {
	if !c.placeable() || c.homeless() == 0 {
		return
	}
	more := min(c.homeless()-c.admitted, l.allowance(c.model).replicas)
	c.space.charge(c.model.usage, more)
	c.admitted, c.rungs = c.admitted+more, nil
	for _, o := range l.cluster.Fill(c.model.Model, c.admitted) {
		r := c.phantom()
		l.seat(r, o, true)
		c.phantoms, c.admitted = append(c.phantoms, r), c.admitted-1
	}
}

// unfill takes a claim back to so many phantoms and admitted replicas.
func (l *Ledger) unfill(c *claim, phantoms, admitted int) {
	if c.placeable() {
		c.space.charge(c.model.usage, phantoms+admitted-len(c.phantoms)-c.admitted)
	}
	for _, r := range c.phantoms[phantoms:] {
		l.unseat(r)
	}
	c.phantoms, c.admitted, c.rungs = slices.Delete(c.phantoms, phantoms, len(c.phantoms)), admitted, nil
}

func (l *Ledger) vacate(c *claim) {
	l.eased = l.eased || len(c.phantoms)+c.admitted+len(c.seats) > 0
	l.unfill(c, 0, 0)
	for _, r := range c.seats {
		r.charge(-1)
		l.unseat(r)
	}
	c.seats = nil
}
