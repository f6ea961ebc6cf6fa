package up

import (
	"context"
	"sync"
	"time"
)

// patience bounds the wait for one layer, which an unreachable etcd could make endless.
const patience = 10 * time.Second

// layer is a set of parts that stop together. Each layer outlives the one that uses it.
type layer struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	// fail stops the whole hub.
	fail context.CancelCauseFunc
}

func newLayer(ctx context.Context, fail context.CancelCauseFunc) *layer {
	l := &layer{fail: fail}
	l.ctx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return l
}

func (l *layer) run(part func(context.Context) error) {
	l.running.Go(func() {
		if err := part(l.ctx); err != nil && l.ctx.Err() == nil {
			l.fail(err)
		}
	})
}

// stop ends the parts and waits for them, unless abandon is closed.
func (l *layer) stop(abandon <-chan struct{}) {
	l.cancel()
	stopped := make(chan struct{})
	go func() {
		l.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-abandon:
	case <-time.After(patience):
	}
}

// await runs a step of the start in the layer, and waits for it only while ctx lasts.
func (l *layer) await(ctx context.Context, step func(context.Context) error) error {
	result := make(chan error, 1)
	l.running.Go(func() { result <- step(l.ctx) })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
