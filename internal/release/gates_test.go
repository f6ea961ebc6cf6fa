package release

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func soaksAnHour(r *appsapi.Rollout) { r.Stages[0].Soak = &metav1.Duration{Duration: time.Hour} }

func (w *world) rollBack(t *testing.T, to int64, clusters ...string) {
	t.Helper()
	holds := must(first(w.decide()).RequestRollback(clusters, to))
	w.editHolds(t, func(h *Holds) { *h = holds })
}

func TestALabelThatBringsAGlobalizationGoesThroughTheStages(t *testing.T) {
	w := newStagedWorld(t, manualProd)
	w.set(global("grey"), appsapi.ApplyNow, "grey", "a")
	w.overrides[global("grey")].ClusterAffinity.MatchExpressions[0].Key = "track"
	w.cluster("a").Labels["track"] = "a"
	w.expectRunning(t, "grey base base")
	w.cluster("b").Labels["track"] = "a"
	w.expectRunning(t, "grey base base")
	w.promote()
	w.expectRunning(t, "grey grey base")
}

func TestAStageThatWasEmptyAtItsTurnStillGatesItsClusters(t *testing.T) {
	w := newStagedWorld(t, manualProd)
	w.templates["conf"] = "v2"
	w.cluster("b").Labels["region"], w.cluster("b").NotReady = "a", "down"
	w.sub.Spec.Rollout.MaxUnreachable = new(intstr.FromInt32(1))
	for range 5 { // up to the pass that completes it
		w.pass()
	}
	w.cluster("b").Labels["region"] = "b"
	w.expectRunning(t, "v2 base v2")
	w.cluster("b").NotReady = ""
	w.expectRunning(t, "v2 base v2")
	w.promote()
	w.expectRunning(t, "v2 v2 v2")
}

func TestASyncDuringARolloutReopensTheStagesThatItGivesMore(t *testing.T) {
	w := newStagedWorld(t, func(r *appsapi.Rollout) { r.Stages[1].Soak = &metav1.Duration{Duration: time.Hour} })
	w.set(global("later"), appsapi.ApplyLater, "unready", "a", "c")
	w.set(global("now"), appsapi.ApplyNow, "now", "b")
	w.expectRunning(t, "base now base")
	w.sync()
	w.settle()
	w.wait(time.Hour)
	w.expectRunning(t, "unready now base")
}

func TestASoakNeedsAClusterThatRunsTheRevision(t *testing.T) {
	w := newStagedWorld(t, soaksAnHour)
	w.templates["conf"] = "v2"
	w.settle()
	w.deselect("a")
	w.cluster("c").Labels["region"] = "a"
	w.wait(time.Hour)
	w.expectRunning(t, "v2 base v2")
}

func TestIllHealthThatNoHubSawRestartsTheSoak(t *testing.T) {
	w := newStagedWorld(t, soaksAnHour)
	w.templates["conf"] = "v2"
	w.settle()
	w.wait(50 * time.Minute)
	w.reportNow(w.description("a"), appsapi.ReasonProgressing)
	w.reportNow(w.description("a"), appsapi.ReasonReady)
	w.wait(59 * time.Minute)
	w.expectRunning(t, "v2 base base")
	w.wait(time.Minute)
	w.expectRunning(t, "v2 v2 v2")
}

func TestNoRolloutCompletesWhileNoClusterIsSelected(t *testing.T) {
	w := newStagedWorld(t, func(r *appsapi.Rollout) { r.Stages[0].Approval = appsapi.ManualApproval })
	w.templates["conf"] = "v2"
	w.settle()
	w.deselect("a", "b", "c")
	w.settle()
	w.cluster("b").Labels["app"], w.cluster("a").Labels["app"] = "on", "on"
	w.expectRunning(t, "base base base")
}

func TestACorrectionGoesFirstToTheClusterThatIsBroken(t *testing.T) {
	w := newStagedWorld(t, func(r *appsapi.Rollout) {
		r.Stages = []appsapi.Stage{{Name: "all", ClusterAffinity: &metav1.LabelSelector{}, MaxConcurrent: new(intstr.FromInt32(1))}}
	})
	w.set(global("g"), appsapi.ApplyNow, "unready", "b")
	w.expectRunning(t, "base unready base")
	w.set(global("g"), appsapi.ApplyNow, "unready")
	w.expectRunning(t, "base unready base")
}

func TestRollbackPassesOverARevisionThatWasStoredAndNeverBegun(t *testing.T) {
	w := newStagedWorld(t, func(*appsapi.Rollout) {})
	w.templates["conf"] = "never-run"
	w.cut(first(w.decide())) // the hub dies before it writes the status
	w.templates["conf"] = "v3"
	w.expectRunning(t, "v3 v3 v3")
	w.rollBack(t, 0)
	w.expectRunning(t, "base base base")
}

func TestAnAbortGoesPastAnAttemptThatAHoldBroughtBack(t *testing.T) {
	w := newStagedWorld(t, manualProd)
	for _, mode := range []string{"v2", "v3"} {
		w.templates["conf"] = mode
		w.settle()
	}
	w.rollBack(t, 0, "a")
	w.expectRunning(t, "v2 base base")
	w.resume()
	w.expectRunning(t, "v3 base base")
	w.sub.Annotations[appsapi.AnnotationAbort] = w.sub.Status.Rollout.ID
	w.expectRunning(t, "base base base")
}

func TestARollbackThatChangesNoObjectIsWrittenOnce(t *testing.T) {
	w := newStagedWorld(t, manualProd)
	w.set(local("a", "own"), appsapi.ApplyLater, "own")
	w.set(local("b", "own"), appsapi.ApplyLater, "own")
	w.sync()
	w.settle()
	w.description("a").Spec.History = nil
	w.sub.Annotations[appsapi.AnnotationAbort] = w.sub.Status.Rollout.ID
	w.expectWrites(t, "move a", "restamp a")
}

func TestUndoingToARevisionThatIsGoneIsRefused(t *testing.T) {
	w := newWorld("a")
	w.templates["conf"] = "v2"
	w.settle()
	delete(w.revisions, 1)
	if _, err := first(w.decide()).RequestRollback([]string{"a"}, 0); err == nil || !strings.Contains(err.Error(), "no longer kept") {
		t.Errorf("err = %v", err)
	}
}
