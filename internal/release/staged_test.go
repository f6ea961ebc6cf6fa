package release

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// newStagedWorld has cluster a in stage canary, b in stage prod, and c in none. Each one's region is its name.
func newStagedWorld(t *testing.T, edit func(*appsapi.Rollout)) *world {
	w := newWorld("a", "b", "c")
	for _, cluster := range w.clusters {
		cluster.Labels["region"] = cluster.Name
	}
	in := func(region string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"region": region}}
	}
	w.editSpec(func(spec *appsapi.SubscriptionSpec) {
		spec.Rollout = &appsapi.Rollout{Stages: []appsapi.Stage{{Name: "canary", ClusterAffinity: in("a")}, {Name: "prod", ClusterAffinity: in("b")}}}
		edit(spec.Rollout)
	})
	w.expectWrites(t, "restamp a", "restamp b", "restamp c")
	w.expectReason(t, appsapi.ReasonReady)
	return w
}

func manualProd(r *appsapi.Rollout) { r.Stages[1].Approval = appsapi.ManualApproval }
func rollsBack(r *appsapi.Rollout)  { r.OnFailure = appsapi.RollbackOnFailure }

func (w *world) promote() {
	if _, err := RequestPromotion(w.sub, ""); err != nil {
		panic(err)
	}
}

func (w *world) resume() {
	w.now = w.now.Add(time.Second)
	if err := RequestResume(w.sub, nil, w.now); err != nil {
		panic(err)
	}
}

func (w *world) wait(d time.Duration) { w.now = w.now.Add(d) }

// expectRunning settles, and takes the modes in the order of the clusters.
func (w *world) expectRunning(t *testing.T, want string) {
	t.Helper()
	w.settle()
	var got []string
	for _, cluster := range w.clusters {
		got = append(got, w.running[cluster.Name])
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("the clusters run %q, want %q; status: %+v", got, want, w.sub.Status.Conditions[0])
	}
}

func TestStagesMoveInOrderAndOnlyOnceTheStatusSaysSo(t *testing.T) {
	w := newStagedWorld(t, func(*appsapi.Rollout) {})
	w.templates["conf"] = "v2"
	for i, want := range []string{"", "move a", "", "move b", "", "move c", ""} {
		if got := strings.Join(w.pass(), ","); got != want {
			t.Fatalf("pass %d wrote %q, want %q", i, got, want)
		}
	}
	w.expectReason(t, appsapi.ReasonReady)
}

func TestAnUnreadyCanaryIsRolledBackAndNotTriedAgainUnasked(t *testing.T) {
	w := newStagedWorld(t, rollsBack)
	w.templates["conf"] = "unready"
	w.expectWrites(t, "move a")
	w.wait(10*time.Minute - time.Second)
	w.expectWrites(t)
	w.wait(time.Second)
	w.expectWrites(t, "move a")
	w.expectRunning(t, "base base base")
	if ready := w.expectReason(t, appsapi.ReasonRolledBack); !strings.Contains(ready.Message, "stage canary failed: after 10m0s, a is not healthy") {
		t.Error(ready.Message)
	}
	w.editSpec(func(*appsapi.SubscriptionSpec) {})
	w.sync("a")
	w.expectWrites(t)
	w.resume()
	w.expectRunning(t, "unready base base")
}

func TestRollbackGoesPastAttemptsThatNeverCompletedAndKeepsUrgentLocalizations(t *testing.T) {
	w := newStagedWorld(t, manualProd)
	w.set(local("a", "tune"), appsapi.ApplyLater, "tuned")
	for i := range 15 {
		w.templates["other"] = fmt.Sprint(i)
		w.expectRunning(t, "tuned base base")
		for _, expired := range first(w.decide()).ExpiredRevisions() {
			delete(w.revisions, expired.Spec.Number)
		}
	}
	w.sub.Annotations[appsapi.AnnotationAbort] = w.sub.Status.Rollout.ID
	w.expectWrites(t, "move a")
	w.expectRunning(t, "base base base")

	w.resume()
	w.set(local("a", "urgent"), appsapi.ApplyNow, "urgent")
	w.expectRunning(t, "urgent base base")
	w.sub.Annotations[appsapi.AnnotationAbort] = w.sub.Status.Rollout.ID
	w.expectWrites(t, "move a")
	if w.expectRunning(t, "urgent base base"); w.description("a").Spec.Revision != 1 {
		t.Errorf("revision = %d, want 1", w.description("a").Spec.Revision)
	}
}

func first[A, B any](a A, _ B) A { return a }

