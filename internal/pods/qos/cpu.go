package qos

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	minShares = 2
	maxShares = 262144
	// QuotaPeriod is the period of a CPU quota, in microseconds.
	QuotaPeriod = 100_000
	minQuota    = 1000
)

// Shares returns cgroup v1's cpu.shares for a request in thousandths of a core.
func Shares(milliCPU int64) int64 { return min(max(milliCPU*1024/1000, minShares), maxShares) }

// Weight returns cgroup v2's cpu.weight as the kubelet sets it for pods, and older runtimes for containers.
func Weight(shares int64) int64 { return 1 + (shares-minShares)*9999/(maxShares-minShares) }

// RuncWeight returns a container's cpu.weight under runc 1.3.2 and later, where one core gives the kernel's default of 100.
func RuncWeight(shares int64) int64 {
	switch {
	case shares <= minShares:
		return 1
	case shares >= maxShares:
		return 10000
	}
	l := math.Log2(float64(shares))
	// One division keeps the exponent for 1024 shares at exactly 2.
	return int64(math.Ceil(math.Pow(10, (l*l+125*l-126)/612)))
}

// Quota returns the microseconds per QuotaPeriod for a limit in thousandths of a core. Zero is none, for both.
func Quota(milliCPU int64) int64 {
	if milliCPU == 0 {
		return 0
	}
	return max(milliCPU*(QuotaPeriod/1000), minQuota)
}

// CPUShares returns the shares of the pod's own cgroup.
func (p *Pod) CPUShares() int64 {
	if p.Class == corev1.PodQOSBestEffort {
		return minShares
	}
	return Shares(p.Requests.CPU)
}

// CPUQuota returns the quota of the pod's own cgroup, or zero for none.
func (p *Pod) CPUQuota() int64 {
	if !p.CPUCapped {
		return 0
	}
	return Quota(p.Limits.CPU)
}

// CPUPortion is what a container gets when every container on its node takes all that it can.
type CPUPortion struct {
	Pod       *Pod
	Container *Container
	MilliCPU  int64
	// AtLimit is set if its quota stops it, and not its neighbours.
	AtLimit bool
}

// Shortfall is how much less that is than the container uses now.
func (p CPUPortion) Shortfall() int64 { return max(0, p.Container.Usage.CPU-p.MilliCPU) }

// CPUContention divides the node's allocatable CPU down the kubelet's cgroups, and returns those who lose most first.
// Guaranteed pods compete at the top, beside one cgroup for all Burstable pods and one for all BestEffort pods.
func (n *Node) CPUContention() []CPUPortion {
	root, burstable, bestEffort := &cgroup{}, &cgroup{}, &cgroup{shares: minShares}
	var portions []CPUPortion
	var leaves []*cgroup
	var burstableRequests int64
	for _, pod := range n.Pods {
		group := &cgroup{shares: pod.CPUShares()}
		for i := range pod.Containers {
			if c := &pod.Containers[i]; !c.Init {
				leaf := &cgroup{shares: c.CPUShares, most: milliCPUOf(Quota(c.Limits.CPU))}
				group.add(leaf)
				leaves, portions = append(leaves, leaf), append(portions, CPUPortion{Pod: pod, Container: c})
			}
		}
		group.most = min(group.most, milliCPUOf(pod.CPUQuota()))
		switch pod.Class {
		case corev1.PodQOSGuaranteed:
			root.add(group)
		case corev1.PodQOSBestEffort:
			bestEffort.add(group)
		default:
			burstable.add(group)
			burstableRequests += pod.Requests.CPU
		}
	}
	burstable.shares = Shares(min(burstableRequests, MaxAmount))
	root.add(burstable)
	root.add(bestEffort)
	root.divide(float64(n.Allocatable.CPU))
	for i, leaf := range leaves {
		portions[i].MilliCPU = int64(math.Round(leaf.got))
		portions[i].AtLimit = float64(portions[i].MilliCPU) >= leaf.most
	}
	slices.SortStableFunc(portions, func(a, b CPUPortion) int {
		return cmp.Or(cmp.Compare(b.Shortfall(), a.Shortfall()), breakTie(a.Pod, b.Pod))
	})
	return portions
}

func milliCPUOf(quota int64) float64 {
	if quota == 0 {
		return math.Inf(1)
	}
	return float64(quota) / (QuotaPeriod / 1000)
}

type cgroup struct {
	shares int64
	// most is what it can use, and got what it is given.
	most, got float64
	children  []*cgroup
}

func (g *cgroup) add(child *cgroup) {
	g.children = append(g.children, child)
	g.most += child.most
}

// divide hands out by shares. What a child cannot use goes to its siblings, so those who fill up soonest are served first.
func (g *cgroup) divide(amount float64) {
	g.got = amount
	var shares int64
	for _, child := range g.children {
		shares += child.shares
	}
	slices.SortStableFunc(g.children, func(a, b *cgroup) int {
		return cmp.Compare(a.most/float64(a.shares), b.most/float64(b.shares))
	})
	for _, child := range g.children {
		child.divide(min(child.most, amount*float64(child.shares)/float64(shares)))
		amount, shares = amount-child.got, shares-child.shares
	}
}
