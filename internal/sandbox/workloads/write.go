package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// receipt is a write that was made: a version that was stored or, without one, an object that was deleted.
type receipt struct {
	key     key
	uid     types.UID
	version string
}

// behind tells whether the caches lack any write made for k. Deciding then would make the same pods twice.
func (l *loop) behind(k key) bool {
	stored, _ := l.unseen.Load(k)
	receipts, _ := stored.([]receipt)
	if slices.ContainsFunc(receipts, l.view.lacks) {
		return true
	}
	l.unseen.Delete(k)
	return false
}

func (v view) lacks(r receipt) bool {
	cached := v.get(r.key)
	same := cached != nil && cached.GetUID() == r.uid
	if r.version == "" {
		return same && cached.GetDeletionTimestamp() == nil
	}
	reached := func(version string) bool {
		order, err := resourceversion.CompareResourceVersion(version, r.version)
		return err == nil && order >= 0
	}
	// The cache's own version covers an object that has been deleted since.
	return !reached(v[r.key.kind].LastStoreSyncResourceVersion()) && (!same || !reached(cached.GetResourceVersion()))
}

func (l *loop) carryOut(ctx context.Context, subject object, p plan) error {
	var receipts []receipt
	perform := func(w write) error {
		r, err := l.send(ctx, w)
		if err != nil {
			return fmt.Errorf("%s %s %s: %w", w.verb, kindName(w.object), cmp.Or(w.object.GetName(), w.object.GetGenerateName()), err)
		}
		if r != nil {
			receipts = append(receipts, *r)
			l.unseen.Store(keyOf(subject), receipts)
			l.queue.AddAfter(keyOf(subject), gather)
		}
		if w.event.reason != "" {
			l.events.Event(subject, w.event.kind, w.event.reason, w.event.message)
		}
		return nil
	}
	var failure error
	for _, w := range p.writes {
		if failure = perform(w); failure == nil {
			continue
		}
		switch {
		case apierrors.HasStatusCause(failure, corev1.NamespaceTerminatingCause):
			return nil // the subject is about to go too
		case w.verb != create || apierrors.IsAlreadyExists(failure) || ctx.Err() != nil:
			return failure
		}
		l.events.Event(subject, corev1.EventTypeWarning, "FailedCreate", "Cannot "+failure.Error())
		if p.refused != nil {
			p.refused(errors.Unwrap(failure))
		}
		break
	}
	if p.status == nil || len(p.writes) > 0 && failure == nil || equality.Semantic.DeepEqual(p.status, subject) {
		return failure
	}
	return cmp.Or(failure, perform(write{updateStatus, p.status, p.event}))
}

func (l *loop) send(ctx context.Context, w write) (*receipt, error) {
	o := w.object
	to := l.endpoints[reflect.TypeOf(o)]
	var request *rest.Request
	switch w.verb {
	case create:
		request = to.client.Post()
	case update:
		request = to.client.Put().Name(o.GetName())
	case updateStatus:
		request = to.client.Put().Name(o.GetName()).SubResource("status")
	case remove:
		request = to.client.Delete().Name(o.GetName())
	case confirm:
		request = to.client.Get().Name(o.GetName())
	}
	request = request.UseProtobufAsDefault().Namespace(o.GetNamespace()).Resource(to.resource)
	if w.verb == remove {
		options := metav1.NewPreconditionDeleteOptions(string(o.GetUID()))
		options.PropagationPolicy = ptr.To(metav1.DeletePropagationBackground)
		if err := request.Body(options).Do(ctx).Error(); err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		return &receipt{key: keyOf(o), uid: o.GetUID()}, nil
	}
	if w.verb != confirm {
		request = request.Body(o.DeepCopyObject()) // encoding sets the kind, and parts of o belong to a cache
	}
	stored := reflect.New(reflect.TypeOf(o).Elem()).Interface().(object)
	if err := request.Do(ctx).Into(stored); err != nil {
		return nil, err
	}
	switch {
	case w.verb == confirm && (stored.GetUID() != o.GetUID() || stored.GetDeletionTimestamp() != nil):
		return nil, errors.New("it has been deleted")
	case w.verb != create && stored.GetResourceVersion() == o.GetResourceVersion() || w.verb == confirm:
		return nil, nil // nothing has changed, so another pass would only do the same
	}
	return &receipt{keyOf(stored), stored.GetUID(), stored.GetResourceVersion()}, nil
}

func kindName(o object) string { return reflect.TypeOf(o).Elem().Name() }
