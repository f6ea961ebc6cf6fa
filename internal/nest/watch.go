package nest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
)

// watch follows the metadata of the child's Subscriptions and of what it was given, and never its clusters or Descriptions.
// Events only say what to read again, so a watch that lags cannot make an old status pass for a new one.
func (c *Child) watch(ctx context.Context) {
	for _, kind := range []string{appsapi.KindSubscription, appsapi.KindManifest, appsapi.KindGlobalization, appsapi.KindLocalization, appsapi.KindHelmChart} {
		resource := appsapi.GroupVersion.WithResource(strings.ToLower(kind) + "s")
		informer := metadatainformer.NewFilteredMetadataInformer(c.metadata, resource, metav1.NamespaceAll, 0, nil, func(options *metav1.ListOptions) {
			if kind != appsapi.KindSubscription {
				options.LabelSelector = appsapi.LabelFromParent
			}
		}).Informer()
		// These fail only on an informer that has started.
		_ = informer.SetTransform(withoutManagedFields)
		_ = informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}) // the probes report a child that is away
		_, _ = informer.AddEventHandler(c.handler(kind))
		c.watches = append(c.watches, informer.HasSynced)
		c.watching.Go(func() { informer.RunWithContext(ctx) })
	}
}

// awaitWatches comes before a reading, so that no change after the reading is missed.
func (c *Child) awaitWatches(ctx context.Context) error {
	for _, synced := range c.watches {
		if synced() {
			continue
		}
		// A watch would not say why it fails.
		if err := c.hub.List(ctx, &appsapi.SubscriptionList{}, client.Limit(1)); err != nil {
			return fmt.Errorf("read the child hub: %w", err)
		}
		if !cache.WaitForCacheSync(ctx.Done(), synced) {
			return errors.New("the child hub lets its objects be read, but not watched; check the rights of Atoll's account there")
		}
	}
	return nil
}

func withoutManagedFields(object any) (any, error) {
	if live, is := object.(metav1.Object); is {
		live.SetManagedFields(nil)
	}
	return object, nil
}

func (c *Child) handler(kind string) cache.ResourceEventHandler {
	note := func(object any, altered bool) {
		if gone, is := object.(cache.DeletedFinalStateUnknown); is {
			object = gone.Obj
		}
		live := object.(metav1.Object)
		c.tell(func(n *news) {
			if altered {
				n.altered.Insert(change.ParentOf(live))
			}
			if kind == appsapi.KindSubscription {
				n.stirred.Insert(appsapi.SubscriptionRef{Namespace: live.GetNamespace(), Name: live.GetName()})
			}
		})
	}
	return cache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, atStart bool) { note(object, !atStart) },
		DeleteFunc: func(object any) { note(object, true) },
		UpdateFunc: func(before, after any) {
			altered := !sameButForStatus(before.(metav1.Object), after.(metav1.Object))
			note(before, altered)
			note(after, altered)
		},
	}
}

func sameButForStatus(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration() &&
		maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations())
}
