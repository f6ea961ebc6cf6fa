package placement

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// kubelet stands in for those of all nodes: a bound pod becomes ready, and a deleted one ends.
type kubelet struct {
	// gates maps a namespace to a gate.
	gates sync.Map
}

// gate says whether a pod may become ready or, if it is being deleted, end. It is asked again every second.
type gate func(*rig.Cluster, *corev1.Pod) bool

// sync ignores errors, since it sees every pod again within a second.
func (k *kubelet) sync(member *rig.Cluster, pod *corev1.Pod) {
	if pod.Spec.NodeName == "" || isReady(pod) {
		return
	}
	if open, found := k.gates.Load(pod.Namespace); found && !open.(gate)(member, pod) {
		return
	}
	pod = pod.DeepCopy()
	if pod.DeletionTimestamp != nil {
		_ = member.Client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
		return
	}
	now := metav1.Now()
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &now
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: now})
	_ = member.Client.Status().Update(ctx, pod)
}

func isReady(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}

func (s *scenario) setGate(open gate) (remove func()) {
	s.kubelet.gates.Store(s.ns, open)
	remove = func() { s.kubelet.gates.Delete(s.ns) }
	s.Cleanup(remove)
	return remove
}

// holdReadiness keeps new pods from becoming ready.
func (s *scenario) holdReadiness() (release func()) {
	return s.setGate(func(_ *rig.Cluster, pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// holdDeletion keeps deleted pods on their nodes.
func (s *scenario) holdDeletion() (release func()) {
	return s.setGate(func(_ *rig.Cluster, pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })
}
