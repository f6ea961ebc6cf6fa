package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authentication/user"
)

func TestWhoACallerIsInAMember(t *testing.T) {
	for name, c := range map[string]struct {
		hub  []string // the user, then the groups
		want []string // nil for a refusal
	}{
		"a person":         {[]string{"ann@example.com", "dev"}, []string{"ann@example.com", "dev"}},
		"an administrator": {[]string{"root", "system:masters"}, []string{"root", "system:masters"}},
		"a ServiceAccount": {
			[]string{"system:serviceaccount:a:b", "system:serviceaccounts:a"},
			[]string{"atoll:hub:system:serviceaccount:a:b", "atoll:hub:system:serviceaccounts:a"},
		},
		"a node":                       {[]string{"system:node:n", "system:nodes"}, []string{"atoll:hub:system:node:n", "atoll:hub:system:nodes"}},
		"a user named like the group":  {[]string{"system:masters"}, []string{"atoll:hub:system:masters"}},
		"a name that looks marked":     {[]string{"atoll:hub:system:node:n"}, []string{"atoll:hub:atoll:hub:system:node:n"}},
		"no name":                      {[]string{"", "dev"}, nil},
		"a user that HTTP would trim":  {[]string{" system:admin"}, nil},
		"a group that HTTP would trim": {[]string{"ann", "system:masters\t"}, nil},
		"a line break":                 {[]string{"ann\r\nImpersonate-Group: system:masters"}, nil},
	} {
		var got []string
		if id, refused := identityOf(&user.DefaultInfo{Name: c.hub[0], Groups: c.hub[1:]}); refused == nil {
			got = append([]string{id.user}, id.groups...)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAStampLeavesNothingOfTheCallersClaims(t *testing.T) {
	got := http.Header{
		"Accept": {"application/json"}, "X-Remote-User": {"admin"}, "X-Remote-Extra-Scopes": {"all"}, "X-Real-Ip": {"192.0.2.1"},
		"Sec-Websocket-Protocol": {"base64url.bearer.authorization.k8s.io.c2VjcmV0, v5.channel.k8s.io", "v4.channel.k8s.io"},
	}
	identity{"ann", []string{"dev", "ops"}}.stamp(got)
	want := http.Header{
		"Accept": {"application/json"}, "Impersonate-User": {"ann"}, "Impersonate-Group": {"dev", "ops"},
		"Sec-Websocket-Protocol": {"v5.channel.k8s.io, v4.channel.k8s.io"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAPathStaysInItsCluster(t *testing.T) {
	for path, want := range map[string]string{
		"/clusters/a":                   "a",
		"/clusters/a.b/api/v1/x..y":     "a.b",
		"/clusters/":                    "",
		"/clusters/a%2Fb/api":           "",
		"/clusters/%61/api":             "",
		"/clusters/../token":            "",
		"/clusters/a/../b/api":          "",
		"/clusters/a/%2e%2e/token":      "",
		"/clusters/a/api%2F..%2F..%2Fb": "",
	} {
		request := httptest.NewRequest(http.MethodGet, path, nil)
		got, refused := clusterIn(request, clustersPath)
		if refused != nil || checkRequest(request) != nil {
			got = ""
		}
		if got != want {
			t.Errorf("%s reaches %q, want %q", path, got, want)
		}
	}
}

func TestARedirectStaysInItsCluster(t *testing.T) {
	const base = "/clusters/a/api/v1/namespaces/n/services/s/proxy"
	for location, want := range map[string]string{
		"/api/v1/namespaces/n/services/s/proxy/?q=1": base + "/?q=1",
		"login":                     base + "/login",
		"/clusters/b/api":           "/clusters/a/clusters/b/api",
		"https://elsewhere.invalid": "",
		"https:elsewhere.invalid":   "",
		"//elsewhere.invalid/":      "",
		`\\elsewhere.invalid`:       "",
		"/../b/api":                 "",
		"/../ab/api":                "",
		"/%2e%2e/b/api":             "",
		"../../../../../../../../b": "",
	} {
		response := &http.Response{StatusCode: http.StatusTemporaryRedirect, Header: http.Header{"Location": {location}}}
		got := ""
		if adjust(response, &url.URL{Path: base + "/page"}, "a") == nil {
			got = response.Header.Get("Location")
		}
		if got != want {
			t.Errorf("%s leads to %q, want %q", location, got, want)
		}
	}
}

func TestOnlyAProxiedServiceMayAskForALogin(t *testing.T) {
	for path, passed := range map[string]bool{"/clusters/proxy/api/v1/pods": false, "/clusters/proxy/api/v1/namespaces/n/services/s/proxy": true} {
		if refused := adjust(&http.Response{StatusCode: http.StatusUnauthorized}, &url.URL{Path: path}, "proxy"); (refused == nil) != passed {
			t.Errorf("%s: %v", path, refused)
		}
	}
}

func TestOptions(t *testing.T) {
	for _, c := range []struct {
		given Options
		bound string
		want  string
	}{
		{Options{}, "127.0.0.1:1", "https://127.0.0.1:1 127.0.0.1:1"},
		{Options{}, "[::]:1", " "},
		{Options{URL: "https://hub.example/", PeerAddr: "[10.0.0.7]:2"}, "[::]:1", "https://hub.example 10.0.0.7:2"},
		{Options{PeerAddr: "[fd00::1]:2"}, "[::]:1", " [fd00::1]:2"},
		{Options{URL: "http://hub.example"}, "[::]:1", "--gateway-url"},
		{Options{URL: "https://hub.example/atoll"}, "[::]:1", "--gateway-url"},
		{Options{URL: "https://ann@hub.example"}, "[::]:1", "--gateway-url"},
		{Options{PeerAddr: "0.0.0.0:2"}, "[::]:1", "--gateway-peer-addr"},
		{Options{PeerAddr: "10.0.0.7"}, "[::]:1", "--gateway-peer-addr"},
	} {
		options, err := c.given.withDefaults(c.bound)
		got := options.URL + " " + options.PeerAddr
		if err != nil {
			got = strings.TrimSuffix(strings.Fields(err.Error())[0], ":")
		}
		if got != c.want {
			t.Errorf("%q and %q at %s: got %q, want %q", c.given.URL, c.given.PeerAddr, c.bound, got, c.want)
		}
	}
}

func TestCertificates(t *testing.T) {
	now, hosts := time.Now(), []string{"hub.example", "192.0.2.1"}
	replicas := func() (one, other *keys) {
		ca, err := newAuthority(now)
		if err == nil {
			one, err = issue(ca[corev1.TLSCertKey], ca[corev1.TLSPrivateKeyKey], hosts, now)
		}
		if err == nil {
			other, err = issue(ca[corev1.TLSCertKey], ca[corev1.TLSPrivateKeyKey], nil, now)
		}
		if err != nil {
			t.Fatal(err)
		}
		return one, other
	}
	k, sibling := replicas()
	stranger, _ := replicas()
	shown := func(k *keys) *tls.ConnectionState {
		return &tls.ConnectionState{PeerCertificates: []*x509.Certificate{k.leaf.Leaf}}
	}
	for claim, holds := range map[string]bool{
		"names its host":                    k.leaf.Leaf.VerifyHostname(hosts[0]) == nil,
		"names its address":                 k.leaf.Leaf.VerifyHostname(hosts[1]) == nil,
		"knows a sibling":                   k.isReplica(shown(sibling)),
		"refuses another hub's replica":     !k.isReplica(shown(stranger)),
		"is kept while young":               k.serves(k.ca, hosts, now.Add(44*day)),
		"is renewed at half its life":       !k.serves(k.ca, hosts, now.Add(46*day)),
		"is renewed if the clock goes back": !k.serves(k.ca, hosts, now.Add(-2*day)),
		"is renewed for another host":       !k.serves(k.ca, hosts[:1], now),
		"is renewed under another CA":       !k.serves(stranger.ca, hosts, now),
	} {
		if !holds {
			t.Errorf("it is not so that a replica's certificate %s", claim)
		}
	}
}
