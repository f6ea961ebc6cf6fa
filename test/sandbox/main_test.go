// Package sandbox tests the simulated clusters and the demo through the built binary.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/scheme"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// hub is an 'atoll up' on one data directory.
type hub struct {
	dir, kubeconfig string
	process         *testenv.Process
}

func newHub(t *testing.T) *hub {
	h := &hub{dir: filepath.Join(t.TempDir(), "data")}
	h.kubeconfig = filepath.Join(h.dir, "kubeconfig")
	t.Cleanup(func() {
		if h.process != nil {
			if h.process.Kill(); t.Failed() {
				t.Logf("end of the hub's log:\n%s", h.process.LogTail())
			}
		}
	})
	return h
}

func (h *hub) command(members int, flags ...string) rig.Command {
	return rig.Command{Args: append([]string{"up", "--data-dir", h.dir, "--listen", "127.0.0.1:0", "--sandbox", strconv.Itoa(members)}, flags...)}
}

func (h *hub) start(t *testing.T, members int, flags ...string) {
	t.Helper()
	if err := os.RemoveAll(h.kubeconfig); err != nil {
		t.Fatal(err)
	}
	h.process = h.command(members, flags...).Start(t)
	whileRunning(t, h.process, func() error {
		_, err := os.Stat(h.kubeconfig)
		return err
	})
}

func (h *hub) stop(t *testing.T) {
	t.Helper()
	if code := interrupt(t, h.process, os.Interrupt); code != 0 {
		t.Fatalf("atoll up ended with %d", code)
	}
}

func whileRunning(t *testing.T, process *testenv.Process, check func() error) {
	t.Helper()
	testenv.Eventually(t, func() error {
		select {
		case <-process.Exited():
			t.Fatalf("the process has ended:\n%s", process.LogTail())
		default:
		}
		return check()
	})
}

// interrupt returns the exit status.
func interrupt(t *testing.T, process *testenv.Process, signal os.Signal) int {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send a signal to one process")
	}
	if err := process.Signal(signal); err != nil {
		t.Fatal(err)
	}
	select {
	case <-process.Exited():
	case <-time.After(testenv.Deadline):
		t.Fatalf("the process does not end:\n%s", process.LogTail())
	}
	return process.ExitCode()
}

func (h *hub) atoll(args string) rig.Command {
	return rig.Command{Args: strings.Fields(args), Kubeconfig: h.kubeconfig}
}

// prints runs a command that must succeed, and print each of the texts on standard output.
func (h *hub) prints(t *testing.T, args string, texts ...string) {
	t.Helper()
	contains(t, h.atoll(args).Run(t).Stdout, texts...)
}

func (h *hub) refuses(t *testing.T, args string, code int, text string) {
	t.Helper()
	if result := h.atoll(args).Try(t); result.Code != code || !strings.Contains(result.Stderr, text) {
		t.Errorf("atoll %s: want status %d and %q, got %+v", args, code, text, result)
	}
}

func contains(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			t.Errorf("want %q in:\n%s", text, output)
		}
	}
}

func (h *hub) config(t *testing.T, context string) *rest.Config {
	t.Helper()
	file, err := clientcmd.LoadFromFile(h.kubeconfig)
	must(t, err)
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	must(t, err)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config
}

func (h *hub) client(t *testing.T, context string) client.WithWatch {
	t.Helper()
	c, err := client.NewWithWatch(h.config(t, context), client.Options{Scheme: scheme.Hub()})
	must(t, err)
	return c
}

func clusterKey(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: clustersapi.NamespacePrefix + name, Name: name}
}

// awaitReady waits until the hub reaches a member at the address in the kubeconfig.
func (h *hub) awaitReady(t *testing.T, name string) *clustersapi.ManagedCluster {
	t.Helper()
	c, server, cluster := h.client(t, "hub"), h.config(t, name).Host, &clustersapi.ManagedCluster{}
	testenv.Eventually(t, func() error {
		err := c.Get(t.Context(), clusterKey(name), cluster)
		if !meta.IsStatusConditionTrue(cluster.Status.Conditions, clustersapi.ConditionReady) || cluster.Status.APIServerURL != server {
			return errors.Join(err, fmt.Errorf("%s is not Ready at %s: %+v", name, server, cluster.Status))
		}
		return nil
	})
	return cluster
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
