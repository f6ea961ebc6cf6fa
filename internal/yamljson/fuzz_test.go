package yamljson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func addTexts(f *testing.F) {
	for _, text := range []string{
		"kind: Pod\nspec:\n  containers:\n  - image: a/b:1\n    args:\n      - - 0755\n        - NO\n    resources: {}\nstatus: []\n",
		"a: &x {k: 1.10, j: [~, 0x1F, 1_000]}\nb:\n  <<: *x\n  k: 'it''s'\n",
		"%YAML 1.1\n---\na: |+\n  one\n\nb: >-\n  two\n  three\n? c\n: !!str 1 # note\n...\n",
		`{"a": [1, -2.5e3, true, null, "\u00e9\n\ud83d\ude00"], "": {}}`,
		"a: !",
		"- \"a\\tb\"\r\n- 2024-01-02\r\n- !!binary aGk=\r\n",
	} {
		f.Add([]byte(text))
	}
}

// differsOnPurpose tells whether a tree has what the manual says is read otherwise than by kubectl, or what kubectl garbles.
func differsOnPurpose(node *yaml.Node) bool {
	if node.Style&yaml.TaggedStyle != 0 {
		return true
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			// Keys stay as written, and a map's own keys beat merged ones wherever << stands.
			if _, isString := ValueOf(child).(string); !isString || IsMergeKey(child) && i > 0 {
				return true
			}
		}
	}
	return slices.ContainsFunc(node.Content, differsOnPurpose)
}

// bareTag makes a scalar a string for kubectl. The YAML library leaves it out of the tree, so here it has no effect.
var bareTag = regexp.MustCompile(`!(<!>)?([\s,\]}\x{85}\x{2028}\x{2029}]|$)`)

// sameJSON takes 1.0 for 1, as a stored object does.
func sameJSON(a, b any) bool {
	stored := func(value any) (again any) {
		text, _ := json.Marshal(value)
		_ = utiljson.Unmarshal(text, &again)
		return again
	}
	return reflect.DeepEqual(stored(a), stored(b))
}

func FuzzParseAgreesWithKubectl(f *testing.F) {
	addTexts(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		if !utf8.Valid(text) {
			return
		}
		documents := slices.Collect(Documents(text))
		for _, document := range documents {
			for _, err := range document.Errors {
				if last := 1 + bytes.Count(text, []byte("\n")); err.Line < 1 || err.Line > last && !bytes.ContainsAny(text, "\r\u0085\u2028\u2029") {
					t.Fatalf("a text of %d lines has %v", last, err)
				}
			}
		}
		if len(documents) != 1 || len(documents[0].Errors) > 0 || differsOnPurpose(documents[0].Node) || bareTag.Match(text) {
			return
		}
		want, err := kubectlReads(documents[0].Text)
		if documents[0].JSON {
			err = utiljson.Unmarshal(documents[0].Text, &want)
		}
		if err == nil && !sameJSON(want, documents[0].Value) {
			t.Fatalf("got %#v, but kubectl reads %#v", documents[0].Value, want)
		}
	})
}

func FuzzShortCutAgreesWithTheFullParser(f *testing.F) {
	addTexts(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		if got := parseBlock(text); got != nil {
			if want, err := parseYAML(text); err != nil || outline(got) != outline(want) {
				t.Fatalf("the full parser does not read %s (error %v)", outline(got), err)
			}
		}
	})
}

func FuzzMarshalIsReadBack(f *testing.F) {
	f.Add([]byte(`{"a": [1, 1e21, 2.5, null, [], {"b": [[true]]}]}`), "plain")
	for _, word := range []string{"no", "0755", "1:30", "a: b", "two\nlines\n\n", " x\n", "<<", "\u0085", "- x", "2024-01-02"} {
		f.Add([]byte("{}"), word)
	}
	f.Fuzz(func(t *testing.T, text []byte, word string) {
		parsed, _ := Parse(text)
		if !utf8.Valid(text) || !utf8.ValidString(word) || len(text) > MaxDepth {
			return
		}
		value := object{word: []any{word, parsed, object{"key": word}}}
		written, err := Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		for reader, read := range map[string]func([]byte) (any, error){"Parse": Parse, "kubectl": kubectlReads} {
			if got, err := read(written); err != nil || !sameJSON(value, got) {
				t.Fatalf("%s reads %#v (error %v) from\n%s", reader, got, err, written)
			}
		}
	})
}
