package patch

import (
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// decodePair also writes both again, since libraries differ on duplicate keys and on how a number is spelled.
func decodePair(t *testing.T, a, b []byte) (document, patch any, documentText, patchText []byte) {
	if utiljson.Unmarshal(a, &document) != nil || utiljson.Unmarshal(b, &patch) != nil || len(a)+len(b) > MaxDepth {
		t.Skip()
	}
	if _, isMap := document.(map[string]any); !isMap {
		t.Skip()
	}
	return document, patch, encode(t, document), encode(t, patch)
}

func checkUnchanged(t *testing.T, value any, text []byte) {
	t.Helper()
	if now := encode(t, value); string(now) != string(text) {
		t.Fatalf("the input %s became %s", text, now)
	}
}

// replay makes edits on a copy of their document, which must give the result that they came with.
func replay(document any, edits []Edit) any {
	d := newDraft(runtime.DeepCopyJSONValue(document))
	for _, edit := range edits {
		d.apply(edit)
	}
	return d.root
}

func FuzzJSONPatchAgreesWithLibrary(f *testing.F) {
	for _, operations := range []string{
		`[{"op":"add","path":"/l/-","value":{"x":1}},{"op":"copy","from":"/l","path":"/m/l"},{"op":"remove","path":"/m/l/0"}]`,
		`[{"op":"move","from":"/l/0","path":"/l/1"},{"op":"replace","path":"/m/a~1b","value":[]},{"op":"test","path":"/l/1","value":1}]`,
		`[{"op":"move","from":"/m","path":"/l/0"},{"op":"add","path":"/l/0/n","value":null}]`,
	} {
		f.Add([]byte(`{"l":[1,[2]],"m":{"a/b":"c"}}`), []byte(operations))
	}
	f.Fuzz(func(t *testing.T, a, b []byte) {
		document, operations, documentText, operationsText := decodePair(t, a, b)
		got, edits, err := applyJSON(document, operations)
		checkUnchanged(t, document, documentText)
		checkUnchanged(t, operations, operationsText)
		if err != nil {
			return
		}
		if again := replay(document, edits); !Equal(got, again) {
			t.Fatalf("got %s, but its edits give %s", encode(t, got), encode(t, again))
		}
		// The library departs from the RFC on empty keys and on the whole document.
		if text := string(operationsText); strings.Contains(text, `/"`) || strings.Contains(text, "//") || strings.Contains(text, `:""`) {
			return
		}
		theirs, err := jsonpatch.DecodePatch(operationsText)
		if err != nil {
			t.Fatal(err)
		}
		if want, err := theirs.Apply(documentText); err != nil || !Equal(decode(t, string(encode(t, got))), decode(t, string(want))) {
			t.Fatalf("got %s, want %s (error %v)", encode(t, got), want, err)
		}
	})
}

func FuzzMergeAgreesWithLibrary(f *testing.F) {
	f.Add([]byte(`{"m":{"x":1,"y":[2]},"n":null}`), []byte(`{"m":{"x":null,"y":{"z":null,"w":1.5}},"k":[1]}`))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		document, patch, documentText, patchText := decodePair(t, a, b)
		got, _ := Merge(document, patch)
		checkUnchanged(t, document, documentText)
		checkUnchanged(t, patch, patchText)
		if twice, _ := Merge(got, patch); !Equal(got, twice) {
			t.Fatalf("once gives %s, and twice %s", encode(t, got), encode(t, twice))
		}
		// The library drops nulls inside lists, which the RFC takes whole.
		if _, list, _ := strings.Cut(string(patchText), "["); strings.Contains(list, "null") || patchText[0] != '{' {
			return
		}
		if want, err := jsonpatch.MergePatch(documentText, patchText); err != nil || !Equal(decode(t, string(encode(t, got))), decode(t, string(want))) {
			t.Fatalf("got %s, want %s (error %v)", encode(t, got), want, err)
		}
	})
}
