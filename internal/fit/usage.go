package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/pods/qos"
)

// measure is the requests, or the limits, of one resource.
type measure struct {
	name  corev1.ResourceName
	limit bool
}

var (
	livePods   = measure{name: corev1.ResourcePods}
	storedPods = measure{name: "count/pods"} // includes those that have ended
	cpu        = measure{name: corev1.ResourceCPU}
	memory     = measure{name: corev1.ResourceMemory}
)

type amount struct {
	measure
	value int64
}

type amounts []amount

func (a amounts) of(m measure) int64 {
	for i := range a {
		if a[i].measure == m {
			return a[i].value
		}
	}
	return 0
}

func (a *amounts) add(more amounts, times int) {
	for _, each := range more {
		i := slices.IndexFunc(*a, func(have amount) bool { return have.measure == each.measure })
		if i < 0 {
			i, *a = len(*a), append(*a, amount{measure: each.measure})
		}
		(*a)[i].value += int64(times) * each.value
	}
}

// scope is what the scopes of a quota can tell pods apart by.
type scope struct {
	class                                string
	deadline, bestEffort, crossNamespace bool
}

// usage is what pods of one scope count for in a quota.
type usage struct {
	scope
	amounts
}

func usageOf(pod *corev1.Pod) usage {
	requests := pods.Requests(pod)
	limits := resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	class, _ := qos.Class(&pod.Spec)
	u := usage{
		scope{pod.Spec.PriorityClassName, pod.Spec.ActiveDeadlineSeconds != nil, class == corev1.PodQOSBestEffort, crossesNamespaces(pod.Spec.Affinity)},
		append(make(amounts, 0, 2+len(requests)+len(limits)), amount{storedPods, 1}, amount{livePods, 1}),
	}
	for name, quantity := range requests {
		u.amounts = append(u.amounts, amount{measure{name, false}, pods.AmountOf(name, quantity)})
	}
	for name, quantity := range limits {
		u.amounts = append(u.amounts, amount{measure{name, true}, pods.AmountOf(name, quantity)})
	}
	return u
}

// ended is what remains of a pod's usage while it is stored but no longer runs.
func (u usage) ended() usage { return usage{u.scope, u.amounts[:1]} }

func crossesNamespaces(affinity *corev1.Affinity) bool {
	return slices.ContainsFunc(admit.AffinityTerms(affinity), func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	})
}

// unstatedBy returns what the pod would be refused for leaving out, if a quota bounded it. That concerns only cpu and memory.
func unstatedBy(pod *corev1.Pod) (unstated []measure) {
	if resourcehelper.IsPodLevelResourcesSet(pod) {
		return nil
	}
	for container := range admit.Containers(&pod.Spec) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			if _, stated := container.Resources.Requests[name]; !stated {
				unstated = append(unstated, measure{name, false})
			}
			if _, stated := container.Resources.Limits[name]; !stated {
				unstated = append(unstated, measure{name, true})
			}
		}
	}
	return unstated
}

// charge counts pods into the namespace's usage, or out of it.
func (s *namespace) charge(u usage, times int) {
	if times == 0 {
		return
	}
	i := slices.IndexFunc(s.used, func(have usage) bool { return have.scope == u.scope })
	if i < 0 {
		i, s.used = len(s.used), append(s.used, usage{u.scope, make(amounts, 0, len(u.amounts))})
	}
	s.used[i].add(u.amounts, times)
}
