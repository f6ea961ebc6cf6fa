package textedit

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// patchWith takes a JSON patch or a merge patch, written as YAML.
func patchWith(text string) func(any) (any, error) {
	asJSON := func(value any) []byte {
		return []byte((&editor{json: true}).bracketed(value, layout{colon: ":", comma: ","}))
	}
	return func(document any) (any, error) {
		patch, err := yamljson.Parse([]byte(text))
		if err != nil {
			return nil, err
		}
		var patched []byte
		if _, isList := patch.([]any); !isList {
			patched, err = jsonpatch.MergePatch(asJSON(document), asJSON(patch))
		} else if operations, decodeErr := jsonpatch.DecodePatch(asJSON(patch)); decodeErr != nil {
			err = decodeErr
		} else {
			patched, err = operations.Apply(asJSON(document))
		}
		if err != nil {
			return nil, err
		}
		return yamljson.Parse(patched)
	}
}

func TestEdit(t *testing.T) {
	const spelled = "# top\nz: 1\nid: 9007199254740993\nhuge: 123456789012345678901234567890\nport: %d  # web\ncountry: NO\nmode: 0755\nver: 1.10\non: .inf\n---\nport: 80\n{{ broken\n"
	const compact = `{"z":1.0,"id":9007199254740993,"port":%d,"u":"a<b&c\u00e9\ud83d\ude00"}`
	for name, c := range map[string]struct{ text, patch, want string }{
		"spelling, comments and later documents stay": {fmt.Sprintf(spelled, 80), "port: 81", fmt.Sprintf(spelled, 81)},
		"JSON stays as written":                       {fmt.Sprintf(compact, 80), "port: 81", fmt.Sprintf(compact, 81)},
		"no change":                                   {"a:   0x10", "a: 16", "a:   0x10"},
		"quotes stay":                                 {"a: 'x'\nb: \"x\"\nc: x\n", `{a: "it's", b: z, c: "NO"}`, "a: 'it''s'\nb: \"z\"\nc: \"NO\"\n"},
		"wide characters before the value":            {"{é世: 1, b: 2}", "b: 3", "{é世: 1, b: 3}"},
		"add a key":                                   {"b:\n    y: 1 # one\n\n# end\n", "b: {x: {k: [1]}}", "b:\n    y: 1 # one\n    x:\n      k:\n      - 1\n\n# end\n"},
		"remove a key":                                {"a: 1\n# about b\nb:\n  x: 1\nc: 3", "b: null", "a: 1\n# about b\nc: 3"},
		"remove the last line":                        {"a: 1\nb: 2", "b: null", "a: 1"},
		"remove the only key":                         {"a: # note\n  b: 1\nc: 2\n", "a: {b: null}", "a: {} # note\nc: 2\n"},
		"remove the key on the dash's line":           {"- a: 1\n  b: 2\n", "[{op: remove, path: /0/a}]", "- b: 2\n"},
		"fill an empty value":                         {"a:\nb: # none\n", "{a: 1, b: {c: 2}}", "a: 1\nb: # none\n  c: 2\n"},
		"scalar to lines":                             {"a: x # note\nb: 1\n", `a: "1\n2\n"`, "a: | # note\n  1\n  2\nb: 1\n"},
		"block scalar to word":                        {"a: >- # note\n  x\n  y\n\nb: 1\n", "a: z", "a: z # note\n\nb: 1\n"},
		"plain scalar on two lines":                   {"a: x\n  y\nb: 1\n", "a: z", "a: z\nb: 1\n"},
		"add after an unclosed block scalar":          {"a: |\n  x", "b: 1", "a: |-\n  x\nb: 1\n"},
		"add after kept blank lines":                  {"a: |+\n  x\n\n", "b: 1", "a: |+\n  x\n\nb: 1\n"},
		"new lines above an indented comment":         {"a: 1\n    # note\n", `a: "x\ny\n"`, "a: \"x\\ny\\n\"\n    # note\n"},
		"CRLF":                                        {"a: 1\r\nb:\r\n- x\r\n", "{a: {k: 1}, b: [x, z]}", "a:\r\n  k: 1\r\nb:\r\n- x\r\n- z\r\n"},
		"byte order mark and marker":                  {"\uFEFF--- # one\na: 1\n...\n", "b: 2", "\uFEFF--- # one\na: 1\nb: 2\n...\n"},
		"insert first in a list": {
			"l:\n  # about 1\n  - 0755 # one\n  - NO\n", "[{op: add, path: /l/0, value: x}]",
			"l:\n  - x\n  # about 1\n  - 0755 # one\n  - NO\n",
		},
		"insert beside a changed item": {
			"- name: a # first\n  v: 1.10\n  p: 1\n", "[{op: replace, path: /0/p, value: 2}, {op: add, path: /0, value: {name: b, p: 1}}]",
			"- name: b\n  p: 1\n- name: a # first\n  v: 1.10\n  p: 2\n",
		},
		"move an item":       {"- 1.10 # one\n- b\n- c\n", "[{op: move, from: /0, path: /-}]", "- b\n- c\n- 1.10 # one\n"},
		"flow list":          {"l: [ a, 010, c ] # note\n", "l: [8, c, 'x,y']", "l: [ 010, c, \"x,y\" ] # note\n"},
		"flow map":           {"m: {a: 1, b, c: }\n", "m: {a: null, b: 2, c: 3, d: [x]}", "m: {b: 2, c: 3, d: [x] }\n"},
		"flow with comments": {"l: [\n  a, # one\n  b, # two\n  c # three\n]\n", "l: [a, c, d]", "l: [\n  a, # one\n  c, # three\n  d\n]\n"},
		"pair in a list":     {"l: [a: NO, b]\n", "l: [{a: false}, c]", "l: [a: NO, c]\n"},
		"indented JSON": {
			"{\n\t\"b\": 1,\n\t\"a\": {},\n\t\"z\": 2\n}\n", "{z: null, a: {k: '<'}, c: [1]}",
			"{\n\t\"b\": 1,\n\t\"a\": {\n\t\t\"k\": \"<\"\n\t},\n\t\"c\": [\n\t\t1\n\t]\n}\n",
		},
		"compact JSON":            {`{"a":[1]}`, "{a: [0, 1], b: {c: x}}", `{"a":[0,1],"b":{"c":"x"}}`},
		"JSON lines":              {"{\"a\": 1}\n{\"a\": 1}\n", "a: 2", "{\"a\": 2}\n{\"a\": 1}\n"},
		"empty text":              {"", "a: 1", "a: 1\n"},
		"only a comment":          {"# note", "[{op: add, path: /a, value: 1}]", "# note\na: 1\n"},
		"tags stay":               {"a: !Ref x\nb: !m\n  c: 1\n", "b: {c: 2}", "a: !Ref x\nb: !m\n  c: 2\n"},
		"aliases stay":            {"a: &x {k: NO}\nb: *x\nc: 1\n", "c: 2", "a: &x {k: NO}\nb: *x\nc: 2\n"},
		"change an alias":         {"a: &x\n  k: 1\nb: *x\n", "b: {k: 2}", "a: &x\n  k: 1\nb:\n  k: 2\n"},
		"change an anchor":        {"a: &x 1\nb: *x\n", "a: 2", "a: &x 2\nb: 1\n"},
		"change anchor and alias": {"a: &x 1\nb: *x\n", "{a: 2, b: 2}", "a: &x 2\nb: *x\n"},
		"remove an anchor":        {"a: &x 1\nb: *x\n", "a: null", "b: 1\n"},
		"change an inherited key": {"a: &x {k: 1, c: NO}\nb:\n  <<: *x\n", "b: {k: 2}", "a: &x {k: 1, c: NO}\nb:\n  <<: *x\n  k: 2\n"},
		"change a merged anchor":  {"a: &x {k: 1, c: NO}\nb:\n  <<: *x\n", "a: {k: 2}", "a: &x {k: 2, c: NO}\nb:\n  <<: *x\n  k: 1\n"},
		"remove an inherited key": {"a: &x {k: 1, j: 2}\nb:\n  <<: *x\n", "b: {k: null}", "a: &x {k: 1, j: 2}\nb:\n  j: 2\n"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Edit(c.text, "", patchWith(c.patch))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestEditRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		text        string
		format      appsapi.FieldFormat
		patch, want string
	}{
		"broken text":             {"a: 1\nb: [\n", "", "a: 2", "the text cannot be read: line 2"},
		"duplicate keys":          {"a: 1\na: 2\n", "", "a: 3", `the key "a" appears twice`},
		"YAML given as JSON":      {"a: 1\n", appsapi.FieldFormatJSON, "a: 2", "set fieldFormat to YAML"},
		"another syntax":          {"port=80\nhost=x\n", "", "port: 81", "not a map or a list"},
		"a copy would respell NO": {"a: &x {c: NO, p: 1}\nb: *x\n", "", "b: {p: 2}", "would change how its value is spelled"},
		"so would ending a merge": {"a: &x {c: 1.10, p: 1}\nb: {<<: *x}\n", "", "b: {p: null}", "would change how its value is spelled"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := Edit(c.text, c.format, patchWith(c.patch)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %q, %v; want error %q", got, err, c.want)
			}
		})
	}
}

