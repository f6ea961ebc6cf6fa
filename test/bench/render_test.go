package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

const (
	renderedClusters = 1000
	// Kustomize runs for this many of them, and its time is scaled up.
	sampledClusters = 20
)

// difference is what sets one cluster apart, said once for Atoll and once for kustomize. %[1]d is the cluster's number.
type difference struct{ name, localization, kustomization string }

const frontendPatch = `[{"op": "add", "path": "/spec/replicas", "value": %[1]d}, ` +
	`{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "example.com/frontend:%[1]d"}]`

var differences = []difference{
	{
		"one-object",
		`{feed: {apiVersion: apps/v1, kind: Deployment, name: frontend}, overrides: [{type: JSONPatch, value: '` + frontendPatch + `'}]}`,
		`patches: [{target: {kind: Deployment, name: frontend}, patch: '` + frontendPatch + `'}]`,
	},
	{
		// The worst case: no two clusters share any object.
		"every-object",
		`{feed: {kind: "*"}, overrides: [{type: MergePatch, value: 'metadata: {labels: {site: s%[1]d}}'}]}`,
		`labels: [{pairs: {site: s%[1]d}}]`,
	},
}

// BenchmarkRender compares one 'atoll render' of Online Boutique for 1,000 clusters, each with a Localization, with
// one 'kustomize build' for each cluster, one after another. Both write YAML to a file, and must give the same objects.
//
// Run it with: go test ./test/bench -run '^$' -bench Render -benchtime 3x
func BenchmarkRender(b *testing.B) {
	atoll, kustomize := rig.Binary(b), testenv.Program(b, "kustomize")
	application, err := os.ReadFile(testenv.Shared(b, "manifests/online-boutique/kubernetes-manifests.yaml"))
	if err != nil {
		b.Fatal(err)
	}
	for _, d := range differences {
		b.Run(d.name, func(b *testing.B) {
			dir := b.TempDir()
			sample := writeRenderInput(b, dir, string(application), d)
			var ours, theirs cost
			for b.Loop() {
				rendered := ours.run(b, dir, atoll, "render", "--strict", "-f", "base/app.yaml", "-f", "fleet.yaml")
				for _, cluster := range sample {
					want := objectsIn(b, theirs.run(b, dir, kustomize, "build", cluster), "")
					if diff := cmp.Diff(want, objectsIn(b, rendered, "# Cluster: "+cluster+"\n")); diff != "" || len(want) == 0 {
						b.Fatalf("%s has %d objects (-kustomize +atoll):\n%s", cluster, len(want), diff)
					}
				}
			}
			const scale = renderedClusters / sampledClusters
			b.ReportMetric(ours.wall.Seconds()/float64(b.N), "atoll-s")
			b.ReportMetric(theirs.wall.Seconds()*scale/float64(b.N), "kustomize-s")
			b.ReportMetric(theirs.wall.Seconds()*scale/ours.wall.Seconds(), "times-faster")
			b.ReportMetric(theirs.cpu.Seconds()*scale/ours.cpu.Seconds(), "times-less-cpu")
			b.ReportMetric(0, "ns/op") // mostly kustomize and the comparison
		})
	}
}

// writeRenderInput returns the clusters that have a kustomize overlay.
func writeRenderInput(b *testing.B, dir, application string, d difference) (sample []string) {
	b.Helper()
	files := map[string]string{"base/app.yaml": application, "base/kustomization.yaml": "resources: [app.yaml]\n"}
	var fleet strings.Builder
	for i := range renderedClusters {
		name := fmt.Sprintf("cluster-%04d", i)
		writeCluster(&fleet, name, i, d)
		if i%(renderedClusters/sampledClusters) == 0 {
			sample = append(sample, name)
			files[name+"/kustomization.yaml"] = "resources: [../base]\n" + fmt.Sprintf(d.kustomization, i)
		}
	}
	files["fleet.yaml"] = fleet.String()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			b.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	return sample
}

func writeCluster(fleet *strings.Builder, name string, i int, d difference) {
	fmt.Fprintf(fleet, "---\napiVersion: clusters.clusternet.io/v1beta1\nkind: ManagedCluster\nmetadata: {name: %s}\n", name)
	fmt.Fprintf(fleet, "---\napiVersion: apps.clusternet.io/v1alpha1\nkind: Localization\nmetadata: {name: site, namespace: clusternet-%s}\nspec: %s\n",
		name, fmt.Sprintf(d.localization, i))
}

// cost sums the time that runs of a program took.
type cost struct {
	wall, cpu time.Duration
	// status is the exit status to expect.
	status int
}

func (c *cost) run(b *testing.B, dir, program string, args ...string) string {
	b.Helper()
	out, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		b.Fatal(err)
	}
	defer out.Close() //nolint:errcheck // only the child writes to it
	var messages strings.Builder
	cmd := exec.CommandContext(b.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, out, &messages
	start := time.Now()
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != c.status {
		b.Fatalf("%s: %v\n%s", cmd, err, &messages)
	}
	c.wall += time.Since(start)
	c.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	text, err := os.ReadFile(out.Name())
	if err != nil {
		b.Fatal(err)
	}
	return string(text)
}

// objectsIn returns the documents that start with prefix, by kind and name. It leaves out
// their namespace, which Atoll fills in and kustomize leaves to kubectl.
func objectsIn(b *testing.B, stream, prefix string) map[string]any {
	b.Helper()
	objects := map[string]any{}
	for document := range strings.SplitSeq(strings.TrimPrefix(stream, "---\n"), "\n---\n") {
		if !strings.HasPrefix(document, prefix) {
			continue
		}
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			b.Fatal(err)
		}
		object.SetNamespace("")
		objects[object.GetKind()+"/"+object.GetName()] = object.Object
	}
	return objects
}
