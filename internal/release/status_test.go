package release

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
)

func TestSubscriptionReadiness(t *testing.T) {
	for name, tc := range map[string]struct {
		change          func(*world)
		reason, outlook string
	}{
		"all healthy":             {func(*world) {}, appsapi.ReasonReady, ""},
		"pending is still ready":  {func(w *world) { w.set(global("g"), later, "x") }, appsapi.ReasonReady, ""},
		"a report on an old spec": {func(w *world) { w.description("b").Generation++ }, appsapi.ReasonProgressing, appsapi.ConditionReconciling},
		"an outage":               {func(w *world) { w.cluster("b").NotReady = "down" }, appsapi.ReasonUnreachable, appsapi.ConditionReconciling},
		"a refusal":               {func(w *world) { report(w.description("b"), appsapi.ReasonDeliveryFailed) }, appsapi.ReasonDeliveryFailed, appsapi.ConditionReconciling},
		"a failed workload":       {func(w *world) { report(w.description("b"), appsapi.ReasonUnhealthy) }, appsapi.ReasonUnhealthy, appsapi.ConditionStalled},
		"no cluster":              {func(w *world) { w.deselect("a", "b") }, appsapi.ReasonNoClusters, appsapi.ConditionStalled},
		"a chart": {func(w *world) {
			w.sub.Spec.Feeds = append(w.sub.Spec.Feeds, appsapi.Feed{APIVersion: appsapi.GroupVersion.String(), Kind: appsapi.KindHelmChart, Name: "db"})
		}, appsapi.ReasonFeedNotFound, appsapi.ConditionStalled},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a", "b")
			tc.change(w)
			w.settle()
			w.expectReason(t, tc.reason)
			for _, kind := range []string{appsapi.ConditionReconciling, appsapi.ConditionStalled} {
				if got := meta.IsStatusConditionTrue(w.sub.Status.Conditions, kind); got != (kind == tc.outlook) {
					t.Errorf("%s = %v", kind, got)
				}
			}
			before := w.sub.Status.DeepCopy()
			w.now = w.now.Add(time.Hour)
			w.pass()
			if diff := cmp.Diff(before, &w.sub.Status); diff != "" {
				t.Errorf("the status changed with time alone:\n%s", diff)
			}
		})
	}
}

func TestALargeFleetsStatusIsBoundedAndShowsTheFailures(t *testing.T) {
	var names []string
	for i := range 250 {
		names = append(names, fmt.Sprintf("c%03d", i))
	}
	w := newWorld(names...)
	w.set(local("c249", "bad"), now, "broken")
	w.settle()
	s := w.sub.Status
	got := []int{int(s.DesiredReleases), int(s.CompletedReleases), int(s.FailedClusters), len(s.Clusters), len(s.BindingClusters), int(s.OmittedClusters)}
	if diff := cmp.Diff([]int{250, 249, 1, 100, 100, 150}, got); diff != "" {
		t.Fatal(diff)
	}
	if last := s.Clusters[99]; last.Name != "c249" || last.State != appsapi.StateFailed {
		t.Errorf("the failing cluster is not listed: %+v", last)
	}
	for _, name := range names[:150] {
		w.cluster(name).NotReady = "down"
	}
	w.settle()
	if s := w.sub.Status; s.UnreachableClusters != 150 || s.CompletedReleases != 99 {
		t.Errorf("%d clusters count as unreachable and %d as completed, want 150 and 99", s.UnreachableClusters, s.CompletedReleases)
	}
}

func TestAStatusIsUnobservedUntilTheHubHasSeenEveryInput(t *testing.T) {
	for name, change := range map[string]func(*world){
		"template": func(w *world) { w.templates["conf"] = "new" },
		"override": func(w *world) { w.set(local("a", "l"), later, "x") },
		"cluster":  func(w *world) { w.join("b") },
		"sync":     func(w *world) { w.sync("a") },
		"hold":     func(w *world) { w.sub.Annotations[appsapi.AnnotationApplyingPrefix+"x"] = "{}" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a")
			unobserved := func() bool {
				state := fleet.State{Templates: w.catalog().All(), Subscriptions: []*appsapi.Subscription{w.sub}, Clusters: w.clusters}
				for _, o := range w.overrides {
					state.Overrides = append(state.Overrides, o)
				}
				return Unobserved(state)[fleet.RefTo(w.sub)]
			}
			if change(w); !unobserved() {
				t.Error("a stale status passes for current")
			}
			if w.settle(); unobserved() {
				t.Error("a current status passes for stale")
			}
		})
	}
}

func TestOverrideStatus(t *testing.T) {
	g := global("g")
	for name, tc := range map[string]struct {
		change func(*world)
		// want is applied, pending and failed, then each condition.
		want, says string
	}{
		"applied": {func(w *world) { w.set(g, now, "x") }, "2 0 0 Ready=True/Ready", "2 clusters"},
		"pending in one": {
			func(w *world) { w.set(g, later, "x"); w.sync("a") }, "1 1 0 Ready=True/Pending", "atoll sync app -n team",
		},
		"yet to be lost": {
			func(w *world) { w.set(g, later, "x"); w.sync(); w.settle(); w.set(g, later, "x", "nowhere") }, "0 2 0 Ready=True/Pending", "2 clusters",
		},
		"failing before its release": {func(w *world) { w.set(g, later, "broken") }, "0 0 2 Ready=False/RenderFailed", "/data/no/such"},
		"winning a conflict": {
			func(w *world) { w.set(g, now, "x"); w.set(global("f"), now, "y") }, "2 0 0 Ready=True/Conflict Conflict=True/Conflict", "Globalization f",
		},
		"beaten everywhere": {
			func(w *world) { w.set(g, now, "x"); w.set(local("a", "l"), now, "y"); w.set(local("b", "l"), now, "y") },
			"2 0 0 Ready=True/Ineffective Ineffective=True/Ineffective", "atoll explain",
		},
		"beaten in one":  {func(w *world) { w.set(g, now, "x"); w.set(local("a", "l"), now, "y") }, "2 0 0 Ready=True/Ready", ""},
		"selecting none": {func(w *world) { w.set(g, now, "x", "nowhere") }, "0 0 0 Ready=False/NoClusters", "clusterAffinity"},
		"with the wrong kind": {
			func(w *world) { w.set(g, now, "x"); w.overrides[g].Spec.Feed.Kind = "Configmap" }, "0 0 0 Ready=False/NoMatch", "did you mean v1 ConfigMap team/conf",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a", "b")
			tc.change(w)
			w.settle()
			status := SummarizeOverride(&OverrideInput{
				Override: render.Compile(w.overrides[g]), Catalog: w.catalog(),
				Reaches: map[appsapi.SubscriptionRef]*Reach{fleet.RefTo(w.sub): reachOrNone(Reaches(w.decide())[g])},
			})
			got := fmt.Sprint(status.Applied, status.Pending, status.Failed)
			for _, c := range status.Conditions {
				got += fmt.Sprintf(" %s=%s/%s", c.Type, c.Status, c.Reason)
			}
			if message := status.Conditions[0].Message; got != tc.want || !strings.Contains(message, tc.says) {
				t.Errorf("status = %s (%s), want %s (%s)", got, message, tc.want, tc.says)
			}
		})
	}
}

func reachOrNone(reach *Reach) *Reach {
	if reach == nil {
		return &Reach{}
	}
	return reach
}
