package store

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
)

const (
	pageSize = 500
	// parallelism bounds the requests that one command has under way.
	parallelism = 16
)

// List reads all objects of a kind, page by page. It leaves the list that it is given empty.
func List[T client.Object](ctx context.Context, hub client.Reader, empty client.ObjectList, options ...client.ListOption) ([]T, error) {
	var all []T
	for next := ""; ; {
		page := empty.DeepCopyObject().(client.ObjectList)
		if err := hub.List(ctx, page, append([]client.ListOption{client.Limit(pageSize), client.Continue(next)}, options...)...); err != nil {
			return nil, err
		}
		err := meta.EachListItem(page, func(item runtime.Object) error {
			all = append(all, item.(T))
			return nil
		})
		if next = page.GetContinue(); next == "" || err != nil {
			return all, err
		}
	}
}

// ReadState returns all that users wrote on the hub. Unless open is set it reads no Secret, and a template that
// lies in a payload is only its head. A Manifest that holds no identifiable template is passed over, as the hub does.
func ReadState(ctx context.Context, hub client.Reader, open bool) (fleet.State, error) {
	objects, err := readObjects(ctx, hub)
	if err != nil {
		return fleet.State{}, err
	}
	state := fleet.State{Subscriptions: objects.subscriptions}
	state.Clusters, _ = fleet.Members(objects.clusters)
	for _, g := range objects.globalizations {
		state.Overrides = append(state.Overrides, fleet.FromGlobalization(g))
	}
	for _, l := range objects.localizations {
		state.Overrides = append(state.Overrides, fleet.FromLocalization(l))
	}
	for _, manifest := range objects.manifests {
		template, err := content.TemplateHead(manifest)
		if err != nil {
			continue
		}
		if open && manifest.Payload != nil {
			if template, err = content.OpenTemplate(manifest, SecretReader(ctx, hub, manifest.Namespace)); err != nil {
				return fleet.State{}, fmt.Errorf("read Manifest %s: %w", manifest.Name, err)
			}
		}
		state.Templates = append(state.Templates, template)
	}
	return state, nil
}

type objects struct {
	manifests      []*appsapi.Manifest
	subscriptions  []*appsapi.Subscription
	globalizations []*appsapi.Globalization
	localizations  []*appsapi.Localization
	clusters       []*clustersapi.ManagedCluster
}

func readObjects(ctx context.Context, hub client.Reader) (objects, error) {
	var o objects
	group, ctx := errgroup.WithContext(ctx)
	group.Go(listInto(ctx, hub, &o.manifests, &appsapi.ManifestList{}, client.InNamespace(appsapi.TemplateNamespace)))
	group.Go(listInto(ctx, hub, &o.subscriptions, &appsapi.SubscriptionList{}))
	group.Go(listInto(ctx, hub, &o.globalizations, &appsapi.GlobalizationList{}))
	group.Go(listInto(ctx, hub, &o.localizations, &appsapi.LocalizationList{}))
	group.Go(listInto(ctx, hub, &o.clusters, &clustersapi.ManagedClusterList{}))
	err := group.Wait()
	return o, err
}

func listInto[T client.Object](ctx context.Context, hub client.Reader, into *[]T, empty client.ObjectList, options ...client.ListOption) func() error {
	return func() (err error) {
		*into, err = List[T](ctx, hub, empty, options...)
		return err
	}
}

// SecretReader reads the payload Secrets of one namespace.
func SecretReader(ctx context.Context, hub client.Reader, namespace string) payload.SecretReader {
	return func(name string) (*corev1.Secret, error) {
		secret := &corev1.Secret{}
		return secret, hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret)
	}
}

// forEach calls do for all items, several at a time. It starts no more calls once one has failed,
// and lets those under way finish, so that what was written is known.
func forEach[T any](items []T, do func(int, T) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallelism)
	for i, item := range items {
		group.Go(func() error {
			if failed.Err() != nil {
				return nil
			}
			return do(i, item)
		})
	}
	return group.Wait()
}
