package hub

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// writeObservation saves the status that the object now holds, and announces what is new in it.
func writeObservation(ctx context.Context, c client.Client, recorder events.EventRecorder, object client.Object, before, after appsapi.Observation) error {
	if err := c.Status().Update(ctx, object); err != nil {
		return goneIsOvertaken(err)
	}
	announce(recorder, object, before, after)
	awaitCache(ctx, c, []client.Object{object}, nil)
	return nil
}

// announce records an Event when an object's Ready condition takes a reason that somebody should know of.
func announce(recorder events.EventRecorder, object client.Object, before, after appsapi.Observation) {
	was, is := meta.FindStatusCondition(before.Conditions, appsapi.ConditionReady), meta.FindStatusCondition(after.Conditions, appsapi.ConditionReady)
	if was != nil && was.Reason == is.Reason {
		return
	}
	switch is.Reason {
	case appsapi.ReasonReady, appsapi.ReasonProgressing, appsapi.ReasonPending, appsapi.ReasonRemoving, appsapi.ReasonApplyUnfinished, appsapi.ReasonScheduling, appsapi.ReasonFetchingChart:
		// Every ordinary change passes through these.
	case appsapi.ReasonSuspended, appsapi.ReasonHeld:
		recorder.Eventf(object, nil, corev1.EventTypeNormal, is.Reason, "Report", "%s", is.Message)
	default:
		if is.Status == metav1.ConditionFalse || is.Reason == appsapi.ReasonConflict {
			recorder.Eventf(object, nil, corev1.EventTypeWarning, is.Reason, "Report", "%s", is.Message)
		}
	}
}

// announceSteps records one Event for each kind of step, however many clusters took it.
func announceSteps(recorder events.EventRecorder, sub *appsapi.Subscription, steps []*release.Step) {
	var removed, kept []*release.Step
	moved := map[int64][]*release.Step{}
	for _, step := range steps {
		switch {
		case step.Action == release.Move:
			moved[step.Target.Revision] = append(moved[step.Target.Revision], step)
		case step.Action == release.Remove:
			removed = append(removed, step)
		case step.Action == release.Forget && step.Description.Status.KeptObjects > 0:
			kept = append(kept, step)
		}
	}
	where := func(steps []*release.Step) string {
		if len(steps) == 1 && steps[0].Cluster.Name != "" {
			return "cluster " + steps[0].Cluster.Name
		}
		return phrase.Count(len(steps), "cluster")
	}
	for revision, steps := range moved {
		recorder.Eventf(sub, nil, corev1.EventTypeNormal, "Released", "Release", "revision %d released to %s: %s", revision, where(steps), steps[0].Cause)
	}
	if len(removed) > 0 {
		recorder.Eventf(sub, nil, corev1.EventTypeNormal, appsapi.ReasonRemoving, "Remove", "removing from %s", where(removed))
	}
	if len(kept) > 0 {
		recorder.Eventf(sub, nil, corev1.EventTypeNormal, appsapi.ReasonKept, "Remove", "%s", condition.Clip(where(kept)+" "+release.Kept(&kept[0].Description.Status)))
	}
}

// announceRollout records the steps of a rollout that the Ready condition passes over.
func announceRollout(recorder events.EventRecorder, sub *appsapi.Subscription, before *appsapi.RolloutStatus) {
	after := sub.Status.Rollout
	if after == nil {
		return
	}
	if before == nil || before.ID != after.ID {
		before = &appsapi.RolloutStatus{}
	}
	for _, stage := range after.Stages {
		if stage.Since != nil && rollout.Stage(before, stage.Name).Since == nil {
			recorder.Eventf(sub, nil, corev1.EventTypeNormal, "StageStarted", "RollOut", "revision %d goes to stage %s, %s", after.Revision, stage.Name, phrase.Count(stage.Clusters, "cluster"))
		}
	}
	if before.Phase == appsapi.RolloutProgressing && after.Phase == appsapi.RolloutCompleted {
		recorder.Eventf(sub, nil, corev1.EventTypeNormal, "RolloutCompleted", "RollOut", "revision %d passed every stage", after.Revision)
	}
}

// announcePlacement records preemptions, on both of their sides, and failovers.
func announcePlacement(recorder events.EventRecorder, sub *appsapi.Subscription, before *appsapi.SubscriptionStatus) {
	for _, kind := range []string{appsapi.ConditionPreempting, appsapi.ConditionPreempted} {
		was, is := meta.FindStatusCondition(before.Conditions, kind), meta.FindStatusCondition(sub.Status.Conditions, kind)
		if is == nil || was != nil && was.Message == is.Message {
			continue
		}
		// A victim that finds room at once is never True, and was preempted all the same.
		reason, eventType := is.Reason, corev1.EventTypeWarning
		if reason == appsapi.ReasonPlaced && (was == nil || was.Status != metav1.ConditionTrue) {
			reason = kind
		}
		if reason == appsapi.ReasonPlaced || reason == appsapi.ReasonPreempting {
			eventType = corev1.EventTypeNormal
		}
		recorder.Eventf(sub, nil, eventType, reason, kind, "%s", is.Message)
	}
	for _, cluster := range sub.Status.Clusters {
		known := func(c appsapi.ClusterStatus) bool { return c.Name == cluster.Name && c.State == cluster.State }
		if cluster.State == appsapi.StateFailedOver && !slices.ContainsFunc(before.Clusters, known) {
			recorder.Eventf(sub, nil, corev1.EventTypeWarning, appsapi.ReasonFailedOver, "Schedule", "%s", condition.Clip(cluster.Name+": "+cluster.Message))
		}
	}
}

// announceWithdrawals records why replicas left a cluster that would not schedule them. Once they run elsewhere, no status does.
func announceWithdrawals(recorder events.EventRecorder, sub *appsapi.Subscription, before, after *appsapi.Placement) {
	if before == nil {
		return // it had no replicas to withdraw
	}
	for _, w := range after.Spec.Workloads {
		var known []appsapi.AvoidedCluster
		if i := slices.IndexFunc(before.Spec.Workloads, func(was appsapi.PlacedWorkload) bool { return was.ObjectRef == w.ObjectRef }); i >= 0 {
			known = before.Spec.Workloads[i].Avoided
		}
		for _, avoided := range w.Avoided {
			if slices.ContainsFunc(known, func(was appsapi.AvoidedCluster) bool {
				return was.Cluster == avoided.Cluster && was.Times == avoided.Times
			}) {
				continue
			}
			message := fmt.Sprintf("replicas of %s stayed unschedulable in %s, so they leave its share, and it gets no more until %s: %s",
				w.ObjectRef, avoided.Cluster, avoided.Until.UTC().Format(time.RFC3339), avoided.Message)
			recorder.Eventf(sub, nil, corev1.EventTypeWarning, appsapi.ReasonUnschedulable, "Schedule", "%s", condition.Clip(message))
		}
	}
}
