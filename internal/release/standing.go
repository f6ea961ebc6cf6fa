package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
)

const maxListedChanges = 10

// standing is a cluster's status, with the reason that it would give the Subscription.
type standing struct {
	appsapi.ClusterStatus
	reason string
}

// reasonTurn is that of a healthy cluster which waits for its turn. The rollout speaks for it.
const reasonTurn = "Turn"

// urgency lists the reasons that a cluster can give, in the order in which people should hear of them.
var urgency = []string{
	appsapi.ReasonRenderFailed, appsapi.ReasonDeliveryFailed, appsapi.ReasonUnhealthy, appsapi.ReasonAwaitingApproval,
	appsapi.ReasonUnreachable, appsapi.ReasonRemoving, appsapi.ReasonProgressing, reasonTurn, appsapi.ReasonHeld, appsapi.ReasonSuspended,
	appsapi.ReasonFailedOver, appsapi.ReasonReady,
}

func stand(plan *Plan, step *Step, refusal string) standing {
	s := standing{ClusterStatus: appsapi.ClusterStatus{Name: step.Cluster.Name, Stage: step.Stage, Held: step.Hold != nil}}
	if d := step.Description; d != nil {
		s.Revision, s.Replicas, s.ReadyReplicas = d.Spec.Revision, d.Status.Replicas, d.Status.ReadyReplicas
	}
	s.Share = sumShares(step)
	if step.Placed() && step.Action != Move {
		for _, change := range step.Changes[:min(len(step.Changes), maxListedChanges)] {
			s.Pending = append(s.Pending, change.String())
		}
	}
	switch {
	case plan.Block.Reason == appsapi.ReasonSuspended:
		s.State, s.reason = appsapi.StateSuspended, appsapi.ReasonSuspended
	case refusal != "":
		s.State, s.reason, s.Message = appsapi.StateFailed, appsapi.ReasonDeliveryFailed, refusal
	case step.Eligible:
		s.State, s.reason, s.Message = standEligible(plan, step)
	default:
		s.State, s.reason, s.Message = standLeaving(plan, step)
	}
	s.Message, s.Below = condition.Clip(s.Message), below(step, s.State)
	return s
}

func standEligible(plan *Plan, step *Step) (state appsapi.ClusterState, reason, message string) {
	moving := step.Action != Stay || step.Cause != "" && step.Next == nil
	switch {
	case step.Cause != "" && step.Action != Move && step.Hold == nil && (plan.Block != Block{} || plan.Division.waits):
		return appsapi.StateWaiting, appsapi.ReasonProgressing, ""
	case step.Obstacle != "":
		return appsapi.StateFailed, appsapi.ReasonRenderFailed, step.Obstacle
	case step.lost:
		return appsapi.StateFailedOver, appsapi.ReasonFailedOver, "its replicas were moved, and are removed from it when it returns: " + step.Cluster.NotReady
	case step.Cluster.NotReady != "":
		return appsapi.StateUnreachable, appsapi.ReasonUnreachable, step.Cluster.NotReady
	case !moving && !step.Placed():
		return appsapi.StateWaiting, reasonTurn, awaitedTurn(plan, step)
	case moving || currentReport(step.Description) == nil:
		return appsapi.StateProgressing, appsapi.ReasonProgressing, "being delivered"
	}
	report := currentReport(step.Description)
	var notes []string
	state, reason = appsapi.StateReady, appsapi.ReasonReady
	switch {
	case report.Status != metav1.ConditionTrue:
		state, reason, notes = appsapi.StateProgressing, appsapi.ReasonProgressing, []string{report.Message}
	case step.Hold != nil:
		state, reason, notes = appsapi.StateHeld, appsapi.ReasonHeld, []string{describeHold(step.Hold)}
	case step.Next != nil:
		state, reason, notes = appsapi.StateWaiting, reasonTurn, []string{awaitedTurn(plan, step)}
	}
	if report.Reason == appsapi.ReasonDeliveryFailed || report.Reason == appsapi.ReasonUnhealthy {
		state, reason = appsapi.StateFailed, report.Reason
	}
	if failure := step.Failure(); failure != "" {
		notes = append(notes, "the pending change would fail: "+failure)
	}
	notes = append(notes, shareNote(step), retention(step), Kept(&step.Description.Status))
	return state, reason, strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
}

func standLeaving(plan *Plan, step *Step) (state appsapi.ClusterState, reason, message string) {
	if step.Placed() && step.Action != Remove {
		reason = appsapi.ReasonRemoving
		if plan.Removal.Awaiting != nil {
			reason = appsapi.ReasonAwaitingApproval
		}
		message = cmp.Or(step.Barred, "no longer selected")
		if step.lingers {
			message += "; " + shareNote(step)
		}
		return appsapi.StateDeselected, reason, message
	}
	if step.Cluster.NotReady != "" {
		message = fmt.Sprintf("awaiting the cluster, which is not ready; to stop waiting and leave the objects there, run 'atoll leave %s --force'", step.Cluster.Name)
	} else if report := currentReport(step.Description); report != nil && step.Description.Spec.Remove {
		message = report.Message
	}
	return appsapi.StateRemoving, appsapi.ReasonRemoving, cmp.Or(retention(step), message, "awaiting the member's confirmation")
}

func retention(step *Step) string {
	if len(step.Retain) == 0 {
		return ""
	}
	return fmt.Sprintf("holding %s until Subscription %s takes over", some(step.Retain, len(step.Retain)), step.RetainedFor)
}
