//go:build linux

package limits_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// The figures are spelled out, so that a limit cannot drift from the manual unnoticed.
const (
	mib = 1 << 20

	render   = "render --cluster east -f FILE"
	pressure = "pressure --snapshot FILE"
	plan     = "plan --snapshot FILE -f FILE"

	thing    = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n"
	jsonHead = `{"apiVersion":"example.com/v1","kind":"Thing","metadata":{"name":"a"},"spec":`
	node     = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n1"},"status":{"allocatable":{"cpu":"1","memory":"1Gi","pods":"9"}}}`
)

func brackets(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// patched is a template with a spec, and a JSON patch for it.
func patched(spec, operations string) func(*os.File) error {
	return text(thing + "spec: " + spec + `
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata: {name: g}
spec:
  feed: {apiVersion: example.com/v1, kind: Thing, name: a}
  overrides: [{type: JSONPatch, value: '[` + strings.TrimSuffix(operations, ",") + "]'}]\n")
}

// embedded is a FieldMergePatch of the YAML in a ConfigMap.
func embedded(yaml string) func(*os.File) error {
	return text(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: %q}}
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata: {name: g}
spec:
  feed: {apiVersion: v1, kind: ConfigMap, name: a}
  overrides: [{type: FieldMergePatch, fieldPath: /data/k, value: 'added: 1'}]
`, yaml))
}

func aliasBomb() string {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	return bomb
}

// aliased is a List of objects that each have 64 KiB through an alias.
func aliased(count int) func(*os.File) error {
	const head = "- {apiVersion: v1, kind: ConfigMap, metadata: {name: c"
	return repeated("apiVersion: v1\nkind: List\nitems:\n"+head+"}, data: {k: &a "+strings.Repeat("x", 64<<10)+"}}\n", head+"NUMBER}, data: {k: *a}}\n", count, "")
}

func staged(count int) func(*os.File) error {
	return repeated(thing+`---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata: {name: s}
spec:
  subscribers: [{clusterAffinity: {}}]
  feeds: [{kind: "*"}]
  rollout:
    stages:
`, "    - {name: sNUMBER, clusterAffinity: {}}\n", count, "")
}

func pods(count int) func(*os.File) error {
	return text(node + fmt.Sprintf(`
---
{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"a"},"spec":{"replicas":%d,"selector":{"matchLabels":{"a":"b"}},
"template":{"metadata":{"labels":{"a":"b"}},"spec":{"containers":[{"name":"c","image":"i"}]}}}}`, count))
}

func numbered(format string, count int) string {
	var all strings.Builder
	for i := range count {
		fmt.Fprintf(&all, format, i)
	}
	return all.String()
}

func TestLimits(t *testing.T) {
	const (
		add      = `{"op":"add","path":"/spec/k%d","value":1},`
		there    = `{"op":"copy","from":"/spec/a","path":"/spec/b"},`
		doubling = `{"op":"copy","from":"/spec","path":"/spec/k%d"},`
		bigNode  = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n1","uid":"u","annotations":{"a":"`
	)
	nearlyMiB := "{a: " + strings.Repeat("x", mib-1000) + "}"
	anchored := func(between int) func(*os.File) error {
		return repeated("apiVersion: v1\nitems:\n- kind: Node\n  metadata: {name: n1, labels: &l {a: b}}\n  status: {allocatable: {cpu: 1, memory: 1Gi}}\n",
			"- {apiVersion: v1, kind: ConfigMap, data: {k: "+strings.Repeat("x", 1000-len("- {apiVersion: v1, kind: ConfigMap, data: {k: }}\n"))+"}}\n", between/1000,
			"- kind: Node\n  metadata: {name: n2, labels: *l}\n  status: {allocatable: {cpu: 1, memory: 1Gi}}\nkind: List\n")
	}
	for _, tr := range []trial{
		{"input past 256 MiB", render, sparse(256*mib + 1), "limit of 256 MiB"},
		{"object within 3 MiB", render, repeated(thing+"spec: ", "x", 3*mib-200, "\n"), ""},
		{"object past 3 MiB", render, repeated(thing+"spec: ", "x", 3*mib, "\n"), "3 MiB"},
		{"object of many values within 3 MiB", render, repeated(jsonHead+"[", "1,", 3*mib/2-100, "1]}"), ""},
		{"object of many values far past 3 MiB, in JSON", render, repeated(jsonHead+"[", "1,", 20*mib, "1]}"), "3 MiB"},
		{"object of many values far past 3 MiB, in YAML", render, repeated(thing+"spec:\n", "- 1\n", 10*mib, ""), "3 MiB"},
		{"nesting of 1,000", render, text(jsonHead + brackets(999) + "}"), ""},
		{"nesting of 1,001", render, text(jsonHead + brackets(1000) + "}"), "limit of 1000"},
		{"nesting of a million, in JSON", render, text(jsonHead + brackets(mib) + "}"), "limit of 1000"},
		{"nesting of a million, in YAML's brackets", render, text(thing + "spec: " + brackets(mib)), "limit of 1000"},
		{"nesting of a million, in YAML's dashes", render, repeated(thing+"spec:\n", "- ", mib, "x\n"), "limit of 1000"},
		{"aliases within their allowance", render, aliased(70), ""},
		{"aliases past their allowance", render, aliased(80), "aliases expand"},
		{"aliases that double", render, text(thing + aliasBomb()), "aliases expand"},
		{"aliases as keys", render, repeated(thing+"a: &a "+strings.Repeat("x", mib)+"\nspec:\n", "- *a : 1\n", 10_000, ""), "aliases expand"},
		{"10,000 operations", render, patched("{}", numbered(add, 10_000)), ""},
		{"10,001 operations", render, patched("{}", numbered(add, 10_001)), "limit of 10000"},
		{"copies within 3 MiB", render, patched(nearlyMiB, strings.Repeat(there, 3)), ""},
		{"copies past 3 MiB", render, patched(nearlyMiB, strings.Repeat(there, 4)), "limit of 3 MiB"},
		{"copies that double", render, patched("{a: b}", numbered(doubling, 100)), "limit of 3 MiB"},
		{"result past 3 MiB", render, patched(nearlyMiB, numbered(`{"op":"copy","from":"/spec/a","path":"/spec/k%d"},`, 3)), "limit of 3 MiB"},
		{"embedded text of many lines", render, embedded(numbered("k%d: [1]\n", 60_000)), ""},
		{"embedded text of one line", render, embedded("{" + numbered("k%d: é, ", 60_000) + "z: 1}"), ""},
		{"embedded nesting of 1,000", render, embedded("a: " + brackets(999)), ""},
		{"embedded nesting of 1,001", render, embedded("a: " + brackets(1000)), "limit of 1000"},
		{"embedded aliases that double", render, embedded(aliasBomb()), "aliases expand"},
		{"20 stages", render, staged(20), ""},
		{"21 stages", render, staged(21), "at most 20"},
		{"snapshot past 4 GiB", pressure, sparse(4<<30 + 1), "limit of 4 GiB"},
		{"snapshot object within 16 MiB", pressure, repeated(bigNode, "x", 16*mib-200, `"}}}`), ""},
		{"snapshot object past 16 MiB", pressure, repeated(bigNode, "x", 16*mib, `"}}}`), "limit of 16 MiB"},
		{"snapshot nesting of a million", pressure, text(node[:len(node)-1] + `,"x":` + brackets(mib) + "}"), "limit of 1000"},
		{"snapshot aliases that double", pressure, text("kind: Node\n" + aliasBomb()), "aliases expand"},
		{"snapshot anchor within 8 MiB", pressure, anchored(8*mib - 4000), ""},
		{"snapshot anchor past 8 MiB", pressure, anchored(8*mib + 4000), "8 MiB"},
		{"plan past 100,000 pods", plan, pods(100_001), "limit of 100000"},
	} {
		t.Run(tr.name, tr.run)
	}
}

