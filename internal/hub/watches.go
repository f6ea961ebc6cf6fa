package hub

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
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
	byFeed := handler.EnqueueRequestsFromMapFunc(r.concernedBy)
	return builder.ControllerManagedBy(mgr).
		For(&appsapi.Subscription{}).
		Watches(&appsapi.Manifest{}, byFeed, specChanges).
		Watches(&appsapi.HelmChart{}, byFeed, builder.WithPredicates(afterStart)).
		Watches(&appsapi.Globalization{}, byFeed, specChanges).
		Watches(&appsapi.Localization{}, byFeed, specChanges).
		Watches(&clustersapi.ManagedCluster{}, handler.EnqueueRequestsFromMapFunc(r.concernedByCluster), builder.WithPredicates(afterStart, clusterChanges)).
		Watches(&appsapi.Description{}, toSubscription).
		Watches(&appsapi.Revision{}, toSubscription).
		Watches(&appsapi.Placement{}, handler.EnqueueRequestsFromMapFunc(itself)).
		WithOptions(controllerOptions(8)).
		Complete(r)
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

var toSubscription = after(reportDelay, func(_ context.Context, object client.Object) []reconcile.Request {
	ref, _ := subscriptionOf(object)
	return []reconcile.Request{requestFor(ref.Namespace, ref.Name)}
})

// after enqueues what an event concerns once a delay has passed. Events within the delay count as one.
func after(delay time.Duration, concerned handler.MapFunc) handler.EventHandler {
	enqueue := func(ctx context.Context, object client.Object, q queue) {
		for _, request := range concerned(ctx, object) {
			q.AddAfter(request, delay)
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
	return requestsFor(ctx, r.cache, &appsapi.SubscriptionList{}, func(sub *appsapi.Subscription) bool {
		return defines && fleet.DividingOf(&sub.Spec) != "" || slices.ContainsFunc(sub.Spec.Feeds, func(own appsapi.Feed) bool { return mayOverlap(&own, feed) || patches && mayPickCharts(own) })
	})
}

func (r *subscriptions) concernedByCluster(ctx context.Context, _ client.Object) []reconcile.Request {
	return requestsFor(ctx, r.cache, &appsapi.SubscriptionList{}, func(*appsapi.Subscription) bool { return true })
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
	var objects []T
	if err := listCached(ctx, cache, &objects, list, options...); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "cannot tell what an event concerns")
	}
	var requests []reconcile.Request
	for _, object := range objects {
		if wanted(object) {
			requests = append(requests, requestFor(object.GetNamespace(), object.GetName()))
		}
	}
	return requests
}
