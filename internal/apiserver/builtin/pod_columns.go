package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

func podColumns() []column[corev1.Pod] {
	return []column[corev1.Pod]{
		text("Ready", readyContainers),
		text("Status", podState),
		text("Restarts", restarts),
		age[corev1.Pod](),
		text("IP", func(p *corev1.Pod) string { return orNone(p.Status.PodIP) }).wide(),
		text("Node", func(p *corev1.Pod) string { return orNone(p.Spec.NodeName) }).wide(),
		text("Nominated Node", func(p *corev1.Pod) string { return orNone(p.Status.NominatedNodeName) }).wide(),
		text("Readiness Gates", readinessGates).wide(),
	}
}

func isSidecar(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name && admit.IsSidecar(&c) })
}

// lasting returns the statuses of the sidecars and the regular containers.
func lasting(pod *corev1.Pod) []corev1.ContainerStatus {
	sidecars := slices.DeleteFunc(slices.Clone(pod.Status.InitContainerStatuses), func(s corev1.ContainerStatus) bool { return !isSidecar(pod, s.Name) })
	return append(sidecars, pod.Status.ContainerStatuses...)
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

func isServing(status corev1.ContainerStatus) bool {
	return status.Ready && status.State.Running != nil
}

func readyContainers(pod *corev1.Pod) string {
	sidecars := count(pod.Spec.InitContainers, func(c corev1.Container) bool { return admit.IsSidecar(&c) })
	return outOf(count(lasting(pod), isServing), sidecars+len(pod.Spec.Containers))
}

func readinessGates(pod *corev1.Pod) string {
	gates := pod.Spec.ReadinessGates
	if len(gates) == 0 {
		return none
	}
	return outOf(count(gates, func(gate corev1.PodReadinessGate) bool { return holds(pod, gate.ConditionType) }), len(gates))
}

func restarts(pod *corev1.Pod) string {
	statuses := lasting(pod)
	if initState(pod) != "" {
		statuses = pod.Status.InitContainerStatuses
	}
	var total int
	var latest metav1.Time
	for _, status := range statuses {
		total += int(status.RestartCount)
		if ended := status.LastTerminationState.Terminated; ended != nil && latest.Before(&ended.FinishedAt) {
			latest = ended.FinishedAt
		}
	}
	if total == 0 || latest.IsZero() {
		return strconv.Itoa(total)
	}
	return fmt.Sprintf("%d (%s ago)", total, since(latest))
}

// podState is the one word that says most about a pod.
func podState(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil && !hasEnded(pod) {
		return "Terminating"
	}
	if scheduled := findCondition(pod, corev1.PodScheduled); scheduled != nil && scheduled.Reason == corev1.PodReasonSchedulingGated {
		return scheduled.Reason
	}
	return cmp.Or(initState(pod), containerState(pod), pod.Status.Reason, string(pod.Status.Phase))
}

// initState is empty once the init containers are through.
func initState(pod *corev1.Pod) string {
	if holds(pod, corev1.PodInitialized) {
		return ""
	}
	for i, status := range pod.Status.InitContainerStatuses {
		succeeded := status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
		if succeeded || isSidecar(pod, status.Name) && ptr.Deref(status.Started, false) {
			continue
		}
		if reason := whyNotRunning(status.State); reason != "" && reason != "PodInitializing" {
			return "Init:" + reason
		}
		return "Init:" + outOf(i, len(pod.Spec.InitContainers))
	}
	return ""
}

func containerState(pod *corev1.Pod) string {
	for _, status := range pod.Status.ContainerStatuses {
		switch reason := whyNotRunning(status.State); {
		case reason == "":
		case reason != "Completed" || !slices.ContainsFunc(pod.Status.ContainerStatuses, isServing):
			return reason
		case holds(pod, corev1.PodReady):
			return "Running"
		default:
			return "NotReady"
		}
	}
	return ""
}

func whyNotRunning(state corev1.ContainerState) string {
	switch {
	case state.Waiting != nil:
		return state.Waiting.Reason
	case state.Terminated != nil:
		return cmp.Or(state.Terminated.Reason, fmt.Sprintf("ExitCode:%d", state.Terminated.ExitCode))
	}
	return ""
}
