package hub

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/workloop"
)

// lastResort is for an override that waits for a Subscription which went without a last report.
const lastResort = time.Minute

// overrides keeps the status of Globalizations and Localizations. A request without a namespace is for a Globalization.
type overrides struct {
	client client.Client
	events events.EventRecorder
	parsed *parsed
	ledger *ledger
}

func addOverrides(mgr manager.Manager, parsed *parsed, ledger *ledger) error {
	r := &overrides{client: mgr.GetClient(), events: mgr.GetEventRecorder(eventReporter), parsed: parsed, ledger: ledger}
	comesOrGoes := predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}
	return builder.ControllerManagedBy(mgr).
		Named("override").
		Watches(&appsapi.Globalization{}, after(statusDelay, itself), builder.WithPredicates(specChanged)).
		Watches(&appsapi.Localization{}, after(statusDelay, itself), builder.WithPredicates(specChanged)).
		Watches(&appsapi.Manifest{}, after(statusDelay, r.concernedByManifest), specChanges).
		Watches(&appsapi.HelmChart{}, after(statusDelay, r.concernedByManifest), builder.WithPredicates(afterStart, comesOrGoes)).
		Watches(&clustersapi.ManagedCluster{}, after(statusDelay, r.besideCluster), builder.WithPredicates(afterStart, comesOrGoes)).
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error {
			ledger.onChange(func(id fleet.OverrideID) { q.AddAfter(requestFor(id.Namespace, id.Name), statusDelay) })
			return nil
		})).
		WithOptions(workloop.ControllerOptions(2)).
		Complete(r)
}

func (r *overrides) concernedByManifest(ctx context.Context, manifest client.Object) []reconcile.Request {
	feed := feedOf(manifest)
	concerned := func(override client.Object) bool { return mayOverlap(feed, feedOf(override)) }
	return append(requestsAmong(ctx, r.client, &appsapi.GlobalizationList{}, namesNear(feed), concerned), requestsAmong(ctx, r.client, &appsapi.LocalizationList{}, namesNear(feed), concerned)...)
}

func (r *overrides) besideCluster(ctx context.Context, cluster client.Object) []reconcile.Request {
	return requestsFor(ctx, r.client, &appsapi.LocalizationList{}, func(client.Object) bool { return true }, client.InNamespace(cluster.GetNamespace()))
}

func (r *overrides) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var object client.Object
	var status *appsapi.OverrideStatus
	if request.Namespace == "" {
		g := &appsapi.Globalization{}
		object, status = g, &g.Status
	} else {
		l := &appsapi.Localization{}
		object, status = l, &l.Status
	}
	if err := r.client.Get(ctx, request.NamespacedName, object); err != nil {
		return result(ctx, 0, client.IgnoreNotFound(err))
	}
	var (
		subscriptions []*appsapi.Subscription
		manifests     []*appsapi.Manifest
		charts        []*appsapi.HelmChart
		clusters      []*clustersapi.ManagedCluster
	)
	err := listNamed(ctx, r.client, &subscriptions, &appsapi.SubscriptionList{}, namesNear(feedOf(object)))
	if err == nil && request.Namespace != "" {
		err = listCached(ctx, r.client, &clusters, &clustersapi.ManagedClusterList{}, client.InNamespace(request.Namespace))
	}
	if err != nil {
		return result(ctx, 0, err)
	}
	// The parsed override outlives this call, and writing the status reuses the object's memory.
	override := r.parsed.override(object.DeepCopyObject().(client.Object))
	reaches, complete := r.ledger.reaches(override, subscriptions)
	if !complete {
		return result(ctx, lastResort, nil) // the ledger says when to look again
	}
	if !release.ReachesAny(reaches) { // the templates say why not
		err := errors.Join(
			listCached(ctx, r.client, &charts, &appsapi.HelmChartList{}),
			listCached(ctx, r.client, &manifests, &appsapi.ManifestList{}, client.InNamespace(appsapi.TemplateNamespace)),
		)
		if err != nil {
			return result(ctx, 0, err)
		}
	}
	catalog, _ := r.parsed.catalog(ctx, manifests, charts)
	before := *status.DeepCopy()
	*status = release.SummarizeOverride(&release.OverrideInput{
		Override: override, Generation: object.GetGeneration(), Previous: before.Observation, Catalog: catalog,
		Homeless: request.Namespace != "" && len(clusters) == 0, Reaches: reaches, Now: time.Now(),
	})
	if equality.Semantic.DeepEqual(before, *status) {
		return result(ctx, 0, nil)
	}
	return result(ctx, 0, writeObservation(ctx, r.client, r.events, object, before.Observation, status.Observation))
}
