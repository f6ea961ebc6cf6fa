package agent

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	pageSize      = 100
	shortestWatch = 30 * time.Minute
)

var errWatchCut = errors.New("the watch ended early")

// mirror holds the hub's objects of one kind in the cluster's namespace, and keeps them while the hub is away.
//
// Unlike an informer, it lists again after every interruption. A hub that was restored from a backup would otherwise
// accept a watch from a version that it has not reached yet, and send nothing.
type mirror[T client.Object] struct {
	session *session
	empty   client.ObjectList
	// changed gets the name of an object whose spec has changed, or "" after each list.
	changed func(name string)
	slim    func(T)
	// synced is closed after the first list, and retry ends a pause.
	synced chan struct{}
	retry  wake.Signal

	mu      sync.Mutex
	objects map[string]T
	// listed is made from objects on demand.
	listed []T
}

func newMirror[T client.Object](s *session, empty client.ObjectList, changed func(string), slim func(T)) *mirror[T] {
	return &mirror[T]{session: s, empty: empty, changed: changed, slim: slim, synced: make(chan struct{}), retry: wake.New()}
}

// all returns what the caller must not change.
func (m *mirror[T]) all() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.listed == nil {
		m.listed = slices.Collect(maps.Values(m.objects))
	}
	return m.listed
}

func (m *mirror[T]) run(ctx context.Context) error {
	for failures := 0; ctx.Err() == nil; failures++ {
		began := time.Now()
		version, err := m.list(ctx)
		for err == nil {
			version, err = m.follow(ctx, version)
		}
		if time.Since(began) > longestPause {
			failures = 0
		}
		if ctx.Err() == nil {
			m.session.Log.V(1).Info("A watch of the hub failed", "error", err.Error())
		}
		// The heartbeat finds out whether the trouble lasts, and it alone keeps trying while it does.
		if refused(err) || failures > 0 {
			m.session.news.Raise()
		}
		m.retry.Await(ctx, hubPause(failures, m.session.beatInterval()))
		for m.session.failing.Load() && ctx.Err() == nil {
			m.retry.Await(ctx, m.session.beatInterval())
		}
	}
	return ctx.Err()
}

func (m *mirror[T]) list(ctx context.Context) (version string, _ error) {
	objects := map[string]T{}
	for next := ""; ; {
		page := m.empty.DeepCopyObject().(client.ObjectList)
		attempt, cancel := context.WithTimeout(ctx, hubTimeout)
		err := m.session.hub.List(attempt, page, client.InNamespace(m.session.held.namespace), client.Limit(pageSize), client.Continue(next))
		if cancel(); err != nil {
			return "", err
		}
		// Copies, so that one object does not keep its whole page alive.
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			objects[item.(T).GetName()] = m.slimmed(item.(T))
			return nil
		})
		if err != nil {
			return "", err
		}
		if next, version = page.GetContinue(), page.GetResourceVersion(); next == "" {
			break
		}
	}
	m.mu.Lock()
	before := m.objects
	m.objects, m.listed = objects, nil
	m.mu.Unlock()
	if before == nil {
		close(m.synced)
	}
	for name := range before {
		if _, remains := objects[name]; !remains {
			m.changed(name)
		}
	}
	m.changed("")
	return version, nil
}

func (m *mirror[T]) slimmed(object T) T {
	object.SetManagedFields(nil)
	m.slim(object)
	return object
}

// follow applies events until the watch times out, and returns the version to go on from.
func (m *mirror[T]) follow(ctx context.Context, version string) (string, error) {
	began, duration := time.Now(), shortestWatch+rand.N(shortestWatch)
	ctx, cancel := context.WithTimeout(ctx, duration+hubTimeout)
	defer cancel()
	stream, err := m.session.hub.Watch(ctx, m.empty, &client.ListOptions{Namespace: m.session.held.namespace, Raw: &metav1.ListOptions{
		ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(duration.Seconds())),
	}})
	if err != nil {
		return "", err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(T)
		if !ok {
			return "", apierrors.FromObject(event.Object)
		}
		if version = object.GetResourceVersion(); event.Type != watch.Bookmark && m.record(object, event.Type == watch.Deleted) {
			m.changed(object.GetName())
		}
	}
	if time.Since(began) < duration-hubTimeout {
		return "", errWatchCut
	}
	return version, ctx.Err()
}

// record tells whether more than a status has changed.
func (m *mirror[T]) record(object T, deleted bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	before, known := m.objects[object.GetName()]
	if m.listed = nil; deleted {
		delete(m.objects, object.GetName())
		return true
	}
	m.objects[object.GetName()] = m.slimmed(object)
	return !known || before.GetUID() != object.GetUID() || before.GetGeneration() != object.GetGeneration()
}
