package auth_test

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/atoll-fleet/atoll/internal/apiserver/auth"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func transportFor(config *tls.Config) http.RoundTripper {
	return &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
}

// listedPaths returns what the server's index and discovery list, and what API servers often serve unlisted.
func listedPaths(t *testing.T, admin kubernetes.Interface) []string {
	var index metav1.RootPaths
	if err := json.Unmarshal(must(admin.Discovery().RESTClient().Get().AbsPath("/").DoRaw(t.Context())), &index); err != nil {
		t.Fatal(err)
	}
	paths := sets.New(index.Paths...).Insert("/", "/nothing", "/debug/pprof/", "/debug/flags/v", "/logs", "/metrics", "/openapi/v2", "/openapi/v3/api/v1",
		"/.well-known/openid-configuration", "/healthz/../api", "/healthz/%2e%2e/api", "/healthzz", "//healthz")
	_, lists, err := admin.Discovery().ServerGroupsAndResources()
	if err != nil {
		t.Fatal(err)
	}
	for _, list := range lists {
		root := "/apis/" + list.GroupVersion
		if list.GroupVersion == "v1" {
			root = "/api/v1"
		}
		for _, resource := range list.APIResources {
			plural, subresource, _ := strings.Cut(resource.Name, "/")
			scope := root
			if resource.Namespaced {
				scope += "/namespaces/default"
			}
			paths.Insert(root, path.Join(root, plural), path.Join(root, plural)+"?watch=true", path.Join(scope, plural, "default", subresource))
		}
	}
	return sets.List(paths)
}

func TestWithoutCredentialsOnlyHealthChecksAnswer(t *testing.T) {
	ctx := t.Context()
	// The server's clock moves from long ago to now, and leaves a certificate and a token expired.
	clock := clocktesting.NewFakeClock(time.Now().Add(-400 * day))
	expired := must(auth.Open(ctx, store.Client(), prefixOf(t), auth.Options{Clock: clock})).Admin()
	clock.SetTime(time.Now().Add(-2 * time.Hour))
	s := start(t, auth.Options{Clock: clock})
	admin := connect(s.admin())
	_, expiredToken := newAccount(ctx, admin)
	clock.SetTime(time.Now())
	deleted, revokedToken := newAccount(ctx, admin)
	if err := admin.CoreV1().ServiceAccounts("default").Delete(ctx, deleted, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	_, otherAudience := newAccount(ctx, admin, "vault")
	_, foreignToken := newAccount(ctx, connect(shared().admin()))
	kube.InstallCRDs(t, &kube.APIServer{Config: s.admin()})

	paths := listedPaths(t, admin)
	for _, want := range []string{"/version", "/api/v1/namespaces/default/serviceaccounts/default/token", "/apis/apps.clusternet.io/v1alpha1/subscriptions"} {
		if !slices.Contains(paths, want) {
			t.Fatalf("%s is not among %q", want, paths)
		}
	}
	health := regexp.MustCompile(`^/(healthz|livez|readyz)(/[a-z][-a-zA-Z0-9/]*)?$`)
	for name, c := range map[string]struct {
		config *rest.Config
		header http.Header
	}{
		"nothing":                       {config: s.bearer("")},
		"an expired certificate":        {config: s.as(expired)},
		"another CA's certificate":      {config: s.as(shared().Admin())},
		"an expired token":              {config: s.bearer(expiredToken)},
		"a deleted account's token":     {config: s.bearer(revokedToken)},
		"a token for another audience":  {config: s.bearer(otherAudience)},
		"another server's token":        {config: s.bearer(foreignToken)},
		"a malformed token":             {config: s.bearer("not.a.token")},
		"a password":                    {s.bearer(""), http.Header{"Authorization": {"Basic YWRtaW46YWRtaW4="}}},
		"only headers that name a user": {s.bearer(""), http.Header{"Impersonate-User": {"atoll-admin"}, "Impersonate-Group": {"system:masters"}, "X-Remote-User": {"atoll-admin"}}},
	} {
		t.Run(name, func(t *testing.T) {
			client := must(rest.HTTPClientFor(c.config))
			status := func(method, path string) int {
				request := must(http.NewRequestWithContext(ctx, method, c.config.Host+path, nil))
				for key, values := range c.header {
					request.Header[key] = values
				}
				answer, err := client.Do(request)
				if err != nil {
					t.Fatal(err)
				}
				defer func() { _ = answer.Body.Close() }()
				if answer.StatusCode == http.StatusUnauthorized {
					_, _ = io.Copy(io.Discard, answer.Body)
				}
				return answer.StatusCode
			}
			for i, path := range paths {
				if health.MatchString(path) {
					continue
				}
				writes := []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
				for _, method := range []string{http.MethodGet, writes[i%len(writes)]} {
					if got := status(method, path); got != http.StatusUnauthorized {
						t.Errorf("%s %s: status %d", method, path, got)
					}
				}
			}
			for _, path := range []string{"/healthz", "/livez", "/readyz"} {
				if got := status(http.MethodGet, path); c.header == nil && got != http.StatusOK {
					t.Errorf("GET %s: status %d", path, got)
				}
			}
		})
	}
}
