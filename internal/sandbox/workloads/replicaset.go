package workloads

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// keptFailures is how many failed pods a ReplicaSet leaves to be looked at. A real cluster collects them much later.
const keptFailures = 5

func planReplicaSet(set *appsv1.ReplicaSet, pods []*corev1.Pod, now time.Time) (p plan) {
	running, available := where(pods, active), p.availability(set.Spec.MinReadySeconds, now)
	failed := where(pods, func(pod *corev1.Pod) bool { return admit.Finished(pod) && pod.DeletionTimestamp == nil })
	slices.SortStableFunc(failed, func(a, b *corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for _, pod := range failed[min(len(failed), keptFailures):] {
		p.add(remove, pod)
	}
	switch missing := int(replicas(set.Spec.Replicas)) - len(running); {
	case missing < 0:
		p.deletePods(cheapestFirst(running, available)[:-missing]...)
	case missing > 0 && p.rested(failed, now):
		p.createPods(slices.Repeat([]*corev1.Pod{newPod(set, &set.Spec.Template, nil)}, min(missing, burst))...)
	}

	next := set.DeepCopy()
	templateLabels := labels.SelectorFromValidatedSet(set.Spec.Template.Labels)
	next.Status = appsv1.ReplicaSetStatus{
		ObservedGeneration:   set.Generation,
		Replicas:             int32(len(running)),
		FullyLabeledReplicas: count(running, func(pod *corev1.Pod) bool { return templateLabels.Matches(labels.Set(pod.Labels)) }),
		ReadyReplicas:        count(running, ready),
		AvailableReplicas:    count(running, available),
		TerminatingReplicas:  ptr.To(count(pods, terminating)),
	}
	p.status = next
	p.refused = func(reason error) {
		// Each refusal names another pod, so the first one stands: a new message would be a write that brings the next attempt.
		if next.Status.Conditions = set.Status.Conditions; len(next.Status.Conditions) == 0 {
			next.Status.Conditions = []appsv1.ReplicaSetCondition{{
				Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue,
				Reason: "FailedCreate", Message: reason.Error(), LastTransitionTime: metav1.NewTime(now),
			}}
		}
	}
	return p
}

// rested slows the replacement of pods that keep failing, which a simulated node can make them do in milliseconds.
// The failed pods come newest first.
func (p *plan) rested(failed []*corev1.Pod, now time.Time) bool {
	if len(failed) < 2 {
		return true
	}
	return p.due(failed[0].CreationTimestamp.Add(time.Second<<min(len(failed), keptFailures)), now)
}

// due tells whether a time has come, and otherwise wakes the plan then.
func (p *plan) due(t, now time.Time) bool {
	if t.After(now) {
		p.wakeAt(t)
	}
	return !t.After(now)
}
