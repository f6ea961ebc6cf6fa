package hub

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/workloop"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

const (
	// reportDelay gathers members' reports, so that a fleet's worth of them costs a few status writes.
	reportDelay = 100 * time.Millisecond
	// statusDelay lets a change be delivered first, so that the status of its template or override is written once.
	statusDelay = 250 * time.Millisecond
)

func addSubscriptions(mgr manager.Manager, parsed *parsed, ledger *ledger, desk *desk) error {
	r := &subscriptions{
		client: mgr.GetClient(), cache: mgr.GetCache(), live: mgr.GetAPIReader(),
		events: mgr.GetEventRecorder(eventReporter), parsed: parsed, ledger: ledger, desk: desk, awake: sync.OnceValue(time.Now),
	}
	atOnce := handler.EnqueueRequestsFromMapFunc(r.concernedBy)
	behindExpress := r.paced(r.concernedBy, func(t *tempo) time.Duration {
		if t.takesExpress() {
			return max(reportDelay, t.rest())
		}
		return 0
	})
	// In a small fleet, a change of cluster does not wait at all.
	byCluster := r.paced(r.concernedByCluster, func(t *tempo) time.Duration { return t.rest() - reportDelay })
	byReport := r.paced(toSubscription, func(t *tempo) time.Duration { return max(reportDelay, t.rest()) })
	return errors.Join(addExpress(mgr, r), builder.ControllerManagedBy(mgr).
		For(&appsapi.Subscription{}, builder.WithPredicates(notOnlyStatus)).
		Watches(&appsapi.Manifest{}, atOnce, specChanges).
		Watches(&appsapi.HelmChart{}, atOnce, builder.WithPredicates(afterStart)).
		Watches(&appsapi.Globalization{}, atOnce, specChanges).
		Watches(&appsapi.Localization{}, behindExpress, specChanges).
		Watches(&clustersapi.ManagedCluster{}, byCluster, builder.WithPredicates(afterStart, clusterChanges)).
		Watches(&appsapi.Description{}, byReport, builder.WithPredicates(afterStartOrOrphaned(r.cache))).
		Watches(&appsapi.Revision{}, byReport).
		Watches(&appsapi.Subscription{}, r.paced(itself, func(t *tempo) time.Duration { return t.rest() - reportDelay }), builder.WithPredicates(afterStart)).
		Watches(&appsapi.Placement{}, handler.EnqueueRequestsFromMapFunc(itself)).
		WithOptions(workloop.ControllerOptions(8)).
		Complete(r))
}

// afterStart drops the events of the first list: a controller visits each of its own objects then anyway.
var afterStart = predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }}

// An informer that missed a deletion reports the new object of that name as an update, perhaps of equal generation.
var specChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() || e.ObjectOld.GetUID() != e.ObjectNew.GetUID()
}}

var specChanges = builder.WithPredicates(afterStart, specChanged)

var clusterChanges = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	a, b := fleet.NewCluster(e.ObjectOld.(*clustersapi.ManagedCluster)), fleet.NewCluster(e.ObjectNew.(*clustersapi.ManagedCluster))
	return a.NotReady != b.NotReady || !maps.Equal(a.Labels, b.Labels) || !maps.Equal(a.Annotations, b.Annotations) || !equality.Semantic.DeepEqual(a.Taints, b.Taints)
}}

// notOnlyStatus leaves the pass that follows a write of status to be paced, as each such pass may write another.
var notOnlyStatus = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return specChanged.Update(e) || !maps.Equal(e.ObjectOld.GetAnnotations(), e.ObjectNew.GetAnnotations())
}}

// afterStartOrOrphaned drops the first list's Descriptions of the Subscriptions that get a first pass anyway.
func afterStartOrOrphaned(cache client.Reader) predicate.Predicate {
	return predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool {
		ref, _ := subscriptionOf(e.Object)
		return !e.IsInInitialList || cache.Get(context.Background(), client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &appsapi.Subscription{}, client.UnsafeDisableDeepCopy) != nil
	}}
}

func toSubscription(_ context.Context, object client.Object) []reconcile.Request {
	ref, _ := subscriptionOf(object)
	return []reconcile.Request{requestFor(ref.Namespace, ref.Name)}
}

// paced is after with a delay that depends on the Subscription.
func (r *subscriptions) paced(concerned handler.MapFunc, delay func(*tempo) time.Duration) handler.EventHandler {
	return delayed(concerned, func(request reconcile.Request) time.Duration { return delay(r.tempoOf(refOf(request))) })
}

// after enqueues what an event concerns once a delay has passed. Events within the delay count as one.
func after(delay time.Duration, concerned handler.MapFunc) handler.EventHandler {
	return delayed(concerned, func(reconcile.Request) time.Duration { return delay })
}

