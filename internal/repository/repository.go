// Package repository fetches charts from HTTP repositories and OCI registries. It reads no configuration of the machine.
package repository

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/payload"
)

const fetchTimeout = 2 * time.Minute

// Fetched is a chart's archive, checked against its repository's digest.
type Fetched struct {
	Version string
	Archive []byte
}

// Fetch resolves the spec's version and downloads it. An error holds no credential, and reads the same at each try.
func Fetch(ctx context.Context, spec appsapi.HelmChartSpec, credentials Credentials) (Fetched, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	fetched, err := fetch(ctx, spec, credentials)
	if err != nil {
		return Fetched{}, errors.New(credentials.scrub(steady(err)))
	}
	return fetched, nil
}

func fetch(ctx context.Context, spec appsapi.HelmChartSpec, credentials Credentials) (fetched Fetched, err error) {
	base, err := url.Parse(spec.Repository)
	if err != nil || base.Host == "" {
		return fetched, errors.New("spec.repo is not a URL; give one such as https://charts.example.com")
	}
	if base.User != nil {
		return fetched, errors.New("spec.repo holds a user name or password; move them to a Secret, and name that in spec.chartPullSecret")
	}
	client, err := newClient(spec.CABundle, credentials)
	if err != nil {
		return fetched, err
	}
	defer client.CloseIdleConnections()
	if base.Scheme == "oci" {
		fetched, err = fromRegistry(ctx, client, base, spec, credentials)
	} else {
		fetched, err = fromIndex(ctx, client, base, spec, credentials)
	}
	if err != nil {
		return fetched, err
	}
	loaded, err := chart.Load(fetched.Archive)
	if err != nil {
		return fetched, fmt.Errorf("the archive of version %s is no chart: %w", fetched.Version, err)
	}
	listed, listedErr := semver.NewVersion(fetched.Version)
	if packed, err := semver.NewVersion(loaded.Metadata.Version); err == nil && listedErr == nil && !packed.Equal(listed) {
		return fetched, fmt.Errorf("the repository gave version %s for %s", loaded.Metadata.Version, fetched.Version)
	}
	return fetched, nil
}

// steady leaves out the local port, which differs at each try, and the query of a URL, which may be signed.
func steady(err error) string {
	text := err.Error()
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Source != nil {
		text = strings.ReplaceAll(text, failed.Source.String()+"->", "")
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		bare, _, _ := strings.Cut(failed.URL, "?")
		text = strings.ReplaceAll(text, failed.URL, bare)
	}
	return text
}

func errTooLarge(what string, limit int64) error {
	return fmt.Errorf("%s is over the limit of %d MiB", what, limit>>20)
}

// readAtMost refuses early if the size, which may be unknown, says so.
func readAtMost(r io.Reader, size, limit int64, what string) ([]byte, error) {
	if size > limit {
		return nil, errTooLarge(what, limit)
	}
	text, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(text)) > limit {
		return nil, errTooLarge(what, limit)
	}
	return text, err
}

func readArchive(r io.Reader, size int64) ([]byte, error) {
	return readAtMost(r, size, payload.MaxArchive, "the chart's archive")
}
