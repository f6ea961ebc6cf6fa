package yamljson

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

type object = map[string]any

func kubectlReads(text []byte) (value any, err error) {
	if text, err = yaml.YAMLToJSON(text); err == nil {
		err = utiljson.Unmarshal(text, &value)
	}
	return value, err
}

func TestScalarsAreReadAsByKubectl(t *testing.T) {
	for text := range strings.FieldsSeq(`NO y on Off ~ null 0755 0o17 08 0x1F 0b11 1_000 +1 -0 1.10 1.0 1e3 1e-7 .5 5. 1e999 1:30 2024-01-02 2024-01-02T03:04:05Z
		9007199254740993 -9223372036854775808 18446744073709551615 123456789012345678901234567890 1.2.3 0x "NO" '1' +.x 12e4567 Inf NaN`) {
		document := []byte("a: " + text)
		want, _ := kubectlReads(document)
		if got, err := Parse(document); err != nil || !cmp.Equal(want, got) {
			t.Errorf("%s: got %#v, %v; want %#v", text, got, err, want)
		}
	}
}

func TestParse(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want any
	}{
		"empty":                  {"# nothing\n---\n", nil},
		"keys stay as written":   {"{y: 1, 1.10: 2}", object{"y": int64(1), "1.10": int64(2)}},
		"tags":                   {"[!!str 1, !!int '2', !!binary aGk=, !Ref 3]", []any{"1", int64(2), "hi", "3"}},
		"own keys beat merged":   {"- &a {k: a, j: a}\n- {k: b, <<: *a}", []any{object{"k": "a", "j": "a"}, object{"k": "b", "j": "a"}}},
		"JSON that is not YAML":  {"\t{\"" + strings.Repeat("k", 2000) + `":"\ud83d\ude00\/"}`, object{strings.Repeat("k", 2000): "😀/"}},
		"JSON with a comment":    {`{"a": true} # note`, object{"a": true}},
		"directive and markers":  {"%YAML 1.2\n---\na: b\n...\n", object{"a": "b"}},
		"marker inside a string": {"a: |\n  ---\n", object{"a": "---\n"}},
		"nesting at the limit":   {strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth), nested(MaxDepth)},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := Parse([]byte(c.text)); err != nil || !reflect.DeepEqual(c.want, got) {
				t.Errorf("got %#v, %v", got, err)
			}
		})
	}
}

func nested(depth int) any {
	if depth == 1 {
		return []any{}
	}
	return []any{nested(depth - 1)}
}

func TestParseRefuses(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 20 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for name, c := range map[string]struct{ text, want string }{
		"duplicate key":           {"a: 1\nb: 2\na: 3", `line 3: the key "a" appears twice`},
		"duplicate JSON key":      {"{\"a\": 1,\n\"a\": 2}", `line 2: the key "a" appears twice`},
		"two documents":           {"a: 1\n---\nb: 2", "line 3: a second document"},
		"indentation far down":    {"a:\n  b: 1\n  c:\n    d: 1\n    e: 1\n   f: 1\n  g: 1\n", "line 6: invalid YAML"},
		"missing JSON comma":      {"{\n\"a\": 1\n\"b\": 2\n}", "line 3: invalid JSON"},
		"second JSON value":       {"{\"a\": 1}\n{\"a\": 1}\n{\"a\" 1}", "line 3: invalid JSON"},
		"JSON cut short":          {"{\n\"a\": [1,\n", "line 2: the JSON ends before"},
		"comment in JSON":         {"{\n\t// note\n\t\"a\": 1\n}", "line 2: // and /* do not start a comment"},
		"tab":                     {"a: |\n  x\n  \tfine\nb:\n\tc: 1", "line 5: a tab"},
		"non-breaking indent":     {"a:\n\u00a0\u00a0b: 1", "line 2: a non-breaking"},
		"full-width colon":        {"a: 1\nb：2\nc: 3", "line 2: a full-width colon"},
		"template as a value":     {"a: {{ .Values.a }}", "line 1: this looks like an unrendered template"},
		"template on its line":    {"{{- if .Values.a }}\na: 1\n", "line 1: this looks like an unrendered template"},
		"merge conflict":          {"a: 1\n<<<<<<< HEAD\nb: 2\n", "line 2: a merge conflict"},
		"an alias is not quoted":  {"password: *hunter2", "line 1: invalid YAML: an alias names no anchor"},
		"alias expansion":         {bomb, "aliases expand to more than"},
		"anchor contains itself":  {"&a [*a]", "an anchor contains itself"},
		"map merges itself":       {"&a {<<: *a}", "an anchor contains itself"},
		"nesting over the limit":  {strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1), "limit of 1000 levels"},
		"nesting far over it too": {strings.Repeat("[", 1<<20), "limit of 1000 levels"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Parse([]byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestMarshalLayout(t *testing.T) {
	got, err := Marshal(object{
		"b": []any{object{"k": []any{[]any{int64(1), 2.5}}, "j": object{}}},
		"a": object{"text": "x\n\ny\n", "size": "128Mi", "version": "1.10", "arg": "--port=80", "typed": []string{"on"}},
	})
	want := `a:
  arg: --port=80
  size: 128Mi
  text: |
    x

    y
  typed:
  - "on"
  version: "1.10"
b:
- j: {}
  k:
  - - 1
    - 2.5
`
	if diff := cmp.Diff(want, string(got)); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func anyValue(depth int) *rapid.Generator[any] {
	pieces := rapid.SampledFrom(strings.Split("a|y|null|0|1|0x|0b|e|_|.|-|+|---|...|:|#| |\n|\t|\r|'|\"|\\|<<|=|~|?|[|{|,|%|&|*|!|>|.inf|2001-02-03|\u0085|\u00a0|\u2028|\ufeff|\x7f|😀", "|"))
	text := rapid.OneOf(
		rapid.Map(rapid.SliceOfN(pieces, 0, 5), func(parts []string) string { return strings.Join(parts, "") }),
		rapid.String(), rapid.Just(strings.Repeat("long", 300)),
	)
	choices := []*rapid.Generator[any]{
		text.AsAny(), rapid.Int64().AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil),
		rapid.Float64().Filter(func(f float64) bool { return f != math.Trunc(f) || math.Abs(f) > 1e19 }).AsAny(),
	}
	if depth > 0 {
		inner := anyValue(depth - 1)
		choices = append([]*rapid.Generator[any]{rapid.MapOfN(text, inner, 0, 4).AsAny(), rapid.SliceOfN(inner, 0, 4).AsAny()}, choices...)
	}
	return rapid.OneOf(choices...)
}

func TestMarshalIsReadBack(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(t *rapid.T) {
		want := anyValue(3).Draw(t, "value")
		text, err := Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		for reader, read := range map[string]func([]byte) (any, error){"Parse": Parse, "kubectl": kubectlReads} {
			if got, err := read(text); err != nil || !cmp.Equal(want, got) {
				t.Fatalf("%s reads %q as %#v, %v", reader, text, got, err)
			}
		}
	})
}

func TestCacheWritesWhatMarshalDoes(t *testing.T) {
	shared, cache := map[string]any{"text": "a\nb\n", "list": []any{int64(1)}}, Cache{}
	for _, value := range []map[string]any{{"spec": shared}, {"data": shared, "spec": map[string]any{"deeper": shared}}} {
		want, _ := Marshal(value)
		if got, err := cache.Append([]byte("---\n"), value); err != nil || string(got) != "---\n"+string(want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
