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
	subscription *appsapi.Subscription
	// scope says which templates and overrides were read.
	scope          scope
	neighbours     *neighbours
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
	v, err := readShared(ctx, cache, ref)
	err = errors.Join(err,
		listCached(ctx, cache, &v.clusters, &clustersapi.ManagedClusterList{}),
		listNamed(ctx, cache, &v.localizations, &appsapi.LocalizationList{}, v.scope.overrides),
		listCached(ctx, cache, &v.descriptions, &appsapi.DescriptionList{}, indexed(ref)),
	)
	if v.subscription != nil && fleet.DividingOf(&v.subscription.Spec) == appsapi.DynamicDividing {
		err = errors.Join(err, v.readPlacement(ctx, cache, client.UnsafeDisableDeepCopy))
	}
	return v, err
}

// readPair returns the view of a fleet with only one cluster in it. Any other that claims its name or namespace is there too.
func readPair(ctx context.Context, cache client.Reader, p pair) (*view, error) {
	in := client.InNamespace(p.namespace)
	v, err := readShared(ctx, cache, p.ref)
	err = errors.Join(err,
		listCached(ctx, cache, &v.clusters, &clustersapi.ManagedClusterList{}, in),
		listCached(ctx, cache, &v.localizations, &appsapi.LocalizationList{}, in),
		listCached(ctx, cache, &v.descriptions, &appsapi.DescriptionList{}, in, indexed(p.ref)),
	)
	if err != nil || len(v.clusters) != 1 {
		return v, err
	}
	name := v.clusters[0].Name
	v.clusters = nil
	return v, listCached(ctx, cache, &v.clusters, &clustersapi.ManagedClusterList{}, client.MatchingFields{byName: name})
}

// readShared reads what is the same for every cluster.
func readShared(ctx context.Context, cache client.Reader, ref appsapi.SubscriptionRef) (*view, error) {
	v := &view{ref: ref, subscription: &appsapi.Subscription{}}
	err := cache.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, v.subscription, client.UnsafeDisableDeepCopy)
	if err == nil {
		v.scope = scopeOf(v.subscription)
	} else {
		v.subscription, v.scope = nil, scope{templates: []string{}, overrides: []string{}}
	}
	err = errors.Join(client.IgnoreNotFound(err),
		listNamed(ctx, cache, &v.manifests, &appsapi.ManifestList{}, v.scope.templates, client.InNamespace(appsapi.TemplateNamespace)),
		listNamed(ctx, cache, &v.globalizations, &appsapi.GlobalizationList{}, v.scope.overrides),
		listCached(ctx, cache, &v.revisions, &appsapi.RevisionList{}, indexed(ref)),
	)
	if v.scope.charts {
		err = errors.Join(err, listCached(ctx, cache, &v.charts, &appsapi.HelmChartList{}))
	}
	return v, err
}

// neighbours are the other Subscriptions and all that they may feed. Only a handover and a missing template need them.
type neighbours struct {
	subscriptions []*appsapi.Subscription
	manifests     []*appsapi.Manifest
	charts        []*appsapi.HelmChart
}

// readNeighbours reads the cache on first use.
func (v *view) readNeighbours(ctx context.Context, cache client.Reader) (*neighbours, error) {
	if v.neighbours != nil {
		return v.neighbours, nil
	}
	n := &neighbours{}
	err := errors.Join(
		listCached(ctx, cache, &n.subscriptions, &appsapi.SubscriptionList{}),
		listCached(ctx, cache, &n.manifests, &appsapi.ManifestList{}, client.InNamespace(appsapi.TemplateNamespace)),
		listCached(ctx, cache, &n.charts, &appsapi.HelmChartList{}),
	)
	if err == nil {
		v.neighbours = n
	}
	return n, err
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
