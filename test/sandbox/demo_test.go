package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// newDemo returns the command, and a check that it left no folder behind and the user's kubeconfig as it was.
func newDemo(t *testing.T, flags ...string) (_ rig.Command, checkTidy func()) {
	const unreadable = "not: [a kubeconfig"
	temporary, kubeconfig := filepath.Join(t.TempDir(), "it's $temporary"), filepath.Join(t.TempDir(), "config")
	must(t, os.Mkdir(temporary, 0o700))
	must(t, os.WriteFile(kubeconfig, []byte(unreadable), 0o600))
	command := rig.Command{Args: append([]string{"demo"}, flags...), Kubeconfig: kubeconfig, Env: []string{"TMPDIR=" + temporary, "TMP=" + temporary}}
	return command, func() {
		t.Helper()
		if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
			t.Errorf("the demo left %v behind (%v)", left, err)
		}
		if text, err := os.ReadFile(kubeconfig); string(text) != unreadable {
			t.Errorf("the user's kubeconfig became %q (%v)", text, err)
		}
	}
}

func startDemo(t *testing.T, command rig.Command, until string) *testenv.Process {
	t.Helper()
	demo := command.Start(t)
	t.Cleanup(demo.Kill)
	whileRunning(t, demo, func() error {
		if !strings.Contains(demo.Log(), until) {
			return fmt.Errorf("the demo has not said %q:\n%s", until, demo.Log())
		}
		return nil
	})
	return demo
}

func TestDemoTellsItsStory(t *testing.T) {
	t.Parallel()
	command, checkTidy := newDemo(t, "--exit")
	result := command.Run(t)
	contains(t, result.Stdout,
		"$ atoll apply -f shop.yaml", "3/3", "5/5", "7/7", "cluster-01 3 nginx:1.27, memcached:1.6",
		"/spec/replicas: 7 set by Localization", "beats Globalization us-traffic",
		"cluster-02 5 nginx:1.28", "$ atoll diff", "nginx:never-ready", "is rolled back, since stage canary failed",
		"1 by preempting 1 victim", "preempted default/batch-", "as the plan foretold",
		"2 of 6 replicas of Deployment default/reports unplaced", "Subscription default/reports: Ready")
	if result.Stderr != "" || strings.ContainsAny(result.Stdout, "\x1b") || strings.Contains(result.Stdout, "warning:") || strings.Contains(result.Stdout, "#token=") {
		t.Errorf("want a story without warnings, colour or a dashboard, got %+v", result)
	}
	checkTidy()
}

func TestDemoSuggestsCommandsThatWork(t *testing.T) {
	t.Parallel()
	shell := testenv.Program(t, "sh")
	command, checkTidy := newDemo(t)
	demo := startDemo(t, command, "Ctrl-C")

	_, ending, _ := strings.Cut(demo.Log(), "In another terminal:")
	var script, kubectlLines string
	for line := range strings.Lines(ending) {
		if strings.HasPrefix(line, "  kubectl") {
			kubectlLines += line
		} else if strings.HasPrefix(line, "  ") {
			script += line
		}
	}
	paste := func(t *testing.T, lines, path string) string {
		return rig.Command{Program: shell, Args: []string{"-ec", lines}, Env: []string{"PATH=" + path}}.Run(t).Stdout
	}
	contains(t, paste(t, script+"atoll status --wait", t.TempDir()), "2/3", "now has node node-4", "is now disconnected", "is now connected", "default/batch: Ready")
	t.Run("kubectl", func(t *testing.T) {
		setup, _, _ := strings.Cut(script, "  atoll ")
		contains(t, paste(t, setup+kubectlLines, filepath.Dir(testenv.Program(t, "kubectl"))), "web-", "Running")
	})

	if code := interrupt(t, demo, os.Interrupt); code != 0 {
		t.Errorf("the demo ended with %d:\n%s", code, demo.LogTail())
	}
	checkTidy()
}

func TestDemoCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	for moment, signal := range map[string]os.Signal{"are not touched": os.Interrupt, "$ atoll apply": syscall.SIGHUP} {
		command, checkTidy := newDemo(t)
		demo := startDemo(t, command, moment)
		if code := interrupt(t, demo, signal); code != 1 || !strings.HasSuffix(demo.Log(), "error: the demo was interrupted\n") {
			t.Errorf("after %v at %q the demo ended with %d:\n%s", signal, moment, code, demo.Log())
		}
		checkTidy()
	}
}
