package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

func writeForPlan(tb testing.TB, content []byte) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "snapshot.json")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

func TestPlanAgreesWithTheRecordedScheduler(t *testing.T) {
	compressed, err := os.ReadFile("../pods/testdata/decisions.jsonl.gz")
	if err != nil {
		t.Fatal(err)
	}
	lines, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		t.Fatal(err)
	}
	cases := 0
	for decoder := json.NewDecoder(lines); decoder.More(); cases++ {
		var c struct {
			Name              string
			Cluster, Incoming json.RawMessage
			Expected          struct {
				Outcome        string
				Nodes, Victims []string
			}
		}
		if err := decoder.Decode(&c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.Name, func(t *testing.T) {
			stdout, stderr, status := runPreview(t, string(c.Incoming), "plan", "--snapshot", writeForPlan(t, c.Cluster), "-o", "json")
			var plan struct {
				Pods []struct {
					Outcome, Node string
					Victims       []string
				}
			}
			if err := json.Unmarshal([]byte(stdout), &plan); err != nil || status != 0 || len(plan.Pods) != 1 {
				t.Fatalf("status %d, %v: %s%s", status, err, stdout, stderr)
			}
			got, want := plan.Pods[0], c.Expected
			slices.Sort(want.Victims)
			if got.Outcome != want.Outcome || !cmp.Equal(got.Victims, want.Victims) || len(want.Nodes) > 0 && !slices.Contains(want.Nodes, got.Node) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
	if cases < 158 {
		t.Errorf("only %d cases were read", cases)
	}
}

func planSample(t *testing.T) (snapshot, workloads string) {
	t.Helper()
	folder := filepath.Join(testenv.Root(t), "docs", "samples", "plan")
	text, err := os.ReadFile(filepath.Join(folder, "workloads.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(folder, "snapshot.yaml"), string(text)
}

func TestPlanCommand(t *testing.T) {
	snapshot, sample := planSample(t)
	edit := func(from, to string) string { return strings.Replace(sample, from, to, 1) }
	for name, c := range map[string]struct {
		input, args string
		status      int
		want        string
	}{
		"fail on preempts":      {sample, "--fail-on preempts", 1, "1 pod would preempt"},
		"fail on unschedulable": {sample, "--fail-on unschedulable -o json", 1, `"outcome": "unschedulable"`},
		"nothing to fail on":    {sample, "--fail-on preempts --disable-preemption", 0, "preemption is switched off"},
		"a wrong outcome":       {sample, "--fail-on scheduled", 2, "preempts, unschedulable"},
		"a wrong rollout":       {sample, "--rollout maybe", 2, "auto, always or never"},
		"stdin twice":           {sample, "--snapshot -", 2, "both read standard input"},
		"no rollout":            {sample, "--rollout never", 0, "1 new pod:"},
		"no workloads":          {previewSecret, "-o json", 0, `"pods": []`},
		"overrides":             {sample + previewScale("east", "7"), "", 0, "overrides are not applied"},
		"an unknown class":      {edit("storefront", "storfront"), "", 1, `<stdin>:2: Deployment shop/web: priorityClassName: there is no PriorityClass "storfront"`},
		"above its limit":       {edit("{requests", "{limits: {cpu: 500m}, requests"), "", 1, "<stdin>:2: Deployment shop/web: "},
		"a malformed quantity":  {edit("1Gi", "1GB"), "", 1, "<stdin>:15: Deployment shop/web: spec.template.spec.containers[0].resources.requests.memory must be a quantity"},
		"millibytes":            {edit("1Gi", "512m"), "", 0, "did you mean 512Mi?"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, status := runPreview(t, c.input, append([]string{"plan", "--snapshot", snapshot}, strings.Fields(c.args)...)...)
			if status != c.status || strings.Count(stdout+stderr, c.want) == 0 {
				t.Errorf("got status %d, want %d and %q in:\n%s%s", status, c.status, c.want, stdout, stderr)
			}
		})
	}
	_, stderr, status := runPreview(t, sample, "plan", "--snapshot", writeForPlan(t, []byte(`{"apiVersion": "v1", "kind": "List", "items": []}`)))
	if status != 1 || !strings.Contains(stderr, "no nodes") {
		t.Errorf("an empty snapshot gives status %d: %s", status, stderr)
	}
}

// largePlan returns a snapshot of empty nodes with room for 8 pods each, and 5,000 pods in two forms.
func largePlan(tb testing.TB, nodes int) (snapshot string, inputs map[string]string) {
	var cluster, bare strings.Builder
	for i := range nodes {
		fmt.Fprintf(&cluster, `,{"apiVersion":"v1","kind":"Node","metadata":{"name":"n%[1]d","labels":{"kubernetes.io/hostname":"n%[1]d"}},"status":{"allocatable":{"cpu":"4","memory":"32Gi","pods":"110"}}}`, i)
	}
	const spec = "{containers: [{name: c, image: x, resources: {requests: {cpu: 500m, memory: 500Mi}}}]}"
	for i := range 5000 {
		fmt.Fprintf(&bare, "---\napiVersion: v1\nkind: Pod\nmetadata: {name: p%d}\nspec: %s\n", i, spec)
	}
	return writeForPlan(tb, []byte(`{"apiVersion":"v1","kind":"List","items":[`+cluster.String()[1:]+"]}")), map[string]string{
		"pods":       bare.String(),
		"deployment": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {replicas: 5000, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: " + spec + "}}}",
	}
}

func TestALargePlanIsShort(t *testing.T) {
	snapshot, inputs := largePlan(t, 100)
	for name, input := range inputs {
		stdout, stderr, _ := runPreview(t, input, "plan", "--snapshot", snapshot)
		const summary = "5000 new pods: 800 scheduled, 0 by preempting 0 victims, 4200 unschedulable.\n"
		if !strings.HasPrefix(stdout, summary) || strings.Count(stdout+stderr, "\n") > 30 || strings.Count(stdout, "0/100 nodes fit") != 1 {
			t.Errorf("%s: %.3000s%s", name, stdout, stderr)
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	snapshot, inputs := largePlan(b, 1000)
	for name, input := range inputs {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if Main([]string{"atoll", "plan", "-f", "-", "--snapshot", snapshot, "-o", "json"}, strings.NewReader(input), io.Discard, os.Stderr) != 0 {
					b.Fatal("the plan failed")
				}
			}
		})
	}
}

