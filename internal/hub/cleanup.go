package hub

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

// The hub deletes what it made by itself: an API server need not have a garbage collector beside it.

// finishDeletion lets a Subscription go once its Descriptions have, or at once if it only goes with its CRD.
func (r *subscriptions) finishDeletion(ctx context.Context, v *view) (done bool, err error) {
	defer r.excludeExpress(v.ref)()
	withItsKind, err := definitionOf("subscriptions").going(ctx, r.live)
	if err != nil {
		return false, err
	}
	if !withItsKind {
		if len(v.descriptions) > 0 {
			return false, nil
		}
		left, err := store.ListMetadata(ctx, r.live, appsapi.GroupVersion.WithKind(appsapi.KindDescription), labelled(v.ref))
		if client.IgnoreNotFound(err) != nil || len(left) > 0 {
			return false, err
		}
		if err := r.deleteRecords(ctx, v.ref); err != nil {
			return false, err
		}
	}
	return true, r.setFinalizer(ctx, v.subscription, controllerutil.RemoveFinalizer)
}

// cleanUpAfter deletes what a Subscription left when it went without its finalizer. A removal
// that had begun is awaited; otherwise workloads keep running, since nobody asked to remove them.
func (r *subscriptions) cleanUpAfter(ctx context.Context, v *view) error {
	if len(v.descriptions)+len(v.revisions) == 0 {
		return nil
	}
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: v.ref.Namespace, Name: v.ref.Name}, &appsapi.Subscription{}); !apierrors.IsNotFound(err) {
		return err
	}
	awaited := false
	for _, d := range v.descriptions {
		joined := slices.ContainsFunc(v.clusters, func(mc *clustersapi.ManagedCluster) bool { return mc.Namespace == d.Namespace })
		if joined && d.Spec.Remove && len(d.Spec.Retain) == 0 && !release.RemovalConfirmed(d) {
			awaited = true
		} else if err := deleteExactly(ctx, r.client, d); err != nil {
			return err
		}
	}
	if awaited {
		return nil
	}
	return r.deleteRecords(ctx, v.ref)
}

// deleteRecords deletes payload Secrets and then Revisions, which lead a restarted hub back here.
func (r *subscriptions) deleteRecords(ctx context.Context, ref appsapi.SubscriptionRef) error {
	secrets, err := store.ListMetadata(ctx, r.live, secretKind, labelled(ref), client.HasLabels{appsapi.LabelPayloadOf})
	if err != nil {
		return err
	}
	if err := r.deleteSecrets(ctx, secrets); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.client.DeleteAllOf(ctx, &appsapi.Revision{}, client.InNamespace(ref.Namespace), labelled(ref)))
}

// sweep deletes expired Revisions, and the payload Secrets that nothing refers to.
func (r *subscriptions) sweep(ctx context.Context, e *evaluation) error {
	for _, revision := range e.input.ExpiredRevisions() {
		if err := deleteExactly(ctx, r.client, revision); err != nil {
			return err
		}
	}
	ref := e.view.ref
	var secrets []*metav1.PartialObjectMetadata
	if err := listCached(ctx, r.cache, &secrets, store.MetadataListOf(secretKind), indexed(ref)); err != nil {
		return err
	}
	if secrets = unreferenced(secrets, e.view.revisions, e.view.descriptions); len(secrets) == 0 {
		return nil
	}
	defer r.excludeExpress(ref)()
	// The cache may not show the owner of a new Secret yet.
	revisions, err := store.List[*appsapi.Revision](ctx, r.live, &appsapi.RevisionList{}, client.InNamespace(ref.Namespace), labelled(ref))
	if err != nil {
		return err
	}
	var namespaces []string
	for _, secret := range secrets {
		namespaces = append(namespaces, secret.Namespace)
	}
	descriptions := e.view.descriptions
	if err := refresh(ctx, r, &descriptions, fewOrAll(namespaces, len(descriptions)), labelled(ref)); err != nil {
		return err
	}
	return r.deleteSecrets(ctx, unreferenced(secrets, revisions, descriptions))
}

func unreferenced(secrets []*metav1.PartialObjectMetadata, revisions []*appsapi.Revision, descriptions []*appsapi.Description) []*metav1.PartialObjectMetadata {
	referenced := map[client.ObjectKey]bool{}
	note := func(owner client.Object, payloads ...appsapi.Payload) {
		for _, payload := range payloads {
			for _, name := range payload.Secrets {
				referenced[client.ObjectKey{Namespace: owner.GetNamespace(), Name: name}] = true
			}
		}
	}
	for _, revision := range revisions {
		note(revision, revision.Spec.Payload)
	}
	for _, d := range descriptions {
		note(d, d.Spec.Payload, d.Spec.Sources, ptr.Deref(d.Spec.History, appsapi.Payload{}))
	}
	return slices.DeleteFunc(secrets, func(secret *metav1.PartialObjectMetadata) bool { return referenced[client.ObjectKeyFromObject(secret)] })
}

func (r *subscriptions) deleteSecrets(ctx context.Context, secrets []*metav1.PartialObjectMetadata) error {
	for _, secret := range secrets {
		secret.SetGroupVersionKind(secretKind)
		if err := deleteExactly(ctx, r.client, secret); err != nil {
			return err
		}
	}
	return nil
}
