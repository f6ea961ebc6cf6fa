package workload

import (
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

const selected = "selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c}]}}"

func templateOf(t *testing.T, apiVersion, kind, spec string) *fleet.Template {
	t.Helper()
	value, err := yamljson.Parse(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: x, namespace: ns}, spec: {%s}}", apiVersion, kind, spec))
	if err != nil {
		t.Fatal(err)
	}
	template, err := fleet.NewTemplate(value.(map[string]any), "f.yaml:3")
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func TestReplicasAndPace(t *testing.T) {
	const job = "template: {spec: {containers: [{name: c}]}}"
	for _, c := range []struct{ apiVersion, kind, spec, want string }{
		{"v1", "Pod", "containers: [{name: c}]", "1"},
		{"apps/v1", "ReplicaSet", "replicas: 0, " + selected, "0"},
		{"v1", "ReplicationController", "replicas: 2, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c}]}}", "2"},
		{"apps/v1", "Deployment", "replicas: 10, " + selected, "10 +3 -2"},
		{"apps/v1", "Deployment", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1%}}, " + selected, "1 +0 -1"},
		{"apps/v1", "DaemonSet", "updateStrategy: {rollingUpdate: {maxUnavailable: 11%}}, " + selected, "1 +0 -2"},
		{"batch/v1", "Job", "parallelism: 5, completions: 3, " + job, "3"},
		{"batch/v1", "Job", "completions: 3, " + job, "1"},
		{"batch/v1", "CronJob", "jobTemplate: {spec: {parallelism: 4, " + job + "}}", "4"},
	} {
		w, err := From(templateOf(t, c.apiVersion, c.kind, c.spec))
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(w.Replicas)
		if surge, unavailable := w.Pace(10); w.Update.Strategy == RollingUpdate {
			got += fmt.Sprintf(" +%d -%d", surge, unavailable)
		}
		if got != c.want || w.Pod.Namespace != "ns" || len(w.Pod.Spec.Containers) != 1 || len(w.Warnings) > 0 {
			t.Errorf("%s {%s}: got %s, want %s; pod %v, warnings %q", c.kind, c.spec, got, c.want, w.Pod, w.Warnings)
		}
	}
}

func TestReadNamesEveryFault(t *testing.T) {
	var templates []*fleet.Template
	faults := []struct{ kind, spec, want string }{
		{"Deployment", "template: {spec: {containers: [{name: c, resources: {limits: {memory: 2GB}}}]}}", "spec.template.spec.containers[0].resources.limits.memory must be a quantity"},
		{"ReplicaSet", "replicas: -1, " + selected, "spec.replicas is -1"},
		{"Deployment", "strategy: {type: Rolling}, " + selected, `spec.strategy.type is "Rolling"; write RollingUpdate or Recreate`},
		{"Deployment", "strategy: {rollingUpdate: {maxSurge: '2'}}, " + selected, `spec.strategy.rollingUpdate.maxSurge is "2"`},
		{"Deployment", "strategy: {rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}}, " + selected, "spec.strategy.rollingUpdate has 0 for both"},
		{"DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 1}}, " + selected, "spec.updateStrategy.rollingUpdate.maxSurge cannot be combined"},
		{"StatefulSet", "podManagementPolicy: parallel, " + selected, "spec.podManagementPolicy"},
	}
	for _, fault := range faults {
		templates = append(templates, templateOf(t, "apps/v1", fault.kind, fault.spec))
	}
	_, err := Read(templates)
	for _, fault := range faults {
		if want := "f.yaml:3: " + fault.kind + " ns/x: " + fault.want; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in: %v", want, err)
		}
	}
}

func TestSlips(t *testing.T) {
	for quantity, want := range map[string]string{
		"memory: 512m":           "did you mean 512Mi?",
		"memory: 512":            "did you mean 512Mi or 512Gi?",
		"ephemeral-storage: 10m": "did you mean 10Mi?",
		"cpu: 500M":              "did you mean 500m?",
		"memory: 1288490188800m": "",
		"memory: 512M":           "",
		"memory: 0":              "",
		"memory: 134217728":      "",
		"cpu: 500":               "did you mean 500m?",
		"cpu: 64":                "",
		"cpu: 500m":              "",
	} {
		w, err := From(templateOf(t, "v1", "Pod", "initContainers: [{name: c, resources: {requests: {"+quantity+"}}}]"))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(w.Warnings, "\n"); (got == "") != (want == "") || !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want %q", quantity, got, want)
		}
	}
}
