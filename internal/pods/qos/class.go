// Package qos tells what the kubelet and the Linux kernel do with pods: their class, their cgroups, and who suffers when a node runs short.
package qos

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// Class returns the QoS class of a defaulted spec, and why it has it.
func Class(spec *corev1.PodSpec) (class corev1.PodQOSClass, reason string) {
	var stated bool
	var flaw string
	examine := func(subject string, resources *corev1.ResourceRequirements) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, limit := resources.Requests[name], resources.Limits[name]
			stated = stated || request.Sign() > 0 || limit.Sign() > 0
			switch {
			case flaw != "":
			case limit.Sign() <= 0:
				flaw = fmt.Sprintf("%s has no %s limit", subject, name)
			case request.Cmp(limit) != 0:
				flaw = fmt.Sprintf("%s requests %s %s but is limited to %s", subject, name, &request, &limit)
			}
		}
	}
	none, all := "no container has a cpu or memory request or limit", "every container's cpu and memory requests equal its limits"
	if hasPodLevel(spec) {
		const subject = "the pod as a whole (spec.resources)"
		none, all = subject+" has no cpu or memory request or limit", subject+" has cpu and memory requests equal to its limits"
		examine(subject, spec.Resources)
	} else {
		for i := range spec.Containers {
			examine("container "+spec.Containers[i].Name, &spec.Containers[i].Resources)
		}
		for i := range spec.InitContainers {
			container, role := &spec.InitContainers[i], "init container "
			if admit.IsSidecar(container) {
				role = "sidecar "
			}
			examine(role+container.Name, &container.Resources)
		}
	}
	switch {
	case !stated:
		return corev1.PodQOSBestEffort, none
	case flaw == "":
		return corev1.PodQOSGuaranteed, all
	}
	return corev1.PodQOSBurstable, flaw
}

func hasPodLevel(spec *corev1.PodSpec) bool {
	return spec.Resources != nil && len(spec.Resources.Requests)+len(spec.Resources.Limits) > 0
}
