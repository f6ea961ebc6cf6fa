package release

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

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
		status.UnreachableClusters += one(s.State == appsapi.StateUnreachable || s.State == appsapi.StateFailedOver)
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

// verdict gives the Ready condition's reason and message. Standings are sorted by urgency.
func verdict(in *Input, plan *Plan, status *appsapi.SubscriptionStatus, standings []standing) (reason, message string) {
	ref := fleet.RefTo(in.Subscription)
	worst := appsapi.ReasonReady
	if len(standings) > 0 {
		worst = standings[0].reason
	}
	switch awaiting := plan.Removal.Awaiting; {
	case plan.Block != Block{}:
		return plan.Block.Reason, plan.Block.Message
	case awaiting != nil:
		return appsapi.ReasonAwaitingApproval, fmt.Sprintf("%s would lose this Subscription (%s); undo the change of selectors or labels, or approve it with %s",
			phrase.Count(awaiting.Count, "cluster"), some(awaiting.Clusters, int(awaiting.Count)), Command("promote", ref))
	case plan.Division.waits:
		return appsapi.ReasonScheduling, "its replicas are being divided"
	case status.UnplacedReplicas > 0 && !plan.Division.nowhere && worst != appsapi.ReasonRenderFailed:
		return appsapi.ReasonUnplaced, describeUnplaced(plan.Division.Workloads)
	case speaksForItself(plan, standings):
		return rolloutVerdict(in, plan, status)
	case worst == appsapi.ReasonHeld:
		return appsapi.ReasonHeld, fmt.Sprintf("a rollback holds %s, and no change reaches them until %s", phrase.Count(status.HeldClusters, "cluster"), Command("resume", ref))
	case worst != appsapi.ReasonReady && worst != appsapi.ReasonFailedOver:
		return worst, describeWorst(standings)
	case in.Subscription.DeletionTimestamp != nil:
		return appsapi.ReasonRemoving, "removed from every cluster"
	case len(standings) == 0 && plan.Division.Demand != nil && !plan.Division.nowhere:
		return appsapi.ReasonReady, "there are no replicas to place, so no cluster is chosen"
	case len(standings) == 0:
		return appsapi.ReasonNoClusters, whyNoClusters(plan)
	}
	return appsapi.ReasonReady, describeReady(ref, status) + in.staleRanges()
}

// describeWorst quotes the first cluster, and names the others that give the same reason.
func describeWorst(standings []standing) string {
	worst := standings[0]
	var alike []string
	for _, s := range standings[1:] {
		if s.reason == worst.reason {
			alike = append(alike, s.Name)
		}
	}
	message := worst.Name + ": " + worst.Message
	if len(alike) > 0 {
		message += " (also " + some(alike, len(alike)) + ")"
	}
	return message
}

func describeReady(ref appsapi.SubscriptionRef, status *appsapi.SubscriptionStatus) string {
	message := phrase.Count(status.CompletedReleases, MemberNoun(status)) + " current and healthy"
	if lost := status.DesiredReleases - status.CompletedReleases; lost > 0 {
		message += fmt.Sprintf("; %d unreachable and failed over", lost)
	}
	if status.PendingClusters > 0 {
		message += fmt.Sprintf("; overrides are pending for %d, until the next change or %s", status.PendingClusters, Command("sync", ref))
	}
	return message
}

func whyNoClusters(plan *Plan) string {
	if len(plan.Barred) > 0 {
		return "no selected cluster is eligible (" + some(plan.Barred, len(plan.Barred)) + "); remove the taints, or add spec.clusterTolerations"
	}
	return "spec.subscribers selects no cluster; compare it with the labels that 'atoll clusters' shows"
}
