package pods

import (
	"math"
	"slices"
)

// gauge is the room on each node for models of one size and one set of node rules, leaving their relations to other
// pods aside. Its slices are by rank.
type gauge struct {
	model    *Model
	each     compute
	plain    bool // it asks for no ports or other resources
	standing []int16
	room     []int32
	total    int
	scores   []int16 // nil until a copy is placed
	read     int     // how far it has followed the journal
}

const (
	// unsuitable is the standing, or the score, of a node that cannot take the pod.
	unsuitable = -1
	// unscored is the score of a node that has changed.
	unscored = math.MaxInt16
	// maxGauges bounds their memory, at six bytes for each node.
	maxGauges = 512
	// maxRoom keeps a node with absurd allocatable pods from overflowing sums.
	maxRoom = 1 << 16
)

// journal lists the nodes whose pods have changed, so that a gauge need measure only those again. It is empty while there is no gauge.
type journal struct {
	ranks   []int32
	dropped int
	// spare is by rank. It lies close together, as nodes do not, and is all that most gauges read.
	spare []spare
}

type spare struct {
	compute
	slots int64
}

func (n *node) spare() spare {
	return spare{compute{n.allocatable.cpu - n.requested.cpu, n.allocatable.memory - n.requested.memory}, n.slots - int64(len(n.pods))}
}

func (j *journal) note(n *node) {
	if j.spare == nil || !n.listed {
		return
	}
	// To follow more entries than there are nodes would take longer than to start again.
	if nodes := len(j.spare); len(j.ranks) >= 2*nodes {
		j.ranks, j.dropped = slices.Delete(j.ranks, 0, nodes), j.dropped+nodes
	}
	j.ranks, j.spare[n.rank] = append(j.ranks, int32(n.rank)), n.spare()
}

func (c *Cluster) forgetGauges() {
	clear(c.gauges)
	clear(c.standings)
	c.journal = journal{}
}

func (c *Cluster) gauge(m *Model) *gauge {
	g := c.gauges[m.gaugeKey]
	if g == nil {
		g = c.newGauge(m)
	}
	if from := g.read - c.journal.dropped; from >= 0 {
		for _, rank := range c.journal.ranks[from:] {
			g.measure(c, int(rank))
		}
	} else {
		for rank := range c.listed {
			g.measure(c, rank)
		}
	}
	g.read = c.journal.dropped + len(c.journal.ranks)
	return g
}

func (c *Cluster) newGauge(m *Model) *gauge {
	if len(c.gauges) >= maxGauges {
		c.forgetGauges()
	}
	c.sortNodes()
	if c.journal.spare == nil {
		for _, n := range c.listed {
			c.journal.spare = append(c.journal.spare, n.spare())
		}
	}
	g := &gauge{
		model: m, each: m.requests.compute, plain: len(m.requests.others)+len(m.ports) == 0,
		standing: c.standing(m), room: make([]int32, len(c.listed)), read: -1,
	}
	c.gauges[m.gaugeKey] = g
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

func (g *gauge) measure(c *Cluster, rank int) {
	if g.standing[rank] == unsuitable {
		return
	}
	room := c.journal.spare[rank].room(g.each)
	if room > 0 && !g.plain {
		room = g.model.roomOn(c.listed[rank], &change{})
	}
	g.total += int(room) - int(g.room[rank])
	g.room[rank] = int32(room)
	if g.scores != nil {
		g.scores[rank] = unscored
	}
}

func (g *gauge) best(listed []*node) string {
	if g.total == 0 {
		return ""
	}
	if g.scores == nil {
		g.scores = slices.Repeat([]int16{unscored}, len(listed))
	}
	best, highest := 0, int16(unsuitable)
	for rank, score := range g.scores {
		if score <= highest {
			continue
		}
		if score == unscored {
			score = unsuitable
			if g.room[rank] > 0 {
				n, asked := listed[rank], &g.model.asked
				score = g.standing[rank] + int16(leastAllocated(n, asked.scored)+balanced(n, asked.requested))
			}
			g.scores[rank] = score
		}
		if score > highest {
			best, highest = rank, score
		}
	}
	return listed[best].name
}

func (s spare) room(each compute) int64 {
	return within(within(min(max(s.slots, 0), maxRoom), each.cpu, s.cpu), each.memory, s.memory)
}

// roomOn counts the copies that a node's resources and ports allow after a change.
func (m *Model) roomOn(n *node, after *change) int64 {
	free := n.spare()
	free.add(after.requests.compute, -1)
	free.slots -= after.pods
	room := free.room(m.requests.compute)
	for _, wanted := range m.requests.others {
		room = within(room, wanted.value, n.allocatable.other(wanted.name)-n.requested.other(wanted.name)-after.requests.other(wanted.name))
	}
	if room == 0 || len(m.ports) == 0 {
		return room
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
