package pods

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// criticalPriority is the priority from which a kubelet evicts other pods to admit one.
const criticalPriority = 2_000_000_000

// Unmodelled names, as noun phrases, whatever bears on where a pod goes but is left out of Decide.
func Unmodelled(pod *corev1.Pod) []string {
	var notes []string
	if name := pod.Spec.SchedulerName; name != "" && name != corev1.DefaultSchedulerName {
		notes = append(notes, fmt.Sprintf("the rules of scheduler %q", name))
	}
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; constrainsNode(&volume.VolumeSource) {
			notes = append(notes, fmt.Sprintf("the zone and attachment limits of volume %q", volume.Name))
		}
	}
	for _, claim := range pod.Spec.ResourceClaims {
		notes = append(notes, fmt.Sprintf("the devices of resource claim %q", claim.Name))
	}
	if name := pod.Spec.RuntimeClassName; name != nil && *name != "" && pod.Spec.Overhead == nil {
		notes = append(notes, fmt.Sprintf("the overhead and node selector of RuntimeClass %q", *name))
	}
	if pod.Spec.NodeName != "" && priorityOf(pod) >= criticalPriority {
		notes = append(notes, "the kubelet's evictions to admit a critical pod that names its node")
	}
	return notes
}

// constrainsNode tells the volumes that the scheduler's volume filters look at.
func constrainsNode(v *corev1.VolumeSource) bool {
	return v.PersistentVolumeClaim != nil || v.Ephemeral != nil ||
		v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.Cinder != nil ||
		v.ISCSI != nil || v.RBD != nil || v.PortworxVolume != nil || v.VsphereVolume != nil
}
