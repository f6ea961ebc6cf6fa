package fit

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-fleet/atoll/internal/pods"
)

// Ledger is the Member that keeps one cluster's objects and claims in memory. It is for one goroutine at a time.
type Ledger struct {
	cluster *pods.Cluster
	hosts   map[string]*host
	spaces  map[string]*namespace
	owners  map[ownerKey]*owner
	classes map[string]class
	claims  map[Key]*claim

	terminating set[*replica]
	unbound     set[*replica] // pods that wait for the scheduler
	unseated    set[*replica] // those of them that hold no room
	waiting     set[*claim]   // with homeless replicas
	shrinking   set[*claim]   // with doomed pods

	unsettled []*claim
	eased     bool // what had no room may have some now
	changed   bool // objects have, since the last Complete question
	promises  int  // counts the questions that raised a claim
	rounds    int  // counts the Complete questions
	now       time.Time
}

var _ Member = (*Ledger)(nil)

type set[T comparable] map[T]struct{}

func (s set[T]) put(item T, present bool) {
	if present {
		s[item] = struct{}{}
	} else {
		delete(s, item)
	}
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

// NewLedger returns the ledger of a cluster with nothing in it.
func NewLedger() *Ledger {
	return &Ledger{
		cluster: pods.NewCluster(), hosts: map[string]*host{}, spaces: map[string]*namespace{}, owners: map[ownerKey]*owner{},
		classes: map[string]class{}, claims: map[Key]*claim{},
		terminating: set[*replica]{}, unbound: set[*replica]{}, unseated: set[*replica]{}, waiting: set[*claim]{}, shrinking: set[*claim]{},
	}
}

// FromObjects returns the ledger of a cluster with these objects, such as those of a snapshot.
func FromObjects(objects ...runtime.Object) *Ledger {
	l := NewLedger()
	for _, object := range objects {
		l.Set(object)
	}
	return l
}

// Set adds or replaces a Node, Pod, Namespace, LimitRange, ResourceQuota, PriorityClass or PodDisruptionBudget, and passes
// over other kinds. Objects may come in any order, and none is retained.
func (l *Ledger) Set(object runtime.Object) { l.record(object, true) }

// Delete forgets the object of that kind and name.
func (l *Ledger) Delete(object runtime.Object) { l.record(object, false) }

func (l *Ledger) record(object runtime.Object, exists bool) {
	switch o := object.(type) {
	case *corev1.Node:
		l.recordNode(o, exists)
	case *corev1.Pod:
		l.recordPod(o, exists)
	case *corev1.Namespace:
		if exists {
			l.cluster.SetNamespace(o)
		} else {
			l.cluster.RemoveNamespace(o.Name)
		}
		l.changed, l.eased = true, true
	case *corev1.LimitRange:
		l.recordLimitRange(o, exists)
	case *corev1.ResourceQuota:
		l.recordQuota(o, exists)
	case *schedulingv1.PriorityClass:
		delete(l.classes, o.Name)
		if exists {
			l.classes[o.Name] = classOf(o)
		}
		l.uproot(maps.Values(l.claims))
	case *policyv1.PodDisruptionBudget:
		l.recordBudget(o, exists)
	}
}

// host is a node, or only the name of one that pods are bound to.
type host struct {
	name      string
	node      *corev1.Node // what bears on scheduling
	ready     corev1.ConditionStatus
	residents []*replica
}

func (l *Ledger) host(name string) *host {
	h := l.hosts[name]
	if h == nil {
		h = &host{name: name}
		l.hosts[name] = h
	}
	return h
}

func (l *Ledger) tidyHost(h *host) {
	if h.node == nil && len(h.residents) == 0 {
		delete(l.hosts, h.name)
	}
}

func (l *Ledger) recordNode(from *corev1.Node, exists bool) {
	h := l.host(from.Name)
	if exists {
		h.ready = ""
		for _, condition := range from.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				h.ready = condition.Status
			}
		}
		node := essentials(from)
		if h.node != nil && equality.Semantic.DeepEqual(h.node, node) {
			return // a heartbeat, which must not empty the caches
		}
		h.node = node
		l.cluster.SetNode(node)
	} else {
		h.node = nil
		l.cluster.RemoveNode(from.Name)
	}
	l.changed, l.eased = true, true
	l.displace(h)
	l.tidyHost(h)
}

func essentials(from *corev1.Node) *corev1.Node {
	node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: from.Spec.Unschedulable, Taints: slices.Clone(from.Spec.Taints)}}
	node.Name, node.Labels, node.Status.Allocatable = from.Name, maps.Clone(from.Labels), from.Status.Allocatable.DeepCopy()
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = from.Status.Capacity.DeepCopy()
	}
	return node
}

// namespace holds what is in one. Its lists of named things are in order of name.
type namespace struct {
	name         string
	pods         map[string]*replica
	claims       set[*claim]
	byLabels     []*claim // those of custom kinds
	limitRanges  []*corev1.LimitRange
	limitsDigest string
	quotas       []*quota
	budgets      []*budget
	used         []usage // one for each scope
}

func (l *Ledger) space(name string) *namespace {
	s := l.spaces[name]
	if s == nil {
		s = &namespace{name: name, pods: map[string]*replica{}, claims: set[*claim]{}}
		l.spaces[name] = s
	}
	return s
}

func (l *Ledger) tidySpace(s *namespace) {
	if len(s.pods)+len(s.claims)+len(s.limitRanges)+len(s.quotas)+len(s.budgets) == 0 {
		delete(l.spaces, s.name)
	}
}
