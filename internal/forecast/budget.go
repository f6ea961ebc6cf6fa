package forecast

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// newBudget is a budget of the input, which has no status until one is worked out from the snapshot's pods.
type newBudget struct {
	*policyv1.PodDisruptionBudget
	selector          labels.Selector
	expected, healthy int
	// unchanged is set if the snapshot has the same budget, whose status then stands.
	unchanged bool
}

func countingBudget(budget *policyv1.PodDisruptionBudget) (*newBudget, error) {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return nil, fmt.Errorf("spec.selector: %w", err)
	}
	if budget.Spec.MinAvailable != nil && budget.Spec.MaxUnavailable != nil {
		return nil, errors.New("spec.minAvailable and spec.maxUnavailable exclude each other; remove one")
	}
	if amount := cmp.Or(budget.Spec.MinAvailable, budget.Spec.MaxUnavailable); amount != nil {
		if n, err := intstr.GetScaledValueFromIntOrPercent(amount, 100, true); err != nil || n < 0 {
			return nil, fmt.Errorf("spec.minAvailable or spec.maxUnavailable is %.60q; write a number without quotes, or a percentage such as 25%%", amount.String())
		}
	}
	return &newBudget{PodDisruptionBudget: budget, selector: selector}, nil
}

func (b *newBudget) compare(existing *policyv1.PodDisruptionBudget) {
	if b.Namespace == existing.Namespace && b.Name == existing.Name {
		b.unchanged = equality.Semantic.DeepEqual(b.Spec, existing.Spec)
	}
}

func (b *newBudget) count(pod *corev1.Pod) {
	if pod.Namespace == b.Namespace && b.selector.Matches(labels.Set(pod.Labels)) {
		b.expected++
		if isReady(pod) {
			b.healthy++
		}
	}
}

// withStatus does the disruption controller's sum, with the number of pods in place of their controllers' replicas.
func (b *newBudget) withStatus() *policyv1.PodDisruptionBudget {
	// A missing amount scales to 0, and countingBudget has refused a malformed one.
	needed, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(b.Spec.MinAvailable, b.Spec.MaxUnavailable), b.expected, true)
	if b.Spec.MinAvailable == nil {
		needed = max(0, b.expected-needed)
	}
	budget := *b.PodDisruptionBudget
	budget.Status = policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: int32(max(0, b.healthy-needed))}
	return &budget
}
