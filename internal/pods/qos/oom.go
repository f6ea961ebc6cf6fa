package qos

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	guaranteedAdjustment = -997
	bestEffortAdjustment = 1000
)

// OOMScoreAdj returns the oom_score_adj of one of the pod's containers on a machine with that many bytes of memory.
func (p *Pod) OOMScoreAdj(c *Container, capacity int64) int {
	switch {
	case p.nodeCritical || p.Class == corev1.PodQOSGuaranteed:
		return guaranteedAdjustment
	case p.Class == corev1.PodQOSBestEffort:
		return bestEffortAdjustment
	}
	// A Burstable container dies after BestEffort ones, and before a Guaranteed one that fills the machine.
	return int(min(max(1000-thousandths(c.oomRequest, capacity), 1000+guaranteedAdjustment), bestEffortAdjustment-1))
}

func thousandths(part, whole int64) int64 { return 1000 * part / max(whole, 1) }

// OOMCandidate is a running container as the kernel's OOM killer sees it.
type OOMCandidate struct {
	Pod       *Pod
	Container *Container
	// Adjustment is its oom_score_adj.
	Adjustment int
	// Badness is its thousandths of the machine's memory plus Adjustment. The highest dies first.
	Badness float64
}

// Score is Badness on the customary scale of 0 to 1000.
func (c OOMCandidate) Score() int { return int(min(max(c.Badness, 0), 1000)) }

// OOMOrder returns the containers in the order in which the kernel kills them when the machine has no memory left.
// It takes each container for one process.
func OOMOrder(pods []*Pod, capacity int64) []OOMCandidate {
	return oomOrder(pods, capacity, capacity)
}

// oomOrder ranks for a cgroup that has run out of its room.
func oomOrder(pods []*Pod, capacity, room int64) (order []OOMCandidate) {
	for _, pod := range pods {
		for i := range pod.Containers {
			if c := &pod.Containers[i]; !c.Init {
				adjustment := pod.OOMScoreAdj(c, capacity)
				order = append(order, OOMCandidate{pod, c, adjustment, float64(1000*c.Usage.Memory)/float64(max(room, 1)) + float64(adjustment)})
			}
		}
	}
	slices.SortStableFunc(order, func(a, b OOMCandidate) int {
		return cmp.Or(cmp.Compare(b.Badness, a.Badness), breakTie(a.Pod, b.Pod))
	})
	return order
}

// OOMKill is a container that dies at a memory limit, however much the node has free.
type OOMKill struct {
	Container string
	// Wanted and Limit are the container's or, if PodLimit is set, the whole pod's.
	Wanted, Limit int64
	PodLimit      bool
}

// AddMemory makes one of the pod's containers use more. If that passes a limit, it returns who is killed,
// and the usage stays as it was, because the container restarts.
func (p *Pod) AddMemory(c *Container, bytes, capacity int64) *OOMKill {
	before := c.Usage.Memory
	c.Usage.Memory = min(before+bytes, MaxAmount)
	var kill *OOMKill
	if c.Limits.Memory > 0 && c.Usage.Memory > c.Limits.Memory {
		kill = &OOMKill{Container: c.Name, Wanted: c.Usage.Memory, Limit: c.Limits.Memory}
	} else if total := p.Usage().Memory; p.MemoryCapped && total > p.Limits.Memory {
		victim := oomOrder([]*Pod{p}, capacity, p.Limits.Memory)[0]
		kill = &OOMKill{Container: victim.Container.Name, Wanted: total, Limit: p.Limits.Memory, PodLimit: true}
	}
	if kill != nil {
		c.Usage.Memory = before
	}
	return kill
}
