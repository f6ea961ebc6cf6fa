package release

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// RequestRollback returns the holds that take the named clusters back or, with no names, all of them.
// To is a Revision's number, or 0 for one step.
func (in *Input) RequestRollback(clusters []string, to int64) (Holds, error) {
	since := in.Now.UTC().Truncate(time.Second)
	if to != 0 && in.Revisions[to] == nil {
		return Holds{}, fmt.Errorf("there is no revision %d; %s lists those that are kept", to, in.command("history"))
	}
	if len(clusters) == 0 {
		hold := &Hold{Revision: to, Since: since}
		if to != 0 {
			return Holds{All: hold}, nil
		}
		var err error
		hold.Revision, err = in.revisionBefore()
		hold.OrEarlier = true
		return Holds{All: hold}, err
	}
	holds, err := ReadHolds(in.Subscription)
	if err != nil {
		return holds, err
	}
	for _, name := range clusters {
		d, err := in.DescriptionFor(name)
		if err != nil {
			return holds, err
		}
		hold := &Hold{Revision: to, Since: since}
		if to == 0 {
			history, err := ReadHistory(d, in.Unpack)
			if err != nil {
				return holds, fmt.Errorf("cluster %s cannot be rolled back: %w", name, err)
			}
			change := history.Undo()
			if change == nil {
				return holds, fmt.Errorf("cluster %s has had nothing else to go back to; see %s", name, in.command("history"))
			}
			if in.Revisions[change.Revision] == nil {
				return holds, fmt.Errorf("cluster %s had revision %d before, which is no longer kept; choose one from %s with --to", name, change.Revision, in.command("history"))
			}
			hold.Revision, hold.Change = change.Revision, change.Number
		}
		holds.Set(name, hold)
	}
	return holds, nil
}

// DescriptionFor returns the Description of a cluster that has the Subscription.
func (in *Input) DescriptionFor(cluster string) (*appsapi.Description, error) {
	i := slices.IndexFunc(in.Clusters, func(c fleet.Cluster) bool { return c.Name == cluster })
	if i < 0 {
		return nil, fmt.Errorf("there is no cluster %q; 'atoll clusters' lists them", cluster)
	}
	d := in.Descriptions[in.Clusters[i].Namespace]
	if d == nil || d.Spec.Remove {
		return nil, fmt.Errorf("cluster %s does not have Subscription %s; %s lists those that do", cluster, fleet.RefTo(in.Subscription), in.command("status"))
	}
	return d, nil
}

// revisionBefore returns the one before the newest that runs, passing over those whose rollouts never completed.
func (in *Input) revisionBefore() (int64, error) {
	var running int64
	for _, d := range in.Descriptions {
		if !d.Spec.Remove {
			running = max(running, d.Spec.Revision)
		}
	}
	if running == 0 {
		return 0, fmt.Errorf("no cluster has Subscription %s, so there is nothing to roll back", fleet.RefTo(in.Subscription))
	}
	status := in.Subscription.Status.Rollout
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(in.Revisions))) {
		if number < running && (status == nil || !slices.Contains(status.AbandonedRevisions, number)) {
			return number, nil
		}
	}
	return 0, fmt.Errorf("there is no revision before %d; to undo a change of Localizations, name the cluster with --cluster", running)
}

// RequestResume lifts the holds on the named clusters. With no names it lifts all, and lets a rollout that stopped go on.
func RequestResume(sub *appsapi.Subscription, clusters []string, now time.Time) error {
	ref := fleet.RefTo(sub)
	if len(clusters) == 0 {
		if sub.Annotations[appsapi.AnnotationHold] == "" && !rollout.Stopped(sub.Status.Rollout) {
			return nothingToResume(sub)
		}
		delete(sub.Annotations, appsapi.AnnotationHold)
		if sub.Spec.Rollout != nil {
			metav1.SetMetaDataAnnotation(&sub.ObjectMeta, appsapi.AnnotationResume, now.UTC().Format(time.RFC3339Nano))
		}
		return nil
	}
	holds, err := ReadHolds(sub)
	if err != nil {
		return err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(clusters))) {
		if holds.Of(name) == nil {
			return fmt.Errorf("cluster %s is not held; %s shows which are", name, Command("status", ref))
		}
		holds.Set(name, nil)
	}
	return holds.Write(sub)
}

func nothingToResume(sub *appsapi.Subscription) error {
	advice := "see " + Command("status", fleet.RefTo(sub))
	if sub.Spec.Suspend {
		advice = "it is suspended until spec.suspend is set to false"
	} else if awaitedStage(sub) != nil {
		advice = "to approve the stage that waits, run " + Command("promote", fleet.RefTo(sub))
	}
	return fmt.Errorf("no cluster is held and no rollout has stopped in Subscription %s; %s", fleet.RefTo(sub), advice)
}

func awaitedStage(sub *appsapi.Subscription) *appsapi.StageStatus {
	if status := sub.Status.Rollout; status != nil && status.Phase == appsapi.RolloutProgressing {
		if stage := rollout.Current(status); stage != nil && stage.State == appsapi.StageAwaitingApproval {
			return stage
		}
	}
	return nil
}

// RequestPromotion approves the removal that waits or, if none does, the stage, which it then returns.
// Given a stage's name, it approves only that.
func RequestPromotion(sub *appsapi.Subscription, name string) (*appsapi.StageStatus, error) {
	ref, stage := fleet.RefTo(sub), awaitedStage(sub)
	switch {
	case name == "" && sub.Status.AwaitingRemoval != nil:
		metav1.SetMetaDataAnnotation(&sub.ObjectMeta, appsapi.AnnotationApprovedRemoval, sub.Status.AwaitingRemoval.Token)
		return nil, nil
	case name != "" && (sub.Spec.Rollout == nil || !slices.ContainsFunc(sub.Spec.Rollout.Stages, func(s appsapi.Stage) bool { return s.Name == name })):
		return nil, fmt.Errorf("there is no stage %q in Subscription %s; %s lists them", name, ref, Command("status", ref))
	case stage == nil && rollout.Stopped(sub.Status.Rollout):
		return nil, fmt.Errorf("nothing waits for approval in Subscription %s: its rollout stopped, since %s; %s tries it again", ref, sub.Status.Rollout.Message, Command("resume", ref))
	case stage == nil:
		return nil, fmt.Errorf("nothing waits for approval in Subscription %s; see %s", ref, Command("status", ref))
	case name != "" && name != stage.Name:
		return nil, fmt.Errorf("the stage that waits for approval is %s, not %s", stage.Name, name)
	}
	metav1.SetMetaDataAnnotation(&sub.ObjectMeta, appsapi.AnnotationApprovedStage, rollout.Approval(sub.Status.Rollout, stage.Name))
	return stage, nil
}

// RequestAbort asks for the current rollout to be rolled back.
func RequestAbort(sub *appsapi.Subscription) error {
	ref, status := fleet.RefTo(sub), sub.Status.Rollout
	switch {
	case status != nil && status.Phase == appsapi.RolloutRolledBack:
		return fmt.Errorf("revision %d of Subscription %s is rolled back already", status.Revision, ref)
	case !rollout.Unfinished(status):
		return fmt.Errorf("no rollout is under way in Subscription %s; to undo a change that is through, run %s", ref, Command("rollback", ref))
	case status.CompletedRevision == 0:
		return errors.New("no Revision has completed a rollout yet, so there is none to go back to; apply a correction, or delete the Subscription")
	}
	metav1.SetMetaDataAnnotation(&sub.ObjectMeta, appsapi.AnnotationAbort, status.ID)
	return nil
}
