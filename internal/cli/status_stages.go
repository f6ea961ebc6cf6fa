package cli

import (
	"fmt"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/release"
)

// printStages shows a rollout that has not completed.
func (a *app) printStages(status *appsapi.RolloutStatus) error {
	if status == nil || status.Phase == appsapi.RolloutCompleted {
		return nil
	}
	fmt.Fprintln(a.out)
	table := newTable(a.outWithStates(), "STAGE", "STATE", "UPDATED", "HEALTHY", "MESSAGE")
	for _, stage := range status.Stages {
		table.row(stage.Name, stage.State, fmt.Sprintf("%d/%d", stage.Updated, stage.Clusters), fmt.Sprintf("%d/%d", stage.Healthy, stage.Clusters), stage.Message)
	}
	return table.flush()
}

// stageProgress returns a line for each stage that a rollout has come to, in order. One that completed unseen is old news.
func (s standing) stageProgress(shown map[string]string) []progressLine {
	if s.Rollout == nil || !s.Current || len(s.Rollout.Stages) == 0 {
		return nil
	}
	topic := func(stage appsapi.StageStatus) string { return s.Rollout.ID + "/" + stage.Name }
	if s.Rollout.Phase == appsapi.RolloutCompleted && shown[topic(s.Rollout.Stages[0])] == "" {
		return nil
	}
	var lines []progressLine
	for _, stage := range s.Rollout.Stages {
		if stage.State == appsapi.StagePending {
			continue
		}
		text := fmt.Sprintf("%s: revision %d, stage %s: %s", s.SubscriptionRef, s.Rollout.Revision, stage.Name, stage.State)
		if stage.Clusters > 0 {
			text += fmt.Sprintf(", %d of %d updated, %d healthy", stage.Updated, stage.Clusters, stage.Healthy)
		}
		if stage.State == appsapi.StageAwaitingApproval {
			text += "; approve it with " + release.Command("promote", s.SubscriptionRef)
		} else if stage.Message != "" {
			text += "; " + stage.Message
		}
		lines = append(lines, progressLine{topic(stage), text})
	}
	return lines
}
