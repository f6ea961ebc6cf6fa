package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

// proxy stands between a command and the hub, and passes its real writes on one at a time.
type proxy struct {
	// before may refuse a write. After may lose its answer.
	before, after func(*http.Request) (pass bool)
}

func (s *scene) proxy(p *proxy) *rest.Config {
	config := rest.CopyConfig(s.server.Config)
	config.Impersonate.UserName = s.user
	transport, err := rest.TransportFor(config)
	s.must(err)
	target, err := url.Parse(config.Host)
	s.must(err)
	forward := &httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	var writing sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dryRun := r.URL.Query().Has("dryRun") || r.Method == http.MethodDelete && bodyHas(r, "All")
		if r.Method == http.MethodGet || dryRun {
			forward.ServeHTTP(w, r)
			return
		}
		writing.Lock()
		defer writing.Unlock()
		answer := httptest.NewRecorder()
		pass := p.before == nil || p.before(r)
		if pass {
			forward.ServeHTTP(answer, r)
			pass = p.after == nil || p.after(r)
		}
		if !pass {
			http.Error(w, "the connection broke", http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	s.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

// bodyHas finds the dry-run option of a deletion, whether that is sent as JSON or as protobuf.
func bodyHas(r *http.Request, text string) bool {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte(text))
}

// cutAt returns the scene with a connection that breaks at the nth write, which still takes effect if delivered is set.
func (s *scene) cutAt(n int, delivered bool) *scene {
	count := 0
	return s.through(s.proxy(&proxy{
		before: func(*http.Request) bool { count++; return count < n || count == n && delivered },
		after:  func(*http.Request) bool { return count < n },
	}))
}

// cutOn returns the scene with a connection that refuses writes to a resource.
func (s *scene) cutOn(resource string) *scene {
	return s.through(s.proxy(&proxy{before: func(r *http.Request) bool { return !strings.Contains(r.URL.Path, "/"+resource) }}))
}

// deliverable returns, for each Subscription of the scene that the hub would act on, all that it would deliver.
func (s *scene) deliverable() map[string]string {
	s.Helper()
	state, err := store.ReadState(s.Context(), s.hub, true)
	s.must(err)
	all := map[string]string{}
	for _, sub := range state.Subscriptions {
		if sub.Namespace != s.ns || len(release.Applies(sub)) > 0 {
			continue
		}
		text := fmt.Sprint(sub.Spec.Feeds, sub.Spec.Adopt)
		templates, _ := fleet.NewCatalog(state.Templates).Resolve(sub.Spec.Feeds)
		for _, template := range templates {
			text += string(template.JSON)
		}
		for _, o := range state.Overrides {
			if o.Kind == appsapi.KindLocalization && o.Namespace == "clusternet-"+s.ns {
				text += o.Name
			}
		}
		all[sub.Name] = strings.ReplaceAll(text, s.ns, "SCENE")
	}
	return all
}

func TestNoInterruptionExposesPartOfAChange(t *testing.T) {
	start := []string{cluster, deployment("web:1"), secret("one"), configMap("a", "1"),
		subscription("same", everything, ""), subscription("edited", everything, ""), localization("old", setReplicas, "")}
	tests := map[string]struct{ input, line string }{
		"apply": {join(deployment("web:2"), secret("two"), localization("new", setReplicas, ""),
			subscription("edited", everything, "adopt: true"), subscription("added", everything, "")), "apply -f - -n SCENE"},
		"delete files": {join(secret("one"), configMap("a", "1"), subscription("edited", everything, ""), localization("old", setReplicas, "")), "delete -f - -n SCENE"},
		"delete names": {"", "delete secret/login cm/a -n SCENE"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			whole := newScene(t)
			whole.apply(start...)
			before := whole.deliverable()
			writes := len(whole.writesOf(func() { whole.ok(test.input, test.line) }))
			after := whole.deliverable()
			if writes < 5 || before["same"] == after["same"] {
				t.Fatalf("the change is too small to show anything: %d writes", writes)
			}
			// Losing the answer to one write leaves the hub as refusing the next does, so only the first is also refused.
			for n := range writes + 1 {
				s := newScene(t)
				s.apply(start...)
				s.cutAt(max(n, 1), n > 0).run(test.input, test.line).exits(1).says("run this command again")
				for name, got := range s.deliverable() {
					if got != before[name] && got != after[name] {
						t.Errorf("cut after write %d: %s would deliver a mixture: %s", n, name, got)
					}
				}
				// Once the last hold is lifted, a deletion has nothing left to find.
				if again := s.run(test.input, test.line); n < writes {
					again.exits(0)
				}
				if diff := cmp.Diff(after, s.deliverable()); diff != "" {
					t.Errorf("cut after write %d, then run again (-want +got):\n%s", n, diff)
				}
			}
		})
	}
}

func TestOnlyAnApplyThatCoversAnInterruptedOneLiftsItsHold(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, configMap("a", "1"), configMap("b", "1"), subscription("app", everything, ""))
	s.cutOn("manifests").run(join(configMap("a", "2"), configMap("b", "2"), subscription("app", everything, "adopt: true")), "apply -f - -n SCENE").exits(1)
	s.wantHolds(1)

	s.apply(configMap("a", "2")).says("still waits", "apply -f -", "atoll sync app -n SCENE")
	s.apply(configMap("c", "1"), subscription("app", everything, "")).says("still waits")
	s.ok("", "patch sub app -n SCENE -p", `{"spec": {"adopt": true}}`).says("still waits")
	s.wantHolds(1)

	s.apply(configMap("a", "3"), configMap("b", "3"), configMap("d", "1"), subscription("app", everything, "")).prints("completes a change").omits("still waits")
	s.wantHolds(0)
}

func TestConcurrentAppliesKeepEachOthersHolds(t *testing.T) {
	first := join(configMap("a", "1"), subscription("app", everything, ""))
	tests := map[string]string{
		"of other input":    join(configMap("b", "1"), subscription("app", everything, "adopt: true")),
		"of the same input": join(configMap("a", "2"), subscription("app", everything, "adopt: true")),
	}
	for name, second := range tests {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.apply(cluster, subscription("namespace-maker", "", ""))
			// The second starts after the first has read the hub, creates the Subscription, and is not done when the first ends.
			slow := s.cutOn("manifests")
			var once sync.Once
			overtake := func(*http.Request) bool {
				once.Do(func() { slow.run(second, "apply -f - -n SCENE") })
				return true
			}
			hooks := &proxy{before: overtake}
			if name == "of the same input" {
				hooks = &proxy{after: overtake}
			}
			s.through(s.proxy(hooks)).ok(first, "apply -f - -n SCENE")
			s.wantHolds(1)
			s.ok(second, "apply -f - -n SCENE")
			s.wantHolds(0)
		})
	}
}
