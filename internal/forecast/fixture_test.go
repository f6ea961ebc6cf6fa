package forecast

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/snapshot"
	"github.com/atoll-fleet/atoll/internal/workload"
)

const high = "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 100}\n"

func node(name string, cpu int, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {host: %[1]s}}, spec: {%[3]s}, status: {allocatable: {cpu: %[2]d, memory: 8Gi, pods: 100}}}\n", name, cpu, spec)
}

// running is a pod of one CPU and image v1. Its owner is such as "Job/x", or empty. Its label app is the start of its name.
func running(name, owner, node string) string {
	app, _, _ := strings.Cut(name, "-")
	if kind, ownerName, has := strings.Cut(owner, "/"); has {
		owner = fmt.Sprintf("{apiVersion: v1, kind: %s, name: %s, uid: u, controller: true}", kind, ownerName)
	}
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: default, labels: {app: %s}, ownerReferences: [%s]}, spec: {nodeName: %q, priority: 0, %s}, status: {phase: Running}}\n",
		name, app, owner, node, container("v1", 1))
}

// replicas are web-0, web-1 and so on, all on node a.
func replicas(n int, owner string) (text string) {
	for i := range n {
		text += running(fmt.Sprint("web-", i), owner, "a")
	}
	return text
}

func container(image string, cpu int) string {
	return fmt.Sprintf("containers: [{name: c, image: %s, resources: {requests: {cpu: %d}}}]", image, cpu)
}

func pod(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: %[1]s}}, spec: {%[2]s}}\n", name, spec)
}

// web is a workload of any kind with a pod template. Its spec, unless empty, ends in a comma.
func web(kind, spec, podSpec string) string {
	template := "template: {metadata: {labels: {app: web}}, spec: {" + podSpec + "}}"
	apiVersion := "batch/v1"
	switch kind {
	case "Job":
	case "CronJob":
		template = "schedule: '@daily', jobTemplate: {spec: {" + template + "}}"
	default:
		apiVersion, template = "apps/v1", "selector: {matchLabels: {app: web}}, "+template
	}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: web}, spec: {%s %s}}\n", apiVersion, kind, spec, template)
}

func planOf(t *testing.T, cluster, input string, options Options) (*Plan, error) {
	t.Helper()
	set, err := load.Load(load.Options{Paths: []string{"-"}, Stdin: strings.NewReader(input)})
	if err != nil {
		t.Fatal(err)
	}
	read, err := workload.Read(set.State().Templates)
	if err != nil {
		t.Fatal(err)
	}
	f, err := New(read, options)
	if err != nil {
		return nil, err
	}
	err = snapshot.Read(strings.NewReader(high+cluster), "snapshot", func(object runtime.Object) error {
		f.Add(object)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return f.Plan(t.Context())
}

// sketch gives each pod as name@node-victim, name? if unschedulable or name! if never made, then the actions and the pods removed.
func sketch(plan *Plan) string {
	var words []string
	for _, pod := range plan.Pods {
		word := strings.TrimPrefix(pod.Name, "web"+madeUp)
		switch {
		case pod.Blocked:
			word += "!"
		case pod.Node == "":
			word += "?"
		default:
			word += "@" + pod.Node + strings.ReplaceAll(strings.Join(pod.Victims, ""), "default/", "-")
		}
		words = append(words, word)
	}
	for _, w := range plan.Workloads {
		if w.Action != Create || w.Removed > 0 {
			words = append(words, fmt.Sprintf("(%s %d)", w.Action, w.Removed))
		}
	}
	return strings.Join(words, " ")
}
