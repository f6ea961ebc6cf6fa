package patch

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

func decode(t rapid.TB, text string) any {
	t.Helper()
	var value any
	if err := utiljson.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func encode(t rapid.TB, value any) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func applyJSON(document, operations any) (any, []Edit, error) {
	parsed, err := ParseJSON(operations)
	if err != nil {
		return nil, nil, err
	}
	return parsed.Apply(document, nil)
}

func TestJSONPatchConformance(t *testing.T) {
	for _, file := range []string{"tests.json", "spec_tests.json"} {
		text, err := os.ReadFile(testenv.Shared(t, "json-patch-tests/"+file))
		if err != nil {
			t.Fatal(err)
		}
		ran := 0
		for i, item := range decode(t, string(text)).([]any) {
			c := item.(map[string]any)
			if _, isCase := c["patch"]; !isCase || c["disabled"] == true {
				continue
			}
			ran++
			t.Run(fmt.Sprintf("%s/%d", file, i), func(t *testing.T) {
				document := runtime.DeepCopyJSONValue(c["doc"])
				got, edits, err := applyJSON(document, c["patch"])
				if (err != nil) != (c["error"] != nil) {
					t.Fatalf("got error %v, want %v", err, c["error"])
				}
				if want, stated := c["expected"]; stated && err == nil && !cmp.Equal(want, got) {
					t.Errorf("got %v, want %v", got, want)
				}
				if !cmp.Equal(c["doc"], document) {
					t.Errorf("the input became %v", document)
				}
				NewTrace(document).Record(0, edits)
			})
		}
		if ran == 0 {
			t.Errorf("%s has no cases", file)
		}
	}
}

func TestJSONPatchErrors(t *testing.T) {
	const document = `{"spec":{"replicas":3,"list":[1],"id":9007199254740993,"labels":{"a.io/b":"c"}}}`
	for _, c := range []struct {
		name, patch, want string
		is                error
	}{
		{"missing parent", `[{"op":"add","path":"/spec/nope/x","value":1}]`, "operation 1 (add /spec/nope/x): /spec/nope/x does not exist; the nearest path that exists is /spec", ErrMissing},
		{"index past the end", `[{"op":"remove","path":"/spec/list/5"}]`, "is /spec/list, a list of length 1", ErrMissing},
		{"beneath a scalar", `[{"op":"add","path":"/spec/replicas/x","value":1}]`, "is /spec/replicas, which is a number", ErrMissing},
		{"wrong case", `[{"op":"remove","path":"/spec/Replicas"}]`, "did you mean its key replicas?", ErrMissing},
		{"unescaped slash", `[{"op":"remove","path":"/spec/labels/a.io/b"}]`, "did you mean its key a.io~1b?", ErrMissing},
		{"neighbouring large integer", `[{"op":"test","path":"/spec/id","value":9007199254740992}]`, "is different", ErrTestFailed},
		{"large integer against a float", `[{"op":"test","path":"/spec/id","value":9007199254740992.0}]`, "is different", ErrTestFailed},
		{"quoted number", `[{"op":"test","path":"/spec/replicas","value":"3"}]`, "is a number, not a string", ErrTestFailed},
		{"dotted path", `[{"op":"remove","path":"spec.replicas"}]`, "starts with a slash", nil},
		{"lone operation", `{"op":"remove","path":"/spec"}`, "must be a list of operations, not a map", nil},
		{"move into itself", `[{"op":"move","from":"/spec","path":"/spec/x"}]`, "cannot be moved into itself", nil},
		{"too many operations", "[" + strings.Repeat(`{"op":"remove","path":"/a"},`, MaxOperations) + "{}]", "more than the limit of 10000", nil},
		{"doubling by copy", "[" + strings.Repeat(`{"op":"copy","from":"/spec","path":"/spec/list/-"},`, 60) + `{"op":"remove","path":"/spec"}]`, "more than the limit of 3 MiB", nil},
		{"deepening by copy", `[{"op":"add","path":"/a","value":` + strings.Repeat("[", 600) + strings.Repeat("]", 600) + `},{"op":"copy","from":"/a","path":"/a` + strings.Repeat("/0", 599) + `"}]`, "deeper than the limit of 1000", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, _, err := applyJSON(decode(t, document), decode(t, c.patch))
			if err == nil || !strings.Contains(err.Error(), c.want) || c.is != nil && !errors.Is(err, c.is) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestLongestPatchApplies(t *testing.T) {
	var operations []any
	for i := range MaxOperations {
		operations = append(operations, map[string]any{"op": "add", "path": fmt.Sprintf("/k%d", i), "value": int64(i)})
	}
	got, _, err := applyJSON(map[string]any{}, operations)
	if fields, _ := got.(map[string]any); err != nil || len(fields) != MaxOperations {
		t.Errorf("got %d keys and error %v", len(fields), err)
	}
}

func TestMerge(t *testing.T) {
	for _, c := range []struct{ name, document, patch, want string }{
		{"maps merge", `{"m":{"x":1,"y":2}}`, `{"m":{"y":3,"z":4}}`, `{"m":{"x":1,"y":3,"z":4}}`},
		{"null removes", `{"x":1,"y":2}`, `{"x":null,"absent":null}`, `{"y":2}`},
		{"a null in the document stays", `{"x":null}`, `{"y":1}`, `{"x":null,"y":1}`},
		{"lists are replaced whole", `{"l":[{"x":1},2]}`, `{"l":[{"y":null}]}`, `{"l":[{"y":null}]}`},
		{"a new map loses its nulls", `{}`, `{"m":{"n":{"x":null}}}`, `{"m":{"n":{}}}`},
		{"a map replaces a list", `{"l":[1]}`, `{"l":{"x":1,"y":null}}`, `{"l":{"x":1}}`},
		{"an empty map changes nothing", `{"m":{"x":1}}`, `{"m":{}}`, `{"m":{"x":1}}`},
		{"a scalar replaces the document", `{"x":1}`, `"text"`, `"text"`},
		{"null replaces the document", `{"x":1}`, `null`, `null`},
		{"large integers stay exact", `{"x":9007199254740993}`, `{"y":-9223372036854775807}`, `{"x":9007199254740993,"y":-9223372036854775807}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, _ := Merge(decode(t, c.document), decode(t, c.patch)); string(encode(t, got)) != c.want {
				t.Errorf("got %s, want %s", encode(t, got), c.want)
			}
		})
	}
}

var someKey = rapid.SampledFrom([]string{"a", "b", "c/~"})

func drawMap(t *rapid.T, depth int, nulls bool) map[string]any {
	fields := map[string]any{}
	for range rapid.IntRange(0, 3).Draw(t, "keys") {
		fields[someKey.Draw(t, "key")] = drawValue(t, depth-1, nulls)
	}
	return fields
}

func drawValue(t *rapid.T, depth int, nulls bool) any {
	switch shape := rapid.IntRange(0, 5).Draw(t, "shape"); {
	case shape <= 1 && depth > 0:
		return drawMap(t, depth, nulls)
	case shape <= 3 && depth > 0:
		items := []any{}
		for range rapid.IntRange(0, 3).Draw(t, "items") {
			items = append(items, drawValue(t, depth-1, false)) // the library drops nulls inside a list's maps, against the RFC
		}
		return items
	case shape == 4 && nulls:
		return nil
	}
	return rapid.Int64Range(0, 1000).Draw(t, "number")
}

func pathsOf(value any, path Pointer) []Pointer {
	paths := []Pointer{path}
	fields, _ := value.(map[string]any)
	for _, key := range sortedKeys(fields) {
		paths = append(paths, pathsOf(fields[key], path.Child(key))...)
	}
	items, _ := value.([]any)
	for i, item := range items {
		paths = append(paths, pathsOf(item, path.Item(i))...)
	}
	return paths
}

// drawOperations returns a patch that applies, and its result when applied one operation at a time.
func drawOperations(t *rapid.T, document any) (operations []any, result any) {
	operations = []any{}
	for range rapid.IntRange(1, 8).Draw(t, "operations") {
		paths := rapid.SampledFrom(pathsOf(document, nil))
		operation := map[string]any{
			"op":    rapid.SampledFrom([]string{"add", "remove", "replace", "move", "copy"}).Draw(t, "op"),
			"from":  paths.Draw(t, "from").String(),
			"path":  paths.Draw(t, "path").String() + rapid.SampledFrom([]string{"", "", "/a", "/-"}).Draw(t, "beyond"),
			"value": drawValue(t, 2, false),
		}
		if next, _, err := applyJSON(document, []any{operation}); err == nil && operation["path"] != "" && operation["from"] != "" {
			operations, document = append(operations, operation), next
		}
	}
	return operations, document
}

func TestMergeAgreesWithLibrary(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(t *rapid.T) {
		document, patch := drawMap(t, 3, true), drawMap(t, 3, true)
		want, err := jsonpatch.MergePatch(encode(t, document), encode(t, patch))
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := Merge(document, patch); !Equal(got, decode(t, string(want))) {
			t.Errorf("got %s, want %s", encode(t, got), want)
		}
	})
}

func TestJSONPatchAgreesWithLibraryAndChangesNoInput(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(t *rapid.T) {
		document := drawMap(t, 3, false)
		operations, stepwise := drawOperations(t, document)
		before := encode(t, []any{document, operations})
		got, _, err := applyJSON(document, operations)
		if after := encode(t, []any{document, operations}); err != nil || string(before) != string(after) {
			t.Fatalf("error %v; the inputs %s became %s", err, before, after)
		}
		theirs, err := jsonpatch.DecodePatch(encode(t, operations))
		if err != nil {
			t.Fatal(err)
		}
		want, err := theirs.Apply(encode(t, document))
		if err != nil || !Equal(got, decode(t, string(want))) || !Equal(got, stepwise) {
			t.Errorf("got %s, want %s (error %v) and %s", encode(t, got), want, err, encode(t, stepwise))
		}
	})
}

// Every leaf of the result must be accounted for: by the last write in its history, or by the original.
func TestTraceAccountsForEveryValue(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(t *rapid.T) {
		var document any = drawMap(t, 3, false)
		unclaimed := map[any]int{}
		for _, path := range pathsOf(document, nil) {
			if value, _ := path.Get(document); !isContainer(value) {
				unclaimed[value]++
			}
		}
		trace := NewTrace(document)
		for author := range rapid.IntRange(1, 5).Draw(t, "patches") {
			var edits []Edit
			if rapid.Bool().Draw(t, "merge") {
				document, edits = Merge(document, drawMap(t, 3, true))
			} else {
				operations, _ := drawOperations(t, document)
				document, edits, _ = applyJSON(document, operations)
			}
			trace.Record(author, edits)
		}

		written := map[string]bool{}
		for _, field := range trace.Fields(document) {
			last := field.Writes[len(field.Writes)-1]
			if last.Removed {
				continue
			}
			if got, err := field.Path.Get(document); err != nil || !Equal(got, last.Value) {
				t.Fatalf("%s is %v (error %v), but its history ends with %v", field.Path, got, err, last.Value)
			}
			if author, _ := trace.Author(field.Path); !last.Moved && (author != last.Author || !trace.Standing()[author]) {
				t.Fatalf("%s was written by %d; got author %d of %v", field.Path, last.Author, author, trace.Standing())
			}
			written[field.Path.String()] = !last.Moved
		}
		for _, path := range pathsOf(document, nil) {
			if value, _ := path.Get(document); !isContainer(value) && !written[path.String()] {
				if unclaimed[value]--; unclaimed[value] < 0 {
					t.Fatalf("nothing accounts for %v at %s", value, path)
				}
			}
		}
	})
}

func TestImage(t *testing.T) {
	for _, c := range []struct{ image, override, want string }{
		{"team/app", `{"registry":"m.example"}`, "m.example/team/app"},
		{"localhost:5000/app:v1", `{"registry":"m.example"}`, "m.example/app:v1"},
		{"localhost/app", `{"registry":"m.example/mirror"}`, "m.example/mirror/app"},
		{"r.example/app:v1@sha256:ab", `{"registry":"m.example"}`, "m.example/app:v1@sha256:ab"},
		{"r.example/app:v1@sha256:ab", `{"tag":"v2"}`, "r.example/app:v2"},
		{"r.example/app:v1@sha256:ab", `{"tag":"v1"}`, "r.example/app:v1@sha256:ab"},
		{"app:v1@sha256:ab", `{"tag":"v2","digest":"sha256:cd"}`, "app:v2@sha256:cd"},
		{"r.example/app:v1@sha256:ab", `{"registry":"","digest":""}`, "app:v1"},
		{"r.example:5000/app", `{"tag":"v2"}`, "r.example:5000/app:v2"},
		{"r.example/app:v1", `{"repository":"team/other"}`, "r.example/team/other:v1"},
		{"r.example/app:v1", `{"repository":"m.example/other"}`, "m.example/other:v1"},
		{"r.example/team/app:v1", `{"match":"*/app:v?","tag":"v2"}`, "r.example/team/app:v2"},
		{"nginx:1.14", `{"match":"nginx","tag":"v2"}`, "nginx:v2"},
		{"nginx-exporter:1", `{"match":"nginx","tag":"v2"}`, "nginx-exporter:1"},
		{"app", `{"tag":1.10}`, "tag must be a string, not a number; put it in quotes"},
		{"app", `{"tag":"app:v2"}`, `tag "app:v2" is not valid; write it like v1.2`},
		{"app", `{"repository":"app:v2"}`, `repository "app:v2" is not valid; write it like team/app`},
		{"app", `{"registry":"https://m.example"}`, `registry "https://m.example" is not valid; write it like registry.example:5000`},
		{"app", `{"newTag":"v2"}`, `key "newTag" is unknown; the keys are match, registry, repository, tag and digest`},
		{"app", `{"match":"app"}`, "sets none of registry, repository, tag and digest"},
		{"app", `{"match":"[","tag":"v2"}`, `match "[" must be a glob, such as */nginx:*`},
	} {
		t.Run(c.image+" "+c.override, func(t *testing.T) {
			image, err := ParseImage(decode(t, c.override))
			if err == nil {
				err = image.Check()
			}
			var got any = fmt.Sprint(err)
			if err == nil {
				pod, _ := image.Apply(decode(t, fmt.Sprintf(`{"containers":[{"image":%q}]}`, c.image)), nil)
				got, _ = Pointer{"containers", "0", "image"}.Get(pod)
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
