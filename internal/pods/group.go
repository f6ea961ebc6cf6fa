package pods

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// labelSet is a pod's labels as one comparable string: sorted keys and their values, each ended by a NUL.
type labelSet string

func labelSetOf(labels map[string]string) labelSet {
	keys, size := make([]string, 0, 16), 0
	for key, value := range labels {
		keys, size = append(keys, key), size+len(key)+len(value)+2
	}
	slices.Sort(keys)
	var text strings.Builder
	text.Grow(size)
	for _, key := range keys {
		text.WriteString(key)
		text.WriteByte(0)
		text.WriteString(labels[key])
		text.WriteByte(0)
	}
	return labelSet(text.String())
}

func (s *labelSet) Lookup(label string) (string, bool) {
	for rest := string(*s); rest != ""; {
		var key, value string
		key, rest, _ = strings.Cut(rest, "\x00")
		value, rest, _ = strings.Cut(rest, "\x00")
		if key >= label {
			if key > label {
				break
			}
			return value, true
		}
	}
	return "", false
}

func (s *labelSet) Has(label string) bool {
	_, ok := s.Lookup(label)
	return ok
}

func (s *labelSet) Get(label string) string {
	value, _ := s.Lookup(label)
	return value
}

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

func (c *Cluster) holdGroup(pod *corev1.Pod) *group {
	key := groupKey{labelSetOf(pod.Labels), pod.DeletionTimestamp != nil}
	g := c.groups[pod.Namespace][key]
	if g == nil {
		g = &group{groupKey: key, namespace: intern(pod.Namespace)}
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
	if delete(c.groups[g.namespace], g.groupKey); len(c.groups[g.namespace]) == 0 {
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
	for namespace, groups := range c.groups {
		if t.covers(c, namespace) {
			for _, g := range groups {
				t.offer(g)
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
		if !t.selectors[i].labels.Matches(labels) {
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
