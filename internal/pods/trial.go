package pods

import "math"

// Trial tells what taking occupants off a node would do for a model, without changing the cluster. That of an independent
// model follows the cluster's pods; any other lasts until the cluster next changes or decides.
type Trial struct {
	cluster *Cluster
	model   *Model
	attempt *attempt // nil for an independent model
}

// Try starts a trial.
func (c *Cluster) Try(m *Model) *Trial {
	t := &Trial{cluster: c, model: m}
	if !c.Independent(m) {
		t.attempt = c.newAttempt(m.pod, Options{})
	}
	return t
}

// Lasts tells whether the trial follows the cluster's pods.
func (t *Trial) Lasts() bool { return t.attempt == nil }

// SetYield says whether an occupant may be removed, and at what level. Levels are the caller's, and unrelated to the pod's priority.
func (o *Occupant) SetYield(yields bool, level int32) {
	o.pod.yields, o.pod.level, o.pod.node.yield = yields, level, yield{}
}

// yield sums up the pods of a node that may be removed.
type yield struct {
	known   bool
	lowest  int32
	pods    int64
	largest compute
}

func (n *node) yielding() *yield {
	if y := &n.yield; !y.known {
		y.known, y.lowest = true, math.MaxInt32
		for _, p := range n.pods {
			if p.yields {
				y.lowest, y.pods = min(y.lowest, p.level), y.pods+1
				y.largest.raise(p.requests.compute)
			}
		}
	}
	return &n.yield
}

// Prospect is the best that can be hoped of a node: that removing Fewest occupants of the Lowest level makes room for Copies.
type Prospect struct {
	Node           string
	Lowest         int32
	Fewest, Copies int
}

// Prospects returns, in order of name, the nodes where removing occupants up to a level may make room.
func (t *Trial) Prospects(ceiling int32) (prospects []Prospect) {
	c, m := t.cluster, t.model
	if m.pod.Spec.NodeName != "" {
		return nil
	}
	standing := c.gauge(m).standing
	for rank, n := range c.listed {
		if standing[rank] == unsuitable {
			continue
		}
		y := n.yielding()
		if y.lowest > ceiling || t.attempt != nil && !t.attempt.check(n).evictionMayHelp() {
			continue
		}
		fewest := max(1,
			podsToFree(shortfall(m.requests.cpu, n.requested.cpu, n.allocatable.cpu), y.largest.cpu),
			podsToFree(shortfall(m.requests.memory, n.requested.memory, n.allocatable.memory), y.largest.memory))
		if fewest > y.pods {
			continue
		}
		copies := within(maxRoom, m.requests.cpu, n.allocatable.cpu-n.requested.cpu+fewest*y.largest.cpu)
		copies = within(copies, m.requests.memory, n.allocatable.memory-n.requested.memory+fewest*y.largest.memory)
		if t.attempt != nil || len(m.ports) > 0 {
			copies = min(copies, 1)
		}
		if copies > 0 {
			prospects = append(prospects, Prospect{n.name, y.lowest, int(fewest), int(copies)})
		}
	}
	return prospects
}

// Room counts the copies that would fit a node without these occupants, of which there is at least one, all on that node.
// Unless the model is independent, it counts no further than one.
func (t *Trial) Room(gone ...*Occupant) int {
	n, m := gone[0].pod.node, t.model
	if a := t.attempt; a != nil {
		for _, o := range gone {
			a.suppose(&o.pod, -1)
		}
		room := 0
		if n.listed && a.check(n) == fits {
			room = 1
		}
		for _, o := range gone {
			a.suppose(&o.pod, 1)
		}
		return room
	}
	var after change
	for _, o := range gone {
		after.pods--
		after.requests.add(&o.pod.requests, -1)
		if portsClash(m.ports, o.pod.ports) {
			after.clashes--
		}
	}
	return int(m.roomOn(n, &after))
}

// Suits tells whether a node would take the model if it were empty and large enough.
func (t *Trial) Suits(node string) bool {
	n := t.cluster.listedNode(node)
	return n != nil && t.cluster.gauge(t.model).standing[n.rank] != unsuitable
}

// Relief says how much of what its node lacks for one copy an occupant holds, as a mean over the resources that are short.
// Share counts no resource beyond what is lacking, so occupants whose shares add up to less than 1 free too little.
func (t *Trial) Relief(o *Occupant) (share, size float64) {
	n, m, short := o.pod.node, t.model, 0.0
	add := func(held, lacking int64) {
		if lacking > 0 {
			part := float64(held) / float64(lacking)
			share, size, short = share+min(part, 1), size+part, short+1
		}
	}
	add(1, shortfall(1, int64(len(n.pods)), n.slots))
	add(o.pod.requests.cpu, shortfall(m.requests.cpu, n.requested.cpu, n.allocatable.cpu))
	add(o.pod.requests.memory, shortfall(m.requests.memory, n.requested.memory, n.allocatable.memory))
	for _, wanted := range m.requests.others {
		add(o.pod.requests.other(wanted.name), shortfall(wanted.value, n.requested.other(wanted.name), n.allocatable.other(wanted.name)))
	}
	if short == 0 {
		return 1, 1
	}
	return share / short, size / short
}
