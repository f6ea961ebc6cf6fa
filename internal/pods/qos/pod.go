package qos

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// MaxAmount bounds every amount, so that sums and thousandths stay within int64. As bytes it is 1Pi.
const MaxAmount = 1 << 50

// Amounts hold CPU in thousandths of a core, and memory and ephemeral storage in bytes.
type Amounts struct{ CPU, Memory, Disk int64 }

// AmountsOf picks the three amounts from a list.
func AmountsOf(list corev1.ResourceList) Amounts {
	scaled := func(name corev1.ResourceName, scale resource.Scale) int64 {
		amount := list[name]
		if amount.AsApproximateFloat64()*math.Pow10(-int(scale)) >= MaxAmount {
			return MaxAmount
		}
		return max(0, amount.ScaledValue(scale))
	}
	return Amounts{scaled(corev1.ResourceCPU, resource.Milli), scaled(corev1.ResourceMemory, 0), scaled(corev1.ResourceEphemeralStorage, 0)}
}

func (a Amounts) plus(b Amounts) Amounts {
	return Amounts{a.CPU + b.CPU, a.Memory + b.Memory, a.Disk + b.Disk}
}

// Container is what the kubelet and the kernel know of a container.
type Container struct {
	Name string
	// A limit of zero is none. A container without its own has the pod-level one.
	Requests, Limits, Usage Amounts
	CPUShares               int64
	// Init is set for an init container that ends before the others start, and so not for a sidecar.
	Init bool
	// oomRequest is the memory that earns a Burstable container a lower oom_score_adj.
	oomRequest int64
}

// Pod is what the kubelet and the kernel know of a pod.
type Pod struct {
	Namespace, Name string
	Class           corev1.PodQOSClass
	Priority        int32
	// Requests are what the scheduler sets aside. Limits add up those that are stated.
	Requests, Limits Amounts
	// Containers has the regular ones first.
	Containers []Container
	// VolumeUsage is the disk usage that belongs to no container.
	VolumeUsage int64
	// Unmeasured is set if the kubelet has no statistics for the pod.
	Unmeasured bool
	// CPUCapped and MemoryCapped tell whether Limits bound the whole pod.
	CPUCapped, MemoryCapped bool

	static, nodeCritical bool
	evictionRequests     Amounts
}

// NewPod keeps what matters of a defaulted pod. It uses nothing yet.
func NewPod(pod *corev1.Pod) *Pod {
	spec := &pod.Spec
	source, hasSource := pod.Annotations["kubernetes.io/config.source"]
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	p := &Pod{
		Namespace: pod.Namespace, Name: pod.Name, Class: pod.Status.QOSClass, Priority: ptr.Deref(spec.Priority, 0),
		Requests:     AmountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})),
		Limits:       AmountsOf(resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})),
		Containers:   make([]Container, 0, len(spec.Containers)+len(spec.InitContainers)),
		CPUCapped:    true,
		MemoryCapped: true,
		static:       mirror || hasSource && source != "api",
		nodeCritical: spec.PriorityClassName == admit.SystemNodeCritical,
	}
	if p.Class == "" {
		p.Class, _ = Class(spec)
	}

	own := AmountsOf(resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{}))
	var podLimits Amounts
	var unclaimed int64
	if hasPodLevel(spec) {
		podRequests := AmountsOf(spec.Resources.Requests)
		unclaimed = max(0, podRequests.Memory-own.Memory)
		own, podLimits = podRequests, AmountsOf(spec.Resources.Limits)
	}
	p.evictionRequests = own
	overhead := AmountsOf(spec.Overhead)
	if own.Memory > 0 {
		p.evictionRequests.Memory += overhead.Memory
	}
	if own.Disk > 0 {
		p.evictionRequests.Disk += overhead.Disk
	}

	smallest := int64(MaxAmount)
	for i := range spec.Containers {
		c := newContainer(&spec.Containers[i], podLimits)
		smallest = min(smallest, c.Requests.Memory)
		p.Containers = append(p.Containers, c)
	}
	for i := range spec.InitContainers {
		c := newContainer(&spec.InitContainers[i], podLimits)
		if c.Init = !admit.IsSidecar(&spec.InitContainers[i]); !c.Init {
			// A sidecar should not die before the containers that it serves.
			c.oomRequest = max(c.oomRequest, smallest)
		}
		p.Containers = append(p.Containers, c)
	}
	for i := range p.Containers {
		c := &p.Containers[i]
		c.oomRequest += unclaimed / int64(len(p.Containers))
		p.CPUCapped = p.CPUCapped && c.Limits.CPU > 0
		p.MemoryCapped = p.MemoryCapped && c.Limits.Memory > 0
	}
	return p
}

func newContainer(container *corev1.Container, podLimits Amounts) Container {
	c := Container{Name: container.Name, Requests: AmountsOf(container.Resources.Requests), Limits: AmountsOf(container.Resources.Limits)}
	c.Limits.CPU, c.Limits.Memory = cmp.Or(c.Limits.CPU, podLimits.CPU), cmp.Or(c.Limits.Memory, podLimits.Memory)
	c.oomRequest, c.CPUShares = c.Requests.Memory, Shares(c.Requests.CPU)
	if _, stated := container.Resources.Requests[corev1.ResourceCPU]; !stated {
		c.CPUShares = Shares(c.Limits.CPU)
	}
	return c
}

// Key is "namespace/name".
func (p *Pod) Key() string { return p.Namespace + "/" + p.Name }

// Critical tells whether the kubelet never evicts the pod.
func (p *Pod) Critical() bool { return p.static || p.Priority >= admit.CriticalPriority }

// Usage is that of the whole pod.
func (p *Pod) Usage() Amounts {
	sum := Amounts{Disk: p.VolumeUsage}
	for i := range p.Containers {
		sum = sum.plus(p.Containers[i].Usage)
	}
	return sum
}

// What a container that requests nothing is assumed to use. The scheduler's scores take the same.
const (
	AssumedCPU    = 100
	AssumedMemory = 200 << 20
)

// AssumeUsage makes each running container use what it requests, and a little if it requests nothing.
func (p *Pod) AssumeUsage() {
	for i := range p.Containers {
		if c := &p.Containers[i]; !c.Init {
			c.Usage.CPU = min(cmp.Or(c.Requests.CPU, AssumedCPU), cmp.Or(c.Limits.CPU, MaxAmount))
			c.Usage.Memory = min(cmp.Or(c.Requests.Memory, AssumedMemory), cmp.Or(c.Limits.Memory, MaxAmount))
		}
	}
}
