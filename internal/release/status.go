package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fleet"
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

// Summarize works out a Subscription's status. Refused says, by namespace, why the hub could not write a Description.
func Summarize(in *Input, plan *Plan, refused map[string]string) appsapi.SubscriptionStatus {
	sub := in.Subscription
	status := appsapi.SubscriptionStatus{ObservedInputs: in.Fingerprint(), Revision: in.NewestRevision(), AwaitingRemoval: plan.Removal.Awaiting, Rollout: plan.Rollout}
	var standings []standing
	var reached fleetTally
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if step.Action == Forget {
			continue
		}
		s := stand(plan, step, refused[step.Cluster.Namespace])
		standings = append(standings, s)
		reached.count(step, &s.ClusterStatus)
		if step.Eligible {
			if status.DesiredReleases++; status.DesiredReleases <= appsapi.MaxListedClusters {
				status.BindingClusters = append(status.BindingClusters, step.Cluster.Namespace+"/"+step.Cluster.Name)
			}
		}
		status.CompletedReleases += one(s.State == appsapi.StateReady)
		status.FailedClusters += one(s.State == appsapi.StateFailed)
		status.HeldClusters += one(s.Held)
		status.PendingClusters += one(len(s.Pending) > 0)
	}
	slices.SortStableFunc(standings, func(a, b standing) int {
		return cmp.Or(slices.Index(urgency, a.reason)-slices.Index(urgency, b.reason), len(b.Pending)-len(a.Pending))
	})
	for _, s := range standings[:min(len(standings), appsapi.MaxListedClusters)] {
		status.Clusters = append(status.Clusters, s.ClusterStatus)
	}
	slices.SortFunc(status.Clusters, func(a, b appsapi.ClusterStatus) int { return cmp.Compare(a.Name, b.Name) })
	status.OmittedClusters = int32(len(standings) - len(status.Clusters))

	status.Fleet = reached.result()
	describeDivision(&status, plan)

	reason, message := verdict(in, plan, &status, standings)
	conditions := []metav1.Condition{condition.New(appsapi.ConditionReady, reason == appsapi.ReasonReady, reason, message)}
	if kind := outlook(reason); kind != "" {
		conditions = append(conditions, condition.New(kind, true, reason, message))
	}
	conditions = append(conditions, preemptionConditions(plan.Division.Placement)...)
	conditions = append(conditions, condition.Unsupported(append(fleet.UnsupportedInSubscription(&sub.Spec), plan.Division.remarks...))...)
	status.Observation = condition.Observe(sub.Status.Observation, sub.Generation, in.Now, conditions...)
	return status
}

func one(counts bool) int32 {
	if counts {
		return 1
	}
	return 0
}

// outlook returns the condition that says whether waiting can help.
func outlook(reason string) string {
	switch reason {
	case appsapi.ReasonReady:
		return ""
	case appsapi.ReasonProgressing, appsapi.ReasonRemoving, appsapi.ReasonUnreachable, appsapi.ReasonDeliveryFailed, appsapi.ReasonApplyUnfinished,
		appsapi.ReasonScheduling, appsapi.ReasonUnplaced, appsapi.ReasonFetchingChart:
		return appsapi.ConditionReconciling
	default:
		return appsapi.ConditionStalled
	}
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
		if message = cmp.Or(step.Barred, "no longer selected"); step.lingers {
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

// verdict gives the Ready condition's reason and message. Standings are sorted by urgency.
func verdict(in *Input, plan *Plan, status *appsapi.SubscriptionStatus, standings []standing) (reason, message string) {
	ref := fleet.RefTo(in.Subscription)
	switch awaiting := plan.Removal.Awaiting; {
	case plan.Block != Block{}:
		return plan.Block.Reason, plan.Block.Message
	case awaiting != nil:
		return appsapi.ReasonAwaitingApproval, fmt.Sprintf("%s would lose this Subscription (%s); undo the change of selectors or labels, or approve it with %s",
			Count(awaiting.Count, "cluster"), some(awaiting.Clusters, int(awaiting.Count)), Command("promote", ref))
	case plan.Division.waits:
		return appsapi.ReasonScheduling, "its replicas are being divided"
	case status.UnplacedReplicas > 0 && !plan.Division.nowhere && (len(standings) == 0 || standings[0].reason != appsapi.ReasonRenderFailed):
		return appsapi.ReasonUnplaced, describeUnplaced(plan.Division.Workloads)
	case speaksForItself(plan, standings):
		return rolloutVerdict(in, plan, status)
	case len(standings) > 0 && standings[0].reason == appsapi.ReasonHeld:
		return appsapi.ReasonHeld, fmt.Sprintf("a rollback holds %s, and no change reaches them until %s", Count(status.HeldClusters, "cluster"), Command("resume", ref))
	case len(standings) > 0 && standings[0].reason != appsapi.ReasonReady && standings[0].reason != appsapi.ReasonFailedOver:
		worst := standings[0]
		var alike []string
		for _, s := range standings[1:] {
			if s.reason == worst.reason {
				alike = append(alike, s.Name)
			}
		}
		if message = worst.Name + ": " + worst.Message; len(alike) > 0 {
			message += " (also " + some(alike, len(alike)) + ")"
		}
		return worst.reason, message
	case in.Subscription.DeletionTimestamp != nil:
		return appsapi.ReasonRemoving, "removed from every cluster"
	case len(standings) == 0 && plan.Division.Demand != nil && !plan.Division.nowhere:
		return appsapi.ReasonReady, "there are no replicas to place, so no cluster is chosen"
	case len(standings) == 0:
		return appsapi.ReasonNoClusters, whyNoClusters(plan)
	}
	message = Count(status.CompletedReleases, MemberNoun(status)) + " current and healthy"
	if lost := status.DesiredReleases - status.CompletedReleases; lost > 0 {
		message += fmt.Sprintf("; %d unreachable and failed over", lost)
	}
	if status.PendingClusters > 0 {
		message += fmt.Sprintf("; overrides are pending for %d, until the next change or %s", status.PendingClusters, Command("sync", ref))
	}
	return appsapi.ReasonReady, message + in.staleRanges()
}

func whyNoClusters(plan *Plan) string {
	if len(plan.Barred) > 0 {
		return "no selected cluster is eligible (" + some(plan.Barred, len(plan.Barred)) + "); remove the taints, or add spec.clusterTolerations"
	}
	return "spec.subscribers selects no cluster; compare it with the labels that 'atoll clusters' shows"
}
