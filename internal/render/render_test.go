package render

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

func TestRenderedValues(t *testing.T) {
	annotate := func(value string) []fleet.Override {
		return peers(substituted(merge("metadata: {annotations: {k: '" + value + "'}}")))
	}
	const annotation = "/metadata/annotations/k"
	byLabel := global("b", 600, replicas(9))
	byLabel.Spec.Feed.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"added": "yes"}}
	elsewhere := local("a", 500, replicas(9))
	elsewhere.Namespace = "clusternet-west"

	for _, c := range []struct {
		name, template string
		overrides      []fleet.Override
		path, want     string
	}{
		{"higher priority wins, and 0 is lowest", "", []fleet.Override{global("a", 100, replicas(5)), global("b", 0, replicas(4))}, "/spec/replicas", "5"},
		{"any Localization beats any Globalization", "", []fleet.Override{local("a", 0, replicas(5)), global("b", 1000, replicas(4))}, "/spec/replicas", "5"},
		{"equal priorities go by name", "", []fleet.Override{global("b", 500, replicas(5)), global("a", 500, replicas(4))}, "/spec/replicas", "5"},
		{"entries go in list order", "", []fleet.Override{global("a", 500, replicas(4), replicas(5))}, "/spec/replicas", "5"},
		{"another cluster's Localization", "", []fleet.Override{elsewhere}, "/spec/replicas", "3"},
		{"feeds match the template, not a result", "", append(peers(merge("metadata: {labels: {added: 'yes'}}")), byLabel), "/spec/replicas", "3"},
		{"replace sets a field that is left out", "", peers(op("replace", "/spec/minReadySeconds", "5")), "/spec/minReadySeconds", "5"},
		{"replace makes that field's parents", "", peers(op("replace", "/spec/strategy/type", "Recreate")), "/spec/strategy", `{"type":"Recreate"}`},
		{"optional skips an entry whole", "", peers(optional(jsonPatch("[{op: replace, path: /spec/replicas, value: 9}, {op: remove, path: /spec/paused}]"))), "/spec/replicas", "3"},
		{"optional skips on a failed test", "", []fleet.Override{global("a", 500, replicas(4), optional(op("test", "/spec/replicas", "3")))}, "/spec/replicas", "4"},
		{"a later override repairs a wrong type", "", peers(replicas("many"), replicas(5)), "/spec/replicas", "5"},
		{"the version may change", widget, peers(merge("apiVersion: example.com/v2")), "/apiVersion", `"example.com/v2"`},
		{"large integers stay exact", widget, peers(merge("spec: {next: 9007199254740995}")), "/spec", `{"id":9007199254740993,"next":9007199254740995}`},
		{"Helm entries are not applied", "", peers(spec{Type: appsapi.HelmType, Value: "spec: {replicas: 9}"}), "/spec/replicas", "3"},
		{"env merges by name", "", peers(byKey("[{name: web, env: [{name: A, value: b}]}]")), containers, `[{"env":[{"name":"A","value":"b"}],"image":"nginx:1","name":"web"}]`},
		{"images of a CronJob's init containers", `{apiVersion: batch/v1, kind: CronJob, metadata: {name: c}, spec: {jobTemplate: {spec: {template: {spec: {initContainers: [{image: team/app}]}}}}}}`,
			peers(image("registry: m.example")), "/spec/jobTemplate/spec/template/spec/initContainers/0/image", `"m.example/team/app"`},
		{"Image passes over objects without pods", widget, peers(image("tag: v2")), "/spec", `{"id":9007199254740993}`},
		{"embedded text keeps the rest", configMap, peers(inText("/data/app.yaml", "db: {host: h1}")), "/data/app.yaml", `"# mine\ndb: {host: h1, port: 5432}\ncountry: NO\n"`},
		{"a Secret's data is decoded", secret, peers(inText("/data/app.yaml", "port: 2")), "/data/app.yaml", `"` + base64.StdEncoding.EncodeToString([]byte("password: hunter2\nport: 2\n")) + `"`},
		{"optional skips a missing fieldPath", configMap, peers(optional(inText("/data/other", "a: 1"))), "/data/other", ""},
		{"variables", "", annotate("${cluster.name} ${cluster.id} ${cluster.namespace} ${cluster.labels.example.com/region}"), annotation, `"east id-1 clusternet-east eu"`},
		{"variables are text", "", annotate("${cluster.labels.size}"), annotation, `"5"`},
		{"a value is neither parsed nor filled in again", "", annotate("${cluster.annotations.note}"), annotation, `"a/b\", \"x\": ${cluster.id}"`},
		{"defaults", "", annotate("${cluster.labels.no:-x:-y}|${cluster.labels.no:-}|${cluster.labels.size:-1}|${cluster.labels.empty:-z}|${cluster.labels.empty}"), annotation, `"x:-y||5|z|"`},
		{"escapes and strangers", "", annotate("$${cluster.name} ${HOME} $${HOME} ${cluster.size} $$"), annotation, `"${cluster.name} ${HOME} $${HOME} ${cluster.size} $$"`},
		{"nothing is filled in without the flag", "", peers(merge("metadata: {annotations: {k: '$${cluster.name}${cluster.id}'}}")), annotation, `"$${cluster.name}${cluster.id}"`},
		{"variables in keys", "", peers(substituted(merge("metadata: {labels: {'${cluster.name}': x}}"))), "/metadata/labels/east", `"x"`},
		{"a slash in a value stays in one step of a path", widget, peers(substituted(op("add", "/spec/${cluster.labels.no:-a/b}", "1"))), "/spec/a~1b", "1"},
		{"variables in an image", "", peers(substituted(image("registry: ${cluster.labels.example.com/region}.example"))), containers + "/0/image", `"eu.example/nginx:1"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := renderOne(t, c.template, c.overrides)
			if len(result.Failures) > 0 {
				t.Fatal(result.Failures)
			}
			if got := valueAt(t, result.Objects[0].Content, c.path); got != c.want {
				t.Errorf("%s is %s, want %s", c.path, got, c.want)
			}
		})
	}
}

func TestFailures(t *testing.T) {
	badSelector := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "k", Operator: "Is"}}}
	badAffinity, badFeed := global("a", 500, replicas(1)), global("a", 500, replicas(1))
	badAffinity.ClusterAffinity, badFeed.Spec.Feed.LabelSelector = badSelector, badSelector
	named := op("replace", "/spec/nope/x", "1")
	named.Name = "tune"
	megabytes := func(key string) spec { return merge("spec: {" + key + ": " + strings.Repeat("x", 2<<20) + "}") }

	for _, c := range []struct {
		name, template string
		overrides      []fleet.Override
		blamed, want   string
	}{
		{"missing path", "", peers(replicas(9), named), "b",
			`Globalization b: spec.overrides[0] "tune" on Deployment shop/web: operation 1 (replace /spec/nope/x): /spec/nope/x does not exist; the nearest path that exists is /spec`},
		{"remove of a field that is left out", "", peers(op("remove", "/spec/paused", "")), "a", "/spec/paused does not exist"},
		{"add without a parent", "", peers(op("add", "/spec/template/metadata/annotations/a", "b")), "a", "exists is /spec/template"},
		{"replace in a missing item", "", peers(op("replace", containers+"/5/image", "x")), "a", "a list of length 1"},
		{"replace in a missing list", "", peers(op("replace", "/spec/template/spec/initContainers/0/image", "x")), "a", "does not exist"},
		{"replace of a missing label", "", peers(op("replace", "/metadata/labels/x", "x")), "a", "does not exist"},
		{"replace in a custom kind", widget, peers(op("replace", "/spec/replicas", "1")), "a", "does not exist"},
		{"malformed value, though optional", "", peers(optional(jsonPatch(`[{"op": "replace", `))), "a", "value is not valid JSON or YAML"},
		{"empty value", "", peers(merge("# nothing")), "a", "value is empty"},
		{"JSON patch under the wrong type", "", peers(merge("[{op: remove, path: /spec}]")), "a", "a MergePatch must be a map, not a list"},
		{"rename", "", peers(merge("metadata: {name: other}")), "a", "may not change"},
		{"no namespace", "", peers(op("remove", "/metadata/namespace", "")), "a", "may not change"},
		{"other group", "", peers(merge("apiVersion: batch/v1")), "a", "may not change"},
		{"no object", "", peers(op("replace", "", "[]")), "a", "may not change"},
		{"wrong type from an override", "", peers(replicas(`"5"`), image("tag: v2")), "a", "on Deployment shop/web: /spec/replicas must be a whole number"},
		{"wrong type in the template", strings.Replace(deployment, "replicas: 3", `replicas: "5"`, 1), peers(image("tag: v2")), "", "template Deployment shop/web: /spec/replicas must be a whole number"},
		{"blame follows an item that shifts", "", peers(op("add", containers+"/0/tty", "1"), op("add", containers+"/0", "{name: first, tty: true}")), "a", containers + "/1/tty must be"},
		{"strategic merge of a custom kind", widget, peers(byKey("[]")), "a", "use MergePatch"},
		{"missing label, though optional", "", peers(optional(substituted(merge("a: ${cluster.labels.zone}")))), "a", `the cluster has no label "zone"`},
		{"unclosed variable", "", peers(substituted(merge("a: ${cluster.name"))), "a", "no closing brace"},
		{"keys that become one", widget, peers(substituted(merge("{east: 1, '${cluster.name}': 2}"))), "a", `both become "east"`},
		{"variable that makes a bad tag", "", peers(substituted(image("tag: ${cluster.annotations.note}"))), "a", "is not valid"},
		{"invalid clusterAffinity fails closed", "", []fleet.Override{badAffinity}, "a", "spec.clusterAffinity"},
		{"invalid labelSelector fails closed", "", []fleet.Override{badFeed}, "a", "spec.feed: labelSelector"},
		{"missing fieldPath", configMap, peers(inText("/data/other", "a: 1")), "a", "the nearest path that exists is /data"},
		{"fieldPath to a map", configMap, peers(inText("/data", "a: 1")), "a", "it is a map, not a string"},
		{"result too large", widget, peers(megabytes("a"), megabytes("b")), "b", "larger than the limit of 3 MiB"},
		{"test on a Secret", secret, peers(op("test", "/stringData/token", "hunter2x")), "a", "the test failed"},
		{"broken text in a Secret", secret, peers(inText("/stringData/broken", "a: 1")), "a", "cannot be edited"},
		{"data that is not base64", secret, peers(merge("data: {token: hunter2!}")), "a", "/data/token must be base64"},
		{"bad directive on a Secret", secret, peers(spec{Type: appsapi.StrategicMergePatchType, Value: "stringData: {$patch: x, token: hunter2}"}), "a", "not a valid strategic merge patch"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := renderOne(t, c.template, c.overrides)
			if len(result.Failures) != 1 || result.Objects != nil {
				t.Fatalf("got %d objects and failures %v, want one failure", len(result.Objects), result.Failures)
			}
			got := result.Failures[0]
			if got.Override.Name != c.blamed || !strings.Contains(got.Message, c.want) || strings.Contains(got.Message, "hunter2") {
				t.Errorf("got %+v, want %q from %q", got, c.want, c.blamed)
			}
		})
	}
}

func TestUnknownFieldsAreBlamed(t *testing.T) {
	result := renderOne(t, strings.Replace(deployment, "replicas: 3", "replica: 3", 1), peers(merge("spec: {pause: true}"), replicas(1)))
	var got []string
	for _, warning := range result.Warnings {
		before, _, _ := strings.Cut(warning.Message, " is not a field")
		got = append(got, warning.Override.Name+"|"+before)
	}
	want := []string{"a|Globalization a: spec.overrides[0] on Deployment shop/web: /spec/pause", "|template Deployment shop/web: /spec/replica"}
	if diff := cmp.Diff(want, got); diff != "" || len(result.Objects) != 1 {
		t.Errorf("%d objects; warnings (-want +got):\n%s", len(result.Objects), diff)
	}
}

func TestConflictsAndIneffectiveOverrides(t *testing.T) {
	for _, c := range []struct {
		name, template         string
		overrides              []fleet.Override
		conflicts, ineffective string
	}{
		{"different values", "", peers(replicas(4), replicas(5)), "a<b /spec/replicas", "a"},
		{"the same value", "", peers(replicas(4), replicas(4)), "", ""},
		{"all who disagree are told", "", peers(replicas(4), replicas(5), replicas(5)), "a<c /spec/replicas, a<b /spec/replicas", "a"},
		{"different priorities", "", []fleet.Override{global("a", 1, replicas(4)), global("b", 2, replicas(5))}, "", "a"},
		{"different kinds", "", []fleet.Override{global("a", 1, replicas(4)), local("b", 1, replicas(5))}, "", "a"},
		{"only an override's last word counts", "", []fleet.Override{global("a", 1, replicas(4), replicas(5)), global("b", 1, replicas(5))}, "", ""},
		{"different keys of a new map", "", peers(merge("metadata: {annotations: {x: a}}"), merge("metadata: {annotations: {z: b}}")), "", ""},
		{"a parent beats what is beneath", "", peers(merge("metadata: {annotations: {x: a}}"), op("add", "/metadata/annotations", "{z: b}")), "a<b /metadata/annotations/x", "a"},
		{"removed and set", "", peers(merge("spec: {paused: null}"), merge("spec: {paused: true}")), "a<b /spec/paused", "a"},
		{"two appends", "", peers(op("add", containers+"/-", "{name: x}"), op("add", containers+"/-", "{name: z}")), "", ""},
		{"two inserts at one index", "", peers(op("add", containers+"/1", "{name: x}"), op("add", containers+"/1", "{name: z}")), "", ""},
		{"whole lists of different lengths", widget, peers(merge("spec: {l: [1]}"), merge("spec: {l: [1, 2]}")), "a<b /spec/l", ""},
		{"one field across a shift", "", peers(op("replace", containers+"/0/image", "x"), byKey("[{name: side}]"), op("replace", containers+"/1/image", "z")), "a<c C/1/image", "a"},
		{"a merge key is no write", "", peers(byKey("[{name: web, image: x}]"), byKey("[{name: web, image: z}]")), "a<b C/0/image", "a"},
		{"different parts of an image", "", peers(image("registry: m.example"), image("tag: v2")), "", ""},
		{"one part of an image", "", peers(image("tag: v1"), image("tag: v2")), "a<b C/0/image/tag", "a"},
		{"different keys inside text", configMap, peers(inText("/data/app.yaml", "db: {host: x}"), inText("/data/app.yaml", "db: {port: 1}")), "", ""},
		{"one key inside text", configMap, peers(inText("/data/app.yaml", "db: {host: x}"), inText("/data/app.yaml", "db: {host: z}")), "a<b /data/app.yaml/db/host", "a"},
		{"whole text over a part", configMap, peers(inText("/data/app.yaml", "db: {host: x}"), merge("data: {app.yaml: ''}")), "a<b /data/app.yaml", "a"},
		{"a copy keeps a value alive", widget, []fleet.Override{global("a", 1, merge("spec: {x: 1}")), global("b", 2, jsonPatch("[{op: move, from: /spec/x, path: /spec/z}]"))}, "", ""},
		{"nothing to do", "", peers(image("{match: redis, tag: v2}"), optional(op("remove", "/nope", ""))), "", "a, b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := renderOne(t, c.template, c.overrides)
			var conflicts, ineffective []string
			for _, conflict := range result.Conflicts {
				conflicts = append(conflicts, fmt.Sprintf("%s<%s %s", conflict.Loser.Name, conflict.Winner.Name, strings.Replace(conflict.Path, containers, "C", 1)))
			}
			for _, id := range result.Ineffective {
				ineffective = append(ineffective, id.Name)
			}
			got := []string{strings.Join(conflicts, ", "), strings.Join(ineffective, ", ")}
			if want := []string{c.conflicts, c.ineffective}; !cmp.Equal(want, got) || len(result.Failures) > 0 {
				t.Errorf("got %q and failures %v, want %q", got, result.Failures, want)
			}
		})
	}
}

func TestClustersShareOnlyWhatIsAlike(t *testing.T) {
	bySize := peers(substituted(merge("metadata: {labels: {size: '${cluster.labels.size}'}}")))
	renderer := New([]*fleet.Template{template(t, deployment)}, compile(bySize))
	sized := func(name, size string) Result {
		return renderer.Render(fleet.Cluster{Name: name, Labels: map[string]string{"size": size}})
	}
	a, b, c := sized("a", "1"), sized("b", "1"), sized("c", "")
	if a.Objects[0] != b.Objects[0] {
		t.Error("equal inputs were rendered twice")
	}
	if got := valueAt(t, c.Objects[0].Content, "/metadata/labels/size"); got != `""` {
		t.Errorf("cluster c got size %s", got)
	}
	if unlabelled := renderer.Render(fleet.Cluster{Name: "d"}); len(unlabelled.Failures) != 1 {
		t.Errorf("a missing label gave %+v", unlabelled)
	}
}

// Descriptions store the digest. If it changed, an upgrade would make every cluster due.
func TestDigest(t *testing.T) {
	base := func() fleet.Override { return global("a", 500, substituted(merge("a: ${cluster.labels.size}"))) }
	const stored = "9d8f9acfd35284a84146483d97135709"
	for name, c := range map[string]struct {
		change func(*fleet.Override, *fleet.Cluster)
		same   bool
	}{
		"policy":           {func(o *fleet.Override, _ *fleet.Cluster) { o.Spec.OverridePolicy = appsapi.ApplyNow }, true},
		"affinity":         {func(o *fleet.Override, _ *fleet.Cluster) { o.ClusterAffinity = &metav1.LabelSelector{} }, true},
		"default priority": {func(o *fleet.Override, _ *fleet.Cluster) { o.Spec.Priority = nil }, true},
		"unused labels":    {func(_ *fleet.Override, c *fleet.Cluster) { c.Labels = map[string]string{"size": "5"} }, true},
		"used label":       {func(_ *fleet.Override, c *fleet.Cluster) { c.Labels = map[string]string{"size": "6"} }, false},
		"priority":         {func(o *fleet.Override, _ *fleet.Cluster) { *o.Spec.Priority = 0 }, false},
		"feed":             {func(o *fleet.Override, _ *fleet.Cluster) { o.Spec.Feed.Name = "web" }, false},
		"entry":            {func(o *fleet.Override, _ *fleet.Cluster) { o.Spec.Overrides[0].Optional = true }, false},
	} {
		override, cluster := base(), east
		c.change(&override, &cluster)
		if got := Compile(override).Applied(cluster).Digest; (got == stored) != c.same {
			t.Errorf("after a change of %s the digest is %s; it was %s", name, got, stored)
		}
	}
}
