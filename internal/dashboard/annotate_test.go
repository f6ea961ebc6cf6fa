package dashboard

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

func objectOf(t *testing.T, text string, fields ...render.Field) Object {
	t.Helper()
	value, err := yamljson.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	ref, err := fleet.RefOf(value.(map[string]any))
	if err != nil {
		t.Fatal(err)
	}
	return Object{Ref: ref, Content: value.(map[string]any), Fields: fields}
}

// written takes pairs of an author and JSON. The author "" is the template, and the value "" a removal.
func written(path string, history ...string) render.Field {
	field := render.Field{Path: path}
	for i := 0; i < len(history); i += 2 {
		write := render.Write{Origin: render.Origin{Kind: appsapi.KindLocalization, Name: history[i]}}
		if history[i] == "" {
			write.Kind = render.KindTemplate
		}
		if history[i+1] != "" {
			write.Value = json.RawMessage(history[i+1])
		}
		field.Value, field.History = write.Value, append(field.History, write)
	}
	return field
}

// drawn lists the first of the objects, with each line's marks after it.
func drawn(t *testing.T, objects ...Object) string {
	t.Helper()
	l, err := annotate(&objects[0], newMasker(&objects[0], objects))
	if err != nil {
		t.Fatal(err)
	}
	words := func(marks []mark) (text string) {
		for _, m := range marks {
			text += fmt.Sprintf(" <%s %s", m.Steps[0].Verb, m.Steps[0].Name)
			for _, s := range m.Steps[1:] {
				text += fmt.Sprintf(", %s %s %s", s.Verb, s.Name, s.Value)
			}
			text += ">"
		}
		return text
	}
	text := "\n"
	for _, b := range l.Blocks {
		for _, line := range b.Lines {
			text += line + words(b.Marks) + "\n"
		}
	}
	for _, m := range l.Removed {
		text += m.Path + words([]mark{m}) + "\n"
	}
	return text
}

func TestEachLineHasTheInnermostOrigin(t *testing.T) {
	config := written("/spec/config", "", `"old"`, "tune", `"new"`)
	config.History[1].Partial, config.Embedded = true, []render.Field{written("/log/level", "", `"info"`, "tune", `"debug"`)}
	got := drawn(t, objectOf(t, `
apiVersion: example.com/v1
kind: Thing
metadata: {name: a, labels: {a/b: c}}
spec:
  config: "log:\n  level: debug\nport: 80\n"
  items: [{name: first}, {image: b, name: second, size: 2}]
  note: "one\u2028two"
  replicas: 7`,
		written("/metadata/labels/a~1b", "label", `"c"`), config,
		written("/spec/items/1", "sidecar", `{}`), written("/spec/items/1/name", "sidecar", `"x"`, "rename", `"second"`),
		written("/spec/paused", "", "true", "start", ""), written("/spec/replicas", "", "3", "us", "9007199254740993", "busy", "7")))
	want := `
apiVersion: example.com/v1
kind: Thing
metadata:
  labels:
    a/b: c <set by label>
  name: a
spec:
  config: |
    log:
      level: debug <set by tune, beats the template "info">
    port: 80
  items:
  - name: first
  - image: b <set by sidecar>
    name: second <set by rename, beats sidecar "x">
    size: 2 <set by sidecar>
  note: "one\u2028two"
  replicas: 7 <set by busy, beats us 9007199254740993, beats the template 3>
/spec/paused <removed by start, beats the template true>
`
	if difference := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); difference != "" {
		t.Error(difference)
	}
}

func TestSecretsAreMaskedInLinesAndOrigins(t *testing.T) {
	chart := objectOf(t, `
apiVersion: apps.clusternet.io/v1alpha1
kind: HelmChart
metadata: {name: db, namespace: shop}
values:
  auth: {rootPassword: hush-1, existingSecret: open-1}
  credentials: {user: hush-2, pin: 4242}
  dsn: hush-3
  env: [{name: API_TOKEN, value: "hush-4\"'"}, {name: MODE, value: open-2}]
  extra: [{apiVersion: v1, kind: Secret, stringData: {a: hush-5}}]`,
		written("/values/dsn", "a", `"hush-6"`, "b", `"hush-3"`), written("/values/env/0/value", "a", `"hush-7"`, "b", `"hush-4"`),
		written("/values/old", "a", `{"token": "hush-8", "host": "open-3"}`, "b", ""))
	secret := objectOf(t, `{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {url: ZGI6Ly9odXNoLTM=}}`) // db://hush-3
	settings := objectOf(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: open-1}, data: {a: "login=hush-1 open-2", b: '{"t": "hush-4\"''"}'}}`)
	chart.Chart, secret.Chart, settings.Chart = &chart.Ref, &chart.Ref, &chart.Ref

	for name, c := range map[string]struct {
		objects []Object
		open    int
	}{
		"Helm values":          {[]Object{chart, secret, settings}, 3},
		"copies of the values": {[]Object{settings, chart}, 2},
		"a Secret": {[]Object{objectOf(t, `
apiVersion: v1
kind: Secret
metadata: {name: open-1, annotations: {note: open-2, copy: '{"data": "hush-1"}', kubectl.kubernetes.io/last-applied-configuration: hush-2}}
data: {open-3: hush-3}
stringData: {b: hush-4, c: 4242}
misspelt: hush-5`, written("/data/gone", "", `"hush-6"`, "a", ""), written("/metadata/annotations/note", "", `"{hush-7}"`, "a", `"open-2"`))}, 3},
		"a Secret on its way to a nested hub": {[]Object{objectOf(t, `
apiVersion: apps.clusternet.io/v1alpha1
kind: Manifest
metadata: {name: open-1}
template: {apiVersion: v1, kind: Secret, metadata: {name: open-2}, data: {a: hush-1}}`, written("/template/data/a", "", `"hush-2"`, "a", `"hush-1"`))}, 2},
	} {
		got := drawn(t, c.objects...)
		if strings.Contains(got, "hush") || strings.Contains(got, "4242") || strings.Count(got, "open-") != c.open {
			t.Errorf("%s: want no hush, no 4242, and %d of open, got:%s", name, c.open, got)
		}
	}
}
