package mirror

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	// retryPause is also how often a kind is read that may not be watched.
	retryPause = 2 * time.Second
	// watchSeconds bounds how long a watch outlives the caller's right to it.
	watchSeconds = 300
)

// followed is one kind. An informer would hide why it fails, which is just what the page must tell.
type followed struct {
	gvk     schema.GroupVersionKind
	hub     client.WithWatch
	changed wake.Signal
	// tried is closed after the first list, whatever came of it.
	tried chan struct{}

	mu sync.RWMutex
	// objects is nil until the first list succeeds, and while listing is forbidden.
	objects map[client.ObjectKey]client.Object
	failure error
}

func (f *followed) run(ctx context.Context) {
	firstDone := sync.OnceFunc(func() { close(f.tried) })
	defer firstDone()
	for ctx.Err() == nil {
		began := time.Now()
		version, err := f.relist(ctx)
		firstDone()
		pause := max(retryPause, 3*time.Since(began))
		for err == nil && ctx.Err() == nil {
			if version, err = f.watch(ctx, version); err == nil {
				wake.Sleep(ctx, retryPause/10)
			}
		}
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			f.update(func() { f.failure = err })
		}
		wake.Sleep(ctx, pause)
	}
}

func (f *followed) update(change func()) {
	f.mu.Lock()
	change()
	f.mu.Unlock()
	f.changed.Raise()
}

func (f *followed) newList() (client.ObjectList, error) {
	list, err := f.hub.Scheme().New(f.gvk.GroupVersion().WithKind(f.gvk.Kind + "List"))
	if err != nil {
		return nil, err
	}
	return list.(client.ObjectList), nil
}

func (f *followed) relist(ctx context.Context) (version string, err error) {
	objects := map[client.ObjectKey]client.Object{}
	all, _, err := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		list, err := f.newList()
		if err == nil {
			err = f.hub.List(ctx, list, client.Limit(page.Limit), client.Continue(page.Continue))
			version = list.GetResourceVersion()
		}
		return list, err
	}).ListWithAlloc(ctx, metav1.ListOptions{})
	if err == nil {
		err = meta.EachListItemWithAlloc(all, func(item runtime.Object) error {
			keep(objects, item.(client.Object))
			return nil
		})
	}
	f.update(func() {
		if f.failure = err; err == nil {
			f.objects = objects
		} else if apierrors.IsForbidden(err) {
			f.objects = nil
		}
	})
	return version, err
}

func keep(objects map[client.ObjectKey]client.Object, object client.Object) {
	object.SetManagedFields(nil)
	objects[client.ObjectKeyFromObject(object)] = object
}

// watch returns the version that it has come to when the server ends it.
func (f *followed) watch(ctx context.Context, version string) (string, error) {
	list, err := f.newList()
	if err != nil {
		return "", err
	}
	events, err := f.hub.Watch(ctx, list, &client.ListOptions{
		Raw: &metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSeconds))},
	})
	if err != nil {
		return "", err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		object, isObject := event.Object.(client.Object)
		if event.Type == watch.Error || !isObject {
			return "", apierrors.FromObject(event.Object)
		}
		switch version = object.GetResourceVersion(); event.Type {
		case watch.Added, watch.Modified:
			f.update(func() { keep(f.objects, object) })
		case watch.Deleted:
			f.update(func() { delete(f.objects, client.ObjectKeyFromObject(object)) })
		}
	}
	// The client takes a timeout or a dropped connection for a watch that has ended. A list tells them apart.
	return version, f.hub.List(ctx, list, client.Limit(1))
}

func (f *followed) held() bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.objects != nil
}

// outage is nil for a refusal, since the hub is then asked each time.
func (f *followed) outage() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if apierrors.IsForbidden(f.failure) {
		return nil
	}
	return f.failure
}

func (f *followed) get(key client.ObjectKey) client.Object {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.objects[key]
}

func (f *followed) list(asked *client.ListOptions) (found []client.Object) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for key, object := range f.objects {
		if (asked.Namespace == "" || asked.Namespace == key.Namespace) && (asked.LabelSelector == nil || asked.LabelSelector.Matches(labels.Set(object.GetLabels()))) {
			found = append(found, object)
		}
	}
	return found
}
