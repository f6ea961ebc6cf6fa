package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

type counts = map[string]int32

var web = appsapi.ObjectRef{Group: "apps", Kind: "Deployment", Namespace: "team", Name: "web"}

func (w *world) scale(replicas int) {
	w.objects["web"] = fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: team, name: web}, spec: {replicas: %d,
		selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}}`, replicas)
}

// dividedWorld has not made a pass yet.
func dividedWorld(dividing appsapi.DividingType, replicas int, clusters ...string) *world {
	w := newWorld()
	w.objects = map[string]string{}
	w.scale(replicas)
	w.editSpec(func(spec *appsapi.SubscriptionSpec) {
		spec.Feeds = append(spec.Feeds, appsapi.Feed{Kind: appsapi.AnyKind, Namespace: "team"})
		spec.SchedulingStrategy, spec.DividingScheduling = appsapi.Dividing, &appsapi.DividingScheduling{Type: dividing}
	})
	for _, name := range clusters {
		w.join(name)
	}
	return w
}

// start makes the given clusters, or all, report their shares as ready.
func (w *world) start(clusters ...string) {
	for _, c := range w.clusters {
		if d := w.description(c.Name); d != nil && (len(clusters) == 0 || slices.Contains(clusters, c.Name)) {
			d.Status.Shares = nil
			for _, share := range d.Spec.Shares {
				d.Status.Shares = append(d.Status.Shares, appsapi.ShareStatus{ObjectRef: share.ObjectRef, ReadyReplicas: share.Replicas})
			}
		}
	}
}

// expectShares gives -1 for a cluster that has the Deployment undivided.
func (w *world) expectShares(t *testing.T, want counts) {
	t.Helper()
	w.settle()
	got := counts{}
	for _, c := range w.clusters {
		if d := w.description(c.Name); d != nil && !d.Spec.Remove {
			if got[c.Name] = -1; shareOf(d.Spec.Shares, web) != nil {
				got[c.Name] = shareOf(d.Spec.Shares, web).Replicas
			}
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("shares = %v, want %v", got, want)
	}
}

func (w *world) expectMessage(t *testing.T, reason, words string) {
	t.Helper()
	w.settle()
	if ready := w.expectReason(t, reason); !strings.Contains(ready.Message, words) {
		t.Fatalf("Ready says %q, want %q in it", ready.Message, words)
	}
}

func (w *world) taint(cluster string, effect corev1.TaintEffect) {
	w.cluster(cluster).Taints = []corev1.Taint{{Key: "k", Effect: effect}}
}

func runningWorld(t *testing.T) *world {
	w := dividedWorld(appsapi.StaticDividing, 6, "a", "b")
	w.expectShares(t, counts{"a": 3, "b": 3})
	w.start()
	return w
}

func TestAMoveShrinksTheSourceOnlyAsTheDestinationStarts(t *testing.T) {
	w := runningWorld(t)
	w.join("c")
	w.expectShares(t, counts{"a": 3, "b": 3, "c": 2})
	w.description("c").Status.Shares = []appsapi.ShareStatus{{ObjectRef: web, ReadyReplicas: 1}}
	w.expectShares(t, counts{"a": 3, "b": 2, "c": 2})
	w.start()
	w.expectShares(t, counts{"a": 2, "b": 2, "c": 2})
	w.expectReason(t, appsapi.ReasonReady)

	w.taint("c", corev1.TaintEffectNoExecute)
	w.expectShares(t, counts{"a": 3, "b": 3, "c": 2})
	w.expectMessage(t, appsapi.ReasonRemoving, "until those that replace them are ready")
	w.start()
	w.expectShares(t, counts{"a": 3, "b": 3})
	if change := w.description("a").Spec.Change; change.Number != 1 {
		t.Errorf("shares made it change %d", change.Number)
	}
}

func TestAScaleDownWaitsForNobody(t *testing.T) {
	w := runningWorld(t)
	w.description("b").Status.Shares = nil
	w.scale(2)
	w.expectShares(t, counts{"a": 1, "b": 1})
}

func TestSharesReleaseNothingThatIsPendingAndPassHolds(t *testing.T) {
	w := runningWorld(t)
	w.set(local("a", "later"), appsapi.ApplyLater, "later")
	w.taint("b", corev1.TaintEffectNoExecute)
	w.expectShares(t, counts{"a": 6, "b": 3})
	if w.running["a"] != "base" {
		t.Errorf("a change of shares released %q", w.running["a"])
	}

	w = runningWorld(t)
	hold := func(holds Holds) {
		if err := holds.Write(w.sub); err != nil {
			t.Fatal(err)
		}
	}
	hold(Holds{Clusters: map[string]*Hold{"a": {Revision: 1}}})
	w.scale(10)
	w.expectShares(t, counts{"a": 5, "b": 5})
	hold(Holds{All: &Hold{Revision: 1}})
	w.editSpec(func(spec *appsapi.SubscriptionSpec) { spec.Feeds[0].Name = "gone" })
	w.expectShares(t, counts{"a": 3, "b": 3})
}

func TestChangingTheStrategy(t *testing.T) {
	w := runningWorld(t)
	w.editSpec(func(spec *appsapi.SubscriptionSpec) { spec.SchedulingStrategy = appsapi.Replication })
	w.expectShares(t, counts{"a": -1, "b": -1})
	w.editSpec(func(spec *appsapi.SubscriptionSpec) { spec.SchedulingStrategy = appsapi.Dividing })
	w.expectShares(t, counts{"a": 3, "b": 3})
}

func TestARemovalThatAwaitsApprovalMovesNoReplica(t *testing.T) {
	w := dividedWorld(appsapi.StaticDividing, 10, "a", "b", "c", "d", "e")
	all := counts{"a": 2, "b": 2, "c": 2, "d": 2, "e": 2}
	w.expectShares(t, all)
	w.start()
	w.deselect("b")
	w.expectShares(t, all)
	w.deselect("c", "d", "e")
	w.expectShares(t, all)
	w.sub.Annotations[appsapi.AnnotationApprovedRemoval] = w.sub.Status.AwaitingRemoval.Token
	w.expectShares(t, counts{"a": 10, "b": 2, "c": 2, "d": 2, "e": 2})
	w.start()
	w.expectShares(t, counts{"a": 10})
}

func TestFailover(t *testing.T) {
	w := dividedWorld(appsapi.StaticDividing, 6, "a", "b", "c")
	even := counts{"a": 2, "b": 2, "c": 2}
	w.expectShares(t, even)
	w.start()
	reach := func(cluster, notReady string) {
		w.cluster(cluster).NotReady, w.cluster(cluster).Since = notReady, w.now
	}
	reach("b", "no route")
	reach("c", "no route")
	w.now = w.now.Add(time.Hour)
	w.editSpec(func(spec *appsapi.SubscriptionSpec) {
		spec.Failover = &appsapi.Failover{After: metav1.Duration{Duration: time.Minute}}
	})
	w.expectShares(t, even)

	// The hub's own fault is over, and c gets its full time to come back too.
	reach("b", "")
	w.expectShares(t, even)
	if _, plan := w.decide(); !plan.Recheck.Equal(w.now.Add(time.Minute)) {
		t.Errorf("it looks again at %v", plan.Recheck)
	}
	w.now = w.now.Add(time.Minute)
	moved := counts{"a": 3, "b": 3, "c": 0}
	w.expectShares(t, moved)
	w.expectMessage(t, appsapi.ReasonReady, "1 unreachable and failed over")
	w.awake = w.now
	w.expectShares(t, moved)
	reach("c", "")
	w.expectShares(t, moved)

	w.start()
	w.sub.Annotations[appsapi.AnnotationRebalance] = "now"
	w.expectShares(t, counts{"a": 3, "b": 3, "c": 2})
	w.start()
	w.expectShares(t, even)
}

func TestWhatCannotBeDivided(t *testing.T) {
	const widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: team, name: w}, spec: {replicas: 4, size: 4}}"
	const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
		spec: {group: example.com, names: {kind: Widget}, versions: [{name: v1, subresources: {scale: {specReplicasPath: .spec.size}}}]}}`
	w := runningWorld(t)
	w.objects["hpa"] = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {namespace: team, name: h}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}"
	w.expectMessage(t, appsapi.ReasonInvalid, "cannot be both divided and scaled by HorizontalPodAutoscaler team/h")
	delete(w.objects, "hpa")

	w.objects["widget"] = widget
	w.settle()
	if c := meta.FindStatusCondition(w.sub.Status.Conditions, appsapi.ConditionUnsupported); c == nil || !strings.Contains(c.Message, "Widget team/w goes whole") {
		t.Errorf("Unsupported = %v", c)
	}
	want := appsapi.Share{ObjectRef: appsapi.ObjectRef{Group: "example.com", Kind: "Widget", Namespace: "team", Name: "w"}, Replicas: 2, Path: "/spec/size"}
	for _, change := range []func(){func() { w.objects["crd"] = definition }, func() { delete(w.objects, "crd"); w.sync() }} {
		change()
		w.settle()
		if got := shareOf(w.description("a").Spec.Shares, want.ObjectRef); got == nil || !sameShare(*got, want) {
			t.Fatalf("the Widget's share is %v, want %v", got, want)
		}
	}

	w.editSpec(func(spec *appsapi.SubscriptionSpec) { spec.DividingScheduling.Type = appsapi.DynamicDividing })
	w.expectMessage(t, appsapi.ReasonInvalid, "Widget team/w has no pod template")
	w.editSpec(func(spec *appsapi.SubscriptionSpec) { spec.PriorityClassName = "gold" })
	w.expectMessage(t, appsapi.ReasonInvalid, `no PriorityClass "gold"`)
	w.expectShares(t, counts{"a": 3, "b": 3})
}

