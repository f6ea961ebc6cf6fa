package rig

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// Hub is an 'atoll up' of a test's own, for tests that need several hubs.
type Hub struct {
	*Cluster
	Process *testenv.Process
	dir     string
}

// StartHubs runs an embedded hub for each name, until the test ends.
func StartHubs(tb testing.TB, names []string, flags ...string) []*Hub {
	tb.Helper()
	hubs, dirs := make([]*Hub, len(names)), make([]string, len(names))
	for i, name := range names {
		dirs[i] = scratch(tb)
		process := Command{Args: append([]string{"up", "--data-dir", filepath.Join(dirs[i], "data"), "--audit-dir", filepath.Join(dirs[i], "audit")}, flags...)}.Start(tb)
		hubs[i] = &Hub{Process: process, dir: dirs[i]}
		tb.Cleanup(func() {
			if process.Kill(); tb.Failed() {
				tb.Logf("end of the log of hub %s:\n%s", name, process.LogTail())
			}
			must(tb, os.RemoveAll(dirs[i]))
		})
	}
	for i, hub := range hubs {
		made, own := filepath.Join(dirs[i], "data", "kubeconfig"), filepath.Join(dirs[i], "kubeconfig")
		testenv.Eventually(tb, func() error {
			select {
			case <-hub.Process.Exited():
				tb.Fatalf("hub %s ended", names[i])
			default:
			}
			_, err := os.Stat(made)
			return err
		})
		config, err := administrator(made, "hub")
		must(tb, err)
		must(tb, kube.WriteKubeconfig(own, names[i], config))
		hub.Cluster = newCluster(tb, embeddedServer{"hub", dirs[i]}, names[i], own, config)
	}
	return hubs
}

// StartRealHub runs 'atoll hub' on a kube-apiserver of its own, until the test ends.
func StartRealHub(tb testing.TB, name string) *Hub {
	tb.Helper()
	server, _, _ := kube.Alone(tb, testenv.Program(tb, "etcd"))
	hub := &Hub{Cluster: newCluster(tb, realServer{server}, name, server.Kubeconfig, server.Config)}
	hub.Atoll(tb, "install", "--crds-only")
	hub.Process = hub.Command("hub", "--leader-elect=false").Start(tb)
	tb.Cleanup(hub.Process.Kill)
	return hub
}

// Member returns one of the members that the flag --sandbox gave the hub. Call it once for each.
func (h *Hub) Member(tb testing.TB, name string) *Cluster {
	tb.Helper()
	config, err := administrator(filepath.Join(h.dir, "data", "kubeconfig"), name)
	must(tb, err)
	return newCluster(tb, embeddedServer{name, h.dir}, name, "", config)
}

// Command prepares a run of atoll against the hub.
func (h *Hub) Command(args ...string) Command { return Command{Args: args, Kubeconfig: h.Kubeconfig} }

// Atoll runs a command against the hub. It must succeed.
func (h *Hub) Atoll(tb testing.TB, args ...string) Result {
	tb.Helper()
	return h.Command(args...).Run(tb)
}

// Push joins a child hub that this one pushes to, with its name as the label region.
func (h *Hub) Push(tb testing.TB, child *Hub) {
	tb.Helper()
	h.Atoll(tb, "join", child.Name, "--hub", "--member-kubeconfig", child.Kubeconfig, "--label", "region="+child.Name)
}

// Pull is Push for a child with an agent, which runs until the test ends.
func (h *Hub) Pull(tb testing.TB, child *Hub) *testenv.Process {
	tb.Helper()
	file := filepath.Join(scratch(tb), "bootstrap")
	must(tb, os.WriteFile(file, []byte(h.Atoll(tb, "token", "create", "--hub", "--label", "region="+child.Name).Stdout), 0o600))
	agent := child.Command("agent", "--name", child.Name, "--bootstrap-kubeconfig", file).Start(tb)
	tb.Cleanup(func() {
		if agent.Kill(); tb.Failed() {
			tb.Logf("end of the log of %s's agent:\n%s", child.Name, agent.LogTail())
		}
	})
	return agent
}
