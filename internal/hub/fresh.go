package hub

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/scheme"
	"github.com/atoll-fleet/atoll/internal/store"
)

// errOvertaken means that somebody wrote in the middle of a pass, which is then simply made again.
var errOvertaken = errors.New("overtaken by another write")

func overtaken(err error) bool {
	return errors.Is(err, errOvertaken) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// fewOrAll says how to list the given namespaces: a few one by one, and more with one list of all.
func fewOrAll(namespaces []string) []string {
	const few = 8
	if namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces))); len(namespaces) > few {
		return []string{metav1.NamespaceAll}
	}
	return namespaces
}

// freshView reads past the cache, for the clusters in the given namespaces. Each kind has a watch of its
// own, so the cache can show a change and still lack an override, or a hold, that was written before it.
func freshView(ctx context.Context, live client.Reader, cached *view, namespaces []string, otherSubscriptions bool) (*view, error) {
	key := client.ObjectKey{Namespace: cached.ref.Namespace, Name: cached.ref.Name}
	v := *cached
	v.subscription = &appsapi.Subscription{}
	if err := live.Get(ctx, key, v.subscription); err != nil {
		return nil, goneIsOvertaken(err)
	}

	everywhere := []string{metav1.NamespaceAll}
	namespaces = fewOrAll(namespaces)
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return refresh(groupCtx, live, &v.manifests, []string{appsapi.TemplateNamespace}) })
	group.Go(func() error { return refresh(groupCtx, live, &v.globalizations, everywhere) })
	group.Go(func() error { return refresh(groupCtx, live, &v.localizations, namespaces) })
	group.Go(func() error { return refresh(groupCtx, live, &v.clusters, namespaces) })
	group.Go(func() error { return refresh(groupCtx, live, &v.revisions, []string{key.Namespace}, labelled(v.ref)) })
	if v.placement != nil {
		group.Go(func() error { return v.readPlacement(groupCtx, live) })
	}
	if slices.ContainsFunc(v.subscription.Spec.Feeds, mayPickCharts) {
		group.Go(func() error { return refresh(groupCtx, live, &v.charts, everywhere) })
	}
	if otherSubscriptions {
		group.Go(func() error { return refresh(groupCtx, live, &v.subscriptions, everywhere) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	// An apply marks the Subscription before its first write. If the mark is the same after
	// the lists as before them, they cannot have caught an apply halfway.
	after := metadataOf(appsapi.GroupVersion.WithKind(appsapi.KindSubscription))
	if err := live.Get(ctx, key, after); err != nil {
		return nil, goneIsOvertaken(err)
	}
	if after.ResourceVersion != v.subscription.ResourceVersion {
		return nil, errOvertaken
	}
	return &v, nil
}

func goneIsOvertaken(err error) error {
	if apierrors.IsNotFound(err) {
		return errOvertaken
	}
	return err
}

// refresh brings the objects of some namespaces up to date. It lists metadata, and fetches only what differs.
func refresh[T any, P interface {
	*T
	client.Object
}](ctx context.Context, live client.Reader, objects *[]P, namespaces []string, options ...client.ListOption) error {
	kind, err := apiutil.GVKForObject(P(new(T)), scheme.Hub())
	if err != nil {
		return err
	}
	var fresh []P
	known := map[client.ObjectKey]P{}
	for _, object := range *objects {
		if slices.Contains(namespaces, metav1.NamespaceAll) || slices.Contains(namespaces, object.GetNamespace()) {
			known[client.ObjectKeyFromObject(object)] = object
		} else {
			fresh = append(fresh, object)
		}
	}
	for _, namespace := range namespaces {
		listed, err := listMetadata(ctx, live, kind, append(slices.Clip(options), client.InNamespace(namespace))...)
		if err != nil {
			return err
		}
		for _, item := range listed {
			key := client.ObjectKeyFromObject(item)
			object := known[key]
			if object == nil || object.GetResourceVersion() != item.ResourceVersion {
				object = new(T)
				if err := live.Get(ctx, key, object); err != nil {
					return goneIsOvertaken(err)
				}
			}
			fresh = append(fresh, object)
		}
	}
	*objects = fresh
	return nil
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return object
}

func metadataListOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

func listMetadata(ctx context.Context, live client.Reader, kind schema.GroupVersionKind, options ...client.ListOption) ([]*metav1.PartialObjectMetadata, error) {
	items, err := store.List[*metav1.PartialObjectMetadata](ctx, live, metadataListOf(kind), options...)
	for _, item := range items {
		item.SetGroupVersionKind(kind)
	}
	return items, err
}
