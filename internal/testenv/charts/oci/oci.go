// Package oci runs the CNCF's Distribution registry in process, for tests.
package oci

import (
	"bytes"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/distribution/distribution/v3/configuration"
	"github.com/distribution/distribution/v3/registry/handlers"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/inmemory" // the storage named below
	"github.com/sirupsen/logrus"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/registry"

	"github.com/atoll-fleet/atoll/internal/testenv/charts"
)

// Registry starts a registry, to which Helm's own client pushes.
func Registry(tb testing.TB, options charts.Options, archives ...[]byte) *charts.Server {
	tb.Helper()
	logrus.SetOutput(io.Discard)
	s := charts.Serve(tb, options, handlers.NewApp(tb.Context(), &configuration.Configuration{
		Storage: configuration.Storage{"inmemory": nil, "maintenance": {"uploadpurging": map[any]any{"enabled": false}}},
	}))
	_, host, _ := strings.Cut(s.URL, "://")
	s.URL = "oci://" + host + "/charts"
	settings := []registry.ClientOption{
		registry.ClientOptHTTPClient(s.HTTP.Client()), registry.ClientOptBasicAuth(charts.Username, options.Password),
		registry.ClientOptCredentialsFile(filepath.Join(tb.TempDir(), "none.json")),
	}
	if !options.TLS {
		settings = append(settings, registry.ClientOptPlainHTTP())
	}
	s.Add = func(tb testing.TB, archive []byte) {
		tb.Helper()
		loaded, err := loader.LoadArchive(bytes.NewReader(archive))
		if err != nil {
			tb.Fatal(err)
		}
		client, err := registry.NewClient(settings...)
		if err == nil {
			_, err = client.Push(archive, host+"/charts/"+loaded.Name()+":"+loaded.Metadata.Version)
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	for _, archive := range archives {
		s.Add(tb, archive)
	}
	return s
}
