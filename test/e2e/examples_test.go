package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// values is what one field of an object called web holds in each of the three clusters.
type values struct {
	kind, path string
	want       [3]string
}

func same(value string) [3]string { return [3]string{value, value, value} }

var scenarios = []struct {
	folder string
	values []values
}{
	{"1-common-label", []values{
		{"Deployment", label("example.com/deployed-by"), same("platform")},
		{"Service", label("example.com/deployed-by"), same("platform")},
		{"ConfigMap", label("example.com/deployed-by"), same("platform")},
		{"Namespace", label("example.com/deployed-by"), same("platform")},
	}},
	{"2-cluster-name", []values{
		{"Deployment", label("example.com/running-in"), [3]string{"cluster-01", "cluster-02", "cluster-03"}},
		{"Service", label("example.com/running-in"), [3]string{"cluster-01", "cluster-02", "cluster-03"}},
		{"ConfigMap", label("example.com/region"), [3]string{"eu", "us", "us"}},
	}},
	{"3-replicas-and-image", []values{
		{"Deployment", replicas, [3]string{"3", "5", "7"}},
		{"Deployment", images, [3]string{"nginx:1.27", "nginx:1.27", "nginx:1.27-alpine"}},
	}},
	{"4-sidecar", []values{{"Deployment", images, [3]string{"nginx:1.27 memcached:1.6", "nginx:1.27", "nginx:1.27"}}}},
	{"5-one-cluster-change", []values{{"Deployment", images, [3]string{"nginx:1.27", "nginx:1.28", "nginx:1.27"}}}},
	{"6-priorities", []values{{"ConfigMap", "{.data.LOG_LEVEL}", [3]string{"warn", "error", "debug"}}}},
}

var withoutOverrides = []values{
	{"Deployment", replicas, same("3")},
	{"Deployment", images, same("nginx:1.27")},
	{"Deployment", "{.metadata.labels.example\\.com/deployed-by}{.metadata.labels.example\\.com/running-in}", same("")},
	{"ConfigMap", "{.data.LOG_LEVEL}", same("info")},
}

type rendering struct {
	Clusters []struct {
		Name    string
		Objects []map[string]any
	}
}

func render(t *testing.T, args ...string) rendering {
	t.Helper()
	var result rendering
	output := rig.Command{Args: append([]string{"render", "-o", "json"}, args...)}.Run(t)
	must(t, json.Unmarshal([]byte(output.Stdout), &result))
	return result
}

func checkRendered(t *testing.T, result rendering, all []values) {
	t.Helper()
	for _, v := range all {
		var got []string
		for _, cluster := range result.Clusters {
			for _, object := range cluster.Objects {
				if object["kind"] == v.kind {
					value, err := lookUp(object, v.path)
					must(t, err)
					got = append(got, value)
				}
			}
		}
		if diff := cmp.Diff(v.want[:], got); diff != "" {
			t.Errorf("%s %s (-want +got):\n%s", v.kind, v.path, diff)
		}
	}
}

func TestExamplesRenderWithoutAHub(t *testing.T) {
	folders, err := filepath.Glob(filepath.Join(testenv.Root(t), "examples", "[0-9]*"))
	if err != nil || len(folders) != len(scenarios) {
		t.Errorf("%d scenarios are tested, but examples/ has %v (%v)", len(scenarios), folders, err)
	}
	for _, scenario := range scenarios {
		t.Run(scenario.folder, func(t *testing.T) {
			checkRendered(t, render(t, "--strict", "-f", "examples/clusters.yaml", "-f", "examples/app", "-f", "examples/"+scenario.folder), scenario.values)
		})
	}
	t.Run("all at once", func(t *testing.T) {
		checkRendered(t, render(t, "--strict", "-R", "-f", "examples"), slices.Concat(scenarios[0].values, scenarios[1].values, scenarios[5].values, []values{
			{"Deployment", replicas, [3]string{"3", "5", "7"}},
			{"Deployment", images, [3]string{"nginx:1.27 memcached:1.6", "nginx:1.28", "nginx:1.27-alpine"}},
		}))
		checkLogLevelExplained(t, rig.Command{Args: []string{"-R", "-f", "examples"}})
	})
}

func checkLogLevelExplained(t *testing.T, command rig.Command) {
	t.Helper()
	command.Args = append([]string{"explain", "configmap/web", "-n", "shop", "--cluster", "cluster-03", "-o", "json"}, command.Args...)
	var explanation struct {
		Fields []struct {
			Path    string
			History []struct {
				Kind, Name string
				Value      any
			}
		}
	}
	must(t, json.Unmarshal([]byte(command.Run(t).Stdout), &explanation))
	var got []string
	for _, field := range explanation.Fields {
		if field.Path == "/data/LOG_LEVEL" {
			for _, write := range field.History {
				got = append(got, fmt.Sprintf("%s/%s=%v", write.Kind, write.Name, write.Value))
			}
		}
	}
	want := []string{
		"Template/=info", "Globalization/log-default=warn", "Globalization/log-us=error",
		"Localization/log-audit=notice", "Localization/log-incident=debug",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("history of LOG_LEVEL (-want +got):\n%s", diff)
	}
}

func TestExamplesOnAHub(t *testing.T) {
	a := appIn(t, "default")
	a.atoll(waiting("apply", "-f", "examples/app")...)
	checkDelivered := func(t *testing.T, all []values) {
		t.Helper()
		for _, v := range all {
			for i, member := range a.Members {
				live := object{t: t, cluster: member, apiVersion: apiVersion(v.kind), kind: v.kind, namespace: "shop", name: "web"}
				if v.kind == "Namespace" {
					live.name = "shop"
				}
				live.has(v.path, v.want[i])
			}
		}
	}
	checkDelivered(t, withoutOverrides)

	for _, scenario := range scenarios {
		t.Run(scenario.folder, func(t *testing.T) {
			a := *a
			a.t = t
			if scenario.folder == "5-one-cluster-change" {
				defer a.watchWrites("", a.one, a.three)()
				defer a.watchWrites(a.one.Namespace, a.Hub)()
				defer a.watchWrites(a.three.Namespace, a.Hub)()
			}
			folder := "examples/" + scenario.folder
			t.Cleanup(func() { a.try("delete", "-f", folder) })
			a.atoll(waiting("apply", "-f", folder)...)
			checkDelivered(t, scenario.values)
			if scenario.folder == "6-priorities" {
				checkLogLevelExplained(t, a.Command())
			}

			a.atoll("delete", "-f", folder)
			a.await("shop")
			checkDelivered(t, withoutOverrides)
		})
	}
}
