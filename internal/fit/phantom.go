package fit

import "slices"

func (c *claim) placeable() bool { return c.model != nil && c.model.refusal == "" }

func (c *claim) phantom() *replica {
	return &replica{owner: c.owner, promised: c, space: c.space, usage: c.model.usage, charged: true}
}

func (l *Ledger) takeSeats(c *claim) {
	if !c.placeable() || c.seats != nil {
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
	c.space.charge(c.model.usage, phantoms+admitted-len(c.phantoms)-c.admitted)
	for _, r := range c.phantoms[phantoms:] {
		l.unseat(r)
	}
	c.phantoms, c.admitted, c.rungs = slices.Delete(c.phantoms, phantoms, len(c.phantoms)), admitted, nil
}

// cut leaves a claim room and quota for at most so many uncreated replicas. The last to be placed go first.
func (l *Ledger) cut(c *claim, most int) {
	if len(c.phantoms)+c.admitted > most {
		phantoms := min(len(c.phantoms), most)
		l.unfill(c, phantoms, most-phantoms)
		l.eased = true
	}
}

func (l *Ledger) releaseSeats(c *claim) {
	for _, r := range c.seats {
		r.charge(-1)
		l.unseat(r)
		l.eased = true
	}
	c.seats = nil
}
