package apiserver_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
)

// BenchmarkStart starts a hub and three members side by side, with new keys, on a running etcd.
func BenchmarkStart(b *testing.B) {
	store := embedded.Start(b, apiserver.Config{Resources: builtin.Hub()}).Etcd
	b.ReportAllocs()
	for round := 0; b.Loop(); round++ {
		b.StopTimer()
		before := liveHeap()
		ctx, stop := context.WithCancel(b.Context())
		b.StartTimer()

		servers, errs := make([]*apiserver.Server, 4), make([]error, 4)
		var starting sync.WaitGroup
		for i := range servers {
			config := configOn(b, store, fmt.Sprintf("/%d/%d", round, i))
			if i > 0 {
				config.Resources = builtin.Member()
			}
			starting.Go(func() { servers[i], errs[i] = apiserver.Start(ctx, config) })
		}
		starting.Wait()

		b.StopTimer()
		b.ReportMetric((liveHeap()-before)/(1<<20), "live-MiB")
		stop()
		for i, s := range servers {
			check(b, errs[i])
			check(b, s.Wait())
		}
		b.StartTimer()
	}
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}
