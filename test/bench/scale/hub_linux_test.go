package scale

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
	"github.com/atoll-fleet/atoll/internal/testenv/swarm"
)

// hub is an API server, the controllers, and the agents that have joined.
type hub struct {
	*testing.B
	// kubeconfig and client are an administrator's. The controllers and the floor act with account.
	kubeconfig, account string
	client              client.WithWatch
	swarm               *swarm.Swarm

	// servers returns the processes that serve the API, and restartServer kills the API server and waits for its return.
	servers       func() []*testenv.Process
	restartServer func()
	storeDir      string

	controllers      *testenv.Process
	metrics, profile string
}

// onEachHub runs a benchmark on a real kube-apiserver and on the embedded one.
func onEachHub(b *testing.B, run func(*hub)) {
	for _, kind := range []struct {
		name  string
		start func(*hub)
	}{{"real", (*hub).startReal}, {"embedded", (*hub).startEmbedded}} {
		b.Run(kind.name, func(b *testing.B) {
			h := &hub{B: b}
			kind.start(h)
			h.client = h.connect(h.kubeconfig)
			h.startControllers()
			b.Cleanup(func() { h.controllers.Kill() })
			h.swarm = swarm.New(b)
			run(h)
			b.ReportMetric(0, "ns/op")
		})
	}
}

func (h *hub) configOf(kubeconfig string) *rest.Config {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(h.B, err)
	config.QPS = -1
	return config
}

func (h *hub) connect(kubeconfig string) client.WithWatch {
	connected, err := store.Connect(h.configOf(kubeconfig))
	must(h.B, err)
	return connected
}

// install gives the controllers the account of an installed hub, since an administrator's requests stand in no queue.
func (h *hub) install(server *kube.APIServer) {
	h.atoll("", "install", "--image", "atoll")
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: manifests.Namespace, Name: manifests.ComponentHub.Name()}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 3600))}}
	must(h.B, h.connect(h.kubeconfig).SubResource("token").Create(ctx, account, request))
	config := rest.CopyConfig(server.Config)
	config.BearerToken, h.account = request.Status.Token, filepath.Join(h.TempDir(), "kubeconfig")
	must(h.B, kube.WriteKubeconfig(h.account, "hub", config))
}

// startReal builds the etcd of go.mod. With one older than 3.5.13, kube-apiserver answers no consistent list from its cache.
func (h *hub) startReal() {
	program := filepath.Join(h.TempDir(), "etcd")
	if output, err := exec.Command("go", "build", "-o", program, "go.etcd.io/etcd/server/v3").CombinedOutput(); err != nil {
		h.Fatalf("build etcd: %v\n%s", err, output)
	}
	server, etcd, dir := kube.Alone(h, program, "--enable-priority-and-fairness=true", "--audit-log-path=")
	h.kubeconfig, h.storeDir = server.Kubeconfig, dir
	h.servers = func() []*testenv.Process { return []*testenv.Process{server.Process(), etcd} }
	h.restartServer = func() {
		server.Stop()
		server.Start()
	}
	h.install(server)
}

// startEmbedded keeps the controllers apart, so that they can be measured, and stopped for the floor.
func (h *hub) startEmbedded() {
	h.storeDir = filepath.Join(h.TempDir(), "data")
	h.kubeconfig = filepath.Join(h.storeDir, "kubeconfig")
	h.account = h.kubeconfig
	address, err := testenv.FreeAddress()
	must(h.B, err)
	profile, err := testenv.FreeAddress()
	must(h.B, err)
	var up *testenv.Process
	start := func() {
		up = rig.Command{Args: []string{"up", "--data-dir", h.storeDir, "--listen", address, "--controllers=false", "--pprof-addr", profile}}.Start(h)
		await(h.B, "'atoll up' is ready", 50*time.Millisecond, func() bool {
			select {
			case <-up.Exited():
				h.Fatal(up.LogTail())
			default:
			}
			return strings.Contains(up.Log(), "KUBECONFIG")
		})
	}
	start()
	h.Cleanup(func() { up.Kill() })
	h.servers = func() []*testenv.Process { return []*testenv.Process{up} }
	h.restartServer = func() {
		up.Kill()
		start()
	}
}

func (h *hub) startControllers() {
	var err error
	h.metrics, err = testenv.FreeAddress()
	must(h.B, err)
	h.profile, err = testenv.FreeAddress()
	must(h.B, err)
	h.controllers = rig.Command{Args: []string{"hub", "--leader-elect=false", "--metrics-addr", h.metrics, "--pprof-addr", h.profile}, Kubeconfig: h.account}.Start(h)
}