func TestEditReturnsThePatchsError(t *testing.T) {
	failure := errors.New("no such path")
	if _, err := Edit("a: 1", "", func(any) (any, error) { return nil, failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}

func TestEmptyTextTakesTheFormat(t *testing.T) {
	if got, err := Edit("", appsapi.FieldFormatJSON, patchWith("a: 1")); err != nil || got != "{\n  \"a\": 1\n}\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLongListsKeepTheirComments(t *testing.T) {
	var items strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&items, "- %d # item %d\n", i, i)
	}
	got, err := Edit(items.String(), "", patchWith("[{op: add, path: /0, value: a}, {op: add, path: /-, value: z}]"))
	if err != nil || got != "- a\n"+items.String()+"- z\n" {
		t.Errorf("got %.100q, %v", got, err)
	}
}

func TestAnAnchorOrTagEndsWhereTheParserEndsIt(t *testing.T) {
	for _, first := range []string{"a: &b:c", "a: &b?c", "a: !t,u c", "a: !t[u] c", "a: ! c", "a: ! &b 'c'", "a: &b ! 'c'", "a: [&b, c]"} {
		got, err := Edit(first+"\nd:\n  e\nf: 1\n", "", func(document any) (any, error) {
			return map[string]any{"a": document.(map[string]any)["a"], "d": "e", "f": "new"}, nil
		})
		if want := first + "\nd:\n  e\nf: new\n"; got != want || err != nil {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}
