package hub

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/workloop"
)

const (
	parallelCharts  = 16
	parallelFetches = 4
	maxFetchRetry   = 30 * time.Second
	// archiveCheck is how often a chart's archives are seen to be still there.
	archiveCheck = 10 * time.Minute
)

// charts pins each HelmChart's sources and keeps their archives. Nothing else on the hub speaks to a repository.
type charts struct {
	client client.Client
	live   client.Reader
	events events.EventRecorder
	parsed *parsed
	// retries holds a *fetchRetry for each chart with a source that failed.
	retries sync.Map
}

type fetchRetry struct {
	at   time.Time
	wait time.Duration
}

func addCharts(mgr manager.Manager, parsed *parsed) error {
	r := &charts{client: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder(eventReporter), parsed: parsed}
	all := func(ctx context.Context, _ client.Object) []reconcile.Request {
		return requestsFor(ctx, r.client, &appsapi.HelmChartList{}, func(*appsapi.HelmChart) bool { return true })
	}
	concerned := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		feeds := []*appsapi.Feed{feedOf(object)}
		if sub, ok := object.(*appsapi.Subscription); ok {
			for i := range sub.Spec.Feeds {
				feeds = append(feeds, &sub.Spec.Feeds[i])
			}
		}
		return requestsFor(ctx, r.client, &appsapi.HelmChartList{}, func(hc *appsapi.HelmChart) bool {
			return slices.ContainsFunc(feeds, func(feed *appsapi.Feed) bool { return mayOverlap(feed, feedOf(hc)) })
		})
	})
	synced := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return fleet.SyncRequests(e.ObjectOld.(*appsapi.Subscription)) != fleet.SyncRequests(e.ObjectNew.(*appsapi.Subscription))
	}}
	return builder.ControllerManagedBy(mgr).
		For(&appsapi.HelmChart{}).
		Watches(&appsapi.Globalization{}, concerned, specChanges).
		Watches(&appsapi.Localization{}, concerned, specChanges).
		Watches(&appsapi.Subscription{}, concerned, builder.WithPredicates(afterStart, predicate.Or[client.Object](specChanged, synced))).
		Watches(&clustersapi.ManagedCluster{}, after(reportDelay, all), builder.WithPredicates(afterStart, clusterChanges)).
		WithOptions(workloop.ControllerOptions(parallelCharts)).
		Complete(r)
}

func (r *charts) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	// Past the cache, since a pin that it lacked would be fetched again, and a range then resolved again.
	hc := &appsapi.HelmChart{}
	if err := r.live.Get(ctx, request.NamespacedName, hc); err != nil {
		r.retries.Delete(request)
		return result(ctx, 0, client.IgnoreNotFound(err))
	}
	v, subscriptions := &view{}, []*appsapi.Subscription(nil)
	err := errors.Join(
		listNamed(ctx, r.client, &subscriptions, &appsapi.SubscriptionList{}, []string{anyName}), // all that may feed a chart
		listCached(ctx, r.client, &v.clusters, &clustersapi.ManagedClusterList{}),
		listNamed(ctx, r.client, &v.globalizations, &appsapi.GlobalizationList{}, withAnyName(hc.Name)),
		listNamed(ctx, r.client, &v.localizations, &appsapi.LocalizationList{}, withAnyName(hc.Name)),
	)
	if err != nil {
		return result(ctx, 0, err)
	}
	t, err := fleet.NewChart(hc, "", nil)
	if err != nil {
		return result(ctx, 0, err)
	}
	clusters, _ := fleet.Members(v.clusters)
	requests := render.Requests(t, r.parsed.allOverrides(v), clusters)
	stored, _ := r.retries.LoadOrStore(request, &fetchRetry{})
	retry := stored.(*fetchRetry)
	if hc.Generation != hc.Status.ObservedGeneration {
		*retry = fetchRetry{}
	}
	due := !time.Now().Before(retry.at)
	pinning := release.PlanPins(t, &hc.Status, requests, subscriptions, due)

	var group errgroup.Group
	group.SetLimit(parallelFetches)
	for i, wanted := range requests {
		pin, resolve := &pinning.Pins[i], slices.Contains(pinning.Resolve, i)
		group.Go(func() error { return r.pin(ctx, hc, wanted.Spec, pin, resolve, due) })
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return result(ctx, 0, err)
	}
	recheck := archiveCheck
	if slices.ContainsFunc(pinning.Pins, func(pin appsapi.ChartPin) bool { return pin.Error != "" }) {
		if due {
			retry.wait = min(max(2*retry.wait, time.Second), maxFetchRetry)
			retry.at = time.Now().Add(retry.wait)
		}
		recheck = max(time.Until(retry.at), time.Millisecond)
	} else {
		*retry = fetchRetry{}
	}
	return result(ctx, recheck, r.writeStatus(ctx, hc, pinning))
}

// writeStatus patches, so that an edit of the spec meanwhile costs no download. This controller alone writes the status.
func (r *charts) writeStatus(ctx context.Context, hc *appsapi.HelmChart, pinning release.Pinning) error {
	updated := hc.DeepCopy()
	updated.Status = appsapi.HelmChartStatus{
		Observation: condition.Observe(hc.Status.Observation, hc.Generation, time.Now(), release.ChartReady(hc, pinning.Pins)),
		Pins:        pinning.Pins, Syncs: pinning.Syncs,
	}
	for _, pin := range pinning.Pins {
		if pin.ChartSource == hc.Spec.Source() {
			updated.Status.Version = pin.Resolved
		}
	}
	if equality.Semantic.DeepEqual(updated.Status, hc.Status) {
		return nil
	}
	if err := r.client.Status().Patch(ctx, updated, client.MergeFrom(hc)); err != nil {
		return goneIsOvertaken(err)
	}
	announce(r.events, updated, hc.Status.Observation, updated.Status.Observation)
	for _, pin := range pinning.Pins {
		if pin.Digest != "" && !slices.ContainsFunc(hc.Status.Pins, func(old appsapi.ChartPin) bool { return old.Digest == pin.Digest }) {
			r.events.Eventf(updated, nil, corev1.EventTypeNormal, "Pinned", "Fetch", "chart %s is pinned to version %s, %s", pin.Chart, pin.Resolved, pin.Digest)
		}
	}
	return nil
}