// BenchmarkLimits tries the limits that take long to reach. It needs 4 GiB of disk.
//
// Run it with: go test ./test/limits -run '^$' -bench . -benchtime 1x
func BenchmarkLimits(b *testing.B) {
	// filled pads an item to a size, with its number in it.
	filled := func(before, after string, size int) string {
		return before + strings.Repeat("x", size-len(before)-len(after)-1) + after
	}
	kindless := func(count int) func(*os.File) error {
		return repeated(`{"items":[`, filled(`{"metadata":{"name":"nNUMBER","uid":"u","annotations":{"a":"`, `"}}},`, mib), count, node+`],"kind":"NodeList"}`)
	}
	for _, tr := range []trial{
		{"input within 256 MiB", render, repeated("", filled("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: cNUMBER\ndata:\n  k: ", "\n", 4<<10), 256<<8, ""), ""},
		{"endless input", "render --cluster east -f /dev/zero", text(""), "limit of 256 MiB"},
		{"snapshot within 4 GiB", pressure, repeated(node, filled(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"cNUMBER"},"data":{"k":"`, `"}}`, mib), 4095, ""), ""},
		{"kindless items within 256 MiB", pressure, kindless(255), ""},
		{"kindless items past 256 MiB", pressure, kindless(257), "256 MiB"},
		{"plan of 100,000 pods", plan, pods(100_000), ""},
	} {
		b.Run(tr.name, func(b *testing.B) {
			for b.Loop() {
				cpu, peak := caps{memoryMiB: 3072, seconds: 120}.try(b, tr)
				b.ReportMetric(cpu.Seconds(), "cpu-s")
				b.ReportMetric(float64(peak), "peak-MiB")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
