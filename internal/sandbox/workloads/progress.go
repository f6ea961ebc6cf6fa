package workloads

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// The reasons of the Progressing condition. kubectl and kstatus read the first two.
const (
	reasonRolledOut = "NewReplicaSetAvailable"
	reasonTimedOut  = "ProgressDeadlineExceeded"
	reasonRolling   = "ReplicaSetUpdated"
	reasonPaused    = "DeploymentPaused"
)

func rolledOut(d *appsv1.Deployment, status appsv1.DeploymentStatus) bool {
	desired := replicas(d.Spec.Replicas)
	return status.Replicas == desired && status.UpdatedReplicas == desired && status.AvailableReplicas == desired
}

// sumReplicaSets returns a status without conditions, and why pods cannot be made, if a ReplicaSet says so.
func sumReplicaSets(d *appsv1.Deployment, current *appsv1.ReplicaSet, sets []*appsv1.ReplicaSet) (appsv1.DeploymentStatus, *appsv1.ReplicaSetCondition) {
	status := appsv1.DeploymentStatus{ObservedGeneration: d.Generation, CollisionCount: d.Status.CollisionCount}
	var refusal *appsv1.ReplicaSetCondition
	for _, set := range sets {
		status.Replicas += set.Status.Replicas
		status.ReadyReplicas += set.Status.ReadyReplicas
		status.AvailableReplicas += set.Status.AvailableReplicas
		status.UnavailableReplicas += max(0, replicas(set.Spec.Replicas)-set.Status.AvailableReplicas)
		if len(set.Status.Conditions) > 0 && (refusal == nil || set == current) {
			refusal = &set.Status.Conditions[0]
		}
	}
	if current != nil {
		status.UpdatedReplicas = current.Status.Replicas
	}

	return status, refusal
}

func (p *plan) deploymentStatus(d *appsv1.Deployment, r *rollout, current *appsv1.ReplicaSet, sets []*appsv1.ReplicaSet, now time.Time) appsv1.DeploymentStatus {
	status, refusal := sumReplicaSets(d, current, sets)
	set := func(name appsv1.DeploymentConditionType, state corev1.ConditionStatus, reason, message string) *appsv1.DeploymentCondition {
		c, was := appsv1.DeploymentCondition{Type: name, Status: state, Reason: reason, Message: message}, deploymentCondition(d, name)
		c.LastUpdateTime, c.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
		if was.Status == state {
			c.LastTransitionTime = was.LastTransitionTime
		}
		if was.Reason == reason && was.Message == message {
			c.LastUpdateTime = was.LastUpdateTime
		}
		status.Conditions = append(status.Conditions, c)
		return &status.Conditions[len(status.Conditions)-1]
	}
	if status.AvailableReplicas >= r.desired-r.unavailable {
		set(appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Enough pods are available.")
	} else {
		set(appsv1.DeploymentAvailable, corev1.ConditionFalse, "MinimumReplicasUnavailable", "Too few pods are available.")
	}
	if refusal != nil {
		set(appsv1.DeploymentReplicaFailure, refusal.Status, refusal.Reason, refusal.Message)
	}

	deadline := ptr.Deref(d.Spec.ProgressDeadlineSeconds, 600)
	switch {
	case deadline == math.MaxInt32: // means none
		return status
	case d.Spec.Paused:
		set(appsv1.DeploymentProgressing, corev1.ConditionUnknown, reasonPaused, "The Deployment is paused.")
		return status
	case current == nil:
		return status
	}
	was, subject := deploymentCondition(d, appsv1.DeploymentProgressing), "ReplicaSet "+strconv.Quote(current.Name)
	sameRollout := strings.HasPrefix(was.Message, subject)
	stalled := sameRollout && was.Reason != reasonRolledOut && !advanced(d.Status, status)
	switch {
	case rolledOut(d, status), sameRollout && was.Reason == reasonRolledOut && status.Replicas == status.UpdatedReplicas:
		set(appsv1.DeploymentProgressing, corev1.ConditionTrue, reasonRolledOut, subject+" has rolled out.")
	case stalled && (was.Reason == reasonTimedOut || p.due(was.LastUpdateTime.Add(seconds(deadline)), now)):
		set(appsv1.DeploymentProgressing, corev1.ConditionFalse, reasonTimedOut, subject+" made no progress within the deadline.")
	default:
		if c := set(appsv1.DeploymentProgressing, corev1.ConditionTrue, reasonRolling, subject+" is rolling out."); !stalled {
			c.LastUpdateTime = metav1.NewTime(now)
		}
	}
	return status
}

func advanced(was, is appsv1.DeploymentStatus) bool {
	return is.UpdatedReplicas > was.UpdatedReplicas || is.Replicas-is.UpdatedReplicas < was.Replicas-was.UpdatedReplicas ||
		is.ReadyReplicas > was.ReadyReplicas || is.AvailableReplicas > was.AvailableReplicas
}

func deploymentCondition(d *appsv1.Deployment, name appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	if i := slices.IndexFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == name }); i >= 0 {
		return d.Status.Conditions[i]
	}
	return appsv1.DeploymentCondition{}
}
