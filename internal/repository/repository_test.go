package repository

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/testenv/charts"
	"github.com/atoll-fleet/atoll/internal/testenv/charts/oci"
)

const password = "open-sesame"

var right = Credentials{username: charts.Username, password: password}

func TestFetching(t *testing.T) {
	archives := [][]byte{charts.Shop(t, "1.2.0"), charts.Shop(t, "1.10.0+build.7"), charts.Shop(t, "2.0.0"), charts.Shop(t, "3.0.0-rc.1")}
	for kind, start := range map[string]func(testing.TB, charts.Options, ...[]byte) *charts.Server{"HTTP": charts.Repository, "OCI": oci.Registry} {
		t.Run(kind, func(t *testing.T) {
			server := start(t, charts.Options{Password: password, TLS: true}, archives...)
			spec := appsapi.HelmChartSpec{Repository: server.URL, Chart: "shop", CABundle: server.CA}
			for version, want := range map[string]int{"1.2.0": 0, "^1": 1, "1.10.0+build.7": 1, "": 2, ">=3.0.0-0": 3} {
				spec.Version = version
				if fetched, err := Fetch(t.Context(), spec, right); err != nil || !bytes.Equal(fetched.Archive, archives[want]) {
					t.Errorf("%q gives version %s, %v", version, fetched.Version, err)
				}
			}
			spec.Version = "1.2.0"
			for want, spoil := range map[string]func(*appsapi.HelmChartSpec, *Credentials){
				"no chart version found":     func(s *appsapi.HelmChartSpec, _ *Credentials) { s.Version = "1.2.1" },
				"the newest is 3.0.0-rc.1":   func(s *appsapi.HelmChartSpec, _ *Credentials) { s.Version = "^9" },
				"neither a version nor":      func(s *appsapi.HelmChartSpec, _ *Credentials) { s.Version = "latest" },
				"not found":                  func(s *appsapi.HelmChartSpec, _ *Credentials) { s.Chart = "other" },
				"unknown authority":          func(s *appsapi.HelmChartSpec, _ *Credentials) { s.CABundle = "" },
				"holds no certificate":       func(s *appsapi.HelmChartSpec, _ *Credentials) { s.CABundle = "Zm9v" },
				"401":                        func(_ *appsapi.HelmChartSpec, c *Credentials) { c.password += "-not" },
				"check spec.chartPullSecret": func(_ *appsapi.HelmChartSpec, c *Credentials) { *c = Credentials{} },
				"move them to a Secret": func(s *appsapi.HelmChartSpec, _ *Credentials) {
					s.Repository = strings.Replace(s.Repository, "://", "://me:"+password+"@", 1)
				},
			} {
				spoiled, credentials := spec, right
				spoil(&spoiled, &credentials)
				if _, err := Fetch(t.Context(), spoiled, credentials); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), password) {
					t.Errorf("got %v, want %q", err, want)
				}
			}
		})
	}
}

func TestARegistryWithoutTLSNeedsPlainHTTP(t *testing.T) {
	spec := appsapi.HelmChartSpec{Repository: oci.Registry(t, charts.Options{}, charts.Shop(t, "1.0.0")).URL, Chart: "shop"}
	if _, err := Fetch(t.Context(), spec, Credentials{}); err == nil || !strings.Contains(err.Error(), "spec.plainHTTP") {
		t.Errorf("without it: %v", err)
	}
	spec.PlainHTTP = true
	if fetched, err := Fetch(t.Context(), spec, Credentials{}); err != nil || fetched.Version != "1.0.0" {
		t.Errorf("with it: %s, %v", fetched.Version, err)
	}
}

func TestWhatAnIndexCannotMakeUsDo(t *testing.T) {
	archive := charts.Shop(t, "1.0.0")
	elsewhere := charts.Repository(t, charts.Options{}, archive, charts.Shop(t, "2.0.0"))
	for name, tc := range map[string]struct{ url, digest, fails string }{
		"another host":    {elsewhere.URL + "/shop-1.0.0.tgz", fleet.Digest(archive), ""},
		"a redirect":      {"moved", "", ""},
		"another content": {"moved", strings.Repeat("0", 64), "but index.yaml says"},
		"another version": {elsewhere.URL + "/shop-2.0.0.tgz", "", "gave version 2.0.0 for 1.0.0"},
		"no chart":        {"index.yaml", "", "is no chart"},
		"no end":          {"endless", "", "over the limit of 16 MiB"},
	} {
		server := charts.Serve(t, charts.Options{Password: password}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/index.yaml":
				fmt.Fprintf(w, "{apiVersion: v1, entries: {shop: [{version: 1.0.0, digest: %q, urls: [%q]}]}}", tc.digest, tc.url)
			case "/moved":
				http.Redirect(w, r, elsewhere.URL+"/shop-1.0.0.tgz", http.StatusFound)
			default:
				_, _ = w.Write(make([]byte, payload.MaxArchive+1))
			}
		}))
		_, err := Fetch(t.Context(), appsapi.HelmChartSpec{Repository: server.URL, Chart: "shop"}, right)
		if (err == nil) != (tc.fails == "") || err != nil && !strings.Contains(err.Error(), tc.fails) {
			t.Errorf("%s: got %v, want %q", name, err, tc.fails)
		}
	}
	if elsewhere.Authorized.Load() > 0 || elsewhere.Downloads.Load() != 4 {
		t.Errorf("%d of the other host's %d downloads came with credentials", elsewhere.Authorized.Load(), elsewhere.Downloads.Load())
	}
}

func TestPullSecrets(t *testing.T) {
	const docker = corev1.DockerConfigJsonKey
	for want, data := range map[string]map[string]string{
		"me:secret":                  {"username": "me", "password": "secret\n"},
		"me:docker":                  {docker: `{"auths": {"other": {"password": "no"}, "https://example.com:5000/v2/": {"auth": "bWU6ZG9ja2Vy"}}}`},
		"no entry for example.com":   {docker: `{"auths": {"example.com": {"password": "no"}}}`},
		"is no Docker configuration": {docker: "{"},
		"has none of the keys":       {"user": "me"},
	} {
		c, err := CredentialsFrom(&corev1.Secret{StringData: data}, "oci://example.com:5000/charts")
		if got := fmt.Sprint(c.username+":"+c.password, err); !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
