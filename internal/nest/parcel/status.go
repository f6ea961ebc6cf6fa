package parcel

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// Followed is one of the child's Subscriptions by which a parcel is judged.
type Followed struct {
	Ref appsapi.SubscriptionRef
	// Live is nil if it does not exist.
	Live *appsapi.Subscription
}

// Judge returns an outcome for each of a parcel's objects and each followed Subscription, and counts their clusters.
// Observed says that the Subscriptions' status is known to be about this parcel, and not the one before.
func Judge(p *Parcel, followed []Followed, observed bool) ([]plan.Outcome, appsapi.Tally) {
	var outcomes []plan.Outcome
	var tally appsapi.Tally
	for _, item := range p.Items {
		if !keyOf(item).isSubscription() {
			outcomes = append(outcomes, plan.Outcome{Ref: item.Ref})
		}
	}
	if len(followed) == 0 && len(outcomes) > 0 {
		outcomes[0].Message = "is only stored, as no Subscription of the child hub uses it"
	}
	for _, f := range followed {
		outcome, counted := judge(f, observed)
		outcomes, tally = append(outcomes, outcome), fleet.AddTallies(tally, counted)
	}
	return outcomes, tally
}

func judge(f Followed, observed bool) (plan.Outcome, appsapi.Tally) {
	outcome := plan.Outcome{Ref: change.SubscriptionObject(f.Ref), State: plan.Waiting, Reason: plan.ReasonInProgress}
	outcome.Message = "the child hub has not seen the change yet; if this lasts, check that 'atoll hub' is running there"
	if f.Live == nil {
		return outcome, appsapi.Tally{}
	}
	status := &f.Live.Status
	tally, ready := fleet.TallyOf(status), meta.FindStatusCondition(status.Conditions, appsapi.ConditionReady)
	if !observed || ready == nil || status.ObservedGeneration != f.Live.Generation {
		return outcome, appsapi.Tally{Hubs: tally.Hubs, Clusters: tally.Clusters}
	}
	if ready.Status == metav1.ConditionTrue {
		return plan.Outcome{Ref: outcome.Ref}, tally
	}
	outcome.Reason, outcome.Message = ready.Reason, "in the child hub, "+ready.Message
	if allowed, lacksNoOthers := mayLeave(f.Live); lacksNoOthers && ready.Reason == appsapi.ReasonUnreachable {
		if int(status.UnreachableClusters) <= allowed {
			return plan.Outcome{Ref: outcome.Ref, Message: "has left unreachable clusters behind, as its maxUnreachable allows"}, tally
		}
		outcome.Message += fmt.Sprintf("; %d unreachable in all, and maxUnreachable allows %d", status.UnreachableClusters, allowed)
	}
	switch {
	case slices.Contains(harmful, ready.Reason):
		outcome.State = plan.Unhealthy
	case slices.Contains(refused, ready.Reason):
		outcome.State = plan.Failed
	}
	return outcome, tally
}

// mayLeave returns how many unreachable clusters a completed rollout allows, if it lacks no others.
// Among thousands some always are, and a parent that waited for them would never go on.
func mayLeave(sub *appsapi.Subscription) (allowed int, lacksNoOthers bool) {
	status := &sub.Status
	if sub.Spec.Rollout == nil || status.Rollout == nil || status.Rollout.Phase != appsapi.RolloutCompleted ||
		status.CompletedReleases == 0 || status.CompletedReleases+status.UnreachableClusters != status.DesiredReleases {
		return 0, false
	}
	strategy, err := rollout.Parse(sub.Spec.Rollout)
	if err != nil {
		return 0, false
	}
	return strategy.MayLeave(int(status.DesiredReleases)), true
}

// A harmful reason fails the parent's stage at once. Any other has until the stage's deadline, as in a member.
var (
	harmful = []string{appsapi.ReasonUnhealthy, appsapi.ReasonRolloutPaused, appsapi.ReasonRolledBack}
	refused = []string{
		appsapi.ReasonRenderFailed, appsapi.ReasonDeliveryFailed, appsapi.ReasonInvalid, appsapi.ReasonUnsupported, appsapi.ReasonFeedNotFound, appsapi.ReasonFetchFailed,
	}
)

// The least times between two reports to the parent.
const (
	verdictPause = time.Second
	countPause   = 5 * time.Second
)

// Pause is how long after the last report the next may be written. However many clusters a child has, and however
// they flap, it costs the parent a bounded number of writes, and what a rollout waits for comes first.
func Pause(last, next *appsapi.DescriptionStatus) time.Duration {
	switch {
	case last.ObservedGeneration != next.ObservedGeneration:
		return 0
	case reasonOf(last) != reasonOf(next):
		return verdictPause
	}
	return countPause
}

func reasonOf(status *appsapi.DescriptionStatus) string {
	if ready := meta.FindStatusCondition(status.Conditions, appsapi.ConditionReady); ready != nil {
		return ready.Reason
	}
	return ""
}
