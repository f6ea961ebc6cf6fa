package fault

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/scheme"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/test/fault/model"
)

// namespace holds the Subscriptions on the hub, and their objects in the members.
const namespace = "shop"

// layout says what a world is made of.
type layout struct {
	program string
	env     []string
	// hub is an administrator's way to its API server. Agents can be told apart only if it has a token and no certificate.
	hub                    *rest.Config
	replicas, pushed, pull int
}

// world is a fleet, one user, and the history of both.
type world struct {
	layout
	t *testing.T
	// dir holds the history and the logs, and is kept if the test fails.
	dir     string
	history *history
	// client reaches the hub past all links.
	client  client.Client
	user    *link
	hubs    []*daemon
	members []*member
	// patience is how long a fleet without faults may take to settle.
	patience time.Duration
	// slowest is the longest that it took.
	slowest time.Duration

	// failures counts the commands that failed.
	failures atomic.Int64

	// Only the user's goroutine has these.
	state model.State
	edits int

	quorum *kube.Quorum
	// cached tells whether the API server has its watch cache.
	cached bool
}

func newWorld(t *testing.T, l layout) *world {
	w := &world{layout: l, t: t, dir: must(os.MkdirTemp("", "atoll-fault-"))(t), patience: testenv.Deadline, state: model.State{}.Clone()}
	t.Cleanup(func() {
		if t.Failed() || *keep {
			t.Logf("the history and the logs are in %s", w.dir)
		} else {
			check(t, os.RemoveAll(w.dir))
		}
	})
	w.history = newHistory(t, w.historyFile())
	direct := rest.CopyConfig(l.hub)
	direct.Timeout = 10 * time.Second
	w.client = must(client.New(direct, client.Options{Scheme: scheme.Hub()}))(t)
	w.user = newLink(t, "the user's way to the hub", l.hub)
	w.insist("", "install", "--crds-only")
	for i := range l.pushed {
		w.members = append(w.members, w.startMember(fmt.Sprint("push-", i+1)))
	}
	for i := range l.pull {
		w.members = append(w.members, w.startMember(fmt.Sprint("pull-", i+1)))
	}
	for i := range l.replicas {
		name := fmt.Sprint("hub-", i+1)
		way := newLink(t, name+"'s way to the hub", l.hub)
		w.hubs = append(w.hubs, w.startDaemon(name, way, "hub", "--kubeconfig", way.kubeconfig))
	}
	for _, m := range w.members[:l.pushed] {
		w.insist("", "join", m.name, "--member-kubeconfig", m.link.kubeconfig)
	}
	for _, m := range w.members[l.pushed:] {
		way, token := newLink(t, m.name+"'s way to the hub", l.hub), filepath.Join(t.TempDir(), "token")
		check(t, os.WriteFile(token, w.insist("", "token", "create", "--kubeconfig", way.kubeconfig), 0o600))
		m.agent = w.startDaemon(m.name, way, "agent", "--name", m.name, "--kubeconfig", m.link.kubeconfig, "--bootstrap-kubeconfig", token)
	}
	testenv.Eventually(t, w.clustersReady)
	return w
}

func (w *world) historyFile() string { return filepath.Join(w.dir, "history.jsonl") }

func (w *world) command(args ...string) *exec.Cmd {
	cmd := exec.Command(w.program, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+w.user.kubeconfig, "KUBERNETES_SERVICE_HOST=", "HOME="+w.dir, "XDG_CACHE_HOME=")
	cmd.Env = append(cmd.Env, w.env...)
	return cmd
}

// try runs one of the user's commands.
func (w *world) try(stdin string, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := w.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Start()
	if err == nil {
		defer time.AfterFunc(testenv.Deadline, func() { _ = cmd.Process.Kill() }).Stop()
		err = cmd.Wait()
	}
	if err != nil {
		err = fmt.Errorf("atoll %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
		w.failures.Add(1)
		w.history.note("%v", err)
	}
	return stdout.Bytes(), err
}

// insist repeats a command until it succeeds, as the manual says to.
func (w *world) insist(stdin string, args ...string) (stdout []byte) {
	w.t.Helper()
	w.repeat(func() (err error) {
		stdout, err = w.try(stdin, args...)
		return err
	})
	return stdout
}

// repeat pauses longer than testenv.Eventually, since each attempt starts a process.
func (w *world) repeat(attempt func() error) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		err := attempt()
		if err != nil {
			time.Sleep(300 * time.Millisecond)
		}
		return err
	})
}

func (w *world) agents() (agents []*daemon) {
	for _, m := range w.members[w.pushed:] {
		agents = append(agents, m.agent)
	}
	return agents
}

// watchers returns the links over which the hub is watched.
func (w *world) watchers() (links []*link) {
	for _, d := range append(w.agents(), w.hubs...) {
		links = append(links, d.link)
	}
	return links
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}
