// Package gateway tests access through the hub, with real API servers as hub and member, and stock kubectl and Helm.
package gateway

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/gateway"
	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// The one member is known to the hub under both names.
const (
	pushed    = "pushed"
	tunnelled = "tunnelled"
)

var workDir string

func TestMain(m *testing.M) {
	var err error
	if workDir, err = os.MkdirTemp("", "atoll-gateway-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := rig.Main(m)
	if shared.world != nil && shared.world.standby != nil {
		shared.world.standby.Kill()
	}
	if err := os.RemoveAll(workDir); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

type cluster struct {
	client.WithWatch
	config     *rest.Config
	kubeconfig string
}

// world is a hub with two replicas that have the rights of an installed one, and a member. No controllers run.
type world struct {
	hub, member cluster
	// users signs the certificates that the hub accepts.
	users *authority
	// account is what the replicas run as.
	account *rest.Config
	// front has the published URL. It runs in the test, where it can check again sooner than by default.
	front *replica
	// standby is an 'atoll hub' that does not lead.
	standby    *testenv.Process
	standbyURL string
	kubelet    *kubelet
}

var shared struct {
	sync.Mutex
	world *world
	ready bool
}

func sharedWorld(tb testing.TB) *world {
	tb.Helper()
	testenv.Program(tb, "kube-apiserver")
	shared.Lock()
	defer shared.Unlock()
	if shared.world == nil {
		shared.world = &world{}
		shared.world.start(tb)
		shared.ready = true
	}
	if !shared.ready {
		tb.Fatal("the hub did not start; see the first failure")
	}
	return shared.world
}

func (w *world) start(tb testing.TB) {
	tb.Helper()
	w.users = newAuthority(tb)
	ca := filepath.Join(workDir, "users.crt")
	must(tb, os.WriteFile(ca, w.users.pem, 0o600))
	kube.Flags["hub"] = []string{"--client-ca-file=" + ca}
	servers := kube.Servers(tb, "hub", "member")
	w.hub = connect(tb, servers[0].Config, servers[0].Kubeconfig)
	w.member = connect(tb, servers[1].Config, servers[1].Kubeconfig)

	installation, err := manifests.Hub(manifests.HubOptions{Pod: manifests.Pod{Image: "example.com/atoll"}})
	must(tb, err)
	w.hub.atoll(tb, "install", "--crds-only")
	for _, object := range installation {
		must(tb, client.IgnoreAlreadyExists(w.hub.Create(tb.Context(), object)))
	}
	w.account = w.hub.account(tb, manifests.Namespace, manifests.ComponentHub.Name())
	w.hub.atoll(tb, "join", pushed, "--member-kubeconfig", w.member.kubeconfig)
	w.kubelet = startKubelet(tb, w.member)

	w.front = w.startReplica(context.Background(), tb, "")
	w.startStandby(tb)
	startAgent(context.Background(), w.addDual(tb, tunnelled)).awaitOpen(tb)
}

func connect(tb testing.TB, config *rest.Config, kubeconfig string) cluster {
	tb.Helper()
	c, err := store.Connect(config)
	must(tb, err)
	return cluster{c, config, kubeconfig}
}

func (c cluster) atoll(tb testing.TB, args ...string) string {
	tb.Helper()
	return rig.Command{Args: args, Kubeconfig: c.kubeconfig}.Run(tb).Stdout
}

type replica struct {
	*gateway.Gateway
	url string

	mu    sync.Mutex
	lines []string
}

func (w *world) startReplica(ctx context.Context, tb testing.TB, publishedURL string) *replica {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	r := &replica{url: "https://" + listener.Addr().String()}
	log := funcr.New(func(_, line string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.lines = append(r.lines, line)
	}, funcr.Options{})
	r.Gateway, err = gateway.Start(ctx, w.account, listener, gateway.Options{URL: publishedURL, Recheck: 300 * time.Millisecond, Log: log})
	must(tb, err)
	return r
}

// awaitLine waits for a line of the log that holds all of the parts.
func (r *replica) awaitLine(tb testing.TB, parts ...string) {
	tb.Helper()
	testenv.Eventually(tb, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, line := range r.lines {
			if wantText(line, parts...) == nil {
				return nil
			}
		}
		return fmt.Errorf("no line of the gateway's log has %q", parts)
	})
}

func (w *world) startStandby(tb testing.TB) {
	tb.Helper()
	must(tb, w.hub.Create(tb.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: appsapi.TemplateNamespace, Name: "atoll-hub"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(86400)), RenewTime: new(metav1.NowMicro())},
	}))
	address, err := testenv.FreeAddress()
	must(tb, err)
	w.standbyURL = "https://" + address
	w.standby = rig.Command{Kubeconfig: writeKubeconfig(tb, w.account), Args: []string{
		"hub", "--identity=standby", "--gateway-addr=" + address, "--gateway-url=" + w.front.url,
		"--gateway-peer-addr=[" + strings.Replace(address, ":", "]:", 1), // as the manifests write it
	}}.Start(tb)
	awaitReached(tb, through(w.hub.config, w.address(tb), w.standbyURL, pushed))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantText(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("want %q in:\n%s", part, text)
		}
	}
	return nil
}

func wantError(err error, parts ...string) error {
	if err == nil {
		return fmt.Errorf("no error, want one with %q", parts)
	}
	return wantText(err.Error(), parts...)
}
