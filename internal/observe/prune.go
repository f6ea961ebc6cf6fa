package observe

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

var (
	keptAnnotations = []string{corev1.MirrorPodAnnotationKey, corev1.PodDeletionCost}
	keptConditions  = []corev1.PodConditionType{corev1.PodScheduled, corev1.PodReady, corev1.PodResizePending, corev1.DisruptionTarget}
)

// prune drops, in place, what has no bearing on room. That keeps secrets out of memory, and makes
// a heartbeat or a restart no change. It returns nil for what is no object.
func prune(whole runtime.Object) object {
	item, ok := whole.(object)
	if !ok {
		return nil
	}
	item.SetResourceVersion("")
	item.SetManagedFields(nil)
	item.SetFinalizers(nil)
	annotations := item.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !slices.Contains(keptAnnotations, key) })
	if len(annotations) == 0 {
		item.SetAnnotations(nil)
	}
	switch item := item.(type) {
	case *corev1.Node:
		pruneNode(item)
	case *corev1.Pod:
		prunePodSpec(&item.Spec)
		prunePodStatus(&item.Status)
	case *policyv1.PodDisruptionBudget:
		item.Status.Conditions = nil
	}
	return item
}

func pruneNode(node *corev1.Node) {
	node.Spec = corev1.NodeSpec{Taints: node.Spec.Taints, Unschedulable: node.Spec.Unschedulable}
	status := corev1.NodeStatus{Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable}
	for _, c := range node.Status.Conditions {
		status.Conditions = append(status.Conditions, corev1.NodeCondition{Type: c.Type, Status: c.Status})
	}
	node.Status = status
}

func prunePodSpec(spec *corev1.PodSpec) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{Name: c.Name, Image: c.Image, Resources: c.Resources, RestartPolicy: c.RestartPolicy, Ports: c.Ports}
		}
	}
	spec.EphemeralContainers, spec.SecurityContext, spec.ImagePullSecrets, spec.DNSConfig, spec.HostAliases = nil, nil, nil, nil, nil
	var claims []corev1.Volume
	for _, volume := range spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			claims = append(claims, volume)
		}
	}
	spec.Volumes = claims
}

func prunePodStatus(status *corev1.PodStatus) {
	kept := corev1.PodStatus{
		Phase: status.Phase, StartTime: status.StartTime, NominatedNodeName: status.NominatedNodeName, QOSClass: status.QOSClass,
		Resources: status.Resources, AllocatedResources: status.AllocatedResources,
		InitContainerStatuses: resourcesOnly(status.InitContainerStatuses), ContainerStatuses: resourcesOnly(status.ContainerStatuses),
	}
	for _, c := range status.Conditions {
		c.LastProbeTime = metav1.Time{}
		if c.Type != corev1.PodScheduled {
			c.Message = ""
		}
		if slices.Contains(keptConditions, c.Type) {
			kept.Conditions = append(kept.Conditions, c)
		}
	}
	*status = kept
}

// resourcesOnly keeps what a container holds while it is being resized.
func resourcesOnly(statuses []corev1.ContainerStatus) (kept []corev1.ContainerStatus) {
	for _, s := range statuses {
		if s.Resources != nil || s.AllocatedResources != nil {
			kept = append(kept, corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources})
		}
	}
	return kept
}
