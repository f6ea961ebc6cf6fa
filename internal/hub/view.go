package hub

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// view is one reading of all that a Subscription depends on. Its objects are the cache's own, so nothing may change them.
type view struct {
	ref appsapi.SubscriptionRef
	// subscription is nil when it does not exist.
	subscription   *appsapi.Subscription
	subscriptions  []*appsapi.Subscription
	manifests      []*appsapi.Manifest
	charts         []*appsapi.HelmChart
	clusters       []*clustersapi.ManagedCluster
	globalizations []*appsapi.Globalization
	localizations  []*appsapi.Localization
	revisions      []*appsapi.Revision
	descriptions   []*appsapi.Description
	// placement is nil when there is none.
	placement *appsapi.Placement
}

const bySubscription = "subscription"

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	var errs []error
	for _, object := range []client.Object{&appsapi.Description{}, &appsapi.Revision{}, secretMetadata()} {
		errs = append(errs, indexer.IndexField(ctx, object, bySubscription, func(o client.Object) []string {
			if ref, ok := subscriptionOf(o); ok {
				return []string{fleet.SubscriptionLabel(ref)}
			}
			return []string{o.GetLabels()[appsapi.LabelSubscription]}
		}))
	}
	return errors.Join(errs...)
}

func subscriptionOf(object client.Object) (appsapi.SubscriptionRef, bool) {
	switch o := object.(type) {
	case *appsapi.Description:
		return o.Spec.Subscription, true
	case *appsapi.Revision:
		return appsapi.SubscriptionRef{Namespace: o.Namespace, Name: o.Spec.Subscription}, true
	}
	return appsapi.SubscriptionRef{}, false
}

// indexed selects a Subscription's objects in the cache.
func indexed(ref appsapi.SubscriptionRef) client.MatchingFields {
	return client.MatchingFields{bySubscription: fleet.SubscriptionLabel(ref)}
}

// labelled selects a Subscription's objects in the API server, and gives their labels.
func labelled(ref appsapi.SubscriptionRef) client.MatchingLabels {
	return client.MatchingLabels{appsapi.LabelSubscription: fleet.SubscriptionLabel(ref)}
}

func readView(ctx context.Context, cache client.Reader, ref appsapi.SubscriptionRef) (*view, error) {
	v := &view{ref: ref}
	err := errors.Join(
		listCached(ctx, cache, &v.subscriptions, &appsapi.SubscriptionList{}),
		listCached(ctx, cache, &v.manifests, &appsapi.ManifestList{}, client.InNamespace(appsapi.TemplateNamespace)),
		listCached(ctx, cache, &v.charts, &appsapi.HelmChartList{}),
		listCached(ctx, cache, &v.clusters, &clustersapi.ManagedClusterList{}),
		listCached(ctx, cache, &v.globalizations, &appsapi.GlobalizationList{}),
		listCached(ctx, cache, &v.localizations, &appsapi.LocalizationList{}),
		listCached(ctx, cache, &v.revisions, &appsapi.RevisionList{}, indexed(ref)),
		listCached(ctx, cache, &v.descriptions, &appsapi.DescriptionList{}, indexed(ref)),
	)
	for _, sub := range v.subscriptions {
		if fleet.RefTo(sub) == ref {
			v.subscription = sub
		}
	}
	if v.subscription != nil && fleet.DividingOf(&v.subscription.Spec) == appsapi.DynamicDividing {
		err = errors.Join(err, v.readPlacement(ctx, cache, client.UnsafeDisableDeepCopy))
	}
	return v, err
}

func (v *view) readPlacement(ctx context.Context, reader client.Reader, options ...client.GetOption) error {
	v.placement = &appsapi.Placement{}
	err := reader.Get(ctx, client.ObjectKey{Namespace: v.ref.Namespace, Name: v.ref.Name}, v.placement, options...)
	if err != nil {
		v.placement = nil
	}
	return client.IgnoreNotFound(err)
}

// listCached lists objects that share their maps and slices with the cache.
func listCached[T client.Object](ctx context.Context, cache client.Reader, into *[]T, list client.ObjectList, options ...client.ListOption) error {
	if err := cache.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		*into = append(*into, item.(T))
		return nil
	})
}

var secretKind = corev1.SchemeGroupVersion.WithKind("Secret")

// The cache holds only the metadata of payload Secrets, and nothing of other Secrets.
func secretMetadata() *metav1.PartialObjectMetadata { return metadataOf(secretKind) }
