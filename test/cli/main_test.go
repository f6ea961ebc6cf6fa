// Package cli_test runs commands against a real API server. No controller runs, so what a command wrote is all there is.
package cli_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/cli"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func TestMain(m *testing.M) {
	if strings.HasSuffix(os.Args[0], "atoll") {
		os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr))
	}
	os.Exit(kube.Main(m))
}

// putOnPath lets scripts and kubectl run Atoll under these names. This test binary stands in, which saves a build.
func putOnPath(t *testing.T, names ...string) {
	t.Helper()
	dir := t.TempDir()
	self, err := os.Executable()
	for _, name := range names {
		err = errors.Join(err, os.Symlink(self, filepath.Join(dir, name)))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

var scenes atomic.Int32

// scene is one test's corner of the shared hub. In its texts and arguments, SCENE stands for a name that no other test has.
type scene struct {
	*testing.T
	server     *kube.APIServer
	hub        client.Client
	ns         string
	kubeconfig string
	// user, if set, is whom proxies impersonate.
	user string
}

func bareScene(t *testing.T) *scene {
	t.Helper()
	return sceneOn(t, "hub")
}

// sceneOn is for a test that would disturb the shared hub.
func sceneOn(t *testing.T, name string) *scene {
	t.Helper()
	server := kube.Server(t, name)
	hub, err := store.Connect(server.Config)
	if err != nil {
		t.Fatal(err)
	}
	return &scene{T: t, server: server, hub: hub, ns: fmt.Sprintf("t%03d", scenes.Add(1)), kubeconfig: server.Kubeconfig}
}

func newScene(t *testing.T) *scene {
	t.Helper()
	s := bareScene(t)
	if s.hub.List(t.Context(), &appsapi.SubscriptionList{}, client.Limit(1)) != nil {
		s.ok("", "install --crds-only")
	}
	return s
}

// through returns the same scene, with commands that use another connection.
func (s *scene) through(config *rest.Config) *scene {
	other := *s
	other.kubeconfig = filepath.Join(s.TempDir(), "kubeconfig")
	s.must(kube.WriteKubeconfig(other.kubeconfig, "hub", config))
	return &other
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) fill(text string) string { return strings.ReplaceAll(text, "SCENE", s.ns) }

// result has the scene's name turned back into SCENE.
type result struct {
	*testing.T
	status      int
	out, errOut string
}

// run splits line at spaces, and takes each of more as one argument.
func (s *scene) run(stdin, line string, more ...string) result {
	args := append([]string{"atoll", "--kubeconfig", s.kubeconfig}, append(strings.Fields(s.fill(line)), more...)...)
	var out, errOut bytes.Buffer
	status := cli.Main(args, strings.NewReader(s.fill(stdin)), &out, &errOut)
	return result{s.T, status, strings.ReplaceAll(out.String(), s.ns, "SCENE"), strings.ReplaceAll(errOut.String(), s.ns, "SCENE")}
}

func (s *scene) ok(stdin, line string, more ...string) result {
	s.Helper()
	return s.run(stdin, line, more...).exits(0)
}

func (s *scene) apply(documents ...string) result {
	s.Helper()
	return s.ok(join(documents...), "apply -f - -n SCENE")
}

func (r result) exits(status int) result {
	r.Helper()
	if r.status != status {
		r.Fatalf("exit status %d, want %d\n%s%s", r.status, status, r.out, r.errOut)
	}
	return r
}

func (r result) prints(parts ...string) result {
	r.Helper()
	contains(r.T, r.out, parts)
	return r
}

func (r result) says(parts ...string) result {
	r.Helper()
	contains(r.T, r.errOut, parts)
	return r
}

func (r result) omits(parts ...string) result {
	r.Helper()
	for _, part := range parts {
		if strings.Contains(r.out+r.errOut, part) {
			r.Errorf("found %q in:\n%s%s", part, r.out, r.errOut)
		}
	}
	return r
}

func contains(t *testing.T, text string, parts []string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missed %q in:\n%s", part, text)
		}
	}
}

// writesOf returns the real writes that the scene's commands make during do, such as "PUT manifests".
func (s *scene) writesOf(do func()) []string {
	var writes []string
	direct := s.kubeconfig
	defer func() { s.kubeconfig = direct }()
	s.kubeconfig = s.through(s.proxy(&proxy{before: func(r *http.Request) bool {
		path := r.URL.Path
		if r.Method != http.MethodPost {
			path = filepath.Dir(path)
		}
		writes = append(writes, r.Method+" "+filepath.Base(path))
		return true
	}})).kubeconfig
	do()
	return writes
}

// as returns the same scene, with commands that a user runs who has no permissions yet.
func (s *scene) as(user string) *scene {
	other := *s
	other.user = user
	return other.through(other.proxy(&proxy{}))
}

func (s *scene) writesNothing(do func()) {
	s.Helper()
	if writes := s.writesOf(do); len(writes) > 0 {
		s.Errorf("wrote %v", writes)
	}
}

func (s *scene) subscription(name string) *appsapi.Subscription {
	s.Helper()
	sub := &appsapi.Subscription{}
	s.must(s.hub.Get(s.Context(), client.ObjectKey{Namespace: s.ns, Name: name}, sub))
	return sub
}

// wantHolds counts those of the Subscription "app".
func (s *scene) wantHolds(want int) {
	s.Helper()
	if holds := release.Applies(s.subscription("app")); len(holds) != want {
		s.Errorf("the holds are %v, want %d", holds, want)
	}
}

func join(documents ...string) string { return strings.Join(documents, "\n---\n") + "\n" }

const cluster = `{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: SCENE, labels: {scene: SCENE}}, spec: {syncMode: Push}}`

func deployment(image string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {app: web}}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "` + image + `"}, {name: side, image: side}]}}}}`
}

func configMap(name, value string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `}, data: {key: "` + value + `"}}`
}

func secret(value string) string {
	return `{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "` + value + `"}}`
}

const (
	everything = `{kind: "*", namespace: SCENE}`
	webFeed    = `{apiVersion: apps/v1, kind: Deployment, namespace: SCENE, name: web}`
)

func subscription(name, feeds, more string) string {
	return `{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: ` + name + `},
  spec: {feeds: [` + feeds + `], subscribers: [{clusterAffinity: {matchLabels: {scene: SCENE}}}], ` + more + `}}`
}

func localization(name, operations, more string) string {
	return `{apiVersion: apps.clusternet.io/v1alpha1, kind: Localization, metadata: {name: ` + name + `, namespace: clusternet-SCENE},
  spec: {feed: ` + webFeed + `, overrides: [{type: JSONPatch, value: '[` + operations + `]'}], ` + more + `}}`
}

const setReplicas = `{"op": "add", "path": "/spec/replicas", "value": 7}`
