package pods

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// Requests returns what the scheduler reserves for an admitted pod: its containers, sidecars and init
// containers, or its pod-level requests, plus overhead.
func Requests(pod *corev1.Pod) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, name := range requestedNames(pod) {
		list[name] = request{pod: pod, name: name}.total()
	}
	return list
}

// request adds up one resource of a pod. The helper in k8s.io/component-helpers is not used because later
// versions count a resize differently, and it builds several maps for every pod.
type request struct {
	pod          *corev1.Pod
	name         corev1.ResourceName
	standIn      resource.Quantity // for a container that states no request
	skipPodLevel bool
}

func (r request) total() resource.Quantity {
	var sum resource.Quantity
	if podLevel, ok := r.podLevel(); ok {
		sum.Add(podLevel)
	} else {
		sum = r.containers()
	}
	if overhead, ok := r.pod.Spec.Overhead[r.name]; ok {
		sum.Add(overhead)
	}
	return sum
}

func (r request) podLevel() (resource.Quantity, bool) {
	if r.skipPodLevel || r.pod.Spec.Resources == nil || !allowedAtPodLevel(r.name) {
		return resource.Quantity{}, false
	}
	quantity, ok := r.pod.Spec.Resources.Requests[r.name]
	return quantity, ok
}

func allowedAtPodLevel(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func (r request) containers() resource.Quantity {
	var running, starting resource.Quantity
	for i := range r.pod.Spec.InitContainers {
		container := &r.pod.Spec.InitContainers[i]
		if admit.IsSidecar(container) {
			running.Add(r.container(container, r.pod.Status.InitContainerStatuses))
			continue
		}
		step := running.DeepCopy()
		step.Add(r.container(container, nil))
		if step.Cmp(starting) > 0 {
			starting = step
		}
	}
	for i := range r.pod.Spec.Containers {
		running.Add(r.container(&r.pod.Spec.Containers[i], r.pod.Status.ContainerStatuses))
	}
	if starting.Cmp(running) > 0 {
		return starting
	}
	return running
}

// container returns the larger of what a container asks for and what it still holds during a resize.
func (r request) container(container *corev1.Container, statuses []corev1.ContainerStatus) resource.Quantity {
	quantity, stated := container.Resources.Requests[r.name]
	for i := range statuses {
		status := &statuses[i]
		if status.Name != container.Name || status.Resources == nil {
			continue
		}
		if resizeInfeasible(r.pod) {
			quantity, stated = resource.Quantity{}, false
		}
		for _, list := range []corev1.ResourceList{status.Resources.Requests, status.AllocatedResources} {
			if held, ok := list[r.name]; ok && (!stated || held.Cmp(quantity) > 0) {
				quantity, stated = held, true
			}
		}
	}
	if !stated {
		return r.standIn
	}
	return quantity
}

func resizeInfeasible(pod *corev1.Pod) bool {
	return conditionReason(pod, corev1.PodResizePending) == corev1.PodReasonInfeasible
}

// conditionReason returns the reason of a condition that holds, or "".
func conditionReason(pod *corev1.Pod, kind corev1.PodConditionType) string {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == kind && c.Status == corev1.ConditionTrue {
			return c.Reason
		}
	}
	return ""
}

func requestedNames(pod *corev1.Pod) []corev1.ResourceName {
	names := make([]corev1.ResourceName, 0, 4)
	add := func(list corev1.ResourceList) {
		for name := range list {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			add(containers[i].Resources.Requests)
		}
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			if statuses[i].Resources != nil {
				add(statuses[i].Resources.Requests)
			}
		}
	}
	if pod.Spec.Resources != nil {
		add(pod.Spec.Resources.Requests)
	}
	add(pod.Spec.Overhead)
	slices.Sort(names)
	return names
}

// When LeastAllocated scores a node, a container that states no request counts as this much.
var (
	standInCPU    = resource.MustParse("100m")
	standInMemory = resource.MustParse("200Mi")
)

// scoredRequests returns what LeastAllocated charges for a pod. It overlooks the pod-level requests of the pod
// being placed, though not those of pods already on the node.
func scoredRequests(pod *corev1.Pod, incoming bool) compute {
	podLevel := !incoming && pod.Spec.Resources != nil && len(pod.Spec.Resources.Requests) > 0
	charge := func(name corev1.ResourceName, standIn resource.Quantity) int64 {
		r := request{pod: pod, name: name, skipPodLevel: incoming}
		if !podLevel || !slices.Contains(requestedNames(pod), name) {
			r.standIn = standIn
		}
		return AmountOf(name, r.total())
	}
	return compute{cpu: charge(corev1.ResourceCPU, standInCPU), memory: charge(corev1.ResourceMemory, standInMemory)}
}
