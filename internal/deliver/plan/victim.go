package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

const (
	// AnnotationFormerCost is on a pod that Atoll marked as a victim. It holds the deletion cost that the pod
	// had before, and is empty if it had none.
	AnnotationFormerCost = "apps.clusternet.io/former-deletion-cost"
	// LowestCost is the least that Kubernetes accepts as a deletion cost.
	LowestCost = "-2147483648"
)

// Victims returns the pods to mark before a share is applied to a live workload. Only a ReplicaSet heeds the mark.
func Victims(share *appsapi.Share, live *Live) []string {
	falls := share != nil && live != nil && live.Replicas != nil && int64(share.Replicas) < *live.Replicas
	if !falls || share.Replicas == 0 || share.Group != "apps" || share.Kind != "Deployment" && share.Kind != "ReplicaSet" {
		return nil
	}
	return share.Victims
}

// Reprieved returns the marked pods that are victims no longer. share is nil for a workload that is not divided.
func Reprieved(entry Entry, share *appsapi.Share) []string {
	return slices.DeleteFunc(slices.Clone(entry.Marked), func(pod string) bool { return share != nil && slices.Contains(share.Victims, pod) })
}

// MarkVictim returns the merge patch of a pod's annotations that makes it the first to go, or nil if it is already.
func MarkVictim(annotations map[string]string) map[string]any {
	cost := annotations[corev1.PodDeletionCost]
	if cost == LowestCost {
		return nil
	}
	return map[string]any{corev1.PodDeletionCost: LowestCost, AnnotationFormerCost: cost}
}

// UnmarkVictim returns the merge patch that undoes MarkVictim, or nil. A cost that somebody set since then stays.
func UnmarkVictim(annotations map[string]string) map[string]any {
	former, marked := annotations[AnnotationFormerCost]
	switch {
	case !marked:
		return nil
	case annotations[corev1.PodDeletionCost] != LowestCost:
		return map[string]any{AnnotationFormerCost: nil}
	case former == "":
		return map[string]any{AnnotationFormerCost: nil, corev1.PodDeletionCost: nil}
	}
	return map[string]any{AnnotationFormerCost: nil, corev1.PodDeletionCost: former}
}
