package hub

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

// sweepPeriod is longer than any apply takes between a payload Secret and its Manifest.
const sweepPeriod = 10 * time.Minute

// manifestSweeper deletes the payload Secrets that interrupted commands and plain kubectl leave
// behind, and the archives of charts that are no longer used: those that it finds unreferenced and unchanged twice running.
type manifestSweeper struct {
	client client.Client
	live   client.Reader
	// suspects are the resource versions of the Secrets that the last sweep found unreferenced.
	suspects map[string]string
}

func addManifestSweeper(mgr manager.Manager) error {
	s := &manifestSweeper{client: mgr.GetClient(), live: mgr.GetAPIReader()}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := s.sweep(ctx); err != nil && ctx.Err() == nil {
				mgr.GetLogger().Error(err, "cannot sweep the payload Secrets of templates")
			}
		}, sweepPeriod)
		return nil
	}))
}

func (s *manifestSweeper) unusedByManifests(ctx context.Context) ([]*metav1.PartialObjectMetadata, error) {
	reserved := client.InNamespace(appsapi.TemplateNamespace)
	secrets, err := store.ListMetadata(ctx, s.live, secretKind, reserved, client.MatchingLabels{appsapi.LabelPayloadOf: appsapi.KindManifest})
	if err != nil || len(secrets) == 0 {
		return nil, err
	}
	manifests, err := store.List[*appsapi.Manifest](ctx, s.live, &appsapi.ManifestList{}, reserved)
	if err != nil {
		return nil, err
	}
	for _, manifest := range manifests {
		if manifest.Payload != nil {
			secrets = slices.DeleteFunc(secrets, func(secret *metav1.PartialObjectMetadata) bool {
				return slices.Contains(manifest.Payload.Secrets, secret.Name)
			})
		}
	}
	return secrets, nil
}

func (s *manifestSweeper) unusedArchives(ctx context.Context) ([]*metav1.PartialObjectMetadata, error) {
	secrets, err := store.ListMetadata(ctx, s.live, secretKind, client.InNamespace(appsapi.TemplateNamespace), client.MatchingLabels{appsapi.LabelPayloadOf: appsapi.KindHelmChart})
	if err != nil || len(secrets) == 0 {
		return nil, err
	}
	// In the order in which a digest is passed on.
	charts, chartsErr := store.List[*appsapi.HelmChart](ctx, s.live, &appsapi.HelmChartList{})
	revisions, revisionsErr := store.List[*appsapi.Revision](ctx, s.live, &appsapi.RevisionList{})
	descriptions, descriptionsErr := store.List[*appsapi.Description](ctx, s.live, &appsapi.DescriptionList{})
	used := release.ArchivesInUse(charts, revisions, descriptions)
	return slices.DeleteFunc(secrets, func(secret *metav1.PartialObjectMetadata) bool {
			return used.Has(secret.Annotations[payload.AnnotationArchive])
		}),
		errors.Join(chartsErr, revisionsErr, descriptionsErr)
}

func (s *manifestSweeper) sweep(ctx context.Context) error {
	secrets, secretsErr := s.unusedByManifests(ctx)
	archives, archivesErr := s.unusedArchives(ctx)
	if err := errors.Join(secretsErr, archivesErr); err != nil {
		return err
	}
	earlier := s.suspects
	s.suspects = map[string]string{}
	var errs []error
	for _, secret := range append(secrets, archives...) {
		if s.suspects[secret.Name] = secret.ResourceVersion; earlier[secret.Name] == secret.ResourceVersion {
			errs = append(errs, deleteExactly(ctx, s.client, secret))
		}
	}
	return errors.Join(errs...)
}
