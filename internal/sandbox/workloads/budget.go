package workloads

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// evictionGrace is how long a pod whose eviction was granted counts as lost, although it has not been deleted.
const evictionGrace = 2 * time.Minute

// planBudget learns from scaleOf which workload a pod belongs to, and how many pods that should have.
func planBudget(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod, scaleOf func(*corev1.Pod) (types.UID, int32), now time.Time) (p plan) {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		selector = labels.Nothing()
	}
	pods = where(pods, func(pod *corev1.Pod) bool { return selector.Matches(labels.Set(pod.Labels)) })
	next := budget.DeepCopy()
	status := &next.Status
	*status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, Conditions: status.Conditions, DisruptedPods: map[string]metav1.Time{}}
	counted := map[types.UID]bool{}
	for _, pod := range pods {
		if owner, scale := scaleOf(pod); !counted[owner] {
			counted[owner], status.ExpectedPods = true, status.ExpectedPods+scale
		}
		if granted, is := budget.Status.DisruptedPods[pod.Name]; is && active(pod) && !p.due(granted.Add(evictionGrace), now) {
			status.DisruptedPods[pod.Name] = granted
		} else if ready(pod) {
			status.CurrentHealthy++
		}
	}
	scaled := func(amount *intstr.IntOrString) int32 {
		n, _ := intstr.GetScaledValueFromIntOrPercent(amount, int(status.ExpectedPods), true) // none is 0
		return int32(n)
	}
	if least := budget.Spec.MinAvailable; budget.Spec.MaxUnavailable != nil {
		status.DesiredHealthy = max(0, status.ExpectedPods-scaled(budget.Spec.MaxUnavailable))
	} else if status.DesiredHealthy = scaled(least); least != nil && least.Type == intstr.Int {
		status.ExpectedPods = int32(len(pods))
	}
	status.DisruptionsAllowed = max(0, status.CurrentHealthy-status.DesiredHealthy)

	allowed := metav1.Condition{
		Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason,
		ObservedGeneration: budget.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	if status.DisruptionsAllowed > 0 {
		allowed.Status, allowed.Reason = metav1.ConditionTrue, policyv1.SufficientPodsReason
	}
	meta.SetStatusCondition(&status.Conditions, allowed)
	p.status = next
	return p
}
