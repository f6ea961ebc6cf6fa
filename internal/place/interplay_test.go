package place

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/atoll-fleet/atoll/internal/fit"
)

// beside adds a second workload to a Subscription. The members run only the first, so this one stays a promise.
func (f *testFleet) beside(name string, replicas int32, each int64) {
	d := f.demands[name]
	d.Workloads = append(d.Workloads, newDemand(name+"-second", 0, replicas, cpus(each), "", slices.Sorted(maps.Keys(f.clusters))).Workloads...)
}

func TestAPreemptorThatArrivesDuringAnothersNomination(t *testing.T) {
	for _, priority := range []int32{99, 100, 101} {
		for lostWrites := range 2 {
			f := newFleet(map[string][]int64{"a": {1, 1, 1}})
			f.want("low", 10, 3, 1)
			f.settle()
			f.want("first", 100, 1, 1)
			f.round()
			f.want("second", priority, 1, 1)
			f.stores = func(d Decision) bool { return lostWrites == 0 || d.Ref.Name == "second" }
			f.round()
			f.stores = func(Decision) bool { return true }
			f.settle()
			f.expect(t, "first", counts{"a": 1})
			f.expect(t, "second", counts{"a": 1})
			f.expectEvicted(t, "low", "low")
		}
	}
}

func TestAPromiseThatIsGivenUpCostsNoVictim(t *testing.T) {
	f := newFleet(map[string][]int64{"a": {2, 2}, "b": {2, 2}})
	f.want("low", 10, 8, 1)
	f.round()
	f.demands["low"].Workloads[0].Replicas = 6
	f.want("high", 1000, 2, 1)
	f.round()
	f.round()
	f.settle()
	if low := f.placement("low"); len(low.Losses) > 0 || placed(f, "low") != 6 || placed(f, "high") != 2 {
		t.Errorf("high has %v, and low %+v", f.shares("high"), low)
	}
}

func TestAPreemptorRemembersVictimsThoughItsWriteWasLost(t *testing.T) {
	f := fullFleet()
	f.want("high", 1000, 1, 1)
	f.round()
	f.stores = func(d Decision) bool { return d.Ref.Name == "low" }
	f.round()
	f.stores = func(Decision) bool { return true }
	f.runMember("a")
	f.runMember("b")
	f.settle()
	if last := f.placement("high").LastPreemption; last == nil || len(last.Victims) != 1 || last.Victims[0].Name != "low" {
		t.Errorf("it remembers %+v", last)
	}
}

func TestAClusterWithoutAnAnswerHoldsUpNoPreemption(t *testing.T) {
	f := fullFleet()
	f.clusters["b"].err = fit.ErrWarming
	f.want("high", 1000, 2, 1).Candidates[1].Closed = "is not ready"
	f.settle()
	f.expect(t, "high", counts{"a": 2})

	f = fullFleet()
	f.want("high", 1000, 1, 1)
	f.round()
	f.clusters[f.placement("high").Nominations[0].Cluster].err = fit.ErrStale
	f.settle()
	f.expectShortfall(t, "high", 0, "")
	f.expectEvicted(t, "low")
}

func TestALittleRoomElsewhereDoesNotCostTheNominatedCluster(t *testing.T) {
	for room, want := range map[int64]counts{1: {"a": 3}, 3: {"b": 3}} {
		f := newFleet(map[string][]int64{"a": {3}, "b": nil})
		f.want("low", 10, 3, 1, "a")
		f.settle()
		f.want("high", 1000, 3, 1).Rules = rulesOf("high", dynamic("maxClusters: 1"))
		f.round()
		f.round()
		f.clusters["b"].addNode(room)
		f.settle()
		f.expect(t, "high", want)
	}
}

func TestAWorkloadDoesNotTakeTheRoomNominatedForItsSibling(t *testing.T) {
	f := newFleet(map[string][]int64{"a": {2}})
	f.want("low", 10, 1, 1)
	f.settle()
	f.want("high", 1000, 1, 2)
	f.round()
	f.round()
	f.beside("high", 1, 1)
	f.settle()
	f.expect(t, "high", counts{"a": 1})
}

