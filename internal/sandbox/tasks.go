package sandbox

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
)

// tasks end together: when their context does, or when one of them fails.
type tasks struct {
	ctx   context.Context
	stop  context.CancelFunc
	group *errgroup.Group
}

func newTasks(ctx context.Context) *tasks {
	t := &tasks{}
	ctx, t.stop = context.WithCancel(ctx)
	t.group, t.ctx = errgroup.WithContext(ctx)
	return t
}

func (t *tasks) run(name string, task func(context.Context) error) {
	t.group.Go(func() error {
		if err := task(t.ctx); err != nil && t.ctx.Err() == nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
}

// await adds something that is already running, and ends with the tasks' context.
func (t *tasks) await(name string, wait func() error) {
	t.run(name, func(context.Context) error { return wait() })
}

func (t *tasks) wait() error {
	defer t.stop()
	<-t.ctx.Done()
	return t.group.Wait()
}
