package hub

import (
	"context"
	"sync"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// earlyCache is filled before its manager starts. A manager that waits for its cache cannot be stopped,
// and the wait lasts minutes in a large fleet, or for ever if the hub lacks a right.
type earlyCache struct{ cache.Cache }

func newEarlyCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	informers, err := cache.New(config, options)
	return earlyCache{informers}, err
}

// Start is the manager's call, by when the cache runs already.
func (earlyCache) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// fillAndStart runs a manager that has an earlyCache until ctx ends. The cache outlives the controllers.
func fillAndStart(ctx context.Context, mgr manager.Manager) error {
	informers := mgr.GetCache().(earlyCache).Cache
	caching, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = informers.Start(caching) }) // it fails only if it is started twice
	if !informers.WaitForCacheSync(ctx) {
		return nil
	}
	return mgr.Start(ctx)
}
