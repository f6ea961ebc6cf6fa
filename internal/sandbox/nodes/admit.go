package nodes

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-fleet/atoll/internal/pods"
)

// A workload whose pods name a node that cannot keep them replaces each at once. These bound what that costs.
const (
	pauseAfterFailure = 30 * time.Second
	keptTurnedAway    = 32
)

// admit starts the pods that are new to the node, if they fit.
func (o *outcome) admit(lives []*life, all []*corev1.Pod) {
	arriving := slices.DeleteFunc(slices.Clone(lives), func(l *life) bool { return l.started() || l.finished() || l.pod.DeletionTimestamp != nil })
	if len(arriving) == 0 {
		return
	}
	room, free := pods.NewCluster(), podAddresses(all)
	room.SetNode(o.node)
	for _, l := range lives {
		if l.started() && !l.finished() {
			room.SetPod(l.pod)
		}
	}
	failedAt := lastTurnedAway(lives)
	for _, l := range arriving {
		if last, ok := failedAt[controllerOf(l.pod)]; ok && !l.due(last.Add(pauseAfterFailure)) {
			continue
		}
		if decision := room.Decide(l.pod, pods.Options{}); decision.Rejection != "" {
			l.fail(0, decision.Rejection, "The simulated node rejected the pod: "+pods.Obstacles(decision.Failures))
			continue
		}
		room.SetPod(l.pod)
		l.begin(internalIP(o.node), free)
		l.run()
	}
}

// turnedAway returns when the node rejected or evicted a pod, if its stored status says so.
func turnedAway(pod *corev1.Pod) (at time.Time, ok bool) {
	rejected := pod.Status.StartTime == nil && pod.Status.Reason != ""
	return pods.Condition(&pod.Status, corev1.PodReadyToStartContainers).LastTransitionTime.Time,
		pod.Status.Phase == corev1.PodFailed && (rejected || pod.Status.Reason == reasonEvicted)
}

func controllerOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return ""
}

func lastTurnedAway(lives []*life) map[types.UID]time.Time {
	last := map[types.UID]time.Time{}
	for _, l := range lives {
		if at, ok := turnedAway(l.pod); ok && at.After(last[controllerOf(l.pod)]) {
			last[controllerOf(l.pod)] = at
		}
	}
	delete(last, "")
	return last
}

// prune removes the oldest of the pods that the node has turned away.
func prune(lives []*life) {
	failed := slices.DeleteFunc(slices.Clone(lives), func(l *life) bool {
		_, ok := turnedAway(l.pod)
		return !ok || l.pod.DeletionTimestamp != nil
	})
	slices.SortStableFunc(failed, func(a, b *life) int {
		first, _ := turnedAway(a.pod)
		second, _ := turnedAway(b.pod)
		return first.Compare(second)
	})
	for _, l := range failed[:max(0, len(failed)-keptTurnedAway)] {
		l.remove = atOnce
	}
}