// answer plays the scheduler.
func (w *world) answer(shares counts) {
	_, plan := w.decide()
	placed := appsapi.PlacedWorkload{WorkloadStatus: appsapi.WorkloadStatus{ObjectRef: web, Replicas: plan.Division.Demand.Workloads[0].Replicas}}
	placed.Unplaced = placed.Replicas
	clusters := slices.Sorted(maps.Keys(shares))
	for _, cluster := range clusters {
		placed.Shares = append(placed.Shares, appsapi.ClusterShare{Cluster: cluster, Replicas: shares[cluster]})
		placed.Unplaced -= shares[cluster]
	}
	w.placement = &appsapi.PlacementSpec{Demand: plan.Division.Demand.Digest, Clusters: clusters, Workloads: []appsapi.PlacedWorkload{placed}}
}

func TestDynamicSharesFollowThePlacement(t *testing.T) {
	w := dividedWorld(appsapi.DynamicDividing, 4, "a", "b")
	w.expectShares(t, counts{})
	w.expectReason(t, appsapi.ReasonScheduling)
	w.answer(counts{"a": 4})
	w.expectShares(t, counts{"a": 4})
	w.expectReason(t, appsapi.ReasonReady)
	if passed := w.sub.Status.NotChosen; len(passed) != 1 || passed[0].Name != "b" {
		t.Errorf("not chosen: %v", passed)
	}
	w.start()

	w.scale(6)
	w.templates["conf"] = "new"
	w.expectWrites(t)
	w.answer(counts{"a": 5})
	w.expectWrites(t, "move a")
	w.expectMessage(t, appsapi.ReasonUnplaced, "1 of 6 replicas of Deployment team/web unplaced")
	w.start()
	if _, plan := w.decide(); !slices.Equal(plan.Division.Demand.Workloads[0].Ready, []int32{5, 0}) {
		t.Errorf("the scheduler is told that %v are ready", plan.Division.Demand.Workloads[0].Ready)
	}

	// Victims do not wait for their replacements.
	w.answer(counts{"a": 3, "b": 3})
	w.placement.Losses = []appsapi.Loss{{To: appsapi.SubscriptionRef{Namespace: "team", Name: "urgent"}, Cluster: "a", Workload: web, Replicas: 2, Pods: []string{"p", "q"}}}
	w.expectShares(t, counts{"a": 3, "b": 3})
	c := meta.FindStatusCondition(w.sub.Status.Conditions, appsapi.ConditionPreempted)
	if victims := w.description("a").Spec.Shares[0].Victims; !slices.Equal(victims, []string{"p", "q"}) || c == nil || !strings.Contains(c.Message, "to Subscription team/urgent") {
		t.Errorf("victims = %v, and Preempted = %v", victims, c)
	}
}

