package metrics

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

var hubHandler = Handler(Process{Command: "hub", Ready: func() error { return nil }}, Hub()...)

// scrape returns Atoll's series, without their prefix.
func scrape() map[string]float64 {
	response := httptest.NewRecorder()
	hubHandler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	series := map[string]float64{}
	for line := range strings.Lines(response.Body.String()) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "atoll_") {
			series[strings.TrimPrefix(name, "atoll_")], _ = strconv.ParseFloat(value, 64)
		}
	}
	return series
}

// wantMoves compares what an action does to the series. Counters outlive a test, so only differences mean anything.
func wantMoves(t *testing.T, action func(), want map[string]float64) {
	t.Helper()
	before := scrape()
	action()
	after := scrape()
	for name, by := range want {
		if _, exists := after[name]; !exists || after[name]-before[name] < by-0.01 || after[name]-before[name] > by+0.01 {
			t.Errorf("%s went from %v to %v (exists: %v), want a move of %v", name, before[name], after[name], exists, by)
		}
	}
}

func lead(tb testing.TB, now func() time.Time) *fleet {
	f := newFleet(now)
	tb.Cleanup(fleets.add(f))
	return f
}

func readyFor(reason string) []metav1.Condition {
	return []metav1.Condition{{Type: appsapi.ConditionReady, Reason: reason}}
}

func cluster(namespace, reason string) *clustersapi.ManagedCluster {
	c := &clustersapi.ManagedCluster{Spec: clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Pull}}
	c.Namespace, c.Status.Conditions = namespace, readyFor(reason)
	return c
}

func description(namespace, name string, generation, observed int64, reason string) *appsapi.Description {
	d := &appsapi.Description{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Generation: generation}}
	d.Status.ObservedGeneration, d.Status.Conditions = observed, readyFor(reason)
	return d
}

func TestCountsFollowEveryKindOfEvent(t *testing.T) {
	events := onChange(lead(t, time.Now).cluster)
	const ready, away = `clusters{mode="Pull",state="Ready"}`, `clusters{mode="Pull",state="Unreachable"}`
	up, down, successor := cluster("a", "Ready"), cluster("a", "Unreachable"), cluster("a", "Ready")
	successor.UID = "another"
	wantMoves(t, func() { events.OnAdd(up, true) }, map[string]float64{ready: 1, away: 0})
	wantMoves(t, func() { events.OnUpdate(up, down) }, map[string]float64{ready: -1, away: 1})
	wantMoves(t, func() { events.OnUpdate(down, successor) }, map[string]float64{ready: 1, away: -1})
	wantMoves(t, func() { events.OnDelete(toolscache.DeletedFinalStateUnknown{Obj: successor}) }, map[string]float64{ready: -1, away: 0})
}

func TestNoReportMakesASeries(t *testing.T) {
	events, series := onChange(lead(t, time.Now).description), len(scrape())
	wantMoves(t, func() {
		for i := range 100 {
			events.OnAdd(description(fmt.Sprint("cluster-", i), "app", 1, 1, fmt.Sprint("Made", i)), false)
		}
	}, map[string]float64{`descriptions{state="Other"}`: 100})
	if now := len(scrape()); now != series {
		t.Errorf("%d series became %d", series, now)
	}
}

func TestDeliveryDelay(t *testing.T) {
	now := time.Now()
	f := lead(t, func() time.Time { return now })
	events := onChange(f.description)
	step := func(generation, observed, change int64, decided time.Duration) *appsapi.Description {
		d := description("a", "app", generation, observed, "Ready")
		d.Spec.Change = appsapi.Change{Number: change, Time: metav1.NewMicroTime(now.Add(decided))}
		return d
	}
	var last *appsapi.Description
	play := func(steps ...*appsapi.Description) func() {
		return func() {
			for _, d := range steps {
				events.OnUpdate(last, d)
				last, now = d, now.Add(time.Second)
			}
		}
	}
	delay := func(count, sum float64) map[string]float64 {
		return map[string]float64{"delivery_delay_seconds_count": count, "delivery_delay_seconds_sum": sum}
	}
	last = step(1, 0, 1, -time.Hour)
	events.OnAdd(last, true)
	wantMoves(t, play(step(1, 1, 1, -time.Hour)), delay(1, 0))                            // an earlier leader's change
	wantMoves(t, play(step(1, 1, 1, -time.Hour)), delay(0, 0))                            // a second report
	wantMoves(t, play(step(2, 1, 2, -2*time.Second), step(2, 2, 2, 0)), delay(1, 3))      // from the decision
	wantMoves(t, play(step(3, 2, 2, -time.Hour), step(3, 3, 2, -time.Hour)), delay(1, 1)) // new shares
	wantMoves(t, play(step(4, 3, 3, 0), step(5, 3, 4, 0), step(5, 5, 4, 0)), delay(1, 2)) // overtaken

	wantMoves(t, play(step(6, 5, 5, -time.Hour)), map[string]float64{`descriptions{state="Pending"}`: 1, "delivery_oldest_pending_seconds": 0})
	onChange(f.cluster).OnAdd(cluster("a", "Ready"), false)
	if waited := scrape()["delivery_oldest_pending_seconds"]; waited < 3500 {
		t.Errorf("a Ready cluster has owed a report for an hour, and the metric says %v s", waited)
	}
	if events.OnDelete(last); scrape()["delivery_oldest_pending_seconds"] != 0 || len(f.pending) != 0 {
		t.Errorf("a deleted Description is still awaited: %v", f.pending)
	}
}

