// Package pods predicts what kube-scheduler 1.34 does with a pod under its default profile: the node it
// chooses, the pods it preempts, or why the pod stays pending.
//
// It departs from the scheduler only where that is random: every node is examined rather than a sample, and
// ties go by name.
package pods

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Cluster is the scheduler's view of one cluster. Objects may be set in any order, and none is retained.
// Deciding fills caches, so a Cluster is not safe for concurrent use.
type Cluster struct {
	nodes      map[string]*node // includes nodes that only pods have named
	listed     []*node          // those given to SetNode
	sorted     bool
	images     map[string]map[*node]int64 // bytes
	namespaces map[string]labels.Set
	pods       map[podKey]*pod
	groups     map[string]map[groupKey]*group // by namespace
	terms      map[termKey]*heldTerm
	repellents []*heldTerm          // the terms of required anti-affinity
	budgets    map[string][]*budget // by namespace, in order of name
	budgetsSet int                  // calls of SetBudget, by which groups know that their lists are stale

	tallies    map[string]*tally
	topologies map[string]*topology
	suitable   *suitability // for the pod last decided; replicas come one after another
	scratch    scratch
	standings  map[modelKey][]int16
	gauges     map[modelKey]*gauge
	journal    journal
}

// NewCluster returns a cluster with no nodes.
func NewCluster() *Cluster {
	return &Cluster{
		nodes:      map[string]*node{},
		images:     map[string]map[*node]int64{},
		namespaces: map[string]labels.Set{},
		pods:       map[podKey]*pod{},
		groups:     map[string]map[groupKey]*group{},
		terms:      map[termKey]*heldTerm{},
		budgets:    map[string][]*budget{},
		tallies:    map[string]*tally{},
		topologies: map[string]*topology{},
		standings:  map[modelKey][]int16{},
		gauges:     map[modelKey]*gauge{},
	}
}

type node struct {
	index       int // into slices that have an entry for each node
	rank        int // among the listed nodes, once they are sorted
	slots       int64
	allocatable resources
	requested   resources
	largest     compute // no pod on it has ever asked for more
	pods        []*pod  // most important first
	nominated   []*pod
	scored      compute // what LeastAllocated charges for pods
	yield       yield
	lastScore   resourceScore
	withPorts   []*pod

	name     string
	listed   bool
	cordoned bool
	labels   map[string]string
	taints   []corev1.Taint
	images   []string
}

// Nodes returns the number of nodes.
func (c *Cluster) Nodes() int { return len(c.listed) }

// SetNode adds or replaces a node.
func (c *Cluster) SetNode(from *corev1.Node) {
	n := c.node(from.Name)
	if !n.listed {
		n.listed, c.sorted = true, false
		c.listed = append(c.listed, n)
	}
	n.cordoned, n.taints = from.Spec.Unschedulable, slices.Clone(from.Spec.Taints)
	n.labels = make(map[string]string, len(from.Labels))
	for key, value := range from.Labels {
		n.labels[intern(key)] = intern(value)
	}
	allocatable := from.Status.Allocatable
	if allocatable == nil {
		allocatable = from.Status.Capacity // as the API server defaults it
	}
	n.slots, n.allocatable, n.lastScore = 0, resources{}, resourceScore{}
	for name, quantity := range allocatable {
		if name == corev1.ResourcePods {
			n.slots = AmountOf(name, quantity)
		} else {
			n.allocatable.addAmount(name, AmountOf(name, quantity))
		}
	}
	c.setImages(n, from.Status.Images)
	c.forgetNodes()
}

// RemoveNode forgets a node. Pods that are bound to it stay until they are removed.
func (c *Cluster) RemoveNode(name string) {
	n := c.listedNode(name)
	if n == nil {
		return
	}
	n.listed, n.labels, c.sorted = false, nil, false
	c.listed = without(c.listed, n)
	c.setImages(n, nil)
	c.forgetNodes()
	c.dropIfUnused(n)
}

// dropIfUnused keeps a cluster whose nodes come and go from growing.
func (c *Cluster) dropIfUnused(n *node) {
	if n.listed || len(n.pods)+len(n.nominated) > 0 {
		return
	}
	delete(c.nodes, n.name)
	for _, last := range c.nodes {
		if last.index == len(c.nodes) {
			last.index = n.index
		}
	}
	c.forgetNodes()
	c.forgetTallies()
}

func (c *Cluster) setImages(n *node, images []corev1.ContainerImage) {
	for _, name := range n.images {
		delete(c.images[name], n)
		if len(c.images[name]) == 0 {
			delete(c.images, name)
		}
	}
	n.images = nil
	for _, image := range images {
		for _, name := range image.Names {
			name = intern(name)
			if c.images[name] == nil {
				c.images[name] = map[*node]int64{}
			}
			c.images[name][n] = image.SizeBytes
			n.images = append(n.images, name)
		}
	}
}

func (c *Cluster) node(name string) *node {
	n := c.nodes[name]
	if n == nil {
		n = &node{name: name, index: len(c.nodes)}
		c.nodes[name] = n
		c.forgetNodes()
		c.forgetTallies()
	}
	return n
}

func (c *Cluster) forgetNodes() {
	c.suitable = nil
	clear(c.topologies)
	c.forgetGauges()
}

// sortNodes puts nodes in order of name, so that the first of equals wins a tie.
func (c *Cluster) sortNodes() {
	if !c.sorted {
		slices.SortFunc(c.listed, func(a, b *node) int { return cmp.Compare(a.name, b.name) })
		for rank, n := range c.listed {
			n.rank = rank
		}
		c.sorted = true
	}
}

// SetNamespace records a namespace's labels, which affinity terms may select.
func (c *Cluster) SetNamespace(namespace *corev1.Namespace) {
	set := labels.Set{corev1.LabelMetadataName: namespace.Name}
	maps.Copy(set, namespace.Labels)
	c.namespaces[namespace.Name] = set
	c.forgetTallies()
}

// RemoveNamespace forgets a namespace's labels.
func (c *Cluster) RemoveNamespace(name string) {
	delete(c.namespaces, name)
	c.forgetTallies()
}

func (c *Cluster) namespaceLabels(name string) labels.Set {
	if set, ok := c.namespaces[name]; ok {
		return set
	}
	return labels.Set{corev1.LabelMetadataName: name}
}

// scratch hands out zeroed slices that last for one decision, which would otherwise make garbage in
// proportion to the number of nodes.
type scratch struct {
	numbers []int64
	used    int
	nodes   []*node
}

func (s *scratch) take(length int) []int64 {
	if s.used+length > len(s.numbers) {
		s.numbers, s.used = make([]int64, 2*len(s.numbers)+length), 0
	}
	taken := s.numbers[s.used : s.used+length : s.used+length]
	s.used += length
	clear(taken)
	return taken
}
