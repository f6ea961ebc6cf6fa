package render

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

func explain(t rapid.TB, text string, overrides []fleet.Override) *Explanation {
	t.Helper()
	explained, err := Explain(template(t, text), compile(overrides), east)
	if err != nil {
		t.Fatal(err)
	}
	return explained
}

func TestHistories(t *testing.T) {
	for _, c := range []struct {
		name, template string
		overrides      []fleet.Override
		want           []string
	}{
		{"first write to last", deployment, peers(replicas(4), replicas(5)), []string{"/spec/replicas Template=3 a=4 b=5"}},
		{"a write of the same value counts", deployment, peers(byKey("[{name: web, image: 'nginx:1'}]")), []string{`C/0/image Template="nginx:1" a="nginx:1"`}},
		{"an insert shifts origins", deployment, peers(op("replace", containers+"/0/image", "x"), op("add", containers+"/0", "{name: first}")),
			[]string{`C/0/name b="first"`, `C/1/image Template="nginx:1" a="x"`}},
		{"a merge by key shifts origins", deployment, peers(byKey("[{name: web, env: [{name: A, value: b}]}]"), byKey("[{name: web, env: [{name: B}, {name: A, value: c}]}]")),
			[]string{`C/0/env/0/name b="B"`, `C/0/env/1/value Template="a" a="b" b="c"`}},
		{"a move keeps origins", deployment, peers(op("add", containers+"/-", "{name: side}"), jsonPatch("[{op: move, from: "+containers+"/1, path: "+containers+"/0}]")),
			[]string{"C/0 b=moved", `C/0/name a="side"`}},
		{"a parent beats what is beneath", deployment, peers(merge("metadata: {labels: {x: a, z: a}}"), op("replace", "/metadata/labels", "{z: b}")),
			[]string{`/metadata/labels/app Template="web" b=removed`, `/metadata/labels/x a="a" b=removed`, `/metadata/labels/z a="a" b="b"`}},
		{"a removed map is one field", deployment, peers(merge("metadata: {labels: {x: a}}"), merge("metadata: {labels: null}")),
			[]string{`/metadata/labels Template={"app":"web"} b=removed`, `/metadata/labels/x a="a" b=removed`}},
		{"null is a value", widget, peers(op("add", "/spec/x", "null")), []string{"/spec/x a=null"}},
		{"an image is one field", deployment, peers(image("registry: m.example"), image("tag: v2")),
			[]string{`C/0/image Template="nginx:1" a="m.example/nginx:1" b="m.example/nginx:v2"`}},
		{"inside text", configMap, peers(inText("/data/app.yaml", "db: {host: h1}"), inText("/data/app.yaml", "db: {host: h2, port: null}")),
			[]string{`/data/app.yaml#/db/host Template="h0" a="h1" b="h2"`, "/data/app.yaml#/db/port Template=5432 b=removed"}},
		{"inside text that an override wrote", configMap, peers(merge("data: {app.yaml: '{x: 1, z: 1}'}"), inText("/data/app.yaml", "x: 2")),
			[]string{"/data/app.yaml#/x a=1 b=2"}},
		{"a Secret", secret, peers(inText("/data/app.yaml", "password: hunter22"), merge("{stringData: null, metadata: {labels: {x: shown}}}")),
			[]string{`/data/app.yaml#/password Template="***" a="***"`, `/metadata/labels/x b="shown"`, `/stringData Template="***" b=removed`}},
	} {
		t.Run(c.name, func(t *testing.T) {
			fields := explain(t, c.template, c.overrides).Fields
			if diff := cmp.Diff(c.want, histories("", fields)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if text, _ := json.Marshal(fields); strings.Contains(string(text), "hunter2") || strings.Contains(string(text), "cGFzc3dvcmQ") {
				t.Errorf("a Secret's value is in %s", text)
			}
		})
	}
}

func TestSkipsAreExplained(t *testing.T) {
	skipped := explain(t, deployment, peers(optional(op("remove", "/spec/paused", "")))).Skipped
	if len(skipped) != 1 || skipped[0].Name != "a" || !strings.Contains(skipped[0].Reason, "/spec/paused does not exist") {
		t.Errorf("got %+v", skipped)
	}
}

func TestChangesTo(t *testing.T) {
	running := explain(t, deployment, peers(replicas(4), merge("metadata: {labels: {x: a, same: a}}")))
	next := explain(t, strings.Replace(deployment, "nginx:1", "nginx:2", 1), peers(merge("metadata: {labels: {app: other, same: a}}")))
	want := []string{`/metadata/labels/x Template=removed`, `/metadata/labels/app Template="web" a="other"`, "/spec/replicas Template=3", `C/0/image Template="nginx:2"`}
	if diff := cmp.Diff(want, histories("", running.ChangesTo(next))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func drawOverrides(t *rapid.T) []fleet.Override {
	entries := rapid.Custom(func(t *rapid.T) spec {
		n := rapid.IntRange(0, 2).Draw(t, "n")
		item := fmt.Sprintf("%s/%d", containers, rapid.IntRange(0, 2).Draw(t, "index"))
		return optional(rapid.SampledFrom([]spec{
			replicas(n),
			replicas("null"),
			merge(fmt.Sprintf("metadata: {labels: {l%d: x, app: null}}", n)),
			op("add", "/metadata/labels", fmt.Sprintf("{l%d: z}", n)),
			op("add", item, fmt.Sprintf("{name: c%d, image: i}", n)),
			op("replace", item+"/image", fmt.Sprintf("i%d", n)),
			op("remove", item, ""),
			jsonPatch(fmt.Sprintf("[{op: move, from: %s, path: %s/%d}]", item, containers, n)),
			byKey(fmt.Sprintf("[{name: c%d, image: s}, {name: web, env: [{name: E%[1]d, value: e}]}]", n)),
			image(fmt.Sprintf("tag: v%d", n)),
			substituted(merge("metadata: {labels: {l0: '${cluster.name}'}}")),
		}).Draw(t, "entry"))
	})
	var overrides []fleet.Override
	for i := range rapid.IntRange(1, 6).Draw(t, "overrides") {
		kind := global
		if rapid.Bool().Draw(t, "local") {
			kind = local
		}
		overrides = append(overrides, kind(fmt.Sprint("o", i), rapid.Int32Range(0, 1).Draw(t, "priority"), rapid.SliceOfN(entries, 1, 3).Draw(t, "entries")...))
	}
	return overrides
}

func TestInputOrderMakesNoDifference(t *testing.T) {
	testenv.SeedRapid()
	templates := []*fleet.Template{template(t, deployment)}
	rapid.Check(t, func(t *rapid.T) {
		overrides := drawOverrides(t)
		shuffled := rapid.Permutation(overrides).Draw(t, "shuffled")
		want, got := New(templates, compile(overrides)).Render(east), New(templates, compile(shuffled)).Render(east)
		if diff := cmp.Diff(want, got, cmp.Transformer("JSON", (*Object).JSON)); diff != "" || len(got.Objects) != 1 {
			t.Errorf("failures %v; (-ordered +shuffled):\n%s", got.Failures, diff)
		}
	})
}

func TestReplayingHistoryGivesTheRenderedValue(t *testing.T) {
	testenv.SeedRapid()
	original := template(t, deployment)
	rapid.Check(t, func(t *rapid.T) {
		overrides := drawOverrides(t)
		rendered := New([]*fleet.Template{original}, compile(overrides)).Render(east).Objects[0].Content
		for _, field := range explain(t, deployment, overrides).Fields {
			var replayed string
			for _, write := range field.History {
				replayed = string(write.Value)
			}
			// Another item may have taken a removed one's index.
			removedItem := replayed == "" && strings.HasPrefix(field.Path, containers)
			if got := valueAt(t, rendered, field.Path); replayed != string(field.Value) || replayed != got && !removedItem {
				t.Errorf("%s is %s, but its history gives %s and its value is %s", field.Path, got, replayed, field.Value)
			}
		}
		if after := valueAt(t, original.Object, ""); after != string(original.JSON) {
			t.Errorf("the template became %s", after)
		}
	})
}
