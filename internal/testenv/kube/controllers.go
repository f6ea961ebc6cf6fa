package kube

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

// StartScheduler runs kube-scheduler against the server until the test ends. It does not wait for it to be ready.
func StartScheduler(tb testing.TB, s *APIServer, args ...string) *testenv.Process {
	tb.Helper()
	return StartComponent(tb, s, "kube-scheduler", args...)
}

// StartControllerManager runs the named controllers of kube-controller-manager, such as "deployment-controller" or "*",
// against the server until the test ends. It does not wait for them to be ready.
func StartControllerManager(tb testing.TB, s *APIServer, controllers ...string) {
	tb.Helper()
	StartComponent(tb, s, "kube-controller-manager", "--controllers="+strings.Join(controllers, ","))
}

// StartComponent runs a program of the control plane against the server, with the given flags, until the test ends.
func StartComponent(tb testing.TB, s *APIServer, name string, args ...string) *testenv.Process {
	tb.Helper()
	args = append([]string{"--kubeconfig=" + s.Kubeconfig, "--leader-elect=false", "--secure-port=0"}, args...)
	process, err := testenv.Start(exec.Command(testenv.Program(tb, name), args...), filepath.Join(tb.TempDir(), name+".log"))
	if err != nil {
		tb.Fatalf("start %s: %v", name, err)
	}
	tb.Cleanup(func() {
		process.Kill()
		if tb.Failed() {
			tb.Logf("%s:\n%s", name, process.LogTail())
		}
	})
	return process
}
