package pods

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// candidate is a node where evicting some pods makes room.
type candidate struct {
	node    *node
	victims []*pod
	cost    cost
}

// cost ranks candidates; its fields are in the order in which they decide.
type cost struct {
	violations  int
	topPriority int32
	prioritySum int64
	victims     int
	topStarted  int64 // earliest start among the victims of top priority; the later the cheaper
}

func (c *cost) add(victim *pod, violates bool) {
	if violates {
		c.violations++
	}
	if c.victims == 0 || victim.priority > c.topPriority {
		c.topPriority, c.topStarted = victim.priority, victim.started
	} else if victim.priority == c.topPriority {
		c.topStarted = min(c.topStarted, victim.started)
	}
	c.prioritySum += int64(victim.priority) - math.MinInt32 // never negative, so that more victims never cost less
	c.victims++
}

func (c *cost) below(other *cost) bool {
	return cmp.Or(
		cmp.Compare(c.violations, other.violations),
		cmp.Compare(c.topPriority, other.topPriority),
		cmp.Compare(c.prioritySum, other.prioritySum),
		cmp.Compare(c.victims, other.victims),
		cmp.Compare(other.topStarted, c.topStarted),
	) < 0
}

// cheapestCandidate returns nil if preemption helps nowhere.
func (a *attempt) cheapestCandidate() *candidate {
	var best, next candidate
	var order []*pod
	for _, n := range a.cluster.listed {
		if !a.filter(n, nil).evictionMayHelp() || best.node != nil && !a.mayUndercut(n, &best.cost) {
			continue
		}
		if a.chooseVictims(n, &next, &order) && (best.node == nil || next.cost.below(&best.cost)) {
			best, next = next, best
		}
	}
	if best.node == nil {
		return nil
	}
	return &best
}

// mayUndercut spares most nodes a trial by comparing with the least that one could cost: as many of its least
// important pods as it would take if each were as large as its largest.
func (a *attempt) mayUndercut(n *node, best *cost) bool {
	fewest := max(1, podsToFree(a.cpuShort(n), n.largest.cpu), podsToFree(a.memoryShort(n), n.largest.memory))
	if fewest > int64(len(n.pods)) {
		return false
	}
	var least cost
	for _, p := range n.pods[int64(len(n.pods))-fewest:] {
		least.add(p, false)
	}
	return least.below(best)
}

func podsToFree(short, each int64) int64 {
	if short <= 0 || each <= 0 {
		return 0
	}
	return (short + each - 1) / each
}

// lowerPods returns the pods that the attempt may evict from a node, most important first.
func (a *attempt) lowerPods(n *node) []*pod {
	return n.pods[sort.Search(len(n.pods), func(i int) bool { return n.pods[i].priority < a.priority }):]
}

func (a *attempt) supposeAll(pods []*pod, sign int64) {
	for _, p := range pods {
		a.suppose(p, sign)
	}
}

// chooseVictims takes every lower pod off the node, then puts back each that leaves room. It reuses the memory
// of into and order, and reports whether the node is a candidate.
func (a *attempt) chooseVictims(n *node, into *candidate, order *[]*pod) bool {
	lower := a.lowerPods(n)
	a.supposeAll(lower, -1)
	if len(lower) == 0 || a.filter(n, nil) != fits {
		a.supposeAll(lower, 1)
		return false
	}
	protected := 0
	if len(a.cluster.budgets) > 0 {
		*order, protected = a.cluster.protectedFirst((*order)[:0], lower)
		lower = *order
	}
	*into = candidate{node: n, victims: into.victims[:0]}
	for i, p := range lower {
		a.suppose(p, 1)
		if a.filter(n, nil) != fits {
			a.suppose(p, -1)
			into.victims = append(into.victims, p)
			into.cost.add(p, i < protected)
		}
	}
	a.supposeAll(into.victims, 1)
	return true
}

// awaitsVictims reports whether an earlier preemption is still making room on the pod's nominated node.
func (a *attempt) awaitsVictims(nominated *node) bool {
	return a.filter(nominated, nil).evictionMayHelp() &&
		slices.ContainsFunc(a.lowerPods(nominated), func(p *pod) bool { return p.preempted })
}

func (c *Cluster) describeVictims(pods []*pod) []Victim {
	slices.SortFunc(pods, byImportance)
	victims, spent := make([]Victim, len(pods)), map[*budget]int32{}
	for i, p := range pods {
		victims[i] = Victim{
			Namespace: p.group.namespace, Name: p.name, Priority: p.priority,
			Controller: p.controller, Terminating: p.group.terminating,
		}
		for _, b := range c.chargedFor(p) {
			if spent[b]++; spent[b] > b.allowed {
				victims[i].BrokenBudgets = append(victims[i].BrokenBudgets, b.name)
			}
		}
	}
	slices.SortFunc(victims, func(a, b Victim) int { return cmp.Compare(a.String(), b.String()) })
	return victims
}

// outrankedNominations returns the pods that lose their claim to a node when the attempt preempts there.
func (a *attempt) outrankedNominations(n *node) []string {
	var names []string
	for _, p := range n.nominated {
		if p.priority < a.priority {
			names = append(names, p.key().String())
		}
	}
	slices.Sort(names)
	return names
}
