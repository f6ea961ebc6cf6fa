package snapshot

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readAll(input io.Reader) (objects []runtime.Object, warnings []string, err error) {
	r := Reader{
		Visit: func(object runtime.Object) error { objects = append(objects, object); return nil },
		Warn:  func(message string) { warnings = append(warnings, message) },
	}
	if err = r.Read(context.Background(), input, "f"); err == nil {
		err = r.Finish()
	}
	return objects, warnings, err
}

func readText(t *testing.T, text string) []runtime.Object {
	t.Helper()
	objects, _, err := readAll(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func realPods(count int) (pods []any) {
	text := must(yaml.YAMLToJSON(must(os.ReadFile("testdata/pod.yaml"))))
	for i := range count {
		pods = append(pods, json.RawMessage(bytes.Replace(text, []byte("x7k2p"), fmt.Append(nil, i), 1)))
	}
	return pods
}

func list(kind string, items []any) map[string]any {
	return map[string]any{"apiVersion": "v1", "items": items, "kind": kind, "metadata": map[string]any{"resourceVersion": ""}}
}

func asJSON(value any) string { return string(must(json.MarshalIndent(value, "", "    "))) + "\n" }
func asYAML(value any) string { return string(must(yaml.Marshal(value))) }

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(io.WriteString(w, text))
	must(0, w.Close())
	return out.String()
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	// Enough for a YAML List to have a first, a middle and a last fragment.
	const count = 130
	pods := realPods(count)
	var kindless []any
	var documents, values string
	for _, pod := range pods {
		kindless = append(kindless, json.RawMessage(bytes.Replace(pod.(json.RawMessage), []byte(`"apiVersion":"v1","kind":"Pod",`), nil, 1)))
		documents, values = documents+"--- # a pod\n"+asYAML(pod), values+asJSON(pod)
	}
	inJSON := asJSON(list("List", pods))
	inYAML := asYAML(list("List", pods))
	windows := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	others := []any{
		map[string]any{"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "spec": 7},
		map[string]any{"apiVersion": "v1", "kind": "Service"},
	}
	want := readText(t, inJSON)
	if len(want) != count {
		t.Fatalf("read %d pods, want %d", len(want), count)
	}
	for name, text := range map[string]string{
		"YAML":                       inYAML,
		"indented items":             "kind: List\nitems:\n  " + strings.ReplaceAll(asYAML(pods), "\n", "\n  "),
		"compact JSON":               string(must(json.Marshal(list("List", pods)))),
		"a typed list":               `{"kind": "PodList", "apiVersion": "v1", "items": ` + asJSON(kindless) + "}",
		"a typed list, kind last":    asJSON(list("PodList", kindless)),
		"a typed list in YAML":       "kind: PodList\nitems:\n" + asYAML(kindless),
		"a typed YAML, kind last":    asYAML(list("PodList", kindless)),
		"whole numbers with a point": strings.ReplaceAll(inJSON, ": 300\n", ": 300.0\n"),
		"documents":                  documents + "...\n",
		"concatenated JSON":          values,
		"an array":                   asJSON(pods),
		"a YAML sequence":            asYAML(pods),
		"appended YAML lists":        asYAML(list("List", pods[:9])) + asYAML(list("List", []any{})) + asYAML(list("List", pods[9:])),
		"JSON, then YAML":            asJSON(list("List", pods[:9])) + "---\n" + asYAML(list("List", pods[9:])),
		"other kinds":                asJSON(list("List", slices.Concat(others, pods))),
		"gzip":                       zipped(inJSON),
		"two gzip members":           zipped(asJSON(pods[:9])) + zipped(asJSON(pods[9:])),
		"a mark and CRLF in JSON":    "\uFEFF" + windows(inJSON),
		"a mark and CRLF in YAML":    "\uFEFF" + windows(inYAML),
		"PowerShell's JSON":          must(utf16.String(windows(inJSON))),
		"PowerShell's YAML, gzipped": zipped(must(utf16.String(windows(inYAML)))),
	} {
		t.Run(name, func(t *testing.T) {
			if got := readText(t, text); !reflect.DeepEqual(want, got) {
				t.Errorf("(-want +got):\n%.2000s", cmp.Diff(want, got))
			}
		})
	}
}

func TestJSONMayArriveInAnyChunks(t *testing.T) {
	text := asJSON(list("List", realPods(2)))
	got, _, err := readAll(iotest.OneByteReader(strings.NewReader(text)))
	if diff := cmp.Diff(readText(t, text), got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

const node = "apiVersion: v1\nkind: Node\nmetadata: {name: n1}\nstatus: {capacity: {cpu: 4, memory: 8Gi}}\n"

func TestAListThatEndsEarlyIsAnError(t *testing.T) {
	items := []any{json.RawMessage(must(yaml.YAMLToJSON([]byte(node)))), map[string]any{"kind": "Pod", "metadata": map[string]any{"name": "a"}}}
	inJSON, inYAML := asJSON(list("List", items)), asYAML(list("List", items))
	for _, whole := range []string{strings.TrimSpace(inJSON), zipped(inJSON), strings.TrimSuffix(inYAML, "\nmetadata:\n  resourceVersion: \"\"\n")} {
		if got := readText(t, whole); len(got) != len(items) {
			t.Fatalf("read %d objects from %q", len(got), whole)
		}
		for size := 1; size < len(whole); size++ {
			if objects, _, err := readAll(strings.NewReader(whole[:size])); err == nil {
				t.Errorf("read %d objects from %q", len(objects), whole[:size])
			}
		}
	}
}

func TestErrors(t *testing.T) {
	pod := func(spec string) string { return node + "---\nkind: Pod\nmetadata: {name: a}\nspec:\n" + spec }
	inJSON, inYAML := asJSON(list("List", realPods(2))), asYAML(list("List", realPods(130)))
	// spoil changes the first old after a pod's name, and returns the text and the line.
	spoil := func(text, name, old, changed string) (string, int) {
		at := strings.Index(text, "6d4cf56db6-"+name)
		at += strings.Index(text[at:], old)
		return text[:at] + changed + text[at+len(old):], 1 + strings.Count(text[:at], "\n")
	}
	badJSON, jsonLine := spoil(inJSON, "1", "900m", "lots")
	badYAML, yamlLine := spoil(inYAML, "70", "900m", "lots")
	noQuote, quoteLine := spoil(inJSON, "1", `"/app/server"`, `"/app/server`)
	noDash, dashLine := spoil(inYAML, "70", "- apiVersion: v1", "  apiVersion: v1")
	for name, tc := range map[string]struct{ text, want string }{
		"a quantity in JSON":      {badJSON, fmt.Sprintf("f:%d: item 2: Pod shop/web-6d4cf56db6-1: spec.containers[0].resources.requests.cpu ", jsonLine)},
		"a quantity in long YAML": {badYAML, fmt.Sprintf("f:%d: Pod shop/web-6d4cf56db6-70: spec.containers[0].resources.requests.cpu ", yamlLine)},
		"a lost quote":            {noQuote, fmt.Sprintf("f:%d: item 2: invalid JSON", quoteLine)},
		"a lost dash":             {noDash, fmt.Sprintf(`f:%d: the key "apiVersion" appears twice`, dashLine)},
		"a negative quantity":     {pod("  overhead: {cpu: -1}"), "f:9: Pod a: spec.overhead.cpu must not be negative"},
		"a vast exponent":         {pod("  overhead: {cpu: '1e-999999999'}"), "spec.overhead.cpu is out of range"},
		"a misspelt field":        {pod("  nodename: n1"), `f:9: Pod a: spec.nodename is not a field`},
		"a misspelt keyword":      {pod("  tolerations: [{effect: noschedule}]"), `f:9: Pod a: spec.tolerations[0].effect cannot be "noschedule"; did you mean "NoSchedule"?`},
		"a kind that v1 lacks":    {"{apiVersion: v1, kind: Ｎｏｄｅ}", "is unknown"},
		"a number for a string":   {pod("  nodeSelector: {rack: 1}"), "f:9: Pod a: spec.nodeSelector.rack must be a string"},
		"an unknown class":        {pod("  priorityClassName: gold"), `f:6: Pod default/a: spec.priorityClassName: there is no PriorityClass "gold"`},
		"a misspelt kind":         {"kind: node\nmetadata: {name: a}", `f:1: the kind "node" is unknown; did you mean "Node"?`},
		"no kind":                 {"kind: List\nitems:\n- metadata: {name: a}", "f:3: the object has no kind"},
		"no kind, kind last":      {"items:\n- metadata: {name: a}\nkind: List", "f:2: the object has no kind"},
		"no name":                 {"kind: Pod\nspec: {}", "f:1: Pod: metadata.name is missing"},
		"a node of no size":       {"kind: Node\nmetadata: {name: a}", "Node a: status.allocatable is missing"},
		"one page":                {`{"kind":"PodList","metadata":{"continue":"x"},"items":[]}`, "only one page"},
		"a refusal":               {`{"kind":"Status","status":"Failure","message":"pods is forbidden"}`, "pods is forbidden"},
		"a nested List":           {`[{"kind":"List","items":[]}]`, "f:1: item 1: a List is inside another"},
		"misspelt items":          {"kind: List\nitem: []", `no field "item"`},
		"a comment in JSON":       {"// taken today\n" + inJSON, "do not start a comment"},
		"a table":                 {"NAME   STATUS\nn1     Ready\n", "f:1: this is not a Kubernetes object"},
		"not text":                {"k8s\x00\x01", "f: a NUL byte"},
		"deep nesting":            {`{"kind":"Pod","x":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + "}", "nesting is deeper"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, _, err := readAll(strings.NewReader(tc.text)); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(buffer []byte) (int, error) {
	n := copy(buffer, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestLimits(t *testing.T) {
	huge := must(os.Create(filepath.Join(t.TempDir(), "huge")))
	defer huge.Close() //nolint:errcheck // it has no content
	must(0, huge.Truncate(MaxBytes+1))
	if _, _, err := readAll(huge); !errors.Is(err, errTooLarge) {
		t.Errorf("a long file gives %v", err)
	}
	if _, err := io.ReadAll(&guard{ctx: t.Context(), in: &endless{text: "x"}, left: 9}); !errors.Is(err, errTooLarge) {
		t.Errorf("a long stream gives %v", err)
	}
	for start, rest := range map[string]string{`{"items":[{"a":"`: "x", "items:\n- a: ": "x", "items:\n- a:\n": "  - some more of a list that has no end\n"} {
		_, _, err := readAll(io.MultiReader(strings.NewReader(start), &endless{text: strings.Repeat(rest, 1000)}))
		if err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") {
			t.Errorf("%q gives %v", start, err)
		}
	}
}

func TestObjectsComeBeforeTheListEnds(t *testing.T) {
	pod := realPods(1)[0]
	for start, item := range map[string]string{`{"items":[`: asJSON(pod) + ",", "items:\n": asYAML([]any{pod})} {
		enough := errors.New("enough")
		if err := Read(io.MultiReader(strings.NewReader(start), &endless{text: item}), "f", func(runtime.Object) error { return enough }); !errors.Is(err, enough) {
			t.Errorf("%q gives %v", start, err)
		}
	}
}

func TestHandWritten(t *testing.T) {
	objects, warnings, err := readAll(strings.NewReader(node + `---
kind: List
items:
- kind: Pod
  metadata: {name: a}
  spec: {nodeName: n1, priorityClassName: gold, containers: &big [{name: c, resources: {limits: {cpu: 2}}}]}
- {kind: Pod, metadata: {name: b}, spec: {nodeName: n2, containers: *big}}
- {kind: Pod, metadata: {name: a, namespace: default}, spec: {priority: 1}}
- {kind: Pod, metadata: {name: older, uid: u}, spec: {fieldOfTheFuture: true}}
- {kind: PriorityClass, metadata: {name: gold}, value: 9}
- {kind: PriorityClass, metadata: {name: usual}, value: 5, globalDefault: true}
- {kind: PodDisruptionBudget, metadata: {name: p}, spec: {minAvailable: 1}}
`))
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, object := range objects {
		switch object := object.(type) {
		case *corev1.Node:
			got[object.Name] = fmt.Sprint(object.Status.Allocatable.Cpu(), object.Status.Allocatable.Pods())
		case *corev1.Pod:
			facts := fmt.Sprint(object.Namespace, " ", ptr.Deref(object.Spec.Priority, 0))
			for _, container := range object.Spec.Containers {
				facts += fmt.Sprint(" ", container.Resources.Requests.Cpu(), " ", object.Status.Phase)
			}
			got[object.Name] = facts
		}
	}
	if diff := cmp.Diff(map[string]string{"n1": "4 110", "a": "default 9 2 Running", "b": "default 5 2 Running", "older": "default 0"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]string{
		"f:12: Pod default/a appears twice, and only the first counts",
		"f:16: PodDisruptionBudget default/p: status.disruptionsAllowed is missing, so the budget allows no disruption; the scheduler does not work it out from the spec",
		`Pod default/b is bound to the node "n2", which is not in the snapshot`,
	}, warnings); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWriterKeepsWhatIsNeededAndNoSecret(t *testing.T) {
	var full corev1.Pod
	must(0, yaml.UnmarshalStrict(must(os.ReadFile("testdata/pod.yaml")), &full))
	metrics := readText(t, `{"kind":"PodMetricsList","apiVersion":"metrics.k8s.io/v1beta1","items":[
		{"metadata":{"name":"a","namespace":"b"},"window":"15s","containers":[{"name":"c","usage":{"cpu":"1234567n","memory":"9Ki"}}]}]}`)[0]
	for name, newWriter := range map[string]func(io.Writer) *Writer{"JSON": NewJSONWriter, "YAML": NewYAMLWriter} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			w := newWriter(&out)
			if err := errors.Join(w.Write(&full), w.Write(metrics.DeepCopyObject()), w.Close()); err != nil {
				t.Fatal(err)
			}
			if strings.Contains(out.String(), "hunter2") {
				t.Errorf("a secret is in:\n%s", &out)
			}
			objects := readText(t, out.String())
			pod := objects[0].(*corev1.Pod)
			essentials := func(p *corev1.Pod) []any {
				return []any{
					p.Labels, p.Annotations[corev1.PodDeletionCost], metav1.GetControllerOf(p).Name, p.Spec.Tolerations, p.Spec.Volumes[0].CSI != nil,
					p.Spec.Containers[0].Image, p.Spec.Containers[0].Resources, p.Spec.InitContainers[0].RestartPolicy,
					p.Status.StartTime, p.Status.ContainerStatuses[0].Resources,
				}
			}
			if diff := cmp.Diff(essentials(&full), essentials(pod)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if usage := objects[1].(*PodMetrics).Containers[0].Usage; usage.Cpu().String() != "1234567n" || usage.Memory().String() != "9Ki" {
				t.Errorf("the usage is %v", usage)
			}
		})
	}
}

func TestAllowListsNameRealFields(t *testing.T) {
	var check func(path string, kept keep, s *shape)
	check = func(path string, kept keep, s *shape) {
		for name, inner := range kept {
			if field := s.fields[name]; field != nil {
				check(path+"."+name, inner, field)
			} else if name != otherFields {
				t.Errorf("%s has no field %s", path, name)
			}
		}
	}
	for name, kept := range map[string]keep{
		"Node": nodeFields, "Pod": podFields, "PriorityClass": classFields, "PodDisruptionBudget": budgetFields, "PodMetrics": metricsFields,
	} {
		check(name, kept, kindOf("", name).shape())
	}
}
