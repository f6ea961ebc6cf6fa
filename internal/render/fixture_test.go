package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/patch"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

const (
	deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop, labels: {app: web}},
  spec: {replicas: 3, template: {spec: {containers: [{name: web, image: "nginx:1", env: [{name: A, value: a}]}]}}}}`
	configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: conf, namespace: shop},
  data: {app.yaml: "# mine\ndb: {host: h0, port: 5432}\ncountry: NO\n"}}`
	// Its data is "password: hunter2\nport: 1\n".
	secret = `{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: shop},
  data: {app.yaml: cGFzc3dvcmQ6IGh1bnRlcjIKcG9ydDogMQo=}, stringData: {token: hunter2, broken: "{hunter2: [}"}}`
	widget     = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {id: 9007199254740993}}`
	containers = "/spec/template/spec/containers"
)

var east = fleet.Cluster{
	Name: "east", Namespace: "clusternet-east", ID: "id-1",
	Labels:      map[string]string{"example.com/region": "eu", "size": "5", "empty": ""},
	Annotations: map[string]string{"note": `a/b", "x": ${cluster.id}`},
}

func template(t rapid.TB, text string) *fleet.Template {
	t.Helper()
	object, err := yamljson.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := fleet.NewTemplate(object.(map[string]any), "")
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

type spec = appsapi.OverrideEntry

func jsonPatch(value string) spec { return spec{Type: appsapi.JSONPatchType, Value: value} }
func merge(value string) spec     { return spec{Type: appsapi.MergePatchType, Value: value} }
func image(value string) spec     { return spec{Type: appsapi.ImageType, Value: value} }
func replicas(value any) spec     { return merge(fmt.Sprintf("spec: {replicas: %v}", value)) }

func op(op, path, value string) spec {
	return jsonPatch(fmt.Sprintf("[{op: %s, path: %q, value: %s}]", op, path, cmp.Or(value, "null")))
}

func byKey(items string) spec {
	return spec{Type: appsapi.StrategicMergePatchType, Value: "spec: {template: {spec: {containers: " + items + "}}}"}
}

func inText(path, value string) spec {
	return spec{Type: appsapi.FieldMergePatchType, FieldPath: path, Value: value}
}

func optional(e spec) spec    { e.Optional = true; return e }
func substituted(e spec) spec { e.Substitute = true; return e }

func global(name string, priority int32, entries ...spec) fleet.Override {
	return fleet.Override{
		OverrideID: fleet.OverrideID{Kind: appsapi.KindGlobalization, Name: name},
		Spec:       appsapi.OverrideSpec{Priority: &priority, Feed: &appsapi.Feed{Kind: appsapi.AnyKind}, Overrides: entries},
	}
}

func local(name string, priority int32, entries ...spec) fleet.Override {
	o := global(name, priority, entries...)
	o.Kind, o.Namespace = appsapi.KindLocalization, east.Namespace
	return o
}

// peers returns Globalizations a, b, ... of one priority, with one entry each.
func peers(entries ...spec) []fleet.Override {
	var overrides []fleet.Override
	for i, e := range entries {
		overrides = append(overrides, global(string(rune('a'+i)), 500, e))
	}
	return overrides
}

func compile(overrides []fleet.Override) []*Override {
	var compiled []*Override
	for _, o := range overrides {
		compiled = append(compiled, Compile(o))
	}
	return compiled
}

func renderOne(t *testing.T, text string, overrides []fleet.Override) Result {
	t.Helper()
	return New([]*fleet.Template{template(t, cmp.Or(text, deployment))}, compile(overrides)).Render(east)
}

// valueAt returns a field's JSON, or "" if it is absent.
func valueAt(t rapid.TB, object any, path string) string {
	t.Helper()
	pointer, err := patch.ParsePointer(path)
	if err != nil {
		t.Fatal(err)
	}
	value, err := pointer.Get(object)
	if err != nil {
		return ""
	}
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// histories gives each field as "PATH WHO=VALUE WHO=VALUE", with containers' path shortened to C.
func histories(prefix string, fields []Field) []string {
	var lines []string
	for _, field := range fields {
		line := prefix + strings.Replace(field.Path, containers, "C", 1)
		if len(field.Embedded) > 0 {
			lines = append(lines, histories(line+"#", field.Embedded)...)
			continue
		}
		for _, write := range field.History {
			value := cmp.Or(string(write.Value), "removed")
			if write.Moved {
				value = "moved"
			}
			line += " " + cmp.Or(write.Name, write.Kind) + "=" + value
		}
		lines = append(lines, line)
	}
	return lines
}
