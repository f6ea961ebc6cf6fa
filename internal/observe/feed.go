package observe

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	pageSize = 500
	// pageTimeout is a little more than an API server allows itself.
	pageTimeout                  = 70 * time.Second
	minRetryDelay, maxRetryDelay = 200 * time.Millisecond, 30 * time.Second
)

// pace bounds how long a dead watch goes unnoticed: the server is asked to end each one, and must do so in time.
type pace struct{ watch, grace time.Duration }

var (
	usualPace = pace{watch: 30 * time.Second, grace: 10 * time.Second}
	errSilent = errors.New("the watch has gone silent")
	hashSeed  = maphash.MakeSeed()
)

type objectKey struct{ namespace, name string }

// feed passes one kind to the ledger. Unlike an informer it keeps no objects, and admits when it is out of date.
type feed struct {
	kind
	observer *Observer
	// known holds a hash of each pruned object.
	known map[objectKey]uint64

	// The observer's lock guards trouble, which is nil while the feed is current, and interrupt.
	trouble   error
	interrupt context.CancelFunc
}

func (f *feed) run(ctx context.Context) {
	for delay := minRetryDelay; ctx.Err() == nil; delay = min(2*delay, maxRetryDelay) {
		attempt, interrupt := context.WithCancel(ctx)
		f.observer.update(func() { f.interrupt = interrupt })
		began := time.Now()
		position, err := f.list(attempt)
		for err == nil {
			position, err = f.follow(attempt, position)
		}
		if attempt.Err() == nil {
			f.observer.log.V(1).Info("Watch failed", "resource", f.resource, "error", err.Error())
			f.observer.update(func() { f.trouble = &readError{f.resource, err} })
		}
		if attempt.Err() != nil || time.Since(began) > maxRetryDelay {
			delay = minRetryDelay
		}
		wake.Sleep(attempt, delay)
		interrupt()
	}
}

func (f *feed) request(options metav1.ListOptions) *rest.Request {
	options.FieldSelector = f.selector
	return f.group(f.observer.client).Get().Resource(f.resource).VersionedParams(&options, scheme.ParameterCodec)
}

// list holds one page at a time, and returns the resourceVersion to watch from.
func (f *feed) list(ctx context.Context) (string, error) {
	listed := make(map[objectKey]bool, len(f.known))
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := f.request(options).Timeout(pageTimeout).Do(ctx).Get()
		if err != nil {
			return "", err
		}
		// An item that points into the page would keep all of the page alive.
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			key, err := f.set(item)
			listed[key] = true
			return err
		})
		if err != nil {
			return "", err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		if options.Continue = position.GetContinue(); options.Continue != "" {
			continue
		}
		for key := range f.known {
			if !listed[key] {
				f.delete(key)
			}
		}
		return position.GetResourceVersion(), nil
	}
}

// follow applies events until the server ends the watch, and returns the resourceVersion to go on from.
func (f *feed) follow(ctx context.Context, position string) (string, error) {
	began, duration := time.Now(), wait.Jitter(f.observer.pace.watch, 0.3)
	ctx, cancel := context.WithTimeoutCause(ctx, duration+f.observer.pace.grace, errSilent)
	defer cancel()
	stream, err := f.request(metav1.ListOptions{Watch: true, ResourceVersion: position, AllowWatchBookmarks: true, TimeoutSeconds: ptr.To(int64(duration.Seconds()))}).Watch(ctx)
	if err != nil {
		return "", err
	}
	defer stream.Stop()
	if _, opened := stream.(*watch.StreamWatcher); !opened {
		return "", errSilent // client-go turns a timeout or a lost connection into an empty watch
	}
	f.observer.update(func() {
		if ctx.Err() == nil { // else Resync has come between
			f.trouble = nil
		}
	})
	for event := range stream.ResultChan() {
		item, ok := event.Object.(object)
		if !ok {
			return "", apierrors.FromObject(event.Object)
		}
		position = item.GetResourceVersion()
		if event.Type == watch.Deleted {
			f.delete(objectKey{item.GetNamespace(), item.GetName()})
		} else if event.Type != watch.Bookmark {
			if _, err := f.set(item); err != nil {
				return "", err
			}
		}
	}
	wake.Sleep(ctx, time.Second-time.Since(began))
	return position, context.Cause(ctx)
}

// set passes an object on if anything that is kept of it has changed.
func (f *feed) set(whole runtime.Object) (objectKey, error) {
	item := prune(whole)
	if item == nil {
		return objectKey{}, fmt.Errorf("the server sent a %T", whole)
	}
	key := objectKey{item.GetNamespace(), item.GetName()}
	encoded, err := item.Marshal()
	if err != nil {
		return key, err
	}
	if hash := maphash.Bytes(hashSeed, encoded); f.known[key] != hash {
		f.known[key] = hash
		f.write(func(ledger *fit.Ledger) { ledger.Set(item) })
	}
	return key, nil
}

func (f *feed) delete(key objectKey) {
	delete(f.known, key)
	item := f.empty.DeepCopyObject().(object)
	item.SetNamespace(key.namespace)
	item.SetName(key.name)
	f.write(func(ledger *fit.Ledger) { ledger.Delete(item) })
}

func (f *feed) write(edit func(*fit.Ledger)) {
	o := f.observer
	o.mu.Lock()
	edit(o.ledger)
	answering := o.trouble() == nil
	o.mu.Unlock()
	if answering {
		o.changed()
	}
}

// readError is an ErrStale. Its text ends up in statuses, so it leaves out the ports and times that a cause may hold.
type readError struct {
	resource string
	cause    error
}

func (e *readError) Unwrap() []error { return []error{fit.ErrStale, e.cause} }

func (e *readError) Error() string {
	status, answered := errors.AsType[*apierrors.StatusError](e.cause)
	switch {
	case apierrors.IsForbidden(e.cause):
		return fmt.Sprintf("Atoll may not read its %s; allow Atoll's account to list and watch them in the whole cluster", e.resource)
	case answered:
		return fmt.Sprintf("%v: reading %s ended in %d %s", fit.ErrStale, e.resource, status.Status().Code, http.StatusText(int(status.Status().Code)))
	}
	return fmt.Sprintf("%v: the connection that reads %s failed or went silent", fit.ErrStale, e.resource)
}
