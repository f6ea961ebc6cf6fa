// Package workloop is the queue and the workers of a controller that runs on plain informers.
package workloop

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

const firstRetry = 50 * time.Millisecond

// Queue holds each key once, and gives it to one worker at a time.
type Queue[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
}

// New returns a queue that shuts down when ctx ends.
func New[K comparable](ctx context.Context) Queue[K] {
	q := Queue[K]{workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, time.Minute))}
	context.AfterFunc(ctx, q.ShutDown)
	return q
}

// Run handles keys until the queue shuts down. One that fails is tried again after a pause that doubles up to a minute.
func (q Queue[K]) Run(ctx context.Context, workers int, handle func(context.Context, K) error) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for {
				key, closed := q.Get()
				if closed || ctx.Err() != nil {
					return
				}
				q.settle(ctx, key, handle(ctx, key))
			}
		})
	}
	running.Wait()
}

func (q Queue[K]) settle(ctx context.Context, key K, err error) {
	defer q.Done(key)
	if err == nil {
		q.Forget(key)
		return
	}
	// A few failures are the ordinary price of reading from a cache.
	const worthTelling = 5
	if q.NumRequeues(key) == worthTelling && ctx.Err() == nil && !apierrors.IsConflict(err) {
		klog.FromContext(ctx).Error(err, "Still failing; will keep trying", "object", key)
	}
	q.AddRateLimited(key)
}
