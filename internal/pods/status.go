package pods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition returns a pod's condition of a type, or the zero value.
func Condition(status *corev1.PodStatus, kind corev1.PodConditionType) corev1.PodCondition {
	if i := conditionIndex(status, kind); i >= 0 {
		return status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// SetCondition adds or replaces a condition, and reports whether it differs. It keeps the time of transition
// unless the condition's status changes, and never writes to the list that it was given.
func SetCondition(status *corev1.PodStatus, condition corev1.PodCondition, now metav1.Time) bool {
	condition.LastTransitionTime = now
	i := conditionIndex(status, condition.Type)
	if i < 0 {
		status.Conditions = append(slices.Clip(status.Conditions), condition)
		return true
	}
	if old := status.Conditions[i]; old.Status == condition.Status {
		if old.Reason == condition.Reason && old.Message == condition.Message {
			return false
		}
		condition.LastTransitionTime = old.LastTransitionTime
	}
	status.Conditions = slices.Clone(status.Conditions)
	status.Conditions[i] = condition
	return true
}

func conditionIndex(status *corev1.PodStatus, kind corev1.PodConditionType) int {
	return slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
}
