// Package placement tests dividing and preemption from outside the built binary. The hub's API and the three members
// are kube-apiservers, and each member has a kube-scheduler and a kube-controller-manager. Only the kubelets are stand-ins.
//
// Each scenario has a namespace and nodes of its own. Those that disturb a cluster or the hub run one by one.
package placement

import (
	"context"
	"flag"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/scheme"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// patience is the hub's --unschedulable-after. The first back-off of a preemptor is twice as long.
const patience = 3 * time.Second

const controllers = "--controllers=deployment-controller,replicaset-controller,statefulset-controller,job-controller," +
	"disruption-controller,resourcequota-controller,garbage-collector-controller"

// ctx is not a test's own, which ends before the test's cleanups run.
var ctx = context.Background()

// world is what all scenarios share. The hub reaches every API through a proxy.
type world struct {
	*rig.Fleet
	proxies map[*rig.Cluster]*rig.Proxy
	kubelet *kubelet
	journal *journal
}

var shared struct {
	sync.Mutex
	world    *world
	broken   bool
	cleanups []func()
}

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // scenarios mostly wait; the command line, parsed later, still has the last word
	code := rig.Main(m)
	for _, cleanup := range slices.Backward(shared.cleanups) {
		cleanup()
	}
	os.Exit(code)
}

// lasting lets what the first test starts outlive that test.
type lasting struct{ testing.TB }

func (lasting) Cleanup(cleanup func()) { shared.cleanups = append(shared.cleanups, cleanup) }

func (lasting) Failed() bool { return false }

func (l lasting) TempDir() string {
	dir, err := os.MkdirTemp("", "atoll-placement-")
	must(l, err)
	l.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func sharedWorld(t *testing.T) *world {
	t.Helper()
	for _, program := range []string{"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"} {
		testenv.Program(t, program)
	}
	shared.Lock()
	defer shared.Unlock()
	if shared.broken {
		t.Fatal("the fleet did not start; see the first failure")
	}
	if shared.world == nil {
		shared.broken = true
		shared.world = startWorld(lasting{t})
		shared.broken = false
	}
	return shared.world
}

func startWorld(tb testing.TB) *world {
	w := &world{Fleet: &rig.Fleet{Tunnels: true}, proxies: map[*rig.Cluster]*rig.Proxy{}, kubelet: &kubelet{}, journal: &journal{}}
	tb.Cleanup(w.KillHub)
	tb.Cleanup(w.KillAgents)
	for i, server := range kube.Servers(tb, "hub", "cluster-01", "cluster-02", "cluster-03") {
		c, err := client.NewWithWatch(server.Config, client.Options{Scheme: scheme.Hub()})
		must(tb, err)
		cluster := &rig.Cluster{Name: server.Name, Config: server.Config, Kubeconfig: server.Kubeconfig, Client: c, Namespace: clustersapi.NamespacePrefix + server.Name}
		w.proxies[cluster] = rig.NewProxy(tb, cluster)
		if i == 0 {
			w.Hub = cluster
			continue
		}
		cluster.Kubeconfig = w.proxies[cluster].Kubeconfig
		w.Members = append(w.Members, cluster)
		kube.StartScheduler(tb, server)
		kube.StartComponent(tb, server, "kube-controller-manager", controllers, "--kube-api-qps=500", "--kube-api-burst=500")
	}
	w.Install(tb)
	w.restartHub(tb)
	w.watch(tb)
	for i, region := range []string{"ap-shanghai", "ap-shanghai", "ap-beijing"} { // as Clusternet's examples expect
		w.Members[i].Region = region
		w.Join(tb, w.Members[i])
	}
	return w
}

func (w *world) restartHub(tb testing.TB, flags ...string) {
	tb.Helper()
	w.StartHub(tb, append(flags, "--kubeconfig", w.proxies[w.Hub].Kubeconfig, "--unschedulable-after", patience.String())...)
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
