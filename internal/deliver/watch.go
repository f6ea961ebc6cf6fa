package deliver

import (
	"context"
	"math/rand/v2"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	deliveredObjects = plan.LabelManagedBy + "=" + plan.ManagedByAtoll
	minWatchDuration = 5 * time.Minute
)

type watchKey struct {
	kind     kind
	selector string
}

// watcher keeps a summary of each selected object of one kind. Unlike an informer it never holds more than
// a page of whole objects, admits when it is out of date, and can be told to stop backing off.
// It only ever spares a read: nothing is written on its word.
type watcher struct {
	watchKey
	member *Member
	stop   context.CancelFunc
	// users is guarded by the member's lock.
	users map[string]bool
	// tried is closed when the first list has ended, or has taken too long to wait for.
	tried     chan struct{}
	markTried func()

	mu sync.Mutex
	// objects is nil while the watch is broken.
	objects map[appsapi.ObjectRef]*plan.Live
	// failedJobs outlasts the Jobs, which may expire the moment that they fail.
	failedJobs map[appsapi.ObjectRef]*plan.Live
	interrupt  context.CancelFunc
}

func (w *watcher) get(ref appsapi.ObjectRef) (live *plan.Live, synced bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.objects[ref], w.objects != nil
}

func (w *watcher) failedJob(ref appsapi.ObjectRef) *plan.Live {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failedJobs[ref]
}

// lastRevision returns the newest of the watched Secrets that hold a release, or nil.
func (w *watcher) lastRevision(release appsapi.ObjectRef) (last *plan.Live, synced bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, live := range w.objects {
		if r := live.Record; r != nil && r.Release == release && (last == nil || r.Revision > last.Record.Revision) {
			last = live
		}
	}
	return last, w.objects != nil
}

// scales tells whether any of the watched autoscalers targets ref.
func (w *watcher) scales(ref appsapi.ObjectRef) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, live := range w.objects {
		if *live.Scales == ref {
			return true
		}
	}
	return false
}

// restart lists again at once.
func (w *watcher) restart() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.interrupt != nil {
		w.interrupt()
	}
}

func (w *watcher) run(ctx context.Context) {
	const patience = 2 * time.Second
	defer time.AfterFunc(patience, w.markTried).Stop()
	for failures := 0; ctx.Err() == nil; failures++ {
		attempt, interrupt := context.WithCancel(ctx)
		w.mu.Lock()
		w.interrupt = interrupt
		w.mu.Unlock()

		began := time.Now()
		err := w.listAndWatch(attempt)
		w.replace(nil)
		if attempt.Err() == nil {
			w.member.log.V(1).Info("Watch failed", "resource", w.kind.resource.String(), "error", err.Error())
		}
		if apierrors.IsNotFound(err) {
			w.member.discovery.forget(w.kind)
		}
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			w.member.notifyUsers(w)
		}
		if attempt.Err() != nil || time.Since(began) > maxRetryDelay {
			failures = 0
		}
		wake.Sleep(attempt, retryDelay(failures))
		interrupt()
	}
}

func (w *watcher) replace(objects map[appsapi.ObjectRef]*plan.Live) {
	w.mu.Lock()
	w.objects = objects
	w.mu.Unlock()
	w.markTried()
}

func (w *watcher) listAndWatch(ctx context.Context) error {
	objects := map[appsapi.ObjectRef]*plan.Live{}
	version, err := w.member.client.list(ctx, w.kind, "", w.selector, func(object *unstructured.Unstructured) {
		ref, live := w.kind.observe(object)
		objects[ref] = live
	})
	if err != nil {
		return err
	}
	w.replace(objects)
	w.member.notifyUsers(w)
	for ctx.Err() == nil {
		began := time.Now()
		if version, err = w.follow(ctx, version); err != nil {
			return err
		}
		wake.Sleep(ctx, time.Second-time.Since(began))
	}
	return ctx.Err()
}

// follow applies events until the server ends the watch, and returns the resourceVersion to go on from.
func (w *watcher) follow(ctx context.Context, version string) (string, error) {
	duration := minWatchDuration + rand.N(minWatchDuration)
	ctx, cancel := context.WithTimeout(ctx, duration+requestTimeout)
	defer cancel()
	stream, err := w.member.client.streams.Resource(w.kind.resource).Watch(ctx, metav1.ListOptions{
		LabelSelector: w.selector, ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: ptr.To(int64(duration.Seconds())),
	})
	if err != nil {
		return "", err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		version = object.GetResourceVersion()
		if event.Type == watch.Bookmark {
			continue
		}
		if ref, live := w.kind.observe(object); w.record(ref, live, event.Type == watch.Deleted) {
			w.member.changed(w, ref)
		}
	}
	return version, nil
}

// record tells whether anything that matters has changed.
func (w *watcher) record(ref appsapi.ObjectRef, live *plan.Live, deleted bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if live.Expires && live.Health == plan.Unhealthy {
		w.failedJobs[ref] = live
	}
	if deleted {
		delete(w.objects, ref)
		return true
	}
	if reflect.DeepEqual(w.objects[ref], live) {
		return false
	}
	w.objects[ref] = live
	return true
}

// watch returns the watcher for key, started if need be, and counts a Description among its users.
func (m *Member) watch(ctx context.Context, key watchKey, user string) *watcher {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := m.watchers[key]
	if w == nil {
		w = &watcher{watchKey: key, member: m, users: map[string]bool{}, tried: make(chan struct{}), failedJobs: map[appsapi.ObjectRef]*plan.Live{}}
		w.markTried = sync.OnceFunc(func() { close(w.tried) })
		ctx, w.stop = context.WithCancel(ctx)
		m.watchers[key] = w
		m.running.Go(func() { w.run(ctx) })
	}
	w.users[user] = true
	return w
}

// releaseWatches ends a Description's use of all watchers but those in keep, and stops any that nobody uses.
func (m *Member) releaseWatches(user string, keep map[watchKey]*watcher) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, w := range m.watchers {
		if keep[key] == nil {
			delete(w.users, user)
		}
		if len(w.users) == 0 {
			w.stop()
			delete(m.watchers, key)
		}
	}
}

func (m *Member) notifyUsers(w *watcher) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for user := range w.users {
		m.queue.Add(user)
	}
}

func (m *Member) changed(w *watcher, ref appsapi.ObjectRef) {
	switch {
	case w.selector != deliveredObjects:
		m.notifyUsers(w)
	case plan.KindOf(ref) == plan.CRDKind:
		// Any Description may be waiting for the kind.
		m.discovery.known.Clear()
		m.retryAll()
	default:
		m.notifyListers("", ref)
	}
}
