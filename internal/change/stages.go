package change

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// noteHeld names the clusters that a rollback keeps from every change.
func (t *Timing) noteHeld(is *outlook) {
	var held []string
	behind := false
	for _, step := range is.plan.Steps {
		if step.Hold != nil {
			held, behind = append(held, step.Cluster.Name), behind || step.Placed() && step.Description.Spec.Inputs.Templates != step.Inputs.Templates
		}
	}
	if len(held) == 0 {
		return
	}
	consequence := ""
	if behind && is.in.Subscription.Spec.Rollout != nil {
		consequence = ", and no stage passes without its held clusters"
	}
	t.warn("a rollback holds %s; no change reaches a held cluster until %s%s", describeClusters(held), release.Command("resume", t.Subscription), consequence)
}

// noteRollout says how a change goes through the stages, or why it does not.
func (t *Timing) noteRollout(was, is *outlook, next *appsapi.RolloutStatus) {
	sub := is.in.Subscription
	stored := sub.Status.Rollout
	if sub.Spec.Rollout == nil {
		if rollout.Unfinished(stored) {
			t.warn("without spec.rollout, the unfinished rollout of revision %d ends, and all clusters get what is written at once", stored.Revision)
		}
		return
	}
	var waiting, affected, hurried []string
	stages := map[string]int{}
	for i := range is.plan.Steps {
		step := &is.plan.Steps[i]
		name, earlier := step.Cluster.Name, was.steps[step.Cluster.Name]
		differs := earlier == nil || !reflect.DeepEqual(earlier.Inputs, step.Inputs)
		urgent := differs && skipsStages(step)
		if urgent {
			hurried = append(hurried, name)
		}
		if step.Next != nil && !hasItAll(step, next) {
			waiting = append(waiting, name)
			stages[step.Stage]++
			if differs && !urgent {
				affected = append(affected, name)
			}
		}
	}
	if len(hurried) > 0 {
		t.note("ApplyNow Localizations skip the stages, in %s", describeClusters(hurried))
	}
	switch {
	case next == nil || len(waiting) == 0:
	case rollout.Stopped(next):
		how := "is paused"
		if next.Phase == appsapi.RolloutRolledBack {
			how = "was rolled back"
		}
		t.warn("the rollout of revision %d %s (%s), and this does not start it again, so nothing of it goes to %s; apply a correction, or try it again with %s",
			next.Revision, how, next.Message, describeClusters(waiting), release.Command("resume", t.Subscription))
	case stored == nil || stored.ID != next.ID:
		if rollout.Unfinished(stored) {
			t.note("this replaces the unfinished rollout of revision %d, and starts again from the first stage", stored.Revision)
		}
		t.note("the change goes through stages: %s", describeStages(sub.Spec.Rollout, stages))
	case next.Phase != appsapi.RolloutProgressing:
	case len(affected) > 0:
		t.note("the change waits for its turn in the rollout of revision %d, in %s", next.Revision, describeClusters(affected))
	default:
		t.note("the rollout of revision %d goes on, and has yet to reach %s", next.Revision, describeClusters(waiting))
	}
}

// hasItAll tells whether a cluster already runs all that a rollout carries. The plan cannot know that
// after an edit of the spec, as it takes the Revision that is about to be cut for a new one.
func hasItAll(step *release.Step, next *appsapi.RolloutStatus) bool {
	if next == nil || !step.Placed() {
		return false
	}
	has := &step.Description.Spec
	return has.Revision == next.Revision && has.Inputs.Templates == step.Inputs.Templates && slices.Equal(has.Inputs.Overrides, step.Inputs.Overrides)
}

// skipsStages tells whether a cluster gets an ApplyNow Localization now, on the Revision that it runs.
func skipsStages(step *release.Step) bool {
	if !step.Placed() || step.Hold != nil || step.Action != release.Move || step.Target.Revision != step.Description.Spec.Revision {
		return false
	}
	left := lacking(step, step.Target)
	return slices.ContainsFunc(step.Changes, func(c release.Change) bool { return c.Now && c.Kind == appsapi.KindLocalization && !mentions(left, c) })
}

// describeStages leaves out the stages that have no cluster to change.
func describeStages(spec *appsapi.Rollout, clusters map[string]int) string {
	var parts []string
	for _, stage := range append(slices.Clip(spec.Stages), appsapi.Stage{Name: appsapi.RestStage}) {
		if clusters[stage.Name] == 0 {
			continue
		}
		part := fmt.Sprintf("%s with %s", stage.Name, phrase.Count(clusters[stage.Name], "cluster"))
		if stage.Approval == appsapi.ManualApproval {
			part += " after 'atoll promote'"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", then ")
}
