package scheduler

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-fleet/atoll/internal/pods"
)

// maxSteps ends a pass, so that a long queue does not keep a newcomer of higher priority waiting.
const maxSteps = 64

// state is what a pass decides from. None of it is changed.
type state struct {
	nodes      []*corev1.Node
	pods       []*corev1.Pod
	namespaces []*corev1.Namespace
	budgets    []*policyv1.PodDisruptionBudget
	// queue has the pods to place, in order.
	queue []*corev1.Pod
	// siblings selects the pods from which a pod is spread by default, or is nil.
	siblings func(*corev1.Pod) labels.Selector
}

// step is what to write for one pod of the queue.
type step struct {
	pod *corev1.Pod
	// bindTo is set for a pod that fits, and then nothing else is.
	bindTo string
	// status is nil if the pod's status says it all already.
	status *corev1.PodStatus
	// outranked lose their nominated node.
	outranked []change
	victims   []change
}

// change is a pod with its new status, or with nil if that stays as it is.
type change struct {
	pod    *corev1.Pod
	status *corev1.PodStatus
}

// plan returns the steps that are due, each of which counts on those before it. A preemption is the last:
// its victims' controllers and budgets bear on the next decision.
func plan(s *state, now metav1.Time) (steps []step) {
	cluster := s.cluster()
	for _, pod := range s.queue {
		decision := cluster.Decide(pod, pods.Options{DefaultSpread: s.siblings(pod)})
		switch decision.Outcome {
		case pods.Scheduled:
			cluster.Commit(pod, decision)
			steps = append(steps, step{pod: pod, bindTo: decision.Node})
		case pods.Preempts:
			if preemption := s.preempt(pod, &decision, now); preemption.writes() {
				return append(steps, preemption)
			}
		case pods.Unschedulable:
			cluster.Commit(pod, decision)
			if status := pending(pod, &decision, now); status != nil {
				steps = append(steps, step{pod: pod, status: status})
			}
		}
		if len(steps) == maxSteps {
			break
		}
	}
	return steps
}

func (s *step) writes() bool { return s.status != nil || len(s.outranked)+len(s.victims) > 0 }

func (s *state) cluster() *pods.Cluster {
	cluster := pods.NewCluster()
	for _, node := range s.nodes {
		cluster.SetNode(node)
	}
	for _, namespace := range s.namespaces {
		cluster.SetNamespace(namespace)
	}
	for _, budget := range s.budgets {
		cluster.SetBudget(budget)
	}
	for _, pod := range s.pods {
		// A nominated pod that is being deleted will never take its place.
		if pod.Spec.NodeName != "" || pod.DeletionTimestamp == nil {
			cluster.SetPod(pod)
		}
	}
	return cluster
}

// pending returns the status of a pod that is not bound now, or nil if it has that status.
func pending(pod *corev1.Pod, decision *pods.Decision, now metav1.Time) *corev1.PodStatus {
	status := pod.Status
	old := pods.Condition(&status, corev1.PodScheduled)
	condition := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: decision.Reason}
	gated := len(pod.Spec.SchedulingGates) > 0
	if gated {
		condition.Reason = corev1.PodReasonSchedulingGated
	}
	if (gated || decision.Waiting) && old.Reason == condition.Reason {
		return nil // what it says still holds
	}
	if decision.Outcome == pods.Preempts || len(decision.ClearedNominations) > 0 {
		status.NominatedNodeName = decision.Node
	}
	if !pods.SetCondition(&status, condition, now) && status.NominatedNodeName == pod.Status.NominatedNodeName {
		return nil
	}
	return &status
}

func (s *state) preempt(pod *corev1.Pod, decision *pods.Decision, now metav1.Time) step {
	result := step{pod: pod, status: pending(pod, decision, now)}
	for _, key := range decision.ClearedNominations {
		namespace, name, _ := strings.Cut(key, "/")
		lower := s.pod(namespace, name)
		status := lower.Status
		status.NominatedNodeName = ""
		result.outranked = append(result.outranked, change{lower, &status})
	}
	for _, v := range decision.Victims {
		victim := s.pod(v.Namespace, v.Name)
		status := victim.Status
		if pods.SetCondition(&status, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler,
			Message: "the simulated scheduler needs its room for a pod of higher priority",
		}, now) {
			result.victims = append(result.victims, change{victim, &status})
		} else if !v.Terminating {
			result.victims = append(result.victims, change{pod: victim})
		}
	}
	return result
}

// pod returns one that a decision has named.
func (s *state) pod(namespace, name string) *corev1.Pod {
	for _, pod := range s.pods {
		if pod.Name == name && pod.Namespace == namespace {
			return pod
		}
	}
	panic("the decision names a pod that it was not given: " + namespace + "/" + name)
}
