package release

import (
	"fmt"
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// speaksForItself tells whether the rollout, rather than a cluster, gives the Subscription its reason.
func speaksForItself(plan *Plan, standings []standing) bool {
	status := plan.Rollout
	if !slices.ContainsFunc(plan.Steps, func(step Step) bool { return step.Eligible && step.Hold == nil }) {
		return false
	}
	if standings[0].reason == appsapi.ReasonRenderFailed && (status == nil || status.Phase == appsapi.RolloutProgressing) {
		return false // waiting for the deadline would not help
	}
	return plan.Trigger.Token != "" || status != nil && status.Phase != appsapi.RolloutCompleted || standings[0].reason == reasonTurn
}

func rolloutVerdict(in *Input, plan *Plan, subscription *appsapi.SubscriptionStatus) (reason, message string) {
	status := plan.Rollout
	switch {
	case plan.Trigger.Token != "" || status == nil:
		return appsapi.ReasonProgressing, "a rollout is starting"
	case status.Phase == appsapi.RolloutCompleted:
		return appsapi.ReasonProgressing, fmt.Sprintf("revision %d is going to the last clusters", status.Revision)
	case status.Phase == appsapi.RolloutRolledBack:
		return appsapi.ReasonRolledBack, fmt.Sprintf("revision %d is rolled back, since %s; apply a correction, or try it again with %s", status.Revision, status.Message, in.command("resume"))
	case status.Phase == appsapi.RolloutPaused:
		message = fmt.Sprintf("revision %d is paused, since %s; apply a correction, or go on with %s", status.Revision, status.Message, in.command("resume"))
		if status.CompletedRevision > 0 {
			message += ", or roll it back with " + in.command("abort")
		}
		return appsapi.ReasonRolloutPaused, message
	}
	stage := rollout.Current(status)
	switch {
	case stage == nil:
		return appsapi.ReasonProgressing, fmt.Sprintf("revision %d is starting", status.Revision)
	case stage.State == appsapi.StageAwaitingApproval:
		return appsapi.ReasonAwaitingApproval, fmt.Sprintf("revision %d waits for approval to enter stage %s; give it with %s", status.Revision, stage.Name, in.command("promote"))
	}
	reason = appsapi.ReasonProgressing
	if subscription.HeldClusters > 0 && onlyHeldAreAwaited(plan, stage) {
		reason = appsapi.ReasonHeld
	}
	return reason, fmt.Sprintf("revision %d is at stage %s: %s", status.Revision, stage.Name, stage.Message)
}

func onlyHeldAreAwaited(plan *Plan, stage *appsapi.StageStatus) bool {
	var held int32
	for i := range plan.Steps {
		held += one(plan.Steps[i].Stage == stage.Name && plan.Steps[i].Hold != nil)
	}
	return stage.State == appsapi.StageProgressing && held > 0 && stage.Healthy+held >= stage.Clusters
}

func awaitedTurn(plan *Plan, step *Step) string {
	switch status := plan.Rollout; {
	case status == nil || plan.Trigger.Token != "":
		return "waits for its stage"
	case status.Phase == appsapi.RolloutRolledBack:
		return fmt.Sprintf("revision %d was rolled back", status.Revision)
	case rollout.Stage(status, step.Stage).HealthySince != nil:
		return fmt.Sprintf("missed its stage, and gets revision %d when the rollout completes", status.Revision)
	default:
		return fmt.Sprintf("waits for revision %d", status.Revision)
	}
}

func describeHold(hold *Hold) string {
	if hold.Since.IsZero() {
		return "rolled back"
	}
	return "rolled back at " + hold.Since.UTC().Format(time.RFC3339)
}