func TestRenderWarnsOfQoSAndPriority(t *testing.T) {
	guaranteed := strings.Replace(previewApp, "image:", "resources: {limits: {cpu: 1, memory: 1Gi}}, image:", 1)
	set := func(cluster, name, spec string) string {
		return previewOverride(cluster, name, "my-nginx", "{type: StrategicMergePatch, value: 'spec: {template: {spec: {"+spec+"}}}'}")
	}
	const sidecar = "containers: [{name: logs, image: x}]"
	const class = "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: gold}, value: 5}\n"
	for name, c := range map[string]struct{ overrides, want string }{
		"a sidecar":          {set("east", "a", sidecar), "warning: cluster east: Localization clusternet-east/a (<stdin>:8) changes the QoS class of Deployment foo/my-nginx from Guaranteed to Burstable"},
		"once for a change":  {set("east", "a", sidecar) + set("west", "a", sidecar), "warning: clusters east, west: Localization clusternet-east/a (<stdin>:8), Localization clusternet-west/a"},
		"who did it":         {previewScale("east", "7") + set("east", "a", sidecar), "east: Localization clusternet-east/a "},
		"a class":            {set("west", "a", "priorityClassName: gold"), "the priority class of Deployment foo/my-nginx from none to gold"},
		"a class's value":    {class + previewOverride("east", "a", "gold", "{type: MergePatch, value: 'value: 2000000'}"), "the value of PriorityClass gold from 5 to 2000000"},
		"millibytes":         {set("east", "a", "containers: [{name: nginx, resources: {limits: {memory: 512m}}}]"), "did you mean 512Mi?"},
		"the same class":     {set("east", "a", "containers: [{name: nginx, resources: {limits: {cpu: 2}}}]"), ""},
		"a change is undone": {set("east", "a", "initContainers: [{name: i, image: x}]") + set("east", "b", "initContainers: [{name: i, resources: {limits: {cpu: 1, memory: 1Gi}}}]"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			_, stderr, _ := runPreview(t, guaranteed+c.overrides+previewClusters("east", "west"), "render")
			if !strings.Contains(stderr, c.want) || strings.Count(stderr, "\n") != min(1, len(c.want)) {
				t.Errorf("want only %q in: %s", c.want, stderr)
			}
		})
	}
}
