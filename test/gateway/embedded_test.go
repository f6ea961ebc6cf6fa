package gateway

import (
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/gateway"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

func load(t *testing.T, kubeconfig, context string) *rest.Config {
	t.Helper()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, &clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
	must(t, err)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config
}

func TestTheEmbeddedHubsGateway(t *testing.T) {
	t.Parallel()
	const member = "cluster-01"
	dir := t.TempDir()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	start := func(flags ...string) (*testenv.Process, cluster) {
		up := background(t, rig.Command{Args: append([]string{"up", "--data-dir", dir, "--sandbox=1", "--controllers=false"}, flags...)})
		awaitOutput(t, up, "Ctrl-C")
		return up, connect(t, load(t, kubeconfig, ""), kubeconfig)
	}
	up, hub := start()
	admin := load(t, printedKubeconfig(t, kubeconfig, member), "")
	if who := awaitReached(t, admin); who.Username != "atoll-admin" {
		t.Errorf("the member sees the administrator as %v", who)
	}
	hub.admit(t, "system:serviceaccount:access:ci", member)
	account := hub.account(t, "access", "ci")
	ci := rest.AnonymousClientConfig(admin)
	ci.BearerToken = account.BearerToken
	awaitReached(t, ci)

	agent := hub.addDual(t, "edge")
	agent.Member = load(t, kubeconfig, member)
	startAgent(t.Context(), agent).awaitOpen(t)
	awaitReached(t, load(t, printedKubeconfig(t, kubeconfig, "edge"), ""))

	must(t, up.Signal(os.Interrupt))
	<-up.Exited()
	_, hub = start("--revoke-admin")
	awaitReached(t, ci) // at the same address, with the same CA
	if _, err := whoAmI(t, admin); !apierrors.IsUnauthorized(err) {
		t.Errorf("with a revoked certificate: %v", err)
	}

	// A new CA reaches the agents by itself. Any change to a cluster has the hub look at once.
	before, err := tunnel.ReadAddress(t.Context(), hub, clustersapi.AgentsNamespace)
	must(t, err)
	must(t, hub.Delete(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: clustersapi.AgentsNamespace, Name: gateway.AuthorityName}}))
	later := hub.addDual(t, "later")
	later.Member = load(t, kubeconfig, member)
	startAgent(t.Context(), later).awaitOpen(t)
	after, err := tunnel.ReadAddress(t.Context(), hub, later.Namespace)
	if must(t, err); after.CA == before.CA {
		t.Error("the deleted CA is still in use")
	}
}
