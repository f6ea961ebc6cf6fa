package gateway

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

func managedCluster(name string, mode clustersapi.SyncMode) *clustersapi.ManagedCluster {
	return &clustersapi.ManagedCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: clustersapi.NamespacePrefix + name, Name: name},
		Spec:       clustersapi.ManagedClusterSpec{SyncMode: mode},
	}
}

// addDual makes what joining makes on the hub, and returns an agent that is yet to be given a member.
func (c cluster) addDual(tb testing.TB, name string) tunnel.Agent {
	tb.Helper()
	managed := managedCluster(name, clustersapi.Dual)
	own := c.account(tb, managed.Namespace, clustersapi.AgentAccount)
	c.bind(tb, managed.Namespace, clustersapi.RoleAgent, serviceaccount.MakeUsername(managed.Namespace, clustersapi.AgentAccount))
	must(tb, c.Create(tb.Context(), managed))
	return tunnel.Agent{Hub: connect(tb, own, ""), Namespace: managed.Namespace, Cluster: name, Token: func() string { return own.BearerToken }}
}

func (w *world) addDual(tb testing.TB, name string) tunnel.Agent {
	tb.Helper()
	agent := w.hub.addDual(tb, name)
	agent.Member = w.member.config
	return agent
}

type runningAgent struct {
	mu     sync.Mutex
	last   error
	opened int
}

func startAgent(ctx context.Context, agent tunnel.Agent) *runningAgent {
	a := &runningAgent{last: errors.New("the agent has reported nothing")}
	agent.Report = func(err error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.last = err; err == nil {
			a.opened++
		}
	}
	go func() {
		if err := tunnel.Serve(ctx, agent); err != nil {
			agent.Report(err)
		}
	}()
	return a
}

func (a *runningAgent) state() (opened int, last error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.opened, a.last
}

func (a *runningAgent) awaitOpen(tb testing.TB) {
	tb.Helper()
	testenv.Eventually(tb, func() error {
		_, last := a.state()
		return last
	})
}

func (a *runningAgent) awaitRefusal(tb testing.TB, parts ...string) {
	tb.Helper()
	testenv.Eventually(tb, func() error {
		_, last := a.state()
		return wantError(last, parts...)
	})
}

func TestOnlyAClustersOwnAgentOpensItsTunnel(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	own, neighbour := w.addDual(t, "coveted"), w.addDual(t, "neighbour")
	token := func(text string) func() string { return func() string { return text } }
	for name, c := range map[string]struct {
		change func(*tunnel.Agent)
		want   string
	}{
		"another cluster's token":           {func(a *tunnel.Agent) { a.Token = neighbour.Token }, "only ServiceAccount clusternet-coveted/atoll-agent"},
		"another cluster's name":            {func(a *tunnel.Agent) { a.Cluster = neighbour.Cluster }, "no member neighbour in namespace clusternet-coveted"},
		"another account in that namespace": {func(a *tunnel.Agent) { a.Token = token(w.hub.account(t, own.Namespace, "other").BearerToken) }, "only ServiceAccount"},
		"the hub's administrator":           {func(a *tunnel.Agent) { a.Token = token(w.hub.config.BearerToken) }, "only ServiceAccount"},
		"a token that the member issued": {
			func(a *tunnel.Agent) {
				a.Token = token(w.member.account(t, own.Namespace, clustersapi.AgentAccount).BearerToken)
			}, "does not accept the token",
		},
		"a server that is not the gateway": {func(a *tunnel.Agent) { a.URL = w.member.config.Host }, "is not the hub's gateway"},
	} {
		agent := own
		c.change(&agent)
		t.Run(name, func(t *testing.T) { startAgent(t.Context(), agent).awaitRefusal(t, c.want) })
	}
	awaitRefused(t, w.through(t, w.hub.config, own.Cluster), "has no tunnel open", "--tunnel")
}

