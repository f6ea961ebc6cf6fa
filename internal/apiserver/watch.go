package apiserver

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
)

// stallTimeout is how long a watcher may leave an event untaken.
const stallTimeout = 30 * time.Second

// uncached does for watches straight from etcd what a watch cache would.
type uncached struct{ storage.Interface }

func (s uncached) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	// Without etcd's progress reports as bookmarks, the watcher of a quiet resource falls behind compaction, and must list everything again.
	options.ProgressNotify = options.Predicate.AllowWatchBookmarks
	source, err := s.Interface.Watch(ctx, key, options)
	if err != nil {
		return nil, err
	}
	return endWhenStalled(source), nil
}

// endWhenStalled ends the watch of a client that has stopped reading, for which etcd's client would
// keep every change in memory. No event is skipped, so the client can resume from the last one that it got.
func endWhenStalled(source watch.Interface) watch.Interface {
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		for {
			select {
			case <-proxy.StopChan():
				return
			case event, open := <-source.ResultChan():
				if !open {
					return
				}
				select {
				case events <- event:
				case <-proxy.StopChan():
					return
				case <-time.After(stallTimeout):
					return
				}
			}
		}
	}()
	return proxy
}