func TestARebalanceUnplacesNothing(t *testing.T) {
	f := newFleet(map[string][]int64{"a": {5}, "b": nil})
	app := f.want("app", 0, 1, 1)
	app.Rules = rulesOf("app", dynamic("maxClusters: 1"))
	f.beside("app", 4, 1)
	f.settle()
	f.clusters["b"].addNode(3)
	app.Rules.Digest += "rebalance"
	f.settle()
	for _, w := range f.placement("app").Workloads {
		if w.Unplaced > 0 {
			t.Errorf("%s has %d unplaced", w.Name, w.Unplaced)
		}
	}
}

func TestReplicasThatHaveNotLeftYetCanStay(t *testing.T) {
	f := newFleet(map[string][]int64{"a": {4}, "b": nil})
	app := f.want("app", 0, 4, 1)
	f.settle()
	f.clusters["b"].addNode(4)
	f.clusters["b"].refuses = true
	app.Rules.Digest += "rebalance"
	// The pods in a stay, as they do while their replacements are not ready.
	app.Workloads[0].Ready = []int32{4, 0}
	for range 4 {
		f.round()
		f.runMember("b")
		f.now = f.now.Add(DefaultPatience / 2)
	}
	f.round()
	f.expect(t, "app", counts{"a": 4})
}

func TestArrivalsAndLostWritesAlwaysSettle(t *testing.T) {
	for seed := range uint64(80) {
		f, random := randomFleet(seed)
		f.stores = func(Decision) bool { return random.IntN(4) > 0 }
		for n := range 6 {
			name := fmt.Sprint("late", n)
			f.want(name, 10*random.Int32N(8), 1+random.Int32N(3), 1+random.Int64N(3))
			if random.IntN(3) == 0 {
				f.beside(name, 1+random.Int32N(2), 1)
			}
			f.demands[fmt.Sprint("app", random.IntN(5))].Workloads[0].Replicas = random.Int32N(9)
			f.round()
		}
		f.stores = func(Decision) bool { return true }
		f.settle()
		for name, d := range f.demands {
			if p := f.placement(name); len(p.Nominations) > 0 || placed(f, name)+p.Workloads[0].Unplaced != d.Workloads[0].Replicas {
				t.Errorf("seed %d: %s is left with %v and %+v", seed, name, f.shares(name), p.Nominations)
			}
		}
	}
}

func TestNoVictimGivesWayToAPodThatWaitsInTheMember(t *testing.T) {
	for _, queue := range []string{"a", "b"} {
		f := fullFleet()
		f.addPod(f.clusters[queue], "", 1, -1)
		f.want("high", 1000, 1, 1)
		f.settle()
		f.expectShortfall(t, "high", 0, "")
		f.expectEvicted(t, "low")
	}
}

func TestARebalanceTakesNothingFromAClusterThatItCannotMeasure(t *testing.T) {
	for name, shut := range map[string]func(*testFleet, *Demand){
		"closed":     func(_ *testFleet, app *Demand) { app.Candidates[0].Closed = "is not ready" },
		"unanswered": func(f *testFleet, _ *Demand) { f.clusters["a"].err = fit.ErrWarming },
	} {
		for replicas, want := range map[int32]counts{9: {"a": 3, "b": 2, "c": 4}, 3: {"a": 1, "b": 1, "c": 1}} {
			t.Run(fmt.Sprint(name, replicas), func(t *testing.T) {
				f := newFleet(map[string][]int64{"a": {12}, "b": {12}, "c": {12}})
				app := f.want("app", 0, 9, 1)
				f.settle()
				f.clusters["c"].addNode(13)
				shut(f, app)
				app.Rules.Digest += "rebalance"
				app.Workloads[0].Replicas = replicas
				f.settle()
				f.expect(t, "app", want)
			})
		}
	}
}

func TestSmallReplicasDoNotCrowdOutALargeOneOfTheSameSubscription(t *testing.T) {
	f := newFleet(map[string][]int64{"a": {4, 4, 4}, "b": {4, 4, 4}})
	f.want("app", 0, 20, 1)
	f.beside("app", 1, 3)
	f.round()
	for _, w := range f.placement("app").Workloads {
		if w.Unplaced > 0 {
			t.Errorf("%s has %d unplaced: %s", w.Name, w.Unplaced, w.Shortfall)
		}
	}
}