func TestALaterClusterOfTheSameNameGetsNoTunnel(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	const name, namespace = "popular", "zz-squatter" // of two made in one second, the first by namespace wins
	w.addDual(t, name)
	token := w.hub.account(t, namespace, clustersapi.AgentAccount).BearerToken
	twin := managedCluster(name, clustersapi.Dual)
	twin.Namespace = namespace
	must(t, w.hub.Create(t.Context(), twin))
	must(t, w.hub.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: tunnel.AddressName}, Data: w.address(t).Data()}))
	agent := tunnel.Agent{Hub: w.hub, Namespace: namespace, Cluster: name, Token: func() string { return token }, Member: w.member.config}
	startAgent(t.Context(), agent).awaitRefusal(t, "no member popular in namespace "+namespace)

	w.hub.bind(t, namespace, clustersapi.RoleClusterAccess, "squatter")
	awaitRefused(t, w.through(t, w.users.person(t, w.hub.config, "squatter"), name), "may not reach cluster popular")
}

func TestATunnelClosesWithItsStreams(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	for name, c := range map[string]struct {
		end                     func(*testing.T, *clustersapi.ManagedCluster) error
		agentHears, callerHears string
	}{
		"left": {
			func(t *testing.T, mc *clustersapi.ManagedCluster) error { return w.hub.Delete(t.Context(), mc) },
			"if the cluster has left, join it again", "is not a member of this hub",
		},
		"pulling": {
			func(t *testing.T, mc *clustersapi.ManagedCluster) error {
				return w.hub.Patch(t.Context(), mc, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"syncMode": "Pull"}}`)))
			},
			"set it to Dual", "is in Pull mode",
		},
		"revoked": {
			func(t *testing.T, mc *clustersapi.ManagedCluster) error {
				return w.hub.Delete(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: mc.Namespace, Name: clustersapi.AgentAccount}})
			},
			"no longer accepts the agent's credential", "has no tunnel open",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			agent := startAgent(t.Context(), w.addDual(t, name))
			agent.awaitOpen(t)
			caller := w.through(t, w.hub.config, name)
			awaitEnd := openWatch(t, caller)

			must(t, c.end(t, managedCluster(name, clustersapi.Dual)))
			awaitEnd()
			agent.awaitRefusal(t, c.agentHears)
			awaitRefused(t, caller, c.callerHears)
		})
	}
}

func TestATunnelOutlivesTheTokenThatOpenedIt(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	agent := w.addDual(t, "renewing")
	first := agent.Token()
	var token atomic.Pointer[string]
	var asked atomic.Int32
	token.Store(&first)
	agent.Token = func() string {
		asked.Add(1)
		return *token.Load()
	}
	running := startAgent(t.Context(), agent)
	running.awaitOpen(t)

	token.Store(&w.hub.account(t, agent.Namespace, clustersapi.AgentAccount).BearerToken)
	before := asked.Load()
	testenv.Eventually(t, func() error {
		if asked.Load() < before+2 {
			return errors.New("the hub has not judged the new token")
		}
		return nil
	})
	if opened, last := running.state(); opened != 1 || last != nil {
		t.Errorf("the tunnel was opened %d times, and last reported %v", opened, last)
	}

	// The first is still good, so this shows which one counts.
	token.Store(&w.hub.account(t, agent.Namespace, "other").BearerToken)
	w.front.awaitLine(t, "Tunnel closed", "renewing", "token is now that of")
}

func TestCallersFollowATunnelToAnotherReplica(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	third, agent := w.startReplica(ctx, t, w.front.url), w.addDual(t, "moving")
	agent.URL = third.url
	running := startAgent(t.Context(), agent)
	running.awaitOpen(t)
	caller := w.through(t, w.hub.config, agent.Cluster)
	awaitReached(t, caller)
	awaitEnd := openWatch(t, caller)

	stop()
	must(t, third.Wait())
	awaitEnd()
	running.awaitRefusal(t, "reach the hub's gateway at "+third.url)
	awaitRefused(t, caller, "has no tunnel open")

	agent.URL = w.standbyURL
	startAgent(t.Context(), agent).awaitOpen(t)
	awaitReached(t, caller)
}

func TestAReplicasPathIsForReplicas(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	for _, config := range []string{"token", "certificate"} {
		user := w.hub.config
		if config == "certificate" {
			user = w.users.person(t, user, tunnel.ServerName, "system:masters")
		}
		user = w.through(t, user, tunnelled)
		user.Host, user.Impersonate.UserName = w.front.url+"/peer/"+tunnelled, "admin"
		_, err := kubernetes.NewForConfigOrDie(user).CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{})
		if !apierrors.IsForbidden(err) || wantError(err, "only the hub's replicas") != nil {
			t.Errorf("with a user's %s: %v", config, err)
		}
	}
}
