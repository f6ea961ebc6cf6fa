// Package up tests 'atoll up', 'atoll backup' and 'atoll restore' as their users run them.
package up

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// hub is one run of 'atoll up'.
type hub struct {
	*testenv.Process
	dir string
	*kubernetes.Clientset
}

func newDir(t *testing.T) string {
	t.Helper()
	return filepath.Join(t.TempDir(), "data")
}

func upCommand(dir string, args ...string) rig.Command {
	return rig.Command{Args: append([]string{"up", "--data-dir", dir}, args...)}
}

func launch(t *testing.T, dir string, command rig.Command) *hub {
	t.Helper()
	h := &hub{Process: command.Start(t), dir: dir}
	t.Cleanup(func() {
		h.Kill()
		if t.Failed() {
			t.Logf("%v:\n%s", command.Args, h.LogTail())
		}
	})
	return h
}

func start(t *testing.T, dir string, args ...string) *hub {
	t.Helper()
	return launch(t, dir, upCommand(dir, args...)).ready(t)
}

func (h *hub) ready(t *testing.T) *hub {
	t.Helper()
	testenv.Eventually(t, func() error {
		select {
		case <-h.Exited():
			t.Fatalf("atoll up ended with status %d", h.ExitCode())
		default:
		}
		return wantText(h.Log(), "Ctrl-C stops the hub")
	})
	h.Clientset = kubernetes.NewForConfigOrDie(h.config(t, ""))
	return h
}

func (h *hub) kubeconfig() string { return filepath.Join(h.dir, "kubeconfig") }

func (h *hub) config(t *testing.T, contextName string) *rest.Config {
	t.Helper()
	file, err := clientcmd.LoadFromFile(h.kubeconfig())
	must(t, err)
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, contextName, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	must(t, err)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config
}

func (h *hub) atoll(t *testing.T, args ...string) string {
	t.Helper()
	return rig.Command{Args: args, Kubeconfig: h.kubeconfig()}.Run(t).Stdout
}

// status waits for the process to end.
func (h *hub) status(t *testing.T) int {
	t.Helper()
	testenv.Eventually(t, func() error {
		select {
		case <-h.Exited():
			return nil
		default:
			return fmt.Errorf("atoll up in %s is still running", h.dir)
		}
	})
	return h.ExitCode()
}

func (h *hub) stop(t *testing.T) {
	t.Helper()
	must(t, h.Signal(syscall.SIGTERM))
	if status := h.status(t); status != 0 {
		t.Fatalf("atoll up stopped with status %d", status)
	}
}

func (h *hub) create(ctx context.Context, name, value string) error {
	_, err := h.CoreV1().ConfigMaps("default").Create(ctx,
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"value": value}}, metav1.CreateOptions{})
	return err
}

func (h *hub) values(t *testing.T) map[string]string {
	t.Helper()
	list, err := h.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{})
	must(t, err)
	values := map[string]string{}
	for _, item := range list.Items {
		values[item.Name] = item.Data["value"]
	}
	return values
}

func (h *hub) wantValues(t *testing.T, want map[string]string) {
	t.Helper()
	got, lost := h.values(t), 0
	for name, value := range want {
		if got[name] != value {
			lost++
		}
	}
	if lost > 0 {
		t.Fatalf("%d of %d acknowledged writes were lost", lost, len(want))
	}
}

// leader returns the holder of the controllers' Lease, once that is somebody else than before.
func (h *hub) leader(t *testing.T, before string) (holder string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		lease, err := h.CoordinationV1().Leases("clusternet-reserved").Get(t.Context(), "atoll-hub", metav1.GetOptions{})
		if err != nil {
			return err
		}
		if holder = *lease.Spec.HolderIdentity; holder == "" || holder == before {
			return fmt.Errorf("the Lease is held by %q", holder)
		}
		return nil
	})
	return holder
}

// writers create ConfigMaps until they are stopped or refused, and note which were acknowledged.
type writers struct {
	sync.Mutex
	acknowledged map[string]string
	cancel       context.CancelFunc
	running      sync.WaitGroup
}

func (h *hub) write(t *testing.T, prefix string, size int) *writers {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	w := &writers{acknowledged: map[string]string{}, cancel: cancel}
	for writer := range 4 {
		w.running.Go(func() {
			for i := 0; ; i++ {
				name := fmt.Sprintf("%s-%d-%d", prefix, writer, i)
				value := name + strings.Repeat("x", size)
				if h.create(ctx, name, value) != nil {
					return
				}
				w.Lock()
				w.acknowledged[name] = value
				w.Unlock()
			}
		})
	}
	return w
}

// await returns what is acknowledged, once that is at least count writes.
func (w *writers) await(t *testing.T, count int) (acknowledged map[string]string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		w.Lock()
		defer w.Unlock()
		if acknowledged = maps.Clone(w.acknowledged); len(acknowledged) < count {
			return fmt.Errorf("only %d of %d writes were acknowledged", len(acknowledged), count)
		}
		return nil
	})
	return acknowledged
}

func (w *writers) stop() map[string]string {
	w.cancel()
	w.running.Wait()
	return w.acknowledged
}

func wantText(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	return nil
}

// wantFailure expects one line that says what is wrong, and no stack or log.
func wantFailure(t *testing.T, command rig.Command, parts ...string) {
	t.Helper()
	result := command.Try(t)
	if result.Code != 1 || result.Stdout != "" || strings.Count(result.Stderr, "\n") != 1 {
		t.Errorf("%v: got %+v, want status 1 and one line of error", command.Args, result)
	}
	if err := wantText(result.Stderr, parts...); err != nil {
		t.Error(err)
	}
}

func wantMode(t *testing.T, path string, want os.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode().Perm() != want {
		t.Errorf("%s has mode %v, want %v", path, info.Mode().Perm(), want)
	}
}

func wantMissing(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); err == nil {
		t.Errorf("%s exists", path)
	}
}
