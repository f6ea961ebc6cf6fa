package hub

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/repository"
	"github.com/atoll-fleet/atoll/internal/store"
)

// pin resolves a source if asked to, and otherwise only brings back an archive that has gone missing.
// What goes wrong with the source is noted in the pin; the error is the hub's own.
func (r *charts) pin(ctx context.Context, hc *appsapi.HelmChart, spec appsapi.HelmChartSpec, pin *appsapi.ChartPin, resolve, mayRetry bool) error {
	if !resolve {
		if pin.Digest == "" || !mayRetry {
			return nil
		}
		key := client.ObjectKey{Namespace: appsapi.TemplateNamespace, Name: payload.ArchivePart(pin.Digest, 0)}
		if err := r.live.Get(ctx, key, secretMetadata()); !apierrors.IsNotFound(err) {
			if !fleet.IsRange(pin.ChartSource) {
				pin.Error = ""
			}
			return err
		}
		spec.Version = pin.Resolved
	}
	fetched, err := r.fetch(ctx, hc, spec)
	if err == nil && !resolve && fleet.Digest(fetched.Archive) != pin.Digest {
		err = errors.New("the hub has lost its archive, and the repository now has other content under that version; give the chart a new version")
	}
	if err != nil {
		pin.Error = condition.Clip(err.Error())
		return nil
	}
	digest, err := store.StoreArchive(ctx, r.client, fetched.Archive)
	if err != nil {
		pin.Error = condition.Clip("the hub cannot store its archive: " + err.Error())
		return nil //nolint:nilerr // it is reported in the status
	}
	pin.Resolved, pin.Digest, pin.Error = fetched.Version, digest, ""
	return nil
}

func (r *charts) fetch(ctx context.Context, hc *appsapi.HelmChart, spec appsapi.HelmChartSpec) (repository.Fetched, error) {
	if hex, isLocal := strings.CutPrefix(spec.Repository, appsapi.LocalRepository); isLocal {
		return r.local(ctx, hex, spec)
	}
	credentials, err := store.PullCredentials(ctx, r.live, hc.Namespace, spec)
	if err != nil {
		return repository.Fetched{}, err
	}
	return repository.Fetch(ctx, spec, credentials)
}

func (r *charts) local(ctx context.Context, hex string, spec appsapi.HelmChartSpec) (fetched repository.Fetched, err error) {
	if fetched.Archive, err = release.ArchiveOpener(store.Unpacker(ctx, r.live))("sha256:" + hex); err != nil {
		return fetched, fmt.Errorf("give its folder or archive to 'atoll apply' together with the HelmChart: %w", err)
	}
	local, err := chart.NewLocal(fetched.Archive)
	if fetched.Version = local.Version; err == nil && !fleet.Admits(spec.Version, local.Version) {
		err = fmt.Errorf("its archive has version %s", local.Version)
	}
	return fetched, err
}
