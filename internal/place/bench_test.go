package place

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/atoll-fleet/atoll/internal/fit"
)

func BenchmarkDivideOver10000Clusters(b *testing.B) {
	const clusters, replicas = 10_000, 1_000_003
	names, room := make([]string, clusters), make([]int32, clusters)
	for i := range names {
		names[i], room[i] = fmt.Sprintf("%c-%05d", 'a'+i%3, i), int32(100+i%977)
	}
	candidates := named(names...)
	b.Run("Static", func(b *testing.B) {
		rules := rulesOf("s", subscribers(zone("a", "weight: 1"), zone("b", "weight: 2"), zone("c", "weight: 7")))
		for b.Loop() {
			kept, _ := rules.Keep(candidates)
			if shares, _ := rules.Divide(replicas, kept, nil); sum(shares) != replicas {
				b.Fatal("the shares do not add up")
			}
		}
	})
	for _, strategy := range []string{"Spread", "Binpack"} {
		b.Run(strategy, func(b *testing.B) {
			demand := &Demand{Rules: rulesOf("s", dynamic("strategy: "+strategy)), Candidates: candidates}
			for b.Loop() {
				w := &placing{Wanted: &Wanted{Workload: Workload{Replicas: replicas}}, owner: &claimant{Demand: demand}}
				if sum(w.division(make([]int32, clusters), room).fill()) != replicas {
					b.Fatal("the shares do not add up")
				}
			}
		})
	}
}

// BenchmarkSchedule5000 decides 4,500 Subscriptions that fit and then 500 that must preempt, over 100 clusters
// of 1,000 nodes. Every node has a pod that is not Atoll's, and the time includes all questions to the clusters.
func BenchmarkSchedule5000(b *testing.B) {
	const fitting, preempting = 4500, 500
	// Each node has room for one pod of any of these shapes, so 100,000 replicas fill the fleet.
	shape := func(n int) corev1.ResourceList {
		return corev1.ResourceList{"cpu": *resource.NewMilliQuantity(int64(2100+n%50*30), resource.DecimalSI), "memory": resource.MustParse("1Gi")}
	}
	var spent time.Duration
	for b.Loop() {
		b.StopTimer()
		nodes := map[string][]int64{}
		for i := range 100 {
			nodes[fmt.Sprintf("c%03d", i)] = slices.Repeat([]int64{8}, 1000)
		}
		f := newFleet(nodes)
		for _, c := range f.clusters {
			for node := range c.free {
				f.addPod(c, "", 4, node)
			}
			c.pods = nil
		}
		names := slices.Sorted(maps.Keys(nodes))
		round := Round{Placements: f.placements, Now: f.now, Patience: DefaultPatience, Member: func(name string) fit.Member { return f.clusters[name] }}
		decide := func() (nominees int) {
			b.StartTimer()
			began := time.Now()
			outcome := Schedule(b.Context(), round)
			spent += time.Since(began)
			b.StopTimer()
			for _, decision := range outcome.Decisions {
				f.placements[decision.Ref] = decision.Spec
				nominees += min(1, len(decision.Spec.Nominations))
			}
			return nominees
		}
		for n := range fitting {
			replicas := int32(100_000 / fitting)
			if n < 100_000%fitting {
				replicas++
			}
			round.Demands = append(round.Demands, newDemand(fmt.Sprint("app-", n), int32(n%5), replicas, shape(n), "", names))
		}
		decide()
		for n := range preempting {
			round.Demands = append(round.Demands, newDemand(fmt.Sprint("urgent-", n), 1000, 5, shape(n), "", names))
		}
		if nominees := decide(); nominees != preempting {
			b.Fatalf("%d Subscriptions preempt, want %d", nominees, preempting)
		}
		b.StartTimer()
	}
	b.ReportMetric(float64(b.N*(fitting+preempting))/spent.Seconds(), "decisions/s")
}
