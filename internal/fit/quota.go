package fit

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/pods"
)

// quota is what a ResourceQuota says of pods. Its status is not used: that comes late, and knows nothing of claims.
type quota struct {
	name   string
	bounds []bound
	scopes []corev1.ScopedResourceSelectorRequirement
}

type bound struct {
	amount
	written corev1.ResourceName
}

func quotaOf(from *corev1.ResourceQuota) *quota {
	q := &quota{name: from.Name}
	for _, written := range slices.Sorted(maps.Keys(from.Spec.Hard)) {
		if m, ok := measureOf(written); ok {
			q.bounds = append(q.bounds, bound{amount{m, pods.AmountOf(m.name, from.Spec.Hard[written])}, written})
		}
	}
	for _, name := range from.Spec.Scopes {
		q.scopes = append(q.scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if from.Spec.ScopeSelector != nil {
		q.scopes = append(q.scopes, from.Spec.ScopeSelector.DeepCopy().MatchExpressions...)
	}
	return q
}

// measureOf reads a key of spec.hard. Kubernetes bounds an extended resource only by its name after "requests.".
func measureOf(written corev1.ResourceName) (_ measure, ofPods bool) {
	if name, ok := strings.CutPrefix(string(written), corev1.DefaultResourceRequestsPrefix); ok {
		return measure{name: corev1.ResourceName(name)}, true
	}
	name, limit := strings.CutPrefix(string(written), "limits.")
	m := measure{corev1.ResourceName(name), limit}
	return m, m.name == corev1.ResourceCPU || m.name == corev1.ResourceMemory || m.name == corev1.ResourceEphemeralStorage ||
		m == livePods || m == storedPods || strings.HasPrefix(string(written), corev1.ResourceHugePagesPrefix)
}

func (l *Ledger) recordQuota(from *corev1.ResourceQuota, exists bool) {
	s, q := l.space(from.Namespace), quotaOf(from)
	if exists && slices.ContainsFunc(s.quotas, func(old *quota) bool { return reflect.DeepEqual(old, q) }) {
		return // only its status has changed
	}
	s.quotas = place(s.quotas, q, exists, func(q *quota) string { return q.name })
	l.uproot(maps.Keys(s.claims))
	l.tidySpace(s)
}

func (q *quota) covers(s scope) bool {
	for i := range q.scopes {
		if !s.matches(&q.scopes[i]) {
			return false
		}
	}
	return true
}

func (s scope) matches(r *corev1.ScopedResourceSelectorRequirement) bool {
	switch r.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return s.deadline
	case corev1.ResourceQuotaScopeNotTerminating:
		return !s.deadline
	case corev1.ResourceQuotaScopeBestEffort:
		return s.bestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !s.bestEffort
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return s.crossNamespace
	case corev1.ResourceQuotaScopePriorityClass:
		switch listed := s.class != "" && slices.Contains(r.Values, s.class); r.Operator {
		case corev1.ScopeSelectorOpIn:
			return listed
		case corev1.ScopeSelectorOpNotIn:
			return !listed
		case corev1.ScopeSelectorOpExists:
			return s.class != ""
		case corev1.ScopeSelectorOpDoesNotExist:
			return s.class == ""
		}
	}
	return false
}

// allowance is how many more replicas the quotas admit, and the bound that admits fewest.
type allowance struct {
	replicas int
	quota    *quota
	bound    *bound
	used     int64
	unstated bool
}

func (l *Ledger) allowance(m *model) allowance {
	least := allowance{replicas: math.MaxInt32}
	var present []*quota
	var used []usage
	if s := l.spaces[m.namespace]; s != nil {
		present, used = s.quotas, s.used
	}
	for _, q := range m.quotas {
		least.tighten(q, m, used)
	}
	for _, q := range present {
		if !slices.ContainsFunc(m.quotas, func(shipped *quota) bool { return shipped.name == q.name }) {
			least.tighten(q, m, used)
		}
	}
	return least
}

func (a *allowance) tighten(q *quota, m *model, used []usage) {
	if !q.covers(m.usage.scope) {
		return
	}
	for i := range q.bounds {
		b := &q.bounds[i]
		if !a.unstated && slices.Contains(m.unstated, b.measure) {
			*a = allowance{quota: q, bound: b, unstated: true}
		}
		each := m.usage.of(b.measure)
		if each <= 0 {
			continue
		}
		var sum int64
		for _, u := range used {
			if q.covers(u.scope) {
				sum += u.of(b.measure)
			}
		}
		if replicas := max(0, b.value-sum) / each; replicas < int64(a.replicas) {
			*a = allowance{replicas: int(replicas), quota: q, bound: b, used: sum}
		}
	}
}

// relief is how much a replica's going would free under the bound.
func (a *allowance) relief(r *replica) int64 {
	if a.unstated || !r.charged || !a.quota.covers(r.usage.scope) {
		return 0
	}
	return r.usage.of(a.bound.measure)
}

// why explains the refusal of the replica that follows so many more.
func (a *allowance) why(m *model, more int) string {
	if a.unstated {
		return fmt.Sprintf("ResourceQuota %s/%s bounds %s, so every container must state it", m.namespace, a.quota.name, a.bound.written)
	}
	each := m.usage.of(a.bound.measure)
	text := func(value int64) string { return new(pods.QuantityOf(a.bound.name, value)).String() }
	return fmt.Sprintf("ResourceQuota %s/%s would be exceeded: of %s %s, %s is taken, and a replica needs %s",
		m.namespace, a.quota.name, text(a.bound.value), a.bound.written, text(a.used+int64(more)*each), text(each))
}