func TestADrainedClusterKeepsWhatItsDestinationCannotSchedule(t *testing.T) {
	w := dividedWorld(appsapi.DynamicDividing, 4, "a", "b")
	w.answer(counts{"a": 2, "b": 2})
	w.settle()
	w.start()
	w.taint("a", corev1.TaintEffectNoExecute)
	w.answer(counts{"b": 4})
	w.expectShares(t, counts{"a": 2, "b": 4})
	w.answer(counts{"b": 2})
	w.placement.Workloads[0].Avoided = []appsapi.AvoidedCluster{{Cluster: "b"}}
	w.expectShares(t, counts{"a": 2, "b": 2})
	w.placement.Workloads[0].Avoided = nil
	w.expectShares(t, counts{"b": 2})
}

func TestRoomIsAskedForThePodThatTheClusterWouldRun(t *testing.T) {
	w := dividedWorld(appsapi.DynamicDividing, 4, "a", "b")
	w.answer(counts{"a": 4})
	w.settle()
	w.overrides[global("sidecar")] = fleet.Override{OverrideID: global("sidecar"), Spec: appsapi.OverrideSpec{
		Feed:      &appsapi.Feed{APIVersion: "apps/v1", Kind: "Deployment"},
		Overrides: []appsapi.OverrideEntry{{Type: appsapi.JSONPatchType, Value: "[{op: add, path: /spec/template/spec/containers/-, value: {name: side, image: side}}]"}},
	}}
	containers := func() []int {
		_, plan := w.decide()
		shapes := plan.Division.Demand.Workloads[0].Shapes
		return []int{len(shapes[0].Template.Spec.Containers), len(shapes[1].Template.Spec.Containers)}
	}
	if got := containers(); !slices.Equal(got, []int{1, 2}) {
		t.Errorf("while the sidecar is pending for a, the pods have %v containers", got)
	}
	w.sync()
	if got := containers(); !slices.Equal(got, []int{2, 2}) {
		t.Errorf("once it is due, the pods have %v containers", got)
	}
}

