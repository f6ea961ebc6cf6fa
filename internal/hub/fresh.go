package hub

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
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

// few objects or namespaces are read one by one in any case.
const few = 8

// fewOrAll says how to list some of a fleet's namespaces: one by one, or with one list of all.
func fewOrAll(namespaces []string, fleetSize int) []string {
	const objectsPerRequest = 20 // about as costly for the server
	if namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces))); len(namespaces) > max(few, fleetSize/objectsPerRequest) {
		return []string{metav1.NamespaceAll}
	}
	return namespaces
}

// freshView reads past the cache, for the clusters in the given namespaces. Each kind has a watch of its
// own, so the cache can show a change and still lack an override, or a hold, that was written before it.
func (r *subscriptions) freshView(ctx context.Context, cached *view, namespaces []string, withNeighbours bool) (*view, error) {
	live, key := r.live, client.ObjectKey{Namespace: cached.ref.Namespace, Name: cached.ref.Name}
	v := *cached
	v.subscription = &appsapi.Subscription{}
	if err := live.Get(ctx, key, v.subscription); err != nil {
		return nil, goneIsOvertaken(err)
	}
	if !scopeOf(v.subscription).equal(v.scope) {
		return nil, errOvertaken
	}

	everywhere, reserved := []string{metav1.NamespaceAll}, []string{appsapi.TemplateNamespace}
	namespaces = fewOrAll(namespaces, len(v.clusters))
	group, groupCtx := errgroup.WithContext(ctx)
	if v.scope.templates != nil && len(v.manifests) <= few {
		// Each feed names one template, and nothing moves while one is missing. So no other Manifest can matter.
		v.manifests = slices.Clone(v.manifests)
		for i, manifest := range v.manifests {
			v.manifests[i] = &appsapi.Manifest{}
			group.Go(func() error {
				return goneIsOvertaken(live.Get(groupCtx, client.ObjectKeyFromObject(manifest), v.manifests[i]))
			})
		}
	} else {
		group.Go(func() error { return refresh(groupCtx, r, &v.manifests, reserved) })
	}
	group.Go(func() error { return refresh(groupCtx, r, &v.globalizations, everywhere) })
	group.Go(func() error { return refresh(groupCtx, r, &v.localizations, namespaces) })
	group.Go(func() error { return refresh(groupCtx, r, &v.clusters, namespaces) })
	group.Go(func() error { return refresh(groupCtx, r, &v.revisions, []string{key.Namespace}, labelled(v.ref)) })
	if v.placement != nil {
		group.Go(func() error { return v.readPlacement(groupCtx, live) })
	}
	if v.scope.charts {
		group.Go(func() error { return refresh(groupCtx, r, &v.charts, everywhere) })
	}
	if withNeighbours {
		v.neighbours = &neighbours{}
		group.Go(func() error { return refresh(groupCtx, r, &v.neighbours.subscriptions, everywhere) })
		group.Go(func() error { return refresh(groupCtx, r, &v.neighbours.manifests, reserved) })
		group.Go(func() error { return refresh(groupCtx, r, &v.neighbours.charts, everywhere) })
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

// refresh brings the objects of some namespaces up to date. It lists metadata, and fetches only what the cache lacks.
func refresh[T any, P interface {
	*T
	client.Object
}](ctx context.Context, r *subscriptions, objects *[]P, namespaces []string, options ...client.ListOption) error {
	kind, err := apiutil.GVKForObject(P(new(T)), scheme.Hub())
	if err != nil {
		return err
	}
	var fresh []P
	known := map[client.ObjectKey]P{}
	wanted := sets.New(namespaces...)
	for _, object := range *objects {
		if wanted.HasAny(metav1.NamespaceAll, object.GetNamespace()) {
			known[client.ObjectKeyFromObject(object)] = object
		} else {
			fresh = append(fresh, object)
		}
	}
	for _, namespace := range namespaces {
		listed, err := store.ListMetadata(ctx, r.live, kind, append(slices.Clip(options), client.InNamespace(namespace))...)
		if err != nil {
			return err
		}
		for _, item := range listed {
			key := client.ObjectKeyFromObject(item)
			object := known[key]
			if object == nil || object.GetResourceVersion() != item.ResourceVersion {
				if object = new(T); r.cache.Get(ctx, key, object, client.UnsafeDisableDeepCopy) != nil || object.GetResourceVersion() != item.ResourceVersion {
					object = new(T)
					if err := r.live.Get(ctx, key, object); err != nil {
						return goneIsOvertaken(err)
					}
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
