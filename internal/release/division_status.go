package release

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

func listed[T any](all []T) []T { return slices.Clone(all[:min(len(all), appsapi.MaxListedClusters)]) }

func describeDivision(status *appsapi.SubscriptionStatus, plan *Plan) {
	d := &plan.Division
	workloads := d.Workloads
	if d.Placement != nil {
		status.Priority = new(d.Placement.Priority)
		for _, n := range listed(d.Placement.Nominations) {
			status.NominatedClusters = append(status.NominatedClusters, appsapi.NominatedCluster{
				Name: n.Cluster, ID: n.ID, Workload: n.Workload, Replicas: n.Replicas, Victims: victimsOf(n),
			})
		}
		if d.goals == nil { // the last decision stands until there is another
			for _, placed := range d.Placement.Workloads {
				workloads = append(workloads, placed.WorkloadStatus)
			}
		}
	}
	status.Workloads, status.NotChosen = listed(workloads), listed(plan.NotChosen)
	for _, w := range workloads {
		status.UnplacedReplicas += w.Unplaced
	}
}

func victimsOf(nominations ...appsapi.Nomination) (names []string) {
	for _, n := range nominations {
		for _, victim := range n.Victims {
			names = append(names, victim.Subscription.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func describeUnplaced(workloads []appsapi.WorkloadStatus) string {
	short := slices.DeleteFunc(slices.Clone(workloads), func(w appsapi.WorkloadStatus) bool { return w.Unplaced == 0 })
	if len(short) == 0 {
		return "some replicas are unplaced"
	}
	return fmt.Sprintf("%d of %s of %s unplaced%s: %s", short[0].Unplaced, phrase.Count(short[0].Replicas, "replica"), short[0].ObjectRef, andMore(len(short)-1, "workload"), short[0].Shortfall)
}

func sumShares(step *Step) *int32 {
	if len(step.Shares) == 0 || !step.Placed() || step.Action == Remove {
		return nil
	}
	var sum int32
	for _, share := range step.Shares {
		sum += share.Replicas
	}
	return &sum
}

func shareNote(step *Step) string {
	switch {
	case step.lingers:
		return "it keeps replicas until those that replace them are ready"
	case step.FailedOver != "":
		return "its replicas failed over, and come back with 'atoll rebalance'"
	default:
		return ""
	}
}

// preemptionConditions name the other side of a preemption, and go on doing so once it is over.
func preemptionConditions(placement *appsapi.PlacementSpec) (conditions []metav1.Condition) {
	if placement == nil {
		return nil
	}
	if victims := victimsOf(placement.Nominations...); len(victims) > 0 {
		var clusters []string
		for _, n := range placement.Nominations {
			clusters = append(clusters, n.Cluster)
		}
		slices.Sort(clusters)
		conditions = append(conditions, condition.New(appsapi.ConditionPreempting, true, appsapi.ReasonPreempting,
			fmt.Sprintf("taking room in %s from Subscription %s", phrase.FirstFew(slices.Compact(clusters), 5), phrase.FirstFew(victims, 10))))
	} else if last := placement.LastPreemption; last != nil {
		reason, message := appsapi.ReasonPlaced, fmt.Sprintf("took room from Subscription %s at %s", some(last.Victims, len(last.Victims)), clock(last.Time))
		if last.NotBefore != nil {
			reason, message = appsapi.ReasonBackOff, fmt.Sprintf("%s and did not get it (%s in a row); it preempts nothing before %s", message, phrase.Count(last.Failures, "time"), clock(*last.NotBefore))
		}
		conditions = append(conditions, condition.New(appsapi.ConditionPreempting, false, reason, message))
	}
	if len(placement.Losses) > 0 {
		conditions = append(conditions, preempted(placement.Losses))
	}
	return conditions
}

func preempted(losses []appsapi.Loss) metav1.Condition {
	var parts []string
	var outstanding int32
	for _, loss := range slices.Backward(losses) {
		outstanding += loss.Outstanding
		parts = append(parts, fmt.Sprintf("%s of %s in %s to Subscription %s", phrase.Count(loss.Replicas, "replica"), loss.Workload, loss.Cluster, loss.To))
	}
	message := fmt.Sprintf("gave up %s, last at %s", strings.ReplaceAll(phrase.FirstFew(parts, 4), ", ", " and "), clock(losses[len(losses)-1].Time))
	if outstanding == 0 {
		return condition.New(appsapi.ConditionPreempted, false, appsapi.ReasonPlaced, message+"; all have a place again")
	}
	return condition.New(appsapi.ConditionPreempted, true, appsapi.ReasonPreempted, fmt.Sprintf("%s; %d will return when there is room", message, outstanding))
}

func clock(t metav1.Time) string { return t.UTC().Format(time.RFC3339) }
