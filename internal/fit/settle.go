package fit

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/atoll-fleet/atoll/internal/pods"
)

// Events only note which claims they touch. Phantoms are placed when the next question comes, so the order of events does not matter.

func (l *Ledger) unsettle(c *claim) {
	if !c.unsettled {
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

func (l *Ledger) uproot(claims iter.Seq[*claim]) {
	l.changed = true
	for c := range claims {
		if c.model != nil {
			c.uprooted = true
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
			r.promised.uprooted = true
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
	r.offer()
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
		l.recount(l.unsettled[i])
	}
	for _, c := range l.unsettled {
		if c.uprooted { // by the seats of a later one
			l.cut(c, 0)
		}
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
		c.unsettled, c.uprooted = false, false
	}
	clear(l.unsettled)
	l.unsettled, l.eased = l.unsettled[:0], false
}

// recount leaves a claim its seats, and no more phantoms than it lacks pods.
func (l *Ledger) recount(c *claim) {
	c.count()
	l.shrinking.put(c, len(c.leaving) > 0)
	needsRoom := c.Shape != nil && c.uncreated+len(c.Seats) > 0
	if c.uprooted || !needsRoom {
		l.releaseSeats(c)
		l.cut(c, 0)
		c.model = nil
	}
	if needsRoom && c.model == nil {
		c.model = l.admit(c.Shape)
	}
	l.cut(c, c.uncreated)
	l.takeSeats(c)
}

// settleAfresh places everything again if objects have changed, so that a round does not depend on the events that led there.
// The exception is a packing that only the order of the promises finds: forgetting that would promise its room twice.
func (l *Ledger) settleAfresh() {
	if !l.changed {
		l.settle(byUrgency)
		return
	}
	homeless := l.resettle(byUrgency)
	if homeless > 0 && l.resettle(byPromise) >= homeless {
		l.resettle(byUrgency)
	}
	l.changed = false
}

func (l *Ledger) resettle(order func(a, b *claim) int) (homeless int) {
	l.uproot(maps.Values(l.claims))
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
