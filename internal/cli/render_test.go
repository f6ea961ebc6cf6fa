package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

const (
	previewApp = `apiVersion: apps/v1
kind: Deployment
metadata: {name: my-nginx, namespace: foo}
spec:
  replicas: 1
  template: {spec: {containers: [{name: nginx, image: "nginx:1.14.2"}]}}
`
	previewSecret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {token: hunter2}}\n"
)

func previewClusters(names ...string) (text string) {
	for _, name := range names {
		text += "---\n{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: " + name + "}}\n"
	}
	return text
}

func previewOverride(cluster, name, kind, entry string) string {
	return fmt.Sprintf("---\n{apiVersion: apps.clusternet.io/v1alpha1, kind: Localization, metadata: {name: %s, namespace: clusternet-%s}, spec: {feed: {kind: '*', name: %s}, overrides: [%s]}}\n", name, cluster, kind, entry)
}

func previewScale(cluster, replicas string) string {
	return previewOverride(cluster, "scale", "my-nginx", "{name: seven, type: MergePatch, value: 'spec: {replicas: "+replicas+"}'}")
}

// runPreview runs a command on input, with no way to a hub.
func runPreview(t *testing.T, input string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errOut strings.Builder
	args = append([]string{"atoll", "--kubeconfig", filepath.Join(t.TempDir(), "absent"), "-f", "-"}, args...)
	status = Main(args, strings.NewReader(input), &out, &errOut)
	return out.String(), errOut.String(), status
}

func checkSameData(t *testing.T, want, got string) {
	t.Helper()
	var wantValue, gotValue any
	if err := yaml.Unmarshal([]byte(want), &wantValue); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(got), &gotValue); err != nil {
		t.Fatalf("%v in %q", err, got)
	}
	if diff := cmp.Diff(wantValue, gotValue); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestRenderTheArticlesLocalizations(t *testing.T) {
	for _, label := range []string{"label-json", "label-yaml"} {
		args := []string{"render", "--cluster", "clusternet-5l82l", "--strict", "-o", "json"}
		for _, name := range []string{"sidecar", label, "image-replicas"} {
			args = append(args, "-f", testenv.Shared(t, "articles/examples/"+name+".yaml"))
		}
		stdout, stderr, status := runPreview(t, previewApp, args...)
		if status != 0 {
			t.Fatal(stderr)
		}
		checkSameData(t, `
warnings: []
clusters:
- name: clusternet-5l82l
  namespace: clusternet-5l82l
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: my-nginx, namespace: foo, labels: {deployed-in-cluster: clusternet-5l82l}, annotations: {foo: bar}}
    spec:
      replicas: 3
      template: {spec: {containers: [{name: nginx, image: "nginx:1.14.0-alpine"}, {name: redis-container, image: "redis:6.2.5"}]}}
`, stdout)
	}
}

func TestPreviewCommands(t *testing.T) {
	fleet := previewApp + previewClusters("west", "east")
	idle := previewOverride("east", "idle", "typo", "{type: MergePatch, value: '{}'}")
	twice := fleet + "---\n" + strings.Replace(previewApp, "foo", "bar", 1)
	for name, c := range map[string]struct {
		input, args string
		status      int
		// stdout and stderr must occur once, and absent nowhere.
		stdout, stderr, absent string
	}{
		"clusters go by name":        {input: fleet + previewScale("east", "7"), args: "render", stdout: "name: nginx\n---\n# Cluster: west\n"},
		"Secrets are printed":        {input: previewSecret, args: "render --cluster a", stdout: "token: hunter2"},
		"no clusters":                {input: previewApp, args: "render", status: 1, stderr: "pass --cluster NAME"},
		"a mistyped cluster":         {input: fleet, args: "render --strict --cluster eats", stdout: "# Cluster: eats", stderr: "no ManagedCluster eats"},
		"a path for a cluster":       {input: fleet, args: "render --cluster ../a", status: 2, stderr: "not a cluster's name"},
		"an empty cluster":           {input: fleet, args: "render --cluster=", status: 2, stderr: "needs a name"},
		"a warning":                  {input: fleet + idle, args: "render", stdout: "# Cluster: east", stderr: "matches no template"},
		"a strict warning":           {input: fleet + idle, args: "render --strict", status: 1, stderr: "matches no template", absent: "# Cluster"},
		"a warning in JSON":          {input: fleet + idle, args: "render -o json", stdout: "matches no template"},
		"a template's warning":       {input: strings.Replace(fleet, "replicas", "replica", 1), args: "render", stderr: "is not a field"},
		"one cluster fails":          {input: fleet + previewScale("east", "many"), args: "render", status: 1, stdout: "# Cluster: west", stderr: "cluster east: Localization clusternet-east/scale", absent: "# Cluster: east"},
		"one cluster fails, in JSON": {input: fleet + previewScale("east", "many"), args: "render -o json", status: 1, stdout: `"incomplete": true`},

		"explain for people": {input: fleet + previewScale("east", "7"), args: "explain deploy/my-nginx --cluster east",
			stdout: "/spec/replicas: 7\n  set by     Localization clusternet-east/scale (entry seven, priority 500)\n  beats      the template: 1\n"},
		"explain by kind and name":  {input: fleet, args: "explain deployments.apps my-nginx --cluster west", stdout: "No override touches it"},
		"explain without a cluster": {input: fleet, args: "explain deploy/my-nginx", status: 2, stderr: `"cluster"`},
		"explain without a kind":    {input: fleet, args: "explain my-nginx --cluster east", status: 2, stderr: "KIND/NAME"},
		"explain a typo":            {input: fleet, args: "explain Deployment/my-ngnix --cluster east", status: 1, stderr: "my-nginx"},
		"explain elsewhere":         {input: fleet, args: "explain deploy/my-nginx -n bar --cluster east", status: 1, stderr: "there is one in namespace foo"},
		"explain an ambiguous name": {input: twice, args: "explain deploy/my-nginx --cluster east", status: 1, stderr: "deployment.apps/my-nginx -n bar"},
		"explain with a namespace":  {input: twice, args: "explain deploy/my-nginx -n bar --cluster east", stdout: "Deployment bar/my-nginx"},
		"explain a failure":         {input: fleet + previewScale("east", "many"), args: "explain deploy/my-nginx --cluster east", status: 1, stderr: "/spec/replicas must be"},
		"explain a skip": {input: fleet + previewOverride("east", "l", "my-nginx", "{type: JSONPatch, optional: true, value: '[{op: remove, path: /nope}]'}"),
			args: "explain deploy/my-nginx --cluster east", stdout: "Skipped, being optional:\n  Localization clusternet-east/l (priority 500): operation 1"},
		"explain a Secret": {input: previewSecret + previewOverride("a", "l", "keys", "{type: MergePatch, value: 'stringData: {token: hunter22}'}"),
			args: "explain secret/keys --cluster a", stdout: `/stringData/token: "***"`, absent: "hunter2"},
		"explain a key that would steer a terminal": {input: fleet + previewOverride("east", "l", "my-nginx", `{type: MergePatch, value: 'metadata: {annotations: {"a\e[2J\nb": c}}'}`),
			args: "explain deploy/my-nginx --cluster east", stdout: "/metadata/annotations/a[2J b", absent: "\x1b"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, status := runPreview(t, c.input, strings.Fields(c.args)...)
			once := func(text, part string) bool { return part == "" || strings.Count(text, part) == 1 }
			if status != c.status || !once(stdout, c.stdout) || !once(stderr, c.stderr) || c.absent != "" && strings.Contains(stdout+stderr, c.absent) {
				t.Errorf("got status %d, want %d, with %q and %q and without %q, in:\n%s\n%s", status, c.status, c.stdout, c.stderr, c.absent, stdout, stderr)
			}
		})
	}
}

