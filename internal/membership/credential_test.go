package membership

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// wantError demands an error that holds the text, or none if the text is empty.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want %q", err, text)
	}
}

func versionOneSecret() *corev1.Secret {
	secret := &corev1.Secret{Type: "clusters.clusternet.io/credential", Data: map[string][]byte{}}
	for key, value := range map[string]string{
		"version": "1", "cluster-name": "east", "cluster-id": "id", "service-account": "atoll-hub-1",
		"server": "https://east.test", "ca.crt": "PEM", "tls-server-name": "api", "proxy-url": "socks5://proxy.test:1080",
		"token": "secret", "token-issued": "2026-01-01T00:00:00Z", "token-expires": "2026-01-31T00:00:00Z",
	} {
		secret.Data[key] = []byte(value)
	}
	return secret
}

func TestTheStoredFormatOfACredential(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }
	want := Credential{
		Identity{"east", "id", "atoll-hub-1", Endpoint{Server: "https://east.test", CA: "PEM", TLSServerName: "api", ProxyURL: "socks5://proxy.test:1080"}},
		Token{"secret", day(1), day(31)},
	}
	got, err := ParseCredential(versionOneSecret())
	wantError(t, err, "")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	written := &corev1.Secret{Data: map[string][]byte{"insecure-skip-tls-verify": []byte("true")}}
	want.Store(written)
	if diff := cmp.Diff(versionOneSecret(), written); diff != "" {
		t.Error(diff)
	}
	if at := got.Token.RenewAt(); !at.Equal(day(11)) {
		t.Errorf("renewal is at %v, want a third of the way", at)
	}
}

func TestParseCredentialRefuses(t *testing.T) {
	for name, tc := range map[string]struct{ key, value, want string }{
		"a later version": {"version", "2", `version "2" is unknown`},
		"no token":        {"token", "", "no key token"},
		"a bad time":      {"token-expires", "soon", "RFC 3339"},
		"plain HTTP":      {"server", "http://east.test", "only over TLS"},
		"a bad proxy":     {"proxy-url", "://", "proxy-url is not a URL"},
	} {
		t.Run(name, func(t *testing.T) {
			secret := versionOneSecret()
			secret.Data[tc.key] = []byte(tc.value)
			_, err := ParseCredential(secret)
			wantError(t, err, tc.want)
		})
	}
}

func TestAnEndpointHoldsNoPathProgramOrLogin(t *testing.T) {
	ca := filepath.Join(t.TempDir(), "ca.crt")
	wantError(t, os.WriteFile(ca, []byte("PEM"), 0o600), "")
	got, err := EndpointOf(&rest.Config{
		Host: "https://admin:password@east.test:6443/prefix", BearerToken: "admin", BearerTokenFile: "token",
		TLSClientConfig: rest.TLSClientConfig{CAFile: ca, KeyData: []byte("key"), ServerName: "api"},
		ExecProvider:    &clientcmdapi.ExecConfig{Command: "login"},
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test"}),
	})
	wantError(t, err, "")
	if diff := cmp.Diff(Endpoint{Server: "https://east.test:6443/prefix", CA: "PEM", TLSServerName: "api", ProxyURL: "http://proxy.test"}, got); diff != "" {
		t.Error(diff)
	}
}
