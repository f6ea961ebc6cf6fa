package clusternet

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

var abbreviations = strings.NewReplacer("ID", "clusters.clusternet.io/cluster-id", "NAME", "clusters.clusternet.io/cluster-name")

func parse(t *testing.T, text string) map[string]any {
	t.Helper()
	value, err := yamljson.Parse([]byte(abbreviations.Replace(text)))
	if err != nil {
		t.Fatal(err)
	}
	return value.(map[string]any)
}

func hubOf(t *testing.T, objects ...string) Hub {
	hub := Hub{}
	for _, text := range objects {
		object := &unstructured.Unstructured{Object: parse(t, text)}
		hub[object.GetKind()] = append(hub[object.GetKind()], object)
	}
	return hub
}

func cluster(name, namespace, id, year string) string {
	return `{kind: ManagedCluster, metadata: {name: ` + name + `, namespace: ` + namespace + `, creationTimestamp: "` + year + `-01-01T00:00:00Z",
  labels: {NAME: ` + name + `, ID: ` + id + `}}, spec: {clusterId: ` + id + `}}`
}

func TestSelectorsMatchTheSameClustersWithoutTheirIDs(t *testing.T) {
	for from, want := range map[string]string{
		`{matchLabels: {ID: e, tier: web}}`:                                   `{matchLabels: {NAME: east, tier: web}}`,
		`{matchLabels: {ID: e, NAME: west}}`:                                  `{matchLabels: {ID: e, NAME: west}}`,
		`{matchLabels: {ID: gone}}`:                                           `{matchLabels: {ID: gone}}`,
		`{matchExpressions: [{key: ID, operator: In, values: [w, gone, e]}]}`: `{matchExpressions: [{key: NAME, operator: In, values: [west, east]}]}`,
		`{matchExpressions: [{key: ID, operator: NotIn, values: [gone]}]}`:    `{matchExpressions: [{key: ID, operator: NotIn, values: [gone]}]}`,
		`{matchExpressions: [{key: ID, operator: Exists}]}`:                   `{matchExpressions: [{key: ID, operator: Exists}]}`,
	} {
		imported := Convert(hubOf(t, cluster("east", "a", "e", "2024"), cluster("west", "b", "w", "2024"),
			`{kind: Globalization, metadata: {name: g}, spec: {feed: {name: web}, clusterAffinity: `+from+`}}`), true)
		got, _, _ := unstructured.NestedMap(imported.Own[0].Object, "spec", "clusterAffinity")
		if diff := cmp.Diff(parse(t, want), got); diff != "" {
			t.Errorf("%s:\n%s", from, diff)
		}
		if warned := len(imported.Warnings) > 0; warned != strings.Contains(from, "gone") {
			t.Errorf("%s gives the warnings %q", from, imported.Warnings)
		}
	}
}

func TestTheNewerOfTwoClustersKeepsTheirName(t *testing.T) {
	imported := Convert(hubOf(t, cluster("east", "old", "o", "2023"), cluster("east", "new", "n", "2025"),
		`{kind: Localization, metadata: {name: a, namespace: old}, spec: {feed: {name: web}}}`,
		`{kind: Localization, metadata: {name: a, namespace: new}, spec: {feed: {name: web}}}`), true)
	older, newer := imported.Own[0].GetNamespace(), imported.Own[1].GetNamespace()
	if newer != "clusternet-east" || !strings.HasPrefix(older, "clusternet-east-") || len(imported.Warnings) != 1 {
		t.Errorf("the namespaces are %s and %s, and the warnings %q", older, newer, imported.Warnings)
	}
}

func TestOnlyWhatUsersStillWantIsKept(t *testing.T) {
	const going = `deletionTimestamp: "2025-01-01T00:00:00Z"`
	imported := Convert(hubOf(t, cluster("east", "a", "e", "2024"),
		`{kind: Subscription, metadata: {name: going, `+going+`}, spec: {feeds: [{kind: ConfigMap, name: going}]}}`,
		`{kind: Subscription, metadata: {name: stays}, spec: {}}`,
		`{kind: Manifest, metadata: {name: going, `+going+`}, template: {kind: ConfigMap, metadata: {name: going}}}`,
		`{kind: Manifest, metadata: {name: empty}}`,
		`{kind: Localization, metadata: {name: share, namespace: a, labels: {apps.clusternet.io/subs.uid: x}}, spec: {priority: 1000, feed: {name: web}}}`,
		`{kind: Localization, metadata: {name: urgent, namespace: a}, spec: {priority: 1000, feed: {name: web}}}`), false)
	var got []string
	for _, object := range slices.Concat(imported.Templates, imported.Own) {
		got = append(got, object.GetName())
		if _, adopts, _ := unstructured.NestedBool(object.Object, "spec", "adopt"); adopts {
			t.Errorf("%s adopts, unasked", object.GetName())
		}
	}
	if diff := cmp.Diff([]string{"stays", "urgent"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryObjectGetsAFileOfItsOwnInsideTheFolder(t *testing.T) {
	template := func(namespace, name string) string {
		return `{kind: Manifest, metadata: {name: m}, template: {kind: Role, metadata: {namespace: "` + namespace + `", name: "` + name + `"}}}`
	}
	files, err := Convert(hubOf(t, template("", "a:b"), template("", "A/B"), template("../..", "c")), true).Files()
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"apps/templates/_._../role-c.yaml", "apps/templates/role-a_b-2.yaml", "apps/templates/role-a_b.yaml"}
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(files))); diff != "" {
		t.Error(diff)
	}
}
