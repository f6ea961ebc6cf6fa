package dashboard

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// newTerminal returns the side that a program gets.
func newTerminal(t *testing.T) *os.File {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	must(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	must(t, err)
	screen, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { _, _ = screen.Close(), keyboard.Close() })
	return screen
}

func TestABrowserOpensOnlyAtATerminalThatDoesNotDecline(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kubeconfig, browser, opened := filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "browser"), filepath.Join(dir, "opened")
	unused, err := testenv.FreeAddress() // until a page asks, no hub is needed
	must(t, err)
	must(t, kube.WriteKubeconfig(kubeconfig, "hub", &rest.Config{Host: "https://" + unused}))
	must(t, os.WriteFile(browser, []byte("#!/bin/sh\necho \"$CASE $1\" >> \"${0%/*}/opened\"\n"), 0o700))
	binary := rig.Binary(t)

	for _, name := range []string{"pipe", "declined", "terminal"} {
		log, err := os.Create(filepath.Join(dir, name))
		must(t, err)
		cmd := exec.CommandContext(t.Context(), binary, "dashboard", "--kubeconfig", kubeconfig, fmt.Sprint("--no-browser=", name == "declined"))
		cmd.Env, cmd.Stderr = []string{"BROWSER=" + browser, "CASE=" + name}, log
		if name != "pipe" {
			screen := newTerminal(t)
			cmd.Stdin, cmd.Stdout = screen, screen
		}
		must(t, cmd.Start())
		awaitFile(t, log.Name(), "This link works once")
		must(t, cmd.Process.Signal(os.Interrupt))
		must(t, cmd.Wait())
		must(t, log.Close())
	}
	if text := awaitFile(t, opened, "terminal http://127.0.0.1:"); strings.Count(text, "\n") != 1 {
		t.Errorf("the browser was opened for:\n%s", text)
	}

	result := rig.Command{Args: []string{"dashboard", "--listen", "8080"}, Kubeconfig: kubeconfig}.Try(t)
	if result.Code != 2 || !strings.Contains(result.Stderr, "--listen: address 8080: missing port") {
		t.Errorf("an address without a host gave %+v", result)
	}
}

func awaitFile(t *testing.T, path, part string) (text string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		content, err := os.ReadFile(path)
		if text = string(content); err == nil && !strings.Contains(text, part) {
			return fmt.Errorf("%s has only %q", path, text)
		}
		return err
	})
	return text
}
