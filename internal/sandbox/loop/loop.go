// Package loop runs a simulated controller whose every pass sees its own earlier writes. The scheduler and the
// nodes hand out room, and would hand it out twice from a cache that lags.
package loop

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/atoll-fleet/atoll/internal/wake"
	"github.com/atoll-fleet/atoll/internal/workloop"
)

// Loop calls one function for one key at a time. Only that function may call the methods that write.
type Loop struct {
	// Events is there once Run has begun.
	Events record.EventRecorder

	name        string
	client      kubernetes.Interface
	factory     informers.SharedInformerFactory
	pods, nodes cache.SharedIndexInformer
	watches     []watch
	queue       workloop.Queue[string]
	changed     wake.Signal
	unseen      []write
}

type watch struct {
	informer cache.SharedIndexInformer
	keyOf    func(object any) string
}

// Pass does all that is due for a key. It returns when more will be due, or the zero time if only a change can bring that about.
type Pass func(ctx context.Context, key string) (next time.Time, err error)

// New returns a loop whose Events come from the named component.
func New(name string, client kubernetes.Interface, factory informers.SharedInformerFactory) *Loop {
	return &Loop{
		name: name, client: client, factory: factory, changed: wake.New(),
		pods: factory.Core().V1().Pods().Informer(), nodes: factory.Core().V1().Nodes().Informer(),
	}
}

// Watch makes each change of an object due under the key that keyOf gives it, unless that is empty.
// A loop watches at least pods and nodes.
func (l *Loop) Watch(informer cache.SharedIndexInformer, keyOf func(object any) string) {
	l.watches = append(l.watches, watch{informer, keyOf})
}

// Run starts the informers, and makes passes until ctx ends.
func (l *Loop) Run(ctx context.Context, pass Pass) error {
	l.queue = workloop.New[string](ctx)
	defer l.queue.ShutDown()

	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	defer broadcaster.Shutdown()
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: l.client.CoreV1().Events("")})
	l.Events = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: l.name})

	var synced []cache.InformerSynced
	for _, w := range l.watches {
		notice := func(object any) { l.notice(w, object) }
		handler, err := w.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: notice, DeleteFunc: notice,
			// An informer that has listed again may take a pod's namesake on another node for an update.
			UpdateFunc: func(old, object any) { notice(old); notice(object) },
		})
		if err != nil {
			if ctx.Err() != nil {
				return nil // the informer has stopped because ctx has ended
			}
			return fmt.Errorf("start %s: %w", l.name, err)
		}
		defer func() { _ = w.informer.RemoveEventHandler(handler) }() // fails only for another informer's handler
		synced = append(synced, handler.HasSynced)
	}
	l.factory.Start(ctx.Done())
	if cache.WaitForCacheSync(ctx.Done(), synced...) {
		l.queue.Run(ctx, 1, func(ctx context.Context, key string) error { return l.step(ctx, key, pass) })
	}
	return nil
}

func (l *Loop) notice(w watch, object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if key := w.keyOf(object); key != "" {
		l.queue.Add(key)
	}
	l.changed.Raise()
}

func (l *Loop) step(ctx context.Context, key string, pass Pass) error {
	if err := l.Settle(ctx); err != nil {
		return err
	}
	next, err := pass(ctx, key)
	if !next.IsZero() {
		l.queue.AddAfter(key, time.Until(next))
	}
	return err
}

// Outdated tells whether a write failed only because its object has changed or gone since it was read.
func Outdated(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

// Each calls do for every item. It goes on after a failure, so that one object which cannot be written does not hold
// up the rest, but stops when it finds that the items were decided on an outdated view.
func Each[T any](items []T, do func(T) error) error {
	var failures []error
	for _, item := range items {
		err := do(item)
		failures = append(failures, err)
		if Outdated(err) {
			break
		}
	}
	return errors.Join(failures...)
}
