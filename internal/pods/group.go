package pods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// group is the pods of one namespace that no selector can tell apart, so that each is matched once for all.
type group struct {
	groupKey
	namespace string
	holders   int
	nodes     []*node  // one entry for each bound pod
	tallies   []*tally // those that select it

	budgets    []*budget
	budgetsSet int
}

type groupKey struct {
	labels      labelSet
	terminating bool
}

func groupKeyOf(pod *corev1.Pod) groupKey {
	return groupKey{labelSetOf(pod.Labels), pod.DeletionTimestamp != nil}
}

func (c *Cluster) holdGroup(namespace string, key groupKey) *group {
	g := c.groups[namespace][key]
	if g == nil {
		g = &group{groupKey: key, namespace: intern(namespace)}
		if c.groups[g.namespace] == nil {
			c.groups[g.namespace] = map[groupKey]*group{}
		}
		c.groups[g.namespace][key] = g
		for _, t := range c.tallies {
			if t.covers(c, g.namespace) {
				t.offer(g)
			}
		}
	}
	g.holders++
	return g
}

func (c *Cluster) releaseGroup(g *group) {
	if g.holders--; g.holders > 0 {
		return
	}
	delete(c.groups[g.namespace], g.groupKey)
	if len(c.groups[g.namespace]) == 0 {
		delete(c.groups, g.namespace)
	}
}

// tally counts, on each node, the pods that all of its selectors select. Once made it is kept up to date as
// pods come and go, so the replicas of a workload share one pass over the cluster's pods.
type tally struct {
	selectors       []podSelector
	skipTerminating bool
	onNode          []int64
}

// maxTallies bounds the memory that tallies take and the work of keeping them up to date.
const maxTallies = 64

func (c *Cluster) tally(skipTerminating bool, selectors ...podSelector) *tally {
	key := "all"
	if skipTerminating {
		key = "live"
	}
	for _, s := range selectors {
		key += "\x00" + s.key
	}
	if t := c.tallies[key]; t != nil {
		return t
	}
	t := &tally{selectors: selectors, skipTerminating: skipTerminating, onNode: make([]int64, len(c.nodes))}
	c.tallies[key] = t
	needs := selectors[0].labels.needs
	for namespace, groups := range c.groups {
		if t.covers(c, namespace) {
			for key, g := range groups {
				if key.labels.mask.contains(needs) {
					t.offer(g)
				}
			}
		}
	}
	return t
}

func (c *Cluster) forgetTallies() {
	if len(c.tallies) == 0 {
		return
	}
	clear(c.tallies)
	for _, groups := range c.groups {
		for _, g := range groups {
			g.tallies = nil
		}
	}
}

func (t *tally) covers(c *Cluster, namespace string) bool {
	for i := range t.selectors {
		if !t.selectors[i].covers(c, namespace) {
			return false
		}
	}
	return true
}

func (t *tally) matches(labels *labelSet) bool {
	for i := range t.selectors {
		if !t.selectors[i].labels.matches(labels) {
			return false
		}
	}
	return true
}

// offer takes in a group of a covered namespace if its labels match.
func (t *tally) offer(g *group) {
	if t.matches(&g.labels) {
		g.tallies = append(g.tallies, t)
		for _, n := range g.nodes {
			t.count(g, n, 1)
		}
	}
}

func (t *tally) count(g *group, n *node, sign int64) {
	if !t.skipTerminating || !g.terminating {
		t.onNode[n.index] += sign
	}
}

func (t *tally) selects(p *pod) bool { return slices.Contains(p.group.tallies, t) }
