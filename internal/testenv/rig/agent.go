package rig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/bootstrap"
	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

// Pulls tells whether $ATOLL_TEST_MODE asks for members that join with an agent.
func Pulls(tb testing.TB) bool {
	tb.Helper()
	mode := os.Getenv("ATOLL_TEST_MODE")
	if mode != "" && mode != "push" && mode != "pull" {
		tb.Fatalf("ATOLL_TEST_MODE is %q; use push or pull", mode)
	}
	return mode == "pull"
}

// Agent runs beside its member, with the arguments and the account of its installation.
type Agent struct {
	*testenv.Process
	member *Cluster
	pod    *pod
	// file is what the agent reads, and token the bootstrap token in it.
	file, token string
}

// InstallAgent gives a member all of an agent's installation but the Deployment, whose pod would take room. It does not start the agent.
func InstallAgent(tb testing.TB, member *Cluster, bootstrapKubeconfig string, flags ...string) *Agent {
	tb.Helper()
	invitation, err := bootstrap.ParseKubeconfig([]byte(bootstrapKubeconfig))
	must(tb, err)
	a := &Agent{member: member, file: filepath.Join(scratch(tb), "bootstrap"), token: invitation.Text}
	must(tb, os.WriteFile(a.file, []byte(bootstrapKubeconfig), 0o600))
	objects := printedObjects(tb, Command{Args: append([]string{"install", "--agent", "--name", member.Name, "--bootstrap-kubeconfig", a.file}, flags...)})
	for _, object := range objects {
		if object.GetKind() != "Deployment" {
			must(tb, member.Client.Apply(context.Background(), client.ApplyConfigurationFromUnstructured(object.DeepCopy()), client.FieldOwner("test"), client.ForceOwnership))
		}
	}
	a.pod = newPod(tb, member, manifests.ComponentAgent, objects, map[string]string{manifests.EnvBootstrapKubeconfig: a.file})
	return a
}

// Start replaces the agent's process with one that reaches the hub at the address in a kubeconfig.
func (a *Agent) Start(tb testing.TB, hubKubeconfig string) {
	tb.Helper()
	a.Stop()
	hub, err := membership.EndpointOf(addressIn(tb, hubKubeconfig))
	must(tb, err)
	text, err := bootstrap.Kubeconfig(hub, a.token)
	must(tb, err)
	must(tb, os.WriteFile(a.file, text, 0o600))
	a.Process = a.pod.start(tb, a.member.Kubeconfig)
}

// Stop ends the agent without warning.
func (a *Agent) Stop() {
	if a != nil && a.Process != nil {
		a.Kill()
	}
}

// AwaitReady waits as a kubelet's readiness probe would.
func (a *Agent) AwaitReady(tb testing.TB) {
	tb.Helper()
	testenv.Eventually(tb, func() error {
		select {
		case <-a.Exited():
			tb.Fatalf("the agent of %s ended:\n%s", a.member.Name, a.LogTail())
		default:
		}
		response, err := http.Get(a.pod.health + "/readyz")
		if err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK {
			err = fmt.Errorf("the agent of %s is not ready:\n%s", a.member.Name, a.LogTail())
		}
		return errors.Join(err, response.Body.Close())
	})
}

// Agent returns a member's agent, or nil if the hub pushes to it.
func (f *Fleet) Agent(member *Cluster) *Agent { return f.agents[member.Name] }

// KillAgents ends every agent without warning.
func (f *Fleet) KillAgents() {
	for _, agent := range f.agents {
		agent.Stop()
	}
}

// StartAgents replaces every member's agent with a new one, and does not wait for it to be ready.
func (f *Fleet) StartAgents(tb testing.TB) {
	tb.Helper()
	for _, member := range f.Members {
		if agent := f.Agent(member); agent != nil {
			agent.Start(tb, f.Hub.Kubeconfig)
		}
	}
}

// Restart replaces all of Atoll's processes, so that nothing lives on in memory.
func (f *Fleet) Restart(tb testing.TB) {
	tb.Helper()
	f.StartHub(tb)
	f.StartAgents(tb)
}

func (f *Fleet) joinByAgent(tb testing.TB, member *Cluster, grant []string) {
	tb.Helper()
	f.Agent(member).Stop()
	agent := InstallAgent(tb, member, f.Atoll(tb, append([]string{"token", "create"}, grant...)...).Stdout, "--tunnel="+strconv.FormatBool(f.Tunnels))
	if f.agents == nil {
		f.agents = map[string]*Agent{}
	}
	f.agents[member.Name] = agent
	agent.Start(tb, f.Hub.Kubeconfig)
	agent.AwaitReady(tb)
}

// AwaitTunnels waits until commands can read every member, which after a restart of the hub takes a moment.
func (f *Fleet) AwaitTunnels(tb testing.TB) {
	tb.Helper()
	for name := range f.agents {
		testenv.Eventually(tb, func() error {
			if result := f.Command("snapshot", "--cluster", name).Try(tb); result.Code != 0 {
				return errors.New(result.Stderr)
			}
			return nil
		})
	}
}

// Vacate lets a member leave until the test ends, whatever joins in its place meanwhile.
func (f *Fleet) Vacate(tb testing.TB, member *Cluster) {
	tb.Helper()
	f.Agent(member).Stop()
	f.Atoll(tb, "leave", member.Name)
	tb.Cleanup(func() {
		f.Agent(member).Stop()
		delete(f.agents, member.Name)
		f.Command("leave", member.Name).Try(tb)
		f.Join(tb, member)
	})
}

// Pull gives a member an agent until the test ends, in whichever mode the fleet runs.
func (f *Fleet) Pull(tb testing.TB, member *Cluster) *Agent {
	tb.Helper()
	f.Vacate(tb, member)
	f.joinByAgent(tb, member, nil)
	f.AwaitMember(tb, member, true)
	return f.Agent(member)
}
