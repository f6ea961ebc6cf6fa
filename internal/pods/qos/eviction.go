package qos

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Threshold is a hard eviction threshold: bytes, or else a percentage of capacity.
type Threshold struct {
	Bytes   int64
	Percent float64
}

// The kubelet's defaults for memory.available and nodefs.available.
var (
	DefaultMemoryThreshold = Threshold{Bytes: 100 << 20}
	DefaultDiskThreshold   = Threshold{Percent: 10}
)

func (t Threshold) of(capacity int64) int64 {
	return t.Bytes + int64(float64(capacity)*t.Percent/100)
}

// EvictionCandidate is a pod with the figures that the kubelet ranks it by.
type EvictionCandidate struct {
	Pod            *Pod
	Usage, Request int64
}

// Pressure is how a node stands with one resource.
type Pressure struct {
	// The kubelet evicts while Available is below Threshold.
	Available, Threshold int64
	// Order has every pod that may be evicted, and the first Evictions of them must go.
	Order     []EvictionCandidate
	Evictions int
	// Cleared tells whether the threshold is clear after that.
	Cleared bool
}

// MemoryPressure ranks the node's pods by their working sets. The system is taken to use all that is reserved for it.
func (n *Node) MemoryPressure(threshold Threshold) Pressure {
	bytes := threshold.of(n.Capacity.Memory)
	// Allocatable is what remains of capacity after the reservations and the threshold.
	return pressure(n.Pods, min(n.Capacity.Memory, n.Allocatable.Memory+bytes), bytes, func(a Amounts) int64 { return a.Memory })
}

// DiskPressure ranks the node's pods for a node with one filesystem. Pods that are over a storage limit are gone by then.
func (n *Node) DiskPressure(threshold Threshold) Pressure {
	remaining := slices.DeleteFunc(slices.Clone(n.Pods), (*Pod).OverDiskLimit)
	return pressure(remaining, n.Capacity.Disk, threshold.of(n.Capacity.Disk), func(a Amounts) int64 { return a.Disk })
}

// OverDiskLimit tells whether the kubelet evicts the pod for passing an ephemeral-storage limit, with or without pressure.
func (p *Pod) OverDiskLimit() bool {
	over := func(c Container) bool { return c.Limits.Disk > 0 && c.Usage.Disk > c.Limits.Disk }
	return !p.Critical() && (p.Limits.Disk > 0 && p.Usage().Disk > p.Limits.Disk || slices.ContainsFunc(p.Containers, over))
}

func pressure(pods []*Pod, room, threshold int64, pick func(Amounts) int64) Pressure {
	result := Pressure{Available: room, Threshold: threshold}
	for _, pod := range pods {
		usage := pick(pod.Usage())
		result.Available -= usage
		if !pod.Critical() {
			result.Order = append(result.Order, EvictionCandidate{pod, usage, pick(pod.evictionRequests)})
		}
	}
	slices.SortFunc(result.Order, func(a, b EvictionCandidate) int {
		// Without statistics, only priority is left to compare.
		excessA, excessB := a.Usage-a.Request, b.Usage-b.Request
		if a.Pod.Unmeasured && b.Pod.Unmeasured {
			excessA, excessB = 0, 0
		}
		return cmp.Or(
			trueFirst(a.Pod.Unmeasured, b.Pod.Unmeasured),
			trueFirst(excessA > 0, excessB > 0),
			cmp.Compare(a.Pod.Priority, b.Pod.Priority),
			cmp.Compare(excessB, excessA),
			breakTie(a.Pod, b.Pod))
	})
	available := result.Available
	// A node that states no capacity gives nothing to compare with.
	for ; room > 0 && available < threshold && result.Evictions < len(result.Order); result.Evictions++ {
		available += result.Order[result.Evictions].Usage
	}
	result.Cleared = room == 0 || available >= threshold
	return result
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// breakTie orders what the kubelet and the kernel leave to chance. Pods of a weaker class have more room to grow, so they go first.
func breakTie(a, b *Pod) int {
	return cmp.Or(
		trueFirst(a.Class == corev1.PodQOSBestEffort, b.Class == corev1.PodQOSBestEffort),
		trueFirst(a.Class == corev1.PodQOSBurstable, b.Class == corev1.PodQOSBurstable),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
