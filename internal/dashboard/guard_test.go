package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// still is a Source whose fleet never changes.
type still struct {
	Source
	fleet *Fleet
}

func (s still) Status(context.Context) (*Fleet, error) { return s.fleet, nil }
func (still) Advise(err error) string                  { return err.Error() }

// visitor sends requests to a server's handler, with no network between.
type visitor struct {
	*Server
	links []string
}

func newVisitor(tb testing.TB, f *Fleet) *visitor {
	v := &visitor{}
	server, err := Listen(DefaultAddress, Options{Source: still{fleet: f}, Renewed: func(link string) { v.links = append(v.links, link) }})
	if err != nil {
		tb.Fatal(err)
	}
	v.Server, v.links = server, []string{server.Link()}
	go server.Serve(tb.Context()) //nolint:errcheck // the requests do not pass through it
	return v
}

func (v *visitor) send(method, target, bearer string, edit ...func(*http.Request)) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, "http://127.0.0.1:8080"+target, nil)
	request.Header.Set("Authorization", "Bearer "+bearer)
	for _, each := range edit {
		each(request)
	}
	answer := httptest.NewRecorder()
	v.routes().ServeHTTP(answer, request)
	return answer
}

func (v *visitor) token(link int) string {
	_, token, _ := strings.Cut(v.links[link], "#token=")
	return token
}

func (v *visitor) signIn(tb testing.TB) string {
	var body struct{ Session string }
	if err := json.Unmarshal(v.send(http.MethodPost, "/session", v.token(len(v.links)-1)).Body.Bytes(), &body); err != nil || body.Session == "" {
		tb.Fatalf("no session: %v", err)
	}
	return body.Session
}

func TestATokenBuysOneSessionAndNothingElse(t *testing.T) {
	v := newVisitor(t, &Fleet{})
	first := v.signIn(t)
	second := v.signIn(t)
	for _, c := range []struct {
		name, method, target, bearer string
		want                         int
	}{
		{"the first session", "GET", "/api/grid", first, 200},
		{"that of the renewed link", "GET", "/api/grid", second, 200},
		{"no session", "GET", "/api/grid", "", 401},
		{"an unused token as a session", "GET", "/api/grid", v.token(2), 401},
		{"a used token", "POST", "/session", v.token(0), 401},
		{"no token", "POST", "/session", "", 401},
		{"a session as a token", "POST", "/session", first, 401},
		{"a write", "POST", "/api/grid", first, 405},
		{"the page, which holds no data", "GET", "/clusters/east", "", 200},
		{"a script", "GET", "/assets/main.js", "", 200},
		{"what is no asset", "GET", "/assets/..%2findex.html", "", 404},
		{"an unknown cluster", "GET", "/api/cluster?cluster=west", first, 404},
		{"a wrong selector", "GET", "/api/grid?l=a+in", first, 400},
		{"a wrong state", "GET", "/api/grid?state=fine", first, 400},
	} {
		answer := v.send(c.method, c.target, c.bearer)
		if answer.Code != c.want {
			t.Errorf("%s: want %d, got %d %s", c.name, c.want, answer.Code, answer.Body)
		}
		if policy := answer.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: the content policy is %q", c.name, policy)
		}
	}
}

func TestOnlyItsOwnPageOnLoopbackIsAnswered(t *testing.T) {
	v := newVisitor(t, &Fleet{})
	session := v.signIn(t)
	for _, c := range []struct {
		host, origin string
		want         int
	}{
		{"localhost:9000", "", 200},
		{"[::1]:8080", "http://[::1]:8080", 200},
		{"site.example:8080", "", 403},
		{"localhost.site.example", "", 403},
		{"127.0.0.1.site.example:8080", "", 403},
		{"", "", 403},
		{"127.0.0.1:8080", "http://127.0.0.1:3000", 403},
		{"127.0.0.1:8080", "null", 403},
	} {
		for _, target := range []string{"/", "/api/grid"} {
			answer := v.send(http.MethodGet, target, session, func(r *http.Request) { r.Host, r.Header["Origin"] = c.host, []string{c.origin} })
			if answer.Code != c.want {
				t.Errorf("%s with Host %q and Origin %q: want %d, got %d", target, c.host, c.origin, c.want, answer.Code)
			}
		}
	}
}

func TestOtherAddressesAreNoLoopback(t *testing.T) {
	for _, host := range []string{"", "0.0.0.0", "::", "192.0.2.1", "site.example"} {
		if isLoopback(host) {
			t.Errorf("%q passes", host)
		}
	}
	// With no valid port, nothing could be opened even if the check were gone.
	if _, err := Listen(":99999", Options{}); !errors.Is(err, ErrNotLoopback) {
		t.Errorf("want ErrNotLoopback, got %v", err)
	}
}
