package snapshot

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/equality"
)

const fuzzedItems = `- apiVersion: v1
  kind: Node
  metadata:
    name: n1
    labels:
      zone: "a"
  status:
    allocatable:
      cpu: 1500m
- apiVersion: v1
  kind: Pod
  metadata:
    name: web
  spec:
    nodeName: n1
    priority: 3
    containers:
    - name: app
      command:
      - sh
      resources:
        requests:
          memory: 1Gi
`

func FuzzSnapshotSurvivesChunksAndWriting(f *testing.F) {
	f.Add("apiVersion: v1\nitems:\n" + fuzzedItems + "kind: List\n")
	f.Add(`{"items":[{"metadata":{"name":"n\"}1"},"status":{"allocatable":{"cpu":2}}}],"kind":"NodeList"} [{"kind":"Pod","metadata":{"name":"a"},"spec":{"containers":[{"name":"c"}]}}]`)
	f.Add("kind: Node\nmetadata: {name: n1}\nstatus: {allocatable: {cpu: 1}}\n---\nkind: PriorityClass\nmetadata: {name: high}\nvalue: 7\n")
	f.Fuzz(func(t *testing.T, text string) {
		want, _, err := readAll(strings.NewReader(text))
		got, _, chunkedErr := readAll(iotest.OneByteReader(strings.NewReader(text)))
		if (err == nil) != (chunkedErr == nil) || err == nil && !equality.Semantic.DeepEqual(want, got) {
			t.Fatalf("whole: %v; byte by byte: %v\n%s", err, chunkedErr, cmp.Diff(want, got))
		}
		if err != nil {
			return
		}
		var forms [2]bytes.Buffer
		for i, w := range []*Writer{NewJSONWriter(&forms[0]), NewYAMLWriter(&forms[1])} {
			for _, object := range want {
				must(0, w.Write(object))
			}
			must(0, w.Close())
			if got, _, err := readAll(bytes.NewReader(forms[i].Bytes())); err != nil || !equality.Semantic.DeepEqual(want, got) {
				t.Fatalf("%s\nis read back otherwise (error %v):\n%s", &forms[i], err, cmp.Diff(want, got))
			}
		}
	})
}

func FuzzBlockReaderAgreesWithTheParser(f *testing.F) {
	f.Add(fuzzedItems)
	f.Fuzz(func(t *testing.T, items string) {
		piece := fragment{text: []byte(resumedList + items), line: 1, listKind: "List"}
		if entries, ok := new(decoder).decodeBlock(piece); ok {
			want, sound := objectsOf(new(decoder).decodeYAML(piece))
			if got, _ := objectsOf(entries); sound && !reflect.DeepEqual(want, got) {
				t.Fatalf("(-parser +short cut):\n%s", cmp.Diff(want, got))
			}
		}
	})
}
