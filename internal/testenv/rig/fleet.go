// Package rig gives end-to-end tests and benchmarks the built binary and a running fleet: a hub and three joined members.
// Tests see only Fleet and Cluster, so they do not depend on what serves the APIs.
package rig

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/scheme"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// Server is what tests may do to a cluster from outside its API.
type Server interface {
	Stop(testing.TB)
	Start(testing.TB)
	// AtollWrites returns every write request that Atoll has sent, oldest first.
	AtollWrites(testing.TB) []kube.Write
	// FinalizeNamespaces makes deleted Namespaces and their content go, at least until the test ends.
	FinalizeNamespaces(testing.TB)
}

// Cluster is the hub or a member. Its workloads become healthy unless they select the node label NoSuchNode.
type Cluster struct {
	Server
	Name string
	// Kubeconfig, Config and Client are an administrator's.
	Kubeconfig string
	Config     *rest.Config
	Client     client.WithWatch
	// Namespace and Region are what a member joins with.
	Namespace, Region string
	// Simulated is set when it is served by 'atoll up': a hub with no workloads, or a member whose controllers run.
	Simulated bool
}

func newCluster(tb testing.TB, server Server, name, kubeconfig string, config *rest.Config) *Cluster {
	tb.Helper()
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme.Hub()})
	if err != nil {
		tb.Fatal(err)
	}
	return &Cluster{Server: server, Name: name, Kubeconfig: kubeconfig, Config: config, Client: c, Namespace: clustersapi.NamespacePrefix + name}
}

// Fleet is shared by all tests of a binary. A test that stops, joins or taints anything must not be parallel,
// and must leave the fleet as it found it.
type Fleet struct {
	Hub *Cluster
	// Members are those of examples/clusters.yaml.
	Members []*Cluster
	// Controllers is the running 'atoll hub'.
	Controllers *testenv.Process
	// GatewayURL is empty unless the hub runs as installed.
	GatewayURL string
	// Tunnels makes agents join with one.
	Tunnels bool
	// up is the running 'atoll up', if the hub is embedded.
	up *testenv.Process
	// hubPod is nil unless the hub runs as installed, and agents, by name, unless the members pull.
	hubPod *pod
	agents map[string]*Agent
}

var (
	workDir string
	shared  struct {
		sync.Mutex
		fleet  *Fleet
		broken bool
	}
)

// Main runs the tests and then stops the fleet. Call it from TestMain.
func Main(m *testing.M) int {
	log.SetLogger(logr.Discard())
	var err error
	if workDir, err = os.MkdirTemp("", "atoll-rig-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	code := kube.Main(m)
	if shared.fleet != nil {
		shared.fleet.KillHub()
		shared.fleet.KillAgents()
		if shared.fleet.up != nil {
			shared.fleet.up.Kill()
		}
	}
	if err := os.RemoveAll(workDir); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	return code
}

// Shared returns the fleet, which is started on first use. If the test fails, it shows the end of the hub's log.
func Shared(tb testing.TB) *Fleet {
	tb.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.broken {
		tb.Fatal("the fleet did not start; see the first failure")
	}
	if shared.fleet == nil {
		f := &Fleet{}
		f.startClusters(tb)
		f.Install(tb)
		f.StartHub(tb)
		for i, region := range []string{"eu", "us", "us"} {
			if f.Members[i].Region = region; f.Members[i].Simulated && Pulls(tb) {
				f.Atoll(tb, "leave", f.Members[i].Name) // 'atoll up' has joined it
			}
			f.Join(tb, f.Members[i])
		}
		shared.broken = false
	}
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Log(shared.fleet.LogTails())
		}
	})
	return shared.fleet
}

// LogTails returns the ends of the logs of Atoll's processes.
func (f *Fleet) LogTails() string {
	tails := "end of the hub's log:\n" + f.Controllers.LogTail()
	for name, agent := range f.agents {
		tails += fmt.Sprintf("\nend of the log of %s's agent:\n%s", name, agent.LogTail())
	}
	return tails
}