func delayed(concerned handler.MapFunc, delay func(reconcile.Request) time.Duration) handler.EventHandler {
	enqueue := func(ctx context.Context, object client.Object, q queue) {
		for _, request := range concerned(ctx, object) {
			q.AddAfter(request, max(0, delay(request)))
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { enqueue(ctx, e.Object, q) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { enqueue(ctx, e.Object, q) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			enqueue(ctx, e.ObjectOld, q)
			enqueue(ctx, e.ObjectNew, q)
		},
	}
}

func itself(_ context.Context, object client.Object) []reconcile.Request {
	return []reconcile.Request{requestFor(object.GetNamespace(), object.GetName())}
}

func refOf(request reconcile.Request) appsapi.SubscriptionRef {
	return appsapi.SubscriptionRef{Namespace: request.Namespace, Name: request.Name}
}

func requestFor(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// concernedBy returns the Subscriptions that a Manifest or an override may bear on.
func (r *subscriptions) concernedBy(ctx context.Context, object client.Object) []reconcile.Request {
	feed := feedOf(object)
	manifest, _ := object.(*appsapi.Manifest)
	_, isChart := object.(*appsapi.HelmChart)
	patches := manifest == nil && !isChart && feed != nil && !fleet.IsChartFeed(*feed) // perhaps an object inside a chart
	defines := manifest != nil && place.IsDefinition(manifest.Template.Kind)
	return requestsAmong(ctx, r.cache, &appsapi.SubscriptionList{}, namesNear(feed), func(sub *appsapi.Subscription) bool {
		return defines && fleet.DividingOf(&sub.Spec) != "" || slices.ContainsFunc(sub.Spec.Feeds, func(own appsapi.Feed) bool { return mayOverlap(&own, feed) || patches && mayPickCharts(own) })
	})
}

// concernedByCluster returns the Subscriptions that select a cluster or a rival for its name or namespace, and those that are in it.
// Failover counts every cluster of the fleet.
func (r *subscriptions) concernedByCluster(ctx context.Context, object client.Object) []reconcile.Request {
	in := client.InNamespace(object.GetNamespace())
	managed := []*clustersapi.ManagedCluster{object.(*clustersapi.ManagedCluster)}
	var descriptions []*appsapi.Description
	err := errors.Join(
		listCached(ctx, r.cache, &managed, &clustersapi.ManagedClusterList{}, in),
		listCached(ctx, r.cache, &managed, &clustersapi.ManagedClusterList{}, client.MatchingFields{byName: object.GetName()}),
		listCached(ctx, r.cache, &descriptions, &appsapi.DescriptionList{}, in),
	)
	clusters, present := make([]fleet.Cluster, len(managed)), sets.New[appsapi.SubscriptionRef]()
	for i, mc := range managed {
		clusters[i] = fleet.NewCluster(mc)
	}
	for _, d := range descriptions {
		present.Insert(d.Spec.Subscription)
	}
	return requestsFor(ctx, r.cache, &appsapi.SubscriptionList{}, func(sub *appsapi.Subscription) bool {
		selector := r.parsed.selector(sub)
		return err != nil || selector == nil || sub.Spec.Failover != nil || present.Has(fleet.RefTo(sub)) || slices.ContainsFunc(clusters, selector.Selects)
	})
}

// feedOf returns an override's feed, or one that picks a Manifest's template.
func feedOf(object client.Object) *appsapi.Feed {
	switch o := object.(type) {
	case *appsapi.Globalization:
		return o.Spec.Feed
	case *appsapi.Localization:
		return o.Spec.Feed
	case *appsapi.HelmChart:
		return &appsapi.Feed{Kind: appsapi.KindHelmChart, Name: o.Name}
	case *appsapi.Manifest:
		return &appsapi.Feed{Kind: o.Template.Kind, Name: o.Template.Metadata.Name}
	}
	return nil
}

func mayPickCharts(feed appsapi.Feed) bool {
	return mayOverlap(&feed, &appsapi.Feed{Kind: appsapi.KindHelmChart})
}

// mayOverlap errs towards yes. It needs no template, so it is right whichever cache is ahead.
func mayOverlap(a, b *appsapi.Feed) bool {
	return a != nil && b != nil &&
		(a.Name == b.Name || a.Name == "" || b.Name == "") &&
		(a.Kind == b.Kind || a.Kind == appsapi.AnyKind || b.Kind == appsapi.AnyKind)
}

func requestsFor[T client.Object](ctx context.Context, cache client.Reader, list client.ObjectList, wanted func(T) bool, options ...client.ListOption) []reconcile.Request {
	return requestsAmong(ctx, cache, list, nil, wanted, options...)
}

// requestsAmong looks only at what listNamed finds.
func requestsAmong[T client.Object](ctx context.Context, cache client.Reader, list client.ObjectList, names []string, wanted func(T) bool, options ...client.ListOption) []reconcile.Request {
	var objects []T
	if err := listNamed(ctx, cache, &objects, list, names, options...); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot tell what an event concerns")
	}
	var requests []reconcile.Request
	for _, object := range objects {
		if wanted(object) {
			requests = append(requests, requestFor(object.GetNamespace(), object.GetName()))
		}
	}
	return requests
}
