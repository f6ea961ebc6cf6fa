package fit

import (
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// budget is a PodDisruptionBudget with what it selects. Its status is not used: that comes late, and forgets
// a victim as soon as the workload is scaled down.
type budget struct {
	name     string
	spec     *policyv1.PodDisruptionBudgetSpec
	selector labels.Selector
	pods     set[*replica]
	claims   set[*claim]
}

func (l *Ledger) recordBudget(from *policyv1.PodDisruptionBudget, exists bool) {
	s := l.space(from.Namespace)
	defer l.tidySpace(s)
	if i := slices.IndexFunc(s.budgets, func(b *budget) bool { return b.name == from.Name }); i >= 0 {
		old := s.budgets[i]
		if exists && equality.Semantic.DeepEqual(old.spec, &from.Spec) {
			return
		}
		for r := range old.pods {
			r.budgets = without(r.budgets, old)
		}
		for c := range old.claims {
			c.budgets = without(c.budgets, old)
		}
		s.budgets = without(s.budgets, old)
	}
	selector, err := metav1.LabelSelectorAsSelector(from.Spec.Selector)
	if !exists || err != nil { // an API server stores no malformed selector
		return
	}
	b := &budget{name: from.Name, spec: from.Spec.DeepCopy(), selector: selector, pods: set[*replica]{}, claims: set[*claim]{}}
	s.budgets = append(s.budgets, b)
	for _, r := range s.pods {
		b.offerPod(r)
	}
	for c := range s.claims {
		b.offerClaim(c)
	}
}

func (b *budget) offerPod(r *replica) {
	if !r.finished && b.selector.Matches(r.labels) {
		b.pods.put(r, true)
		r.budgets = append(r.budgets, b)
	}
}

func (b *budget) offerClaim(c *claim) {
	if c.Shape != nil && b.selector.Matches(c.labels()) {
		b.claims.put(c, true)
		c.budgets = append(c.budgets, b)
	}
}

// slack is how many more replicas a budget can lose, and how many ready ones. The first keeps what it requires
// from being taken before it is ready.
type slack struct{ replicas, ready int }

// slack measures against the size that workloads had before they lost anything, so that losses add up.
func (b *budget) slack() slack {
	var have slack
	expected := 0
	for c := range b.claims {
		if !c.steerable() {
			continue
		}
		expected += int(c.Replicas) + max(int(c.Lost), len(c.leaving))
		have.replicas += int(c.Replicas)
		healthy := 0
		for _, r := range c.staying {
			if r.stage == ready && slices.Contains(r.budgets, b) {
				healthy++
			}
		}
		have.ready += min(healthy, int(c.Replicas))
	}
	for r := range b.pods {
		c := r.claim()
		if c != nil && slices.Contains(c.budgets, b) {
			continue
		}
		expected++
		if r.deleted == nil && (c == nil || !slices.Contains(c.leaving, r)) {
			have.replicas++
			if r.stage == ready {
				have.ready++
			}
		}
	}
	required := b.required(expected)
	return slack{have.replicas - required, have.ready - required}
}

// required rounds percentages up, as the disruption controller does. A value that cannot be read protects every pod.
func (b *budget) required(expected int) int {
	switch {
	case b.spec.MaxUnavailable != nil:
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(b.spec.MaxUnavailable, expected, true)
		return max(0, expected-unavailable)
	case b.spec.MinAvailable != nil:
		available, err := intstr.GetScaledValueFromIntOrPercent(b.spec.MinAvailable, expected, true)
		if err != nil {
			return expected
		}
		return available
	}
	return 0
}
