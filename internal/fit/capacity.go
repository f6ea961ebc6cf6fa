package fit

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/pods"
)

// Capacity sums up cpu, memory, pods and extended resources over the nodes that are neither cordoned nor known to be unready.
// It counts the pods that are bound to them, and no claims.
type Capacity struct {
	// Nodes counts all of them.
	Nodes, ReadyNodes int32

	Allocatable, Requested, Limits corev1.ResourceList
	// LargestFree is, for each resource, the most that is free on any one node.
	LargestFree corev1.ResourceList
}

// Capacity takes time in proportion to the number of pods.
func (l *Ledger) Capacity() Capacity {
	var c Capacity
	var total, used amounts
	allocatable, largest := map[corev1.ResourceName]int64{}, map[corev1.ResourceName]int64{}
	for _, h := range l.hosts {
		if h.node == nil {
			continue
		}
		c.Nodes++
		if h.ready == corev1.ConditionTrue {
			c.ReadyNodes++
		}
		if h.node.Spec.Unschedulable || h.ready != corev1.ConditionTrue && h.ready != "" {
			continue
		}
		used = used[:0]
		for _, r := range h.residents {
			if r.bound() {
				used.add(r.usage.amounts, 1)
			}
		}
		total.add(used, 1)
		for name, quantity := range h.node.Status.Allocatable {
			if m := (measure{name: name}); m == cpu || m == memory || m == livePods || strings.Contains(string(name), "/") {
				has := pods.AmountOf(name, quantity)
				allocatable[name] += has
				largest[name] = max(largest[name], has-used.of(m))
			}
		}
	}
	c.Allocatable, c.Requested, c.Limits, c.LargestFree = corev1.ResourceList{}, corev1.ResourceList{}, corev1.ResourceList{}, corev1.ResourceList{}
	for name, has := range allocatable {
		c.Allocatable[name], c.LargestFree[name] = pods.QuantityOf(name, has), pods.QuantityOf(name, largest[name])
		c.Requested[name] = pods.QuantityOf(name, total.of(measure{name, false}))
		if name != corev1.ResourcePods {
			c.Limits[name] = pods.QuantityOf(name, total.of(measure{name, true}))
		}
	}
	return c
}