func TestExplainJSON(t *testing.T) {
	remove := previewOverride("east", "trim", "my-nginx", "{type: JSONPatch, value: '[{op: remove, path: /spec/template/spec/containers/0/image}]'}")
	stdout, _, _ := runPreview(t, previewApp+previewScale("east", "7")+remove, "explain", "deploy/my-nginx", "--cluster", "east", "-o", "json")
	checkSameData(t, `
object: {group: apps, kind: Deployment, namespace: foo, name: my-nginx}
cluster: east
skipped: []
fields:
- path: /spec/replicas
  value: 7
  history:
  - {kind: Template, value: 1}
  - {kind: Localization, namespace: clusternet-east, name: scale, entry: seven, priority: 500, value: 7}
- path: /spec/template/spec/containers/0/image
  history:
  - {kind: Template, value: "nginx:1.14.2"}
  - {kind: Localization, namespace: clusternet-east, name: trim, priority: 500}
`, stdout)
}

func TestRenderOutputDir(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "out")
	// step renders, and compares the folder with want, which gives the replicas in each file.
	step := func(what, input string, wantStatus int, want map[string]string, args ...string) {
		t.Helper()
		_, stderr, status := runPreview(t, previewApp+input, append([]string{"render", "--output-dir", dir}, args...)...)
		entries, err := os.ReadDir(dir)
		if err != nil {
			t.Fatal(err)
		}
		got := map[string]string{}
		for _, entry := range entries {
			text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
			_, after, _ := strings.Cut(string(text), "replicas: ")
			got[entry.Name()], _, _ = strings.Cut(after, "\n")
		}
		if diff := cmp.Diff(want, got); diff != "" || status != wantStatus {
			t.Fatalf("%s: status %d, %s(-want +got):\n%s", what, status, stderr, diff)
		}
	}
	step("first run", previewClusters("a", "b", "c")+previewScale("a", "2"), 0, map[string]string{"a.yaml": "2", "b.yaml": "1", "c.yaml": "1"})
	step("one cluster leaves the others' files", previewClusters("b")+previewScale("b", "3"), 0, map[string]string{"a.yaml": "2", "b.yaml": "3", "c.yaml": "1"}, "--cluster", "b")

	if err := os.Rename(filepath.Join(dir, "b.yaml"), filepath.Join(dir, "mine.yaml")); err != nil {
		t.Fatal(err)
	}
	after := map[string]string{"a.yaml": "2", "b.yaml": "1", "mine.yaml": "3"}
	step("a failed cluster keeps its file, and a gone one loses it", previewClusters("a", "b")+previewScale("a", "many"), 1, after)
	step("a stranger's file is in the way", previewClusters("a", "mine"), 1, after)
	step("a name too long for a file", previewClusters("a"), 1, after, "--cluster", "a", "--cluster", strings.Repeat("x", 253))
	step("a strict warning", previewClusters("a")+previewScale("gone", "2"), 1, after, "--strict")
}