func (h *hub) atoll(stdin string, args ...string) string {
	h.Helper()
	return rig.Command{Args: args, Stdin: stdin, Kubeconfig: h.kubeconfig}.Run(h).Stdout
}

func fetch(from *http.Client, url string) ([]byte, error) {
	response, err := from.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	return io.ReadAll(response.Body)
}

// metric sums the controllers' series of a name that have any of the fragments. It is 0 until they serve metrics.
func (h *hub) metric(name string, fragments ...string) float64 {
	text, _ := fetch(http.DefaultClient, "http://"+h.metrics+"/metrics")
	return sumOf(text, name, fragments...)
}

// watchers counts the watches of one namespace's Descriptions that the API server has open.
func (h *hub) watchers() int {
	config := h.configOf(h.kubeconfig)
	admin, err := rest.HTTPClientFor(config)
	must(h.B, err)
	text, _ := fetch(admin, config.Host+"/metrics") // a server that does not answer has none
	return int(sumOf(text, "apiserver_longrunning_requests", `resource="descriptions",scope="namespace"`))
}

func sumOf(text []byte, name string, fragments ...string) (sum float64) {
	for line := range bytes.Lines(text) {
		series, value, _ := strings.Cut(strings.TrimSpace(string(line)), "} ")
		for _, fragment := range fragments {
			if strings.HasPrefix(series, name+"{") && strings.Contains(series, fragment) {
				number, _ := strconv.ParseFloat(value, 64)
				sum += number
			}
		}
	}
	return sum
}

func (h *hub) writes() int {
	return int(h.metric("rest_client_requests_total", `"POST"`, `"PUT"`, `"PATCH"`, `"DELETE"`))
}

// settle waits until the controllers have had nothing to do for some time.
func (h *hub) settle(quiet time.Duration) {
	last, since := -1.0, time.Now()
	await(h.B, "the controllers rest", quiet/4, func() bool {
		now := float64(h.writes()) + h.metric("controller_runtime_reconcile_total", "controller")
		if now != last || h.metric("controller_runtime_active_workers", "controller") > 0 {
			last, since = now, time.Now()
		}
		return time.Since(since) >= quiet
	})
}

// profiled writes a CPU profile of the controllers' next seconds, if profiles are wanted.
func (h *hub) profiled(name string, seconds int) {
	if *profiles == "" {
		return
	}
	go func() {
		if text, err := fetch(http.DefaultClient, fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", h.profile, seconds)); err == nil {
			_ = os.WriteFile(filepath.Join(*profiles, filepath.Base(h.Name())+"-"+name+".pprof"), text, 0o600) // it is an aid, not a result
		}
	}()
}

// usage is the CPU time that has been spent, in seconds, and the controllers' writes.
type usage struct {
	controllers, server, agents float64
	writes                      int
}

func (h *hub) usage() usage {
	u := usage{agents: testenv.CPUSeconds(h, os.Getpid())}
	select {
	case <-h.controllers.Exited():
	default:
		u.controllers, u.writes = testenv.CPUSeconds(h, h.controllers.Pid()), h.writes()
	}
	for _, server := range h.servers() {
		u.server += testenv.CPUSeconds(h, server.Pid())
	}
	return u
}

func (h *hub) since(before usage) usage {
	now := h.usage()
	return usage{now.controllers - before.controllers, now.server - before.server, now.agents - before.agents, now.writes - before.writes}
}

func (u usage) String() string {
	return fmt.Sprintf("%d writes; CPU: controllers %.1f s, API server %.1f s, agents %.1f s", u.writes, u.controllers, u.server, u.agents)
}

func (h *hub) footprint() string {
	var server, stored float64
	for _, process := range h.servers() {
		server += testenv.MemoryMiB(h, process.Pid(), "VmHWM")
	}
	must(h.B, filepath.WalkDir(h.storeDir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Name() == "db" {
			info, err := entry.Info()
			if err != nil {
				return err
			}
			stored += float64(info.Size()) / (1 << 20)
		}
		return nil
	}))
	return fmt.Sprintf("peak memory: controllers %.0f MiB, API server %.0f MiB, agents %.0f MiB; store %.0f MiB",
		testenv.MemoryMiB(h, h.controllers.Pid(), "VmHWM"), server, testenv.MemoryMiB(h, os.Getpid(), "VmHWM"), stored)
}
