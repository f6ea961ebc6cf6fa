// Package store reads and writes a hub on behalf of commands.
package store

import (
	"errors"
	"net/http"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/scheme"
)

// ErrNotInstalled means that the server does not know Atoll's kinds.
var ErrNotInstalled = errors.New("this cluster is not an Atoll hub, as it lacks Atoll's CustomResourceDefinitions")

// Connect returns an uncached client that needs no discovery for the kinds that commands use most.
func Connect(config *rest.Config) (client.WithWatch, error) {
	httpClient, err := newHTTPClient(config)
	if err != nil {
		return nil, err
	}
	discovered, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err != nil {
		return nil, err
	}
	known := meta.NewDefaultRESTMapper(nil)
	for _, kind := range []string{"Secret", "ConfigMap", "ServiceAccount"} {
		known.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	known.Add(coordinationv1.SchemeGroupVersion.WithKind("Lease"), meta.RESTScopeNamespace)
	known.Add(namespaceKind, meta.RESTScopeRoot)
	known.Add(crdKind, meta.RESTScopeRoot)
	for _, resource := range kindname.Atoll {
		if resource.Namespaced {
			known.Add(resource.GroupVersionKind, meta.RESTScopeNamespace)
		} else {
			known.Add(resource.GroupVersionKind, meta.RESTScopeRoot)
		}
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme.Hub(), HTTPClient: httpClient, Mapper: mapper{discovered, known}})
}

// newHTTPClient returns a client whose requests for Atoll's kinds fail with ErrNotInstalled where those are unknown.
func newHTTPClient(config *rest.Config) (*http.Client, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return installCheck{next} })
	return rest.HTTPClientFor(config)
}

type mapper struct {
	meta.RESTMapper
	known meta.RESTMapper
}

func (m mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if mapping, err := m.known.RESTMapping(kind, versions...); err == nil {
		return mapping, nil
	}
	return m.RESTMapper.RESTMapping(kind, versions...)
}

// installCheck keeps callers from taking a missing kind for a missing object.
// The server reports a missing object with a Status, and a missing kind in plain text.
type installCheck struct{ next http.RoundTripper }

func (c installCheck) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusNotFound || strings.HasPrefix(response.Header.Get("Content-Type"), "application/") {
		return response, err
	}
	_, path, _ := strings.Cut(request.URL.Path, "/apis/")
	if group, _, _ := strings.Cut(path, "/"); !kindname.IsAtollGroup(group) {
		return response, nil
	}
	_ = response.Body.Close() // nothing was to be read from it
	return nil, ErrNotInstalled
}
