package place

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
)

type counts = map[string]int32

// fullFleet has two clusters that "low" fills.
func fullFleet() *testFleet {
	f := newFleet(map[string][]int64{"a": {2, 2}, "b": {2, 2}})
	f.want("low", 10, 8, 1)
	f.settle()
	return f
}

func placed(f *testFleet, name string) int32 { return sum(slices.Collect(maps.Values(f.shares(name)))) }

func TestTwoReplicasTakeTwoVictimsWhoReturn(t *testing.T) {
	f := fullFleet()
	f.want("high", 1000, 2, 1)
	f.round()
	if n := f.placement("high").Nominations; len(n) == 0 || placed(f, "low") != 8 {
		t.Fatalf("after one round: nominations %v, and low has %v", n, f.shares("low"))
	}
	f.settle()
	f.expectEvicted(t, "low", "low")
	f.expectShortfall(t, "low", 2, "short of 2 cpu; a has no room: ")
	if high := f.placement("high"); placed(f, "high") != 2 || len(high.Nominations) > 0 || high.LastPreemption.Victims[0].Name != "low" || high.LastPreemption.Failures > 0 {
		t.Fatalf("high has %+v", high)
	}
	delete(f.demands, "high")
	f.settle()
	f.expect(t, "low", counts{"a": 4, "b": 4})
	if losses := f.placement("low").Losses; len(losses) != 1 || losses[0].Outstanding != 0 || losses[0].To.Name != "high" {
		t.Errorf("low remembers %+v", losses)
	}
}

func TestWhatPreemptsNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		prepare  func(f *testFleet, high *Demand)
		unplaced int32
		says     string
	}{
		"room elsewhere":      {func(f *testFleet, _ *Demand) { f.clusters["b"].addNode(2) }, 0, ""},
		"equal priority":      {func(_ *testFleet, high *Demand) { high.Priority = 10 }, 2, "would place no more"},
		"Never":               {func(_ *testFleet, high *Demand) { high.Preempts = false }, 2, "Never"},
		"disabled":            {func(f *testFleet, _ *Demand) { f.noPreempt = true }, 2, "--disable-preemption"},
		"a protected victim":  {func(f *testFleet, _ *Demand) { f.demands["low"].Preemptible = false }, 2, "would place no more"},
		"a suspended victim":  {func(f *testFleet, _ *Demand) { f.demands["low"].Frozen = true }, 2, "would place no more"},
		"a cluster not read":  {func(f *testFleet, _ *Demand) { f.clusters["b"].err = fit.ErrWarming }, 2, "until every cluster has been read"},
		"a pod over any node": {func(f *testFleet, _ *Demand) { f.want("high", 1000, 2, 3) }, 2, "would place no more"},
		"room that appears after the nomination": {func(f *testFleet, _ *Demand) {
			f.round()
			f.clusters["b"].addNode(2)
		}, 0, ""},
		"a victim that becomes protected": {func(f *testFleet, _ *Demand) {
			f.round()
			f.demands["low"].Preemptible = false
		}, 2, "would place no more"},
	} {
		t.Run(name, func(t *testing.T) {
			f := fullFleet()
			tc.prepare(f, f.want("high", 1000, 2, 1))
			f.settle()
			f.expectEvicted(t)
			f.expectShortfall(t, "high", tc.unplaced, tc.says)
		})
	}
}

func TestScatteredRoomIsNoRoom(t *testing.T) {
	f := newFleet(map[string][]int64{"a": {3, 3, 3, 3}})
	f.want("low", 10, 12, 1)
	f.settle()
	for i := range 4 {
		f.clusters["a"].Set(newNode(i, 4))
		f.clusters["a"].free[i]++
	}
	f.want("equal", 10, 1, 4)
	f.want("high", 1000, 1, 4)
	f.settle()
	f.expectEvicted(t, "low", "low", "low")
	f.expect(t, "high", counts{"a": 1})
	f.expect(t, "low", counts{"a": 12})
	f.expectShortfall(t, "equal", 1, "Insufficient cpu")
}

func TestTheLowestGivesWayInWhicheverCluster(t *testing.T) {
	f := newFleet(map[string][]int64{"a": {3}, "b": {1}, "c": {3}})
	f.want("middle-a", 20, 3, 1, "a")
	f.want("lowest", 10, 1, 1, "b")
	f.want("upper", 30, 3, 1, "c")
	f.settle()
	f.want("high", 1000, 2, 1)
	f.settle()
	f.expectEvicted(t, "lowest", "middle-a")
}

