package up

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func freeAddress(t *testing.T) string {
	t.Helper()
	address, err := testenv.FreeAddress()
	must(t, err)
	return address
}

func TestAHubsLife(t *testing.T) {
	t.Parallel()
	dir, health := newDir(t), freeAddress(t)
	h := start(t, dir, "--sandbox", "1", "--health-addr", health, "--tls-san", "hub.example.com")
	first, greeting := h.config(t, "hub"), h.Log()
	must(t, wantText(greeting, "The hub is ready at https://127.0.0.1:", "no container runs: cluster-01", "export KUBECONFIG="+h.kubeconfig()))
	wantMode(t, dir, 0o700)
	wantMode(t, h.kubeconfig(), 0o600)
	must(t, wantText(h.atoll(t, "clusters"), "cluster-01"))
	h.atoll(t, "apply", "-f", "examples/app", "--wait")
	must(t, h.create(t.Context(), "kept", "yes"))
	answer, err := http.Get("http://" + health + "/readyz")
	must(t, err)
	must(t, answer.Body.Close())
	if answer.StatusCode != http.StatusOK {
		t.Errorf("/readyz answered %s", answer.Status)
	}
	named := h.config(t, "hub")
	named.ServerName = "hub.example.com"
	_, err = kubernetes.NewForConfigOrDie(named).ServerVersion()
	must(t, err)

	host, _ := os.Hostname()
	wantFailure(t, upCommand(dir), dir+" is in use by 'atoll up' (process ", host, "name another --data-dir")
	h.atoll(t, "status") // the kubeconfig is still there

	h.stop(t)
	if h.Log() != greeting || strings.Contains(greeting, "level=") {
		t.Errorf("a hub that was well logged:\n%s", h.Log())
	}
	wantMissing(t, h.kubeconfig())

	taken, err := net.Listen("tcp", strings.TrimPrefix(first.Host, "https://"))
	must(t, err)
	address := taken.Addr().String()
	wantFailure(t, upCommand(dir), address, "the port of its last run", "--listen")
	wantFailure(t, upCommand(dir, "--listen", address), address, "give --listen another address")
	wantFailure(t, upCommand(dir, "--listen", "127.0.0.1:0", "--metrics-addr", address), address, "give --metrics-addr another address")
	must(t, taken.Close())

	old := h
	h = start(t, dir, "--controllers=false")
	old.wantValues(t, map[string]string{"kept": "yes"}) // with the first run's address and credential
	h.stop(t)
	h = start(t, dir, "--controllers=false", "--revoke-admin")
	h.wantValues(t, map[string]string{"kept": "yes"})
	if err := old.create(t.Context(), "revoked", ""); !apierrors.IsUnauthorized(err) {
		t.Errorf("a revoked credential got %v", err)
	}
}

func TestASignalDuringTheStartStopsItCleanly(t *testing.T) {
	t.Parallel()
	dir := newDir(t)
	for i, pause := range []int{0, 100, 400} {
		h := launch(t, dir, upCommand(dir, "--sandbox", "1"))
		awaitLock(t, h)
		time.Sleep(time.Duration(pause) * time.Millisecond) // any moment must do
		must(t, h.Signal([]os.Signal{syscall.SIGINT, syscall.SIGTERM}[i%2]))
		if status := h.status(t); status != 0 || strings.Contains(h.Log(), "rror") {
			t.Errorf("after %d ms: status %d", pause, status)
		}
		wantMissing(t, h.kubeconfig())
	}
	must(t, wantText(start(t, dir, "--sandbox", "1").atoll(t, "clusters"), "cluster-01"))
}

// awaitLock returns once the process has the directory, by when it handles signals.
func awaitLock(t *testing.T, h *hub) {
	t.Helper()
	testenv.Eventually(t, func() error {
		holder, err := os.ReadFile(filepath.Join(h.dir, "atoll.lock"))
		return errors.Join(err, wantText(string(holder), fmt.Sprintf("(process %d ", h.Pid())))
	})
}

func TestASeparateHubNeverActsAlongside(t *testing.T) {
	t.Parallel()
	dir := newDir(t)
	h := start(t, dir)
	own := h.leader(t, "")

	// With a Lease of an hour, only a hub that need not wait for it gets it.
	leases := h.CoordinationV1().Leases("clusternet-reserved")
	holdForAnHour := func(holder string) {
		h.Kill()
		h = start(t, dir, "--controllers=false")
		lease, err := leases.Get(t.Context(), "atoll-hub", metav1.GetOptions{})
		must(t, err)
		if *lease.Spec.HolderIdentity != own {
			t.Fatalf("the killed hub left the Lease to %q", *lease.Spec.HolderIdentity)
		}
		lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = &holder, new(int32(3600))
		_, err = leases.Update(t.Context(), lease, metav1.UpdateOptions{})
		must(t, err)
		h.Kill()
		h = start(t, dir, "-v", "2")
	}
	holdForAnHour(own)
	testenv.Eventually(t, func() error { return wantText(h.Log(), "The hub is running") })

	apart := rig.Command{Args: []string{"hub", "-v", "1"}, Kubeconfig: h.kubeconfig()}.Start(t)
	defer apart.Kill()
	awaitTwoRenewals := func() {
		var seen []time.Time
		testenv.Eventually(t, func() error {
			lease, err := leases.Get(t.Context(), "atoll-hub", metav1.GetOptions{})
			must(t, err)
			if seen = slices.Compact(append(seen, lease.Spec.RenewTime.Time)); len(seen) < 3 {
				return errors.New("the Lease is not renewed")
			}
			return nil
		})
	}
	testenv.Eventually(t, func() error { return wantText(strings.ToLower(apart.Log()), "attempting to acquire") })
	awaitTwoRenewals()
	if h.leader(t, "") != own || strings.Contains(apart.Log(), "The hub is running") {
		t.Errorf("the separate hub acts too:\n%s", apart.Log())
	}
	apart.Kill()

	holdForAnHour("a-separate-hub")
	testenv.Eventually(t, func() error { return wantText(strings.ToLower(h.Log()), "attempting to acquire") })
	h.stop(t)
	if strings.Contains(strings.ToLower(h.Log()), "successfully acquired") {
		t.Error("atoll up took a separate hub's Lease")
	}
}

func TestWrongUsageMakesNothing(t *testing.T) {
	t.Parallel()
	dir := newDir(t)
	for args, want := range map[string]string{
		"--listen 6443":                                 "--listen takes HOST:PORT",
		"--listen 127.0.0.1:70000":                      "--listen takes HOST:PORT",
		"--sandbox -1":                                  "--sandbox takes 0 to",
		"--tls-san hub.example.com:6443":                "without a port",
		"--etcd-servers=":                               "names no server",
		"--etcd-prefix /mine":                           "names no server",
		"--etcd-servers etcd.invalid:2379":              "https://HOST:PORT",
		"--etcd-quota 2":                                "from 16Mi",
		"--controllers=false --health-addr 127.0.0.1:0": "are turned off",
		"--etcd-servers https://etcd.invalid:2379 --etcd-prefix /": "--etcd-prefix takes a path",
	} {
		result := upCommand(dir, strings.Fields(args)...).Try(t)
		if result.Code != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: got %+v, want status 2 and %q", args, result, want)
		}
	}
	wantMissing(t, dir)
}
