package repository

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	helmregistry "helm.sh/helm/v4/pkg/registry"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
)

// Helm's own client takes no context and no limit, and falls back on the machine's Docker credentials.
func fromRegistry(ctx context.Context, client *http.Client, base *url.URL, spec appsapi.HelmChartSpec, credentials Credentials) (Fetched, error) {
	repository, err := remote.NewRepository(path.Join(base.Host, base.Path, spec.Chart))
	if err != nil {
		return Fetched{}, fmt.Errorf("spec.repo and spec.chart: %w", err)
	}
	repository.PlainHTTP = spec.PlainHTTP
	repository.Client = &auth.Client{
		Client: client, Cache: auth.NewCache(),
		Credential: auth.StaticCredential(base.Host, auth.Credential{Username: credentials.username, Password: credentials.password}),
	}
	fetched, err := pull(ctx, repository, spec)
	if refusal, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		err = fmt.Errorf("%w%s", err, adviceOn(refusal.StatusCode))
	} else if errors.Is(err, auth.ErrBasicCredentialNotFound) {
		err = fmt.Errorf("%w%s", err, adviceOn(http.StatusUnauthorized))
	} else if errors.Is(err, http.ErrSchemeMismatch) {
		err = fmt.Errorf("%w; set spec.plainHTTP if that is meant", err)
	}
	return fetched, err
}

func pull(ctx context.Context, repository *remote.Repository, spec appsapi.HelmChartSpec) (fetched Fetched, err error) {
	fetched.Version = spec.Version
	if fleet.IsRange(spec.Source()) {
		tags, err := registry.Tags(ctx, repository)
		if err != nil {
			return fetched, err
		}
		for i, tag := range tags {
			tags[i] = strings.ReplaceAll(tag, "_", "+") // a tag cannot hold a plus
		}
		if fetched.Version, err = Choose(tags, spec); err != nil {
			return fetched, err
		}
	}
	descriptor, body, err := repository.FetchReference(ctx, strings.ReplaceAll(fetched.Version, "+", "_"))
	if errors.Is(err, errdef.ErrNotFound) {
		return fetched, fmt.Errorf("no chart version found: %w", err)
	} else if err != nil {
		return fetched, err
	}
	defer func() { _ = body.Close() }() // it has been read
	if descriptor.Size > payload.MaxArchive {
		return fetched, errTooLarge("the registry's manifest", payload.MaxArchive)
	}
	var manifest ocispec.Manifest
	text, err := content.ReadAll(body, descriptor)
	if err == nil {
		err = json.Unmarshal(text, &manifest)
	}
	if err != nil {
		return fetched, err
	}
	i := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool {
		return layer.MediaType == helmregistry.ChartLayerMediaType || layer.MediaType == helmregistry.LegacyChartLayerMediaType
	})
	if i < 0 {
		return fetched, fmt.Errorf("%s is no chart: it has no layer of type %s", fetched.Version, helmregistry.ChartLayerMediaType)
	}
	if manifest.Layers[i].Size > payload.MaxArchive {
		return fetched, errTooLarge("the chart's archive", payload.MaxArchive)
	}
	fetched.Archive, err = content.FetchAll(ctx, repository, manifest.Layers[i]) // this checks the digest
	return fetched, err
}
