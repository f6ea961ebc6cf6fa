package repository

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	helmrepo "helm.sh/helm/v4/pkg/repo/v1"
	"sigs.k8s.io/yaml"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

const maxIndex = 128 << 20

type index struct {
	APIVersion string             `json:"apiVersion"`
	Entries    map[string][]entry `json:"entries"`
}

type entry struct {
	Version string   `json:"version"`
	Digest  string   `json:"digest"`
	URLs    []string `json:"urls"`
}

func fromIndex(ctx context.Context, client *http.Client, base *url.URL, spec appsapi.HelmChartSpec, credentials Credentials) (Fetched, error) {
	get := func(address *url.URL, read func(io.Reader, int64) ([]byte, error)) ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
		if err != nil {
			return nil, err
		}
		if sameOrigin(address, base) && credentials.username+credentials.password != "" {
			request.SetBasicAuth(credentials.username, credentials.password)
		}
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		defer func() { _ = response.Body.Close() }() // it has been read
		if response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("failed to fetch %s : %s%s", &url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}, response.Status, adviceOn(response.StatusCode))
		}
		return read(response.Body, response.ContentLength)
	}

	text, err := get(base.JoinPath("index.yaml"), func(r io.Reader, size int64) ([]byte, error) { return readAtMost(r, size, maxIndex, "index.yaml") })
	if err != nil {
		return Fetched{}, err
	}
	found, err := lookUp(text, spec)
	if err != nil {
		return Fetched{}, err
	}
	resolved, err := helmrepo.ResolveReferenceURL(spec.Repository, found.URLs[0])
	if err != nil {
		return Fetched{}, err
	}
	address, err := url.Parse(resolved)
	if err != nil {
		return Fetched{}, err
	}
	fetched := Fetched{Version: found.Version}
	if address.Scheme == "oci" { // an index may point into a registry, which the credentials are not for
		address.Path, _, _ = strings.Cut(address.Path, ":")
		fetched, err = fromRegistry(ctx, client, address, appsapi.HelmChartSpec{Version: found.Version, PlainHTTP: spec.PlainHTTP}, Credentials{})
	} else {
		fetched.Archive, err = get(address, readArchive)
	}
	if want := "sha256:" + strings.ToLower(strings.TrimPrefix(found.Digest, "sha256:")); err == nil && found.Digest != "" && fleet.Digest(fetched.Archive) != want {
		err = fmt.Errorf("the archive of version %s has the digest %s, but index.yaml says %s", found.Version, fleet.Digest(fetched.Archive), want)
	}
	return fetched, err
}

func adviceOn(status int) string {
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		return "; check spec.chartPullSecret and its credentials"
	}
	return ""
}

func lookUp(text []byte, spec appsapi.HelmChartSpec) (entry, error) {
	var parsed index
	if json.Unmarshal(text, &parsed) != nil {
		parsed = index{}
		if err := yaml.Unmarshal(text, &parsed); err != nil {
			return entry{}, fmt.Errorf("index.yaml is not that of a chart repository: %w", err)
		}
	}
	if parsed.APIVersion == "" {
		return entry{}, fmt.Errorf("index.yaml is not that of a chart repository: %w", helmrepo.ErrNoAPIVersion)
	}
	entries := slices.DeleteFunc(parsed.Entries[spec.Chart], func(e entry) bool { return len(e.URLs) == 0 })
	if len(entries) == 0 {
		return entry{}, fmt.Errorf("chart %q not found in the repository: %w", spec.Chart, helmrepo.ErrNoChartName)
	}
	versions := make([]string, len(entries))
	for i, e := range entries {
		versions[i] = e.Version
	}
	version, err := Choose(versions, spec)
	if err != nil {
		return entry{}, err
	}
	return entries[slices.Index(versions, version)], nil
}