func TestALargeVictimSparesASmallOne(t *testing.T) {
	f := newFleet(map[string][]int64{"a": {1}, "b": {3}})
	f.want("small", 10, 1, 1, "a")
	f.want("large", 20, 1, 3, "b")
	f.settle()
	f.want("high", 1000, 2, 1)
	f.settle()
	f.expectEvicted(t, "large")
}

func TestOnlyAHigherPriorityTakesNominatedRoom(t *testing.T) {
	for rival, winner := range map[int32]string{999: "nominee", 1000: "nominee", 1001: "a-rival"} {
		f := newFleet(map[string][]int64{"a": {1}})
		f.want("low", 10, 1, 1)
		f.settle()
		f.want("nominee", 1000, 1, 1)
		f.round()
		f.round()
		f.runMember("a")
		f.want("a-rival", rival, 1, 1)
		f.settle()
		f.expect(t, winner, counts{"a": 1})
		f.expectEvicted(t, "low")
		if last := f.placement("nominee").LastPreemption; last.Failures > 0 {
			t.Errorf("against %d, the nominee backs off: %+v", rival, last)
		}
	}
}

func TestAThiefCausesFewEvictions(t *testing.T) {
	f := newFleet(map[string][]int64{"a": slices.Repeat([]int64{1}, 40)})
	f.want("low", 10, 40, 1)
	f.settle()
	f.freed = func(c *testCluster, node int) { f.addPod(c, "", 1, node) }
	f.want("high", 1000, 1, 1)
	f.runFor(time.Hour)
	// It waits 1, 2, 4, 8, 16 and 32 minutes.
	if len(f.evicted) != 6 {
		t.Errorf("%d evictions in an hour, want 6", len(f.evicted))
	}
	f.expectShortfall(t, "high", 1, "went to others")
}

func TestStuckReplicasMoveAndTheClusterIsAvoided(t *testing.T) {
	f := newFleet(map[string][]int64{"a": {4}, "b": {4}})
	f.clusters["a"].refuses = true
	f.want("app", 0, 6, 1)
	f.settle()
	f.expect(t, "app", counts{"a": 3, "b": 3})
	f.runFor(DefaultPatience + 15*time.Second)
	f.expect(t, "app", counts{"b": 4})
	f.expectShortfall(t, "app", 2, "a is avoided until")
	f.clusters["a"].refuses = false
	f.runFor(2 * DefaultPatience)
	f.expect(t, "app", counts{"a": 2, "b": 4})
}

func TestRunningReplicasMoveOnlyForACause(t *testing.T) {
	f := newFleet(map[string][]int64{"a": {8}, "b": {8}})
	f.clusters["b"].err = fit.ErrStale
	app := f.want("app", 0, 4, 1)
	f.settle()
	f.clusters["a"].err, f.clusters["b"].err = fit.ErrStale, nil
	f.settle()
	f.expect(t, "app", counts{"a": 4})
	if passed := f.placement("app").NotChosen; len(passed) != 1 || !strings.Contains(passed[0].Message, "when replicas were last placed (gives no answer") {
		t.Errorf("not chosen: %v", passed)
	}

	f.clusters["a"].err = nil
	app.Rules.Digest += "rebalance"
	f.settle()
	f.expect(t, "app", counts{"a": 2, "b": 2})
	app.Rules.Digest = strings.TrimSuffix(app.Rules.Digest, "rebalance")
	f.clusters["a"].addNode(64)
	f.settle()
	f.expect(t, "app", counts{"a": 2, "b": 2})

	app.Candidates[0].Lost = true
	f.settle()
	f.expect(t, "app", counts{"b": 4})

	app.Candidates[0].Lost, app.Workloads[0].Running = false, []int32{0, 4}
	clear(f.placements)
	f.settle()
	f.expect(t, "app", counts{"b": 4})
}

func randomFleet(seed uint64) (*testFleet, *rand.Rand) {
	random := rand.New(rand.NewPCG(seed, 7))
	nodes := map[string][]int64{}
	for _, name := range []string{"a1", "a2", "b1", "c1"}[:2+random.IntN(3)] {
		for range 1 + random.IntN(3) {
			nodes[name] = append(nodes[name], 2+random.Int64N(5))
		}
	}
	f := newFleet(nodes)
	options := []string{"", "", "strategy: Binpack", "minClusters: 2", "maxClusters: 2", "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule}]"}
	for n := range 5 {
		name := fmt.Sprint("app", n)
		f.want(name, 10*random.Int32N(4), 1+random.Int32N(9), 1+random.Int64N(3)).Rules = rulesOf(name, dynamic(options[random.IntN(len(options))]))
		f.settle()
	}
	f.runFor(2 * DefaultPatience)
	return f, random
}

