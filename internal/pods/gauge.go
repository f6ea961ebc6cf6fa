package pods

import "slices"

// gauge is the room on each node for models of one size and one set of node rules, leaving their relations to other
// pods aside. Its slices are by rank.
type gauge struct {
	model    *Model
	standing []int16
	room     []int32
	total    int
	scores   []int16 // nil until a copy is placed
	read     int     // how far it has followed the journal
}

const (
	// unsuitable is the standing, or the score, of a node that cannot take the pod.
	unsuitable = -1
	// maxGauges bounds their memory, at six bytes for each node.
	maxGauges = 512
	// maxRoom keeps a node with absurd allocatable pods from overflowing sums.
	maxRoom = 1 << 16
)

// journal lists the nodes whose pods have changed, so that a gauge need measure only those again.
type journal struct {
	nodes   []*node
	dropped int
	// length is how many entries are worth keeping, and zero while there is no gauge.
	length int
}

func (j *journal) note(n *node) {
	if j.length == 0 {
		return
	}
	if len(j.nodes) >= 2*j.length {
		j.nodes, j.dropped = slices.Delete(j.nodes, 0, j.length), j.dropped+j.length
	}
	j.nodes = append(j.nodes, n)
}

func (c *Cluster) forgetGauges() {
	clear(c.gauges)
	clear(c.standings)
	c.journal = journal{}
}

func (c *Cluster) gauge(m *Model) *gauge {
	g, changed := c.gauges[m.gaugeKey], c.listed
	if g == nil {
		if len(c.gauges) >= maxGauges {
			c.forgetGauges()
		}
		c.sortNodes()
		g = &gauge{model: m, standing: c.standing(m), room: make([]int32, len(c.listed))}
		c.gauges[m.gaugeKey], c.journal.length = g, len(c.listed)
	} else if from := g.read - c.journal.dropped; from >= 0 {
		changed = c.journal.nodes[from:]
	}
	for _, n := range changed {
		if n.listed && g.standing[n.rank] != unsuitable {
			g.measure(n)
		}
	}
	g.read = c.journal.dropped + len(c.journal.nodes)
	return g
}

// standing returns the part of each node's score that does not depend on its pods.
func (c *Cluster) standing(m *Model) []int16 {
	if known, ok := c.standings[m.rulesKey]; ok {
		return known
	}
	s, standing := c.suitabilityFor(m.pod), make([]int16, len(c.listed))
	taints, preference := normalised(slices.Clone(s.softTaints)), normalised(slices.Clone(s.preference))
	for rank, n := range c.listed {
		score := int64(taintWeight * maxScore)
		if taints != nil {
			score -= taintWeight * taints[n.index]
		}
		if preference != nil {
			score += nodeAffinityWeight * max(0, preference[n.index])
		}
		if s.verdicts[n.index].cause != fits {
			score = unsuitable
		}
		standing[rank] = int16(score)
	}
	c.standings[m.rulesKey] = standing
	return standing
}

func (g *gauge) measure(n *node) {
	room := int32(g.model.roomOn(n, &change{}))
	g.total += int(room - g.room[n.rank])
	g.room[n.rank] = room
	if g.scores != nil {
		g.scores[n.rank] = g.score(n)
	}
}

func (g *gauge) score(n *node) int16 {
	if g.room[n.rank] == 0 {
		return unsuitable
	}
	return g.standing[n.rank] + int16(leastAllocated(n, g.model.asked.scored)+balanced(n, g.model.asked.requested))
}

func (g *gauge) best(listed []*node) string {
	if g.total == 0 {
		return ""
	}
	if g.scores == nil {
		g.scores = make([]int16, len(listed))
		for rank, n := range listed {
			g.scores[rank] = g.score(n)
		}
	}
	best, highest := 0, int16(unsuitable)
	for rank, score := range g.scores {
		if score > highest {
			best, highest = rank, score
		}
	}
	return listed[best].name
}

// roomOn counts the copies that a node's resources and ports allow after a change.
func (m *Model) roomOn(n *node, after *change) int64 {
	room := min(n.slots-int64(len(n.pods))-after.pods, maxRoom)
	room = within(room, m.requests.cpu, n.allocatable.cpu-n.requested.cpu-after.requests.cpu)
	room = within(room, m.requests.memory, n.allocatable.memory-n.requested.memory-after.requests.memory)
	for _, wanted := range m.requests.others {
		room = within(room, wanted.value, n.allocatable.other(wanted.name)-n.requested.other(wanted.name)-after.requests.other(wanted.name))
	}
	if room <= 0 || len(m.ports) == 0 {
		return max(room, 0)
	}
	clashes := after.clashes
	for _, p := range n.withPorts {
		if portsClash(m.ports, p.ports) {
			clashes++
		}
	}
	if clashes > 0 {
		return 0
	}
	return 1
}

func within(room, each, free int64) int64 {
	switch {
	case each <= 0:
		return room
	case free < each:
		return 0
	}
	return min(room, free/each)
}