func TestStatusBlamesNoWeightAndNoChoiceThatPlayedNoPart(t *testing.T) {
	w := dividedWorld(appsapi.StaticDividing, 2)
	w.settle()
	if got := w.sub.Status.Workloads; len(got) != 1 || got[0].Shortfall != "no cluster is eligible" {
		t.Errorf("without clusters, the workloads are %+v", got)
	}
	w = dividedWorld(appsapi.DynamicDividing, 2, "a")
	w.sub.Spec.PriorityClassName = "absent"
	w.settle()
	if got := w.sub.Status.NotChosen; len(got) != 1 || got[0].Message != "has not been considered yet" {
		t.Errorf("while it is invalid, not chosen are %+v", got)
	}
}

func TestPriorityComesFromTheSpecOrAClass(t *testing.T) {
	w := dividedWorld(appsapi.DynamicDividing, 1, "a")
	expect := func(priority int32, preempts bool) {
		t.Helper()
		if _, plan := w.decide(); plan.Division.Demand.Priority != priority || plan.Division.Demand.Preempts != preempts {
			t.Errorf("got %+v, want %d and %t", plan.Division.Demand.Rank, priority, preempts)
		}
	}
	expect(0, true)
	w.objects["usual"] = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 5, globalDefault: true}"
	w.objects["polite"] = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: polite}, value: 90, preemptionPolicy: Never}"
	expect(5, true)
	w.sub.Spec.PriorityClassName = "polite"
	expect(90, false)
	w.sub.Spec.Priority = new(int32(-3))
	expect(-3, true)
	w.sub.Spec.PreemptionPolicy = appsapi.PreemptNever
	expect(-3, false)
}
