package simulation_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/cli"
	"github.com/atoll-fleet/atoll/internal/sandbox/sim"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

// atoll runs a command against the cluster, and decodes its JSON.
func (l *lab) atoll(input string, into any, args ...string) {
	l.Helper()
	var out, diagnostics bytes.Buffer
	if code := cli.Main(append(append([]string{"atoll"}, args...), "--kubeconfig", server.Kubeconfig, "-o", "json"), strings.NewReader(input), &out, &diagnostics); code != 0 {
		l.Fatalf("atoll %v ended with %d: %s", args, code, &diagnostics)
	}
	l.must(json.Unmarshal(out.Bytes(), into))
}

func memoryLab(t *testing.T) (*lab, states) {
	l := newLab(t)
	l.apply("memory.yaml")
	running := states{"steady": "ready on lab-1", "cache": "ready on lab-1", "scratch": "ready on lab-1", "web": "ready on lab-1"}
	l.await(running)
	return l, running
}

func (l *lab) awaitPressure(want bool) {
	l.Helper()
	testenv.Eventually(l, func() error {
		node := read(l, nodeNamed("lab-1"))
		return differ([]bool{want, want}, []bool{
			slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeMemoryPressure && c.Status == corev1.ConditionTrue
			}),
			slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeMemoryPressure }),
		})
	})
}

func TestEvictionGoesAsPressureForetold(t *testing.T) {
	l, want := memoryLab(t)
	var report struct {
		Nodes []struct {
			AssumedPods int
			Eviction    []string
		}
	}
	l.atoll("", &report, "pressure", "--node", "lab-1")
	l.must(differ("[{0 [default/cache default/scratch default/web default/steady]}]", fmt.Sprint(report.Nodes)))

	l.annotate(nodeNamed("lab-1"), sim.RecoverAfter, "1h")
	l.annotate(podNamed("web"), sim.Memory, "600Mi")
	want["cache"], want["scratch"] = "Evicted", "Evicted"
	l.await(want)
	writes := l.writesTo("pods/")
	l.must(differ([]string{"PUT pods/cache/status", "PUT pods/scratch/status"}, writes[len(writes)-2:]))
	l.awaitEvent(read(l, podNamed("cache")), corev1.EventTypeWarning, "Evicted", "used 1350Mi of 1Gi. This one used 300Mi and requested 100Mi")
	l.awaitPressure(true)

	l.create(labPod("late", "", "nodeSelector: {kubernetes.io/hostname: lab-1}"))
	want["late"] = "Unschedulable"
	l.await(want)
	l.annotate(nodeNamed("lab-1"), sim.RecoverAfter, "0s")
	l.awaitPressure(false)
	want["late"] = "ready on lab-1"
	l.await(want)
}

func TestKubectlTop(t *testing.T) {
	kubectl := testenv.Program(t, "kubectl")
	l, _ := memoryLab(t)
	l.annotate(podNamed("web"), sim.CPU, "400m")
	for command, want := range map[string]string{
		"top pods":            "cache 0m 300Mi scratch 0m 100Mi steady 100m 350Mi web 400m 200Mi",
		"top pod web":         "web 400m 200Mi",
		"top nodes":           "lab-1 500m 25% 950Mi 92% lab-2 0m 0% 0Mi 0%",
		"top node lab-2":      "lab-2 0m 0% 0Mi 0%",
		"top pods -l unknown": "No resources found in default namespace.",
	} {
		args := append(strings.Fields(command), "--no-headers", "--kubeconfig", server.Kubeconfig, "--cache-dir", t.TempDir())
		out, err := exec.CommandContext(t.Context(), kubectl, args...).CombinedOutput()
		if got := strings.Join(strings.Fields(string(out)), " "); err != nil || got != want {
			t.Errorf("kubectl %s: %v: %q, want %q", command, err, got, want)
		}
	}
}

func TestContainerIsKilledAtItsLimit(t *testing.T) {
	l := newLab(t)
	l.apply("leak.yaml")
	l.await(states{"leak": "CrashLoopBackOff"})
	pod := read(l, podNamed("leak"))
	if c := pod.Status.ContainerStatuses[0]; c.RestartCount == 0 || c.LastTerminationState.Terminated.Reason != "OOMKilled" || c.LastTerminationState.Terminated.ExitCode != 137 {
		t.Errorf("its container is %v", &c)
	}
	l.awaitEvent(pod, corev1.EventTypeWarning, "OOMKilled", "uses 200Mi of memory, and is limited to 128Mi")
	l.annotate(pod, sim.Memory, "100Mi")
	l.await(states{"leak": "ready on lab-2"})
}

func TestPodsBoundByHandAndTheLossOfANode(t *testing.T) {
	l := newLab(t)
	annotated := func(name, value string) string { return fmt.Sprintf("annotations: {%s: %q}", name, value) }
	l.create(labPod("large", "", "nodeName: lab-1, containers: [{name: app, image: app, resources: {requests: {cpu: '3'}}}]") +
		labPod("job", annotated(sim.RunFor, "1s"), "nodeName: lab-1, restartPolicy: Never") +
		labPod("unready", "", "nodeName: lab-1, containers: [{name: app, image: 'app:never-ready'}]") +
		labPod("typo", annotated(sim.Memory, "2 GB"), "nodeName: lab-2"))
	l.await(states{"large": "OutOfcpu", "job": "Succeeded", "unready": "Running", "typo": "ready on lab-2"})
	l.awaitEvent(read(l, podNamed("typo")), corev1.EventTypeWarning, "InvalidAnnotation", sim.Memory+`: "2 GB" is ignored; write a quantity such as 300Mi`)
	l.delete(nodeNamed("lab-1"))
	l.await(states{"typo": "ready on lab-2"})
}
