package fit_test

import (
	"fmt"
	"testing"

	"github.com/atoll-fleet/atoll/internal/fit"
)

const benchNodes = 1000

// loaded returns a cluster with so many 1-CPU pods on each 32-CPU node, in workloads of 50 replicas and four priorities.
func loaded(b *testing.B, podsPerNode int) (*fit.Ledger, []fit.Claim) {
	const replicas, requests = 50, "cpu=1 memory=2Gi"
	l := fit.NewLedger()
	for i := range benchNodes {
		l.Set(node(fmt.Sprintf("n%04d", i), "cpu=32 memory=128Gi", inZone(fmt.Sprint(i%3))))
	}
	var claims []fit.Claim
	for i := range benchNodes * podsPerNode {
		name := fmt.Sprint("old", i/replicas)
		if i%replicas == 0 {
			claims = append(claims, claim(name, requests, replicas, int32(len(claims)%7%4)))
		}
		l.Set(pod(fmt.Sprintf("%s-%d", name, i%replicas), fmt.Sprintf("n%04d", i%benchNodes), requests, ownedBy("Deployment", name)))
	}
	answer(b, l, round(0, claims...))
	return l, claims
}

// BenchmarkDecisions asks 100 clusters about each of 5,000 workloads of 50 sizes, and promises each a replica in ten of them.
func BenchmarkDecisions(b *testing.B) {
	claims := make([]fit.Claim, 5000)
	for i := range claims {
		claims[i] = claim(fmt.Sprint("new", i), fmt.Sprintf("cpu=%dm memory=%dGi", 100+i%10*100, 1+i/10%5), 1, 10)
	}
	for b.Loop() {
		b.StopTimer()
		ledgers := make([]*fit.Ledger, 100)
		for i := range ledgers {
			ledgers[i], _ = loaded(b, 1)
		}
		b.StartTimer()
		for i := range claims {
			for j, l := range ledgers {
				q := fit.Question{Ask: &fit.Ask{Key: claims[i].Key, Shape: claims[i].Shape, Want: 10}}
				if i > 0 && (i+j)%10 == 0 {
					q.Claims = claims[i-1 : i]
				}
				if answer(b, l, q).Room == 0 {
					b.Fatal("no room")
				}
			}
		}
	}
	b.ReportMetric(float64(b.N*len(claims))/b.Elapsed().Seconds(), "decisions/s")
}

// BenchmarkFullCluster asks one cluster of 1,000 nodes and 32,000 pods.
func BenchmarkFullCluster(b *testing.B) {
	l, claims := loaded(b, 32)
	for _, c := range []struct {
		name     string
		question fit.Question
		room     int32
	}{
		{"Round", round(0, claims...), 0},
		{"BidSmall", bid(shape("new", "cpu=1"), 10, new(int32(3))), 10},
		{"BidLarge", bid(shape("new", "cpu=16"), 10, new(int32(3))), 10},
		{"BidInVain", bid(shape("new", "cpu=32"), 10, new(int32(0))), 0},
		{"BidAntiAffinity", bid(shape("new", "cpu=1", shuns("new")), 10, new(int32(3))), 10},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if got := answer(b, l, c.question).Room; got != c.room {
					b.Fatalf("room for %d, want %d", got, c.room)
				}
			}
		})
	}
}

func BenchmarkAskWithSpread(b *testing.B) {
	l, _ := loaded(b, 1)
	q := ask(shape("new", "cpu=1", spreads("new")), 10)
	for b.Loop() {
		answer(b, l, q)
	}
}
