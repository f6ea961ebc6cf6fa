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
	"github.com/atoll-fleet/atoll/internal/store"
)

// sweepPeriod is longer than any apply takes between a payload Secret and its Manifest.
const sweepPeriod = 10 * time.Minute

// manifestSweeper deletes the payload Secrets that interrupted commands and plain kubectl leave
// behind: those that it finds unreferenced and unchanged twice running.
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

func (s *manifestSweeper) sweep(ctx context.Context) error {
	reserved := client.InNamespace(appsapi.TemplateNamespace)
	secrets, err := listMetadata(ctx, s.live, secretKind, reserved, client.MatchingLabels{appsapi.LabelPayloadOf: appsapi.KindManifest})
	if err != nil || len(secrets) == 0 {
		return err
	}
	manifests, err := store.List[*appsapi.Manifest](ctx, s.live, &appsapi.ManifestList{}, reserved)
	if err != nil {
		return err
	}
	for _, manifest := range manifests {
		if manifest.Payload != nil {
			secrets = slices.DeleteFunc(secrets, func(secret *metav1.PartialObjectMetadata) bool {
				return slices.Contains(manifest.Payload.Secrets, secret.Name)
			})
		}
	}
	earlier := s.suspects
	s.suspects = map[string]string{}
	var errs []error
	for _, secret := range secrets {
		if s.suspects[secret.Name] = secret.ResourceVersion; earlier[secret.Name] == secret.ResourceVersion {
			errs = append(errs, deleteExactly(ctx, s.client, secret))
		}
	}
	return errors.Join(errs...)
}