func TestEveryStageGetsWhatTheCanaryRan(t *testing.T) {
	w := newStagedWorld(t, manualProd)
	w.templates["conf"] = "v2"
	w.expectRunning(t, "v2 base base")
	w.expectReason(t, appsapi.ReasonAwaitingApproval)
	w.set(global("later"), appsapi.ApplyLater, "later")
	w.join("d")
	w.expectRunning(t, "v2 base base base")
	w.set(local("c", "own"), appsapi.ApplyLater, "own")
	w.promote()
	w.expectRunning(t, "v2 v2 own v2")
	w.join("e")
	w.expectRunning(t, "v2 v2 own v2 v2")
	w.sync()
	w.expectRunning(t, "later v2 own v2 v2") // the approval was for the rollout before
}

func TestAnUrgentLocalizationComesWithoutThePausedRevision(t *testing.T) {
	w := newStagedWorld(t, func(*appsapi.Rollout) {})
	w.templates["conf"] = "unready"
	w.set(local("b", "with-the-release"), appsapi.ApplyLater, "too-early")
	w.settle()
	w.wait(time.Hour)
	w.expectWrites(t)
	w.expectReason(t, appsapi.ReasonRolloutPaused)
	w.set(local("b", "urgent"), appsapi.ApplyNow, "urgent")
	w.expectRunning(t, "unready urgent base")
	delete(w.overrides, local("b", "urgent"))
	w.expectRunning(t, "unready base base")

	report(w.description("a"), appsapi.ReasonReady)
	w.expectWrites(t)
	w.resume()
	w.expectRunning(t, "unready too-early unready")
}

func TestAChangeForALaterStageTakesNothingPastTheCanary(t *testing.T) {
	w := newStagedWorld(t, func(*appsapi.Rollout) {})
	w.set(global("b-only"), appsapi.ApplyNow, "b1", "b")
	w.expectWrites(t, "move b")

	w.set(global("all"), appsapi.ApplyLater, "all")
	w.set(global("b-only"), appsapi.ApplyNow, "b2", "b")
	w.expectWrites(t, "move a", "move b")

	w.set(global("all"), appsapi.ApplyNow, "unready")
	w.expectWrites(t, "move a")
	w.set(global("b-only"), appsapi.ApplyNow, "b3", "b")
	w.expectRunning(t, "unready b2 base")
}

func TestASoakSurvivesRestartsAndEditsButNotIllHealth(t *testing.T) {
	w := newStagedWorld(t, func(r *appsapi.Rollout) { r.Stages[0].Soak = &metav1.Duration{Duration: time.Hour} })
	w.templates["conf"] = "v2"
	w.settle()
	w.wait(50 * time.Minute)
	report(w.description("a"), appsapi.ReasonProgressing)
	w.description("a").Status.Conditions[0].LastTransitionTime = metav1.NewTime(w.now)
	w.settle()
	report(w.description("a"), appsapi.ReasonReady)
	w.settle()
	w.wait(59 * time.Minute)
	w.awake = w.now
	w.editSpec(func(*appsapi.SubscriptionSpec) {})
	w.expectRunning(t, "v2 base base")
	w.wait(time.Minute)
	w.awake = w.now
	w.expectRunning(t, "v2 base base") // what members said before the restart may be long out of date
	w.wait(5 * time.Second)
	w.expectRunning(t, "v2 v2 v2")
}

func TestUnreachableClusters(t *testing.T) {
	w := newStagedWorld(t, func(r *appsapi.Rollout) { r.MaxUnreachable = new(intstr.FromInt32(1)) })
	w.cluster("a").NotReady, w.cluster("b").NotReady = "down", "down"
	w.templates["conf"] = "v2"
	w.expectWrites(t) // no allowance lets a Revision go untested
	w.cluster("a").NotReady = ""
	w.expectWrites(t, "move a", "move c", "move b")
}

func TestConcurrency(t *testing.T) {
	w := newStagedWorld(t, func(r *appsapi.Rollout) {
		r.Stages = []appsapi.Stage{{Name: "all", ClusterAffinity: &metav1.LabelSelector{}, MaxConcurrent: new(intstr.FromString("34%"))}}
	})
	w.templates["conf"] = "unready"
	w.expectWrites(t, "move a", "move b")
	report(w.description("b"), appsapi.ReasonReady)
	w.expectWrites(t, "move c")
}

func TestAHeldCanaryKeepsItsStageOpen(t *testing.T) {
	w := newStagedWorld(t, manualProd)
	w.templates["conf"] = "v2"
	w.settle()
	w.promote()
	w.undo(t, "a")
	w.expectRunning(t, "base base base")
	w.expectReason(t, appsapi.ReasonHeld)
	w.resume()
	w.expectRunning(t, "v2 v2 v2")
}