// startClusters starts what $ATOLL_TEST_FLEET asks for.
func (f *Fleet) startClusters(tb testing.TB) {
	tb.Helper()
	members := []string{"cluster-01", "cluster-02", "cluster-03"}
	kind := cmp.Or(os.Getenv("ATOLL_TEST_FLEET"), "sandbox")
	if kind != "sandbox" {
		testenv.Program(tb, "kube-apiserver") // skips before the fleet counts as broken
	}
	shared.fleet, shared.broken = f, true
	switch kind {
	case "sandbox":
		f.Hub, f.Members = f.embeddedClusters(tb, members...)
	case "mixed":
		f.Hub, _ = f.embeddedClusters(tb)
		f.Members = realClusters(tb, members...)
	case "real":
		clusters := realClusters(tb, append([]string{"hub"}, members...)...)
		f.Hub, f.Members = clusters[0], clusters[1:]
	default:
		tb.Fatalf("ATOLL_TEST_FLEET is %q; use sandbox (the embedded hub and simulated members), mixed (real members) or real", kind)
	}
}

// Command prepares a run of atoll against the hub.
func (f *Fleet) Command(args ...string) Command {
	return Command{Args: args, Kubeconfig: f.Hub.Kubeconfig}
}

// Atoll runs a command against the hub. It must succeed.
func (f *Fleet) Atoll(tb testing.TB, args ...string) Result {
	tb.Helper()
	return f.Command(args...).Run(tb)
}

// KillHub ends the controllers without warning. The hub's API stays up.
func (f *Fleet) KillHub() {
	if f.Controllers != nil {
		f.Controllers.Kill()
	}
}

// StartHub replaces the controllers with new ones. It does not wait for them to be ready.
func (f *Fleet) StartHub(tb testing.TB, flags ...string) {
	tb.Helper()
	f.KillHub()
	if f.hubPod == nil {
		f.Controllers = f.Command(append([]string{"hub", "--leader-elect=false"}, flags...)...).Start(tb)
		return
	}
	kubeconfig := f.Hub.Kubeconfig
	if i := slices.Index(flags, "--kubeconfig"); i >= 0 { // for its address alone
		kubeconfig, flags = flags[i+1], slices.Concat(flags[:i], flags[i+2:])
	}
	f.Controllers = f.hubPod.start(tb, kubeconfig, flags...)
}

// Join adds a member and waits until it is Ready.
func (f *Fleet) Join(tb testing.TB, member *Cluster) {
	tb.Helper()
	var args []string
	if member.Region != "" {
		args = append(args, "--label", "region="+member.Region)
	}
	if strings.TrimPrefix(member.Namespace, clustersapi.NamespacePrefix) != member.Name {
		args = append(args, "--cluster-namespace", member.Namespace)
	}
	if Pulls(tb) {
		f.joinByAgent(tb, member, append(args, "--cluster", member.Name))
	} else {
		f.Atoll(tb, append([]string{"join", member.Name, "--member-kubeconfig", member.Kubeconfig}, args...)...)
	}
	f.AwaitMember(tb, member, true)
}

// AwaitMember waits until the member's Ready condition is as given.
func (f *Fleet) AwaitMember(tb testing.TB, member *Cluster, ready bool) {
	tb.Helper()
	testenv.Eventually(tb, func() error {
		var managed clustersapi.ManagedCluster
		if err := f.Hub.Client.Get(context.Background(), client.ObjectKey{Namespace: member.Namespace, Name: member.Name}, &managed); err != nil {
			return err
		}
		if meta.IsStatusConditionTrue(managed.Status.Conditions, clustersapi.ConditionReady) != ready {
			return fmt.Errorf("cluster %s has conditions %v, want Ready=%v", member.Name, managed.Status.Conditions, ready)
		}
		return nil
	})
}

// Rejoin lets a member leave and join with another namespace or kubeconfig until the test ends, and returns it as it then is.
func (f *Fleet) Rejoin(tb testing.TB, member *Cluster, change func(*Cluster)) *Cluster {
	tb.Helper()
	changed := *member
	change(&changed)
	f.Atoll(tb, "leave", member.Name)
	tb.Cleanup(func() {
		f.Atoll(tb, "leave", changed.Name)
		f.Join(tb, member)
	})
	f.Join(tb, &changed)
	return &changed
}