func TestANewLeaderCountsNothingAgain(t *testing.T) {
	f := lead(t, time.Now)
	sub, d := &appsapi.Subscription{}, description("a", "app", 1, 1, "Ready")
	sub.Status.Rollout, d.Status.LastDrift = &appsapi.RolloutStatus{ID: "1", Phase: appsapi.RolloutPaused}, &appsapi.Drift{Time: metav1.Now()}
	placement := &appsapi.Placement{Spec: appsapi.PlacementSpec{
		Nominations: []appsapi.Nomination{{ID: "n", Victims: []appsapi.Victim{{}}}, {ID: "without victims"}},
		Losses:      []appsapi.Loss{{Nomination: "m", Replicas: 3}},
	}}
	moves := func(by float64) map[string]float64 {
		return map[string]float64{`rollout_transitions_total{phase="Paused"}`: by, "drift_reports_total": by, "preemptions_total": by, "preempted_replicas_total": 3 * by}
	}
	subs, ds, placements := onChange(f.subscription), onChange(f.description), onChange(countPreemptions)
	wantMoves(t, func() {
		subs.OnAdd(sub, true)
		ds.OnAdd(d, true)
		placements.OnAdd(placement, true)
		subs.OnUpdate(sub, sub)
		ds.OnUpdate(d, d)
		placements.OnUpdate(placement, placement)
	}, moves(0))
	wantMoves(t, func() {
		subs.OnUpdate(&appsapi.Subscription{}, sub)
		ds.OnUpdate(description("a", "app", 1, 1, "Ready"), d)
		placements.OnUpdate(&appsapi.Placement{}, placement)
	}, moves(1))
}

func TestSourcesCountWhileTheyRun(t *testing.T) {
	lead(t, time.Now)
	var stops []func()
	wantMoves(t, func() {
		now := time.Now()
		stops = []func(){
			FollowQueue(func() int { return 2 }), FollowQueue(func() int { return 3 }),
			FollowCredential(func() (_, _ time.Time) { return now.Add(-3 * time.Hour), now.Add(time.Hour) }),
			FollowCredential(func() (_, _ time.Time) { return now, now.Add(time.Hour) }),
		}
		PassEnded(time.Second, errors.New("refused"))
	}, map[string]float64{
		"delivery_queue_depth": 5, "credential_life_left_ratio": -0.75,
		`delivery_passes_total{result="error"}`: 1, `delivery_passes_total{result="success"}`: 0, "delivery_pass_duration_seconds_sum": 1,
	})
	wantMoves(t, func() {
		for _, stop := range stops {
			stop()
		}
	}, map[string]float64{"delivery_queue_depth": -5, "credential_life_left_ratio": 0.75})
}

// BenchmarkScrape has 10,000 members in Push mode with ten Descriptions each, all reported or all awaited.
func BenchmarkScrape(b *testing.B) {
	for name, observed := range map[string]int64{"at rest": 1, "all pending": 0} {
		b.Run(name, func(b *testing.B) {
			f, now := lead(b, time.Now), time.Now()
			for i := range 10_000 {
				namespace := fmt.Sprint("cluster-", i)
				f.cluster(change[clustersapi.ManagedCluster]{after: cluster(namespace, "Ready")})
				b.Cleanup(FollowQueue(func() int { return 0 }))
				b.Cleanup(FollowCredential(func() (_, _ time.Time) { return now, now.Add(time.Hour) }))
				for j := range 10 {
					f.description(change[appsapi.Description]{after: description(namespace, fmt.Sprint("app-", j), 1, observed, "Ready")})
				}
			}
			b.ReportAllocs()
			for b.Loop() {
				scrape()
			}
		})
	}
}
