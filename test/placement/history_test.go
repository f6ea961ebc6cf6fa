package placement

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// The checks in this file replay the journal, so they hold for every moment of a scenario.

func podOf(c change, app string) (*corev1.Pod, bool) {
	pod, ok := c.object.(*corev1.Pod)
	return pod, ok && pod.Labels["app"] == app
}

func replicasOf(object client.Object) (replicas int32, isWorkload bool) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return *o.Spec.Replicas, true
	case *appsv1.StatefulSet:
		return *o.Spec.Replicas, true
	}
	return 0, false
}

func placed(p *appsapi.Placement) (sum int32) {
	for _, workload := range p.Spec.Workloads {
		for _, share := range workload.Shares {
			sum += share.Replicas
		}
	}
	return sum
}

// evictions returns the first sign of the end of each of an app's pods.
func (s *scenario) evictions(app string) (evictions []change) {
	s.Helper()
	counted := map[types.UID]bool{}
	for _, c := range s.history() {
		if pod, ok := podOf(c, app); ok && (c.gone || pod.DeletionTimestamp != nil) && !counted[pod.UID] {
			counted[pod.UID], evictions = true, append(evictions, c)
		}
	}
	return evictions
}

// hasLost checks how many of an app's pods have ever been deleted, in the whole fleet, and returns them.
func (s *scenario) hasLost(app string, want int) (victims []*corev1.Pod) {
	s.Helper()
	var names []string
	for _, c := range s.evictions(app) {
		victims, names = append(victims, c.object.(*corev1.Pod)), append(names, c.cluster.Name+"/"+c.object.GetName())
	}
	if len(victims) != want {
		s.Fatalf("%s lost the pods %v, want %d", app, names, want)
	}
	return victims
}

// neverNominated checks that no Subscription has ever set out to preempt.
func (s *scenario) neverNominated() {
	s.Helper()
	for _, c := range s.history() {
		if p, ok := c.object.(*appsapi.Placement); ok && len(p.Spec.Nominations) > 0 {
			s.Fatalf("%s had the nominations %+v", p.Name, p.Spec.Nominations)
		}
	}
}

// neverUnschedulable checks that the members' schedulers found a node for every pod at the first attempt.
func (s *scenario) neverUnschedulable() {
	s.Helper()
	for _, c := range s.history() {
		if pod, ok := c.object.(*corev1.Pod); ok {
			for _, condition := range pod.Status.Conditions {
				if condition.Reason == corev1.PodReasonUnschedulable {
					s.Fatalf("%s in %s was unschedulable: %s", pod.Name, c.cluster.Name, condition.Message)
				}
			}
		}
	}
}

// neverDipped checks that the fleet has had that many ready pods of an app ever since it first had them.
func (s *scenario) neverDipped(app string, total int) {
	s.Helper()
	ready, reached := map[types.UID]string{}, false
	for _, c := range s.history() {
		pod, ok := podOf(c, app)
		if !ok {
			continue
		}
		if ready[pod.UID] = c.cluster.Name; c.gone || !isReady(pod) {
			delete(ready, pod.UID)
		}
		if reached && len(ready) < total {
			s.Fatalf("when %s in %s ended, %s had ready pods only in %v, want %d", pod.Name, c.cluster.Name, app, slices.Sorted(maps.Values(ready)), total)
		}
		reached = len(ready) >= total
	}
	if !reached {
		s.Fatalf("%s never had %d ready pods", app, total)
	}
}

// peaked checks the highest replica count that each member has ever seen.
func (s *scenario) peaked(app string, want counts) {
	s.Helper()
	var got counts
	for _, c := range s.history() {
		if replicas, ok := replicasOf(c.object); ok && c.object.GetName() == app {
			i := slices.Index(s.Members, c.cluster)
			got[i] = max(got[i], replicas)
		}
	}
	if got != want {
		s.Fatalf("at their highest the members had %v replicas of %s, want %v", got, app, want)
	}
}

// first returns the revision of the first change to a T of that name for which the condition holds.
func first[T client.Object](s *scenario, history []change, what, name string, holds func(T) bool) int {
	s.Helper()
	for _, c := range history {
		if object, ok := c.object.(T); ok && object.GetName() == name && holds(object) {
			return c.revision
		}
	}
	s.Fatalf("it never happened that %s", what)
	return 0
}

// checkInvariants ends every scenario: a member only ever sees a count that its Description has held as its share,
// and every version of a Placement adds up.
func (s *scenario) checkInvariants() {
	s.Helper()
	type workload struct{ clusterNamespace, name string }
	shares := map[workload][]int32{}
	for _, c := range s.history() {
		switch object := c.object.(type) {
		case *appsapi.Description:
			for _, share := range object.Spec.Shares {
				key := workload{object.Namespace, share.Name}
				shares[key] = slices.Compact(append(shares[key], share.Replicas))
			}
		case *appsapi.Placement:
			var owed int32
			for _, w := range object.Spec.Workloads {
				owed += w.Replicas - w.Unplaced
			}
			if placed(object) != owed {
				s.Fatalf("the Placement %s did not add up: %+v", object.Name, object.Spec.Workloads)
			}
		}
		held := shares[workload{c.cluster.Namespace, c.object.GetName()}]
		if replicas, ok := replicasOf(c.object); ok && !slices.Contains(held, replicas) {
			s.Fatalf("%s saw %d replicas of %s, when its shares so far were %v", c.cluster.Name, replicas, c.object.GetName(), held)
		}
	}
}
