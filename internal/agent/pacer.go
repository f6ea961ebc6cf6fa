package agent

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	parallelWrites = 4
	// A write that takes longer than slowWrite has stood in a queue on the hub.
	slowWrite = time.Second
)

// pacer keeps a fleet's reports from crowding its heartbeats out of the hub's queues. While the hub is slow, it
// makes one write at a time, and rests after each for as long as that took.
type pacer struct {
	turns *semaphore.Weighted
	slow  atomic.Bool
}

func newPacer() *pacer { return &pacer{turns: semaphore.NewWeighted(parallelWrites)} }

func (p *pacer) do(ctx context.Context, write func() error) error {
	weight := int64(1)
	if p.slow.Load() {
		weight = parallelWrites
	}
	if err := p.turns.Acquire(ctx, weight); err != nil {
		return err
	}
	if weight == 1 && p.slow.Load() { // it became slow during the wait
		p.turns.Release(weight)
		return p.do(ctx, write)
	}
	began := time.Now()
	err := write()
	took := time.Since(began)
	if p.slow.Store(took > slowWrite); took > slowWrite {
		time.AfterFunc(took, func() { p.turns.Release(weight) })
	} else {
		p.turns.Release(weight)
	}
	return err
}
