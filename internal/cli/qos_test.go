package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func qosPod(name, resources, more string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: app, image: app, resources: %s}], %s}}\n", name, resources, more)
}

func checkMentions(t *testing.T, text string, wanted ...string) {
	t.Helper()
	squeezed := strings.Join(strings.Fields(text), " ")
	for _, want := range wanted {
		if !strings.Contains(squeezed, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func TestQoSReport(t *testing.T) {
	stdout, stderr, _ := runPreview(t, qosPod("web", "{requests: {cpu: 500m, memory: 512Mi}, limits: {cpu: 1, memory: 1Gi}}", "priorityClassName: elsewhere"), "qos", "--node-memory", "32Gi", "-o", "json")
	if stderr != "" {
		t.Error(stderr)
	}
	checkSameData(t, `
warnings: []
workloads:
- {kind: Pod, namespace: default, name: web, qosClass: Burstable, reason: container app requests cpu 500m but is limited to 1, priorityClassName: elsewhere,
   podCgroup: {cpuShares: 512, cpuWeight: 20, cpuQuotaMicroseconds: 100000},
   containers: [{name: app, oomScoreAdj: 985, cpuShares: 512, cpuWeight: 20, cpuWeightRunc: 59, cpuQuotaMicroseconds: 100000}]}`, stdout)
}

func TestQoSMessages(t *testing.T) {
	const limitRange = "---\n{apiVersion: v1, kind: LimitRange, metadata: {name: usual, namespace: foo}, spec: {limits: [{type: Container, default: {cpu: 1, memory: 1Gi}}]}}\n"
	const class = "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: %d}\n"
	plain := qosPod("web", "{}", "")
	for name, c := range map[string]struct {
		input, flag string
		status      int
		want        []string
	}{
		"a LimitRange counts in its namespace": {input: previewApp + limitRange + plain, want: []string{"my-nginx Guaranteed", "(BestEffort without the LimitRange's defaults)", "Pod/web BestEffort", "1024 39 (100) 100ms/100ms"}},
		"a class":                              {input: fmt.Sprintf(class, 7) + qosPod("web", "{}", "priorityClassName: high"), want: []string{"BestEffort 7"}},
		"a misspelt class":                     {input: fmt.Sprintf(class, 7) + qosPod("web", "{}", "priorityClassName: hihg"), want: []string{`"hihg" is not in the input, but "high" is`}},
		"a reserved value":                     {input: fmt.Sprintf(class, 1000000001), status: 1, want: []string{"<stdin>:2: PriorityClass high: value"}},
		"request above limit":                  {input: qosPod("web", "{requests: {cpu: 2, memory: 2Gi}, limits: {cpu: 1, memory: 1Gi}}", ""), status: 1, want: []string{"<stdin>:2: Pod default/web: container app: resources.requests.memory: the request 2Gi is above its limit 1Gi"}},
		"malformed quantity":                   {input: qosPod("web", "{requests: {memory: 1GB}}", ""), status: 1, want: []string{"requests.memory", "1GB"}},
		"millibytes":                           {input: qosPod("web", "{requests: {memory: 512m}}", ""), want: []string{"warning:", "512Mi"}},
		"empty pod-level resources":            {input: qosPod("web", "{requests: {cpu: 1}}", "resources: {}"), want: []string{"Pod/web Burstable", "takes for BestEffort"}},
		"no workloads":                         {input: previewSecret, want: []string{"nothing that makes pods"}},
		"node memory without a unit":           {input: plain, flag: "--node-memory=32", status: 2, want: []string{"such as 32Gi"}},
		"node memory in GB":                    {input: plain, flag: "--node-memory=32GB", status: 2, want: []string{"is not a size"}},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, status := runPreview(t, c.input, strings.Fields("qos "+c.flag)...)
			if status != c.status {
				t.Errorf("status %d, want %d", status, c.status)
			}
			checkMentions(t, stdout+stderr, c.want...)
		})
	}
}

func pressureNode(name string) string {
	return "---\n{apiVersion: v1, kind: Node, metadata: {name: " + name + "}, status: {capacity: {cpu: 2, memory: 4Gi, ephemeral-storage: 100Gi}}}\n"
}

func pressureUsage(pod, memory string) string {
	return "---\n{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: " + pod + ", namespace: default}, containers: [{name: app, usage: {cpu: 300m, memory: " + memory + "}}]}\n"
}

var (
	pressureCluster = pressureNode("n1") + pressureNode("n2") +
		qosPod("p", "{requests: {cpu: 1, memory: 100Mi}}", "nodeName: n1") + qosPod("q", "{}", "nodeName: n1") +
		qosPod("r", "{limits: {cpu: 1, memory: 1Gi, ephemeral-storage: 1Gi}}", "nodeName: n1") + qosPod("pending", "{}", "")
	pressureMeasured = pressureUsage("p", "1100Mi") + pressureUsage("q", "200Mi") + pressureCluster + pressureUsage("r", "900Mi")
)

func runPressure(input, flags string) (stdout, stderr string, status int) {
	var out, errOut strings.Builder
	status = Main(strings.Fields("atoll pressure --snapshot - "+flags), strings.NewReader(input), &out, &errOut)
	return out.String(), errOut.String(), status
}

func TestPressureReport(t *testing.T) {
	stdout, stderr, _ := runPressure(pressureMeasured, "-o json")
	var report struct {
		Nodes []struct {
			Eviction []string         `json:"eviction"`
			OOM      []map[string]any `json:"oom"`
		} `json:"nodes"`
	}
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || len(report.Nodes) != 2 {
		t.Fatal(err, stdout, stderr)
	}
	got := report.Nodes[0].Eviction
	for _, e := range report.Nodes[0].OOM {
		got = append(got, fmt.Sprintln(e["pod"], e["container"], e["oomScoreAdj"], e["score"], e["badness"]))
	}
	want := []string{"default/p", "default/q", "default/r", "default/p app 976 1000 1244\n", "default/q app 1000 1000 1048\n", "default/r app -997 0 -778\n"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if strings.Contains(stdout, "null") {
		t.Errorf("an empty list is null:\n%s", stdout)
	}
	asYAML, _, _ := runPressure(pressureMeasured, "-o yaml")
	converted, err := yaml.YAMLToJSONStrict([]byte(asYAML))
	if err != nil {
		t.Fatal(err)
	}
	checkSameData(t, stdout, string(converted))
}

func TestPressureMessages(t *testing.T) {
	var crowd string
	for i := range 25 {
		crowd += pressureNode(fmt.Sprintf("n%02d", i)) + qosPod(fmt.Sprint("p", i), "{}", "nodeName: n24")
	}
	twin := strings.Replace(qosPod("q", "{}", "nodeName: n2"), "name: q", "name: q, namespace: shop", 1)
	for name, c := range map[string]struct {
		input, flags string
		status       int
		want         []string
	}{
		"bars":                   {pressureMeasured, "", 0, []string{"n1 3 [███·······] 27% [█████·····] 54%", "start after 1.8Gi more", "loses 298m", "--add-disk"}},
		"no metrics":             {pressureCluster, "", 0, []string{"no PodMetrics for 3 of 3 pods: assumed", "1 default/q BestEffort", "3 default/r Guaranteed"}},
		"some metrics":           {pressureCluster + pressureUsage("p", "1Gi") + pressureUsage("q", "1Gi"), "", 0, []string{"1 of 3 pods", "1 default/r Guaranteed 0 1Gi 1Gi no statistics"}},
		"growth adds up":         {pressureMeasured, "--add-memory q=1Gi --add-memory default/q/app=1Gi", 0, []string{"252Mi past the threshold, so the kubelet evicts the first 1", "1 default/q BestEffort 0 0 2.2Gi by 2.2Gi yes"}},
		"growth past a limit":    {pressureMeasured, "--add-memory default/r=2Gi", 0, []string{"OOM-killed: container app of default/r", "start after 1.8Gi more"}},
		"threshold":              {pressureMeasured, "--memory-threshold 75%", 0, []string{"evicts the first 2"}},
		"disk":                   {pressureMeasured, "--add-disk q=95Gi --add-disk r=2Gi", 0, []string{"Evicted: default/r is past", "disk (threshold 10Gi): 5Gi past the threshold, so the kubelet evicts the first 1"}},
		"bounded":                {crowd, "", 0, []string{"EVICTIONS n24 25", "and 5 more, of which 0 must evict", "and 15 more; --node n24", "3 of 25 nodes"}},
		"a named node in full":   {crowd, "--node n24", 0, []string{"25 default/p9"}},
		"unknown node":           {crowd, "--node n244", 1, []string{`no node "n244"; did you mean`}},
		"pending pod":            {pressureCluster, "--add-memory pending=1Gi", 1, []string{`no node runs a pod "pending"`}},
		"ambiguous pod":          {pressureCluster + twin, "--add-memory q=1Gi", 1, []string{"default/q or shop/q"}},
		"namespace settles it":   {pressureCluster + twin, "-n shop --add-memory q=1Gi", 0, []string{"1 shop/q BestEffort 0 0 1.2Gi"}},
		"unknown container":      {pressureCluster, "--add-memory default/q/x=1Gi", 1, []string{`no container "x"`}},
		"pod on another node":    {pressureCluster, "--node n2 --add-memory q=1Gi", 1, []string{"is on node n1"}},
		"millibytes":             {pressureCluster, "--add-memory q=512m", 2, []string{"512Mi"}},
		"no size":                {pressureCluster, "--add-memory q", 2, []string{"NAME=2Gi"}},
		"impossible threshold":   {pressureCluster, "--disk-threshold 120%", 2, []string{"below 100%"}},
		"a snapshot of no nodes": {twin, "", 1, []string{"no nodes"}},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, status := runPressure(c.input, c.flags)
			if status != c.status {
				t.Errorf("status %d, want %d", status, c.status)
			}
			checkMentions(t, stdout+stderr, c.want...)
		})
	}
}