func TestSharesAddUpAndAScaleUpLowersNone(t *testing.T) {
	for seed := range uint64(50) {
		f, random := randomFleet(seed)
		again, _ := randomFleet(seed)
		if !reflect.DeepEqual(f.placements, again.placements) {
			t.Fatalf("seed %d gives two placements", seed)
		}
		wanted := &f.demands["app0"].Workloads[0]
		for range 4 {
			before, was := f.shares("app0"), wanted.Replicas
			wanted.Replicas = random.Int32N(14)
			f.round()
			for cluster := range f.clusters {
				if change := f.shares("app0")[cluster] - before[cluster]; change < 0 && wanted.Replicas >= was || change > 0 && wanted.Replicas <= sum(slices.Collect(maps.Values(before))) {
					t.Fatalf("seed %d: going from %d to %d replicas changes %v to %v", seed, was, wanted.Replicas, before, f.shares("app0"))
				}
			}
			f.settle()
			for name, d := range f.demands {
				if w := f.placement(name).Workloads[0]; placed(f, name)+w.Unplaced != d.Workloads[0].Replicas || d.Rules.maxClusters > 0 && len(f.placement(name).Clusters) > d.Rules.maxClusters {
					t.Fatalf("seed %d: %s has %+v", seed, name, f.placement(name))
				}
			}
		}
	}
}

func TestNoVictimIsNeedlessOrOfEqualPriority(t *testing.T) {
	preemptions := 0
	for seed := range uint64(200) {
		f, random := randomFleet(seed)
		pending := false
		for _, c := range f.clusters {
			pending = pending || slices.ContainsFunc(c.pods, func(p *testPod) bool { return p.node < 0 })
		}
		if pending {
			continue
		}
		each := 1 + random.Int64N(4)
		high := f.want("high", 30, 1+random.Int32N(5), each)
		f.round()
		var victims []string
		for _, n := range f.placement("high").Nominations {
			for _, victim := range n.Victims {
				if victims = append(victims, victim.Pods...); f.demands[victim.Subscription.Name].Priority >= high.Priority {
					t.Fatalf("seed %d: %s is a victim", seed, victim.Subscription)
				}
			}
		}
		// room counts the replicas that would fit with those pods gone, which for one size of pod is plain division.
		room := func(gone []string) (replicas int32) {
			for _, c := range f.clusters {
				free := slices.Clone(c.free)
				for _, p := range c.pods {
					if slices.Contains(gone, p.Name) {
						free[p.node] += p.cpus
					}
				}
				for _, cpus := range free {
					replicas += int32(cpus / each)
				}
			}
			return min(replicas, high.Workloads[0].Replicas)
		}
		for i := range victims {
			if preemptions++; room(slices.Delete(slices.Clone(victims), i, i+1)) == room(victims) {
				t.Fatalf("seed %d: of %v, %s is needless", seed, victims, victims[i])
			}
		}
	}
	if preemptions < 100 {
		t.Errorf("only %d victims were checked", preemptions)
	}
}

func TestLostWritesNeitherPreemptTwiceNorLoseReplicas(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 9))
		f := newFleet(map[string][]int64{"a": {2, 2}, "b": {2, 2}})
		f.want("low", 10, 4, 1)
		f.want("lower", 5, 2, 1)
		f.want("lowest", 5, 2, 1)
		f.settle()
		f.stores = func(Decision) bool { return random.IntN(2) == 0 }
		f.want("high", 1000, 3, 1)
		f.settle()
		if len(f.evicted) != 3 || slices.Contains(f.evicted, "low") || placed(f, "high") != 3 {
			t.Fatalf("seed %d: evicted %v for %v", seed, f.evicted, f.shares("high"))
		}
		delete(f.placements, appsapi.SubscriptionRef{Namespace: "team", Name: "high"})
		delete(f.demands, "high")
		f.settle()
		if got := placed(f, "lower") + placed(f, "lowest"); got != 4 {
			t.Fatalf("seed %d: the victims have %d replicas, want 4", seed, got)
		}
	}
}

func TestSubscriptionsDecidedTogetherShareNoRoom(t *testing.T) {
	f := newFleet(map[string][]int64{"a": {4}, "b": {4}})
	for n := range 4 {
		f.want(fmt.Sprint("app", n), int32(n), 3, 1)
	}
	f.round()
	f.round()
	if got := []int32{placed(f, "app3"), placed(f, "app2"), placed(f, "app1"), placed(f, "app0")}; !slices.Equal(got, []int32{3, 3, 2, 0}) {
		t.Errorf("by falling priority they have %v", got)
	}
}
