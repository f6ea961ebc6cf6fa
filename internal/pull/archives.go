package pull

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/workloop"
)

// archives keeps, in the namespace of each cluster that pulls, a copy of the chart archives that its Descriptions name.
// An agent can read no other namespace.
type archives struct {
	client client.Client
	cached client.Reader
	live   client.Reader
}

func addArchives(mgr manager.Manager) error {
	itsNamespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if d, is := object.(*appsapi.Description); is && len(d.Spec.Inputs.Charts) == 0 || object.GetNamespace() == appsapi.TemplateNamespace {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: object.GetNamespace()}}}
	})
	newSpec := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	isArchive := predicate.NewPredicateFuncs(func(secret client.Object) bool {
		return secret.GetLabels()[appsapi.LabelPayloadOf] == appsapi.KindHelmChart
	})
	return builder.ControllerManagedBy(mgr).Named("archives").WithOptions(workloop.ControllerOptions(workers)).
		Watches(&appsapi.Description{}, itsNamespace, newSpec).
		Watches(&clustersapi.ManagedCluster{}, itsNamespace, newSpec).
		WatchesMetadata(&corev1.Secret{}, itsNamespace, builder.WithPredicates(isArchive)).
		Complete(&archives{client: mgr.GetClient(), cached: mgr.GetCache(), live: mgr.GetAPIReader()})
}

// Reconcile takes a namespace as the request's name.
func (a *archives) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	in := client.InNamespace(request.Name)
	var (
		clusters     clustersapi.ManagedClusterList
		descriptions appsapi.DescriptionList
		copies       metav1.PartialObjectMetadataList
	)
	copies.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	err := errors.Join(
		a.cached.List(ctx, &clusters, in, client.UnsafeDisableDeepCopy),
		a.cached.List(ctx, &descriptions, in, client.UnsafeDisableDeepCopy),
		a.cached.List(ctx, &copies, in, client.MatchingLabels{appsapi.LabelPayloadOf: appsapi.KindHelmChart}),
	)
	if err != nil {
		return reconcile.Result{}, err
	}
	needed, present := sets.New[string](), sets.New[string]()
	if slices.ContainsFunc(clusters.Items, func(mc clustersapi.ManagedCluster) bool { return mc.Spec.SyncMode != clustersapi.Push }) {
		for i := range descriptions.Items {
			for _, used := range descriptions.Items[i].Spec.Inputs.Charts {
				needed.Insert(used.Digest)
			}
		}
	}
	var failures []error
	for _, part := range copies.Items {
		if digest := part.Annotations[payload.AnnotationArchive]; needed.Has(digest) {
			present.Insert(part.Name)
		} else if digest != "" {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: part.Namespace, Name: part.Name}}
			failures = append(failures, client.IgnoreNotFound(a.client.Delete(ctx, secret, client.Preconditions{UID: &part.UID})))
		}
	}
	for _, part := range copies.Items {
		if payload.HasWholeArchive(part.Annotations, present.Has) {
			needed.Delete(part.Annotations[payload.AnnotationArchive])
		}
	}
	for digest := range needed {
		failures = append(failures, a.copy(ctx, digest, request.Name, present))
	}
	return reconcile.Result{}, errors.Join(failures...)
}

func (a *archives) copy(ctx context.Context, digest, namespace string, present sets.Set[string]) error {
	archive, err := chart.Bytes(digest, release.ArchiveOpener(store.Unpacker(ctx, a.live)))
	if err != nil {
		return err
	}
	_, parts := payload.PackArchive(archive)
	for _, part := range parts {
		if part.Namespace = namespace; !present.Has(part.Name) {
			if err := a.client.Create(ctx, part); client.IgnoreAlreadyExists(err) != nil {
				return fmt.Errorf("copy a chart's archive to namespace %s: %w", namespace, err)
			}
		}
	}
	return nil
}
