package textedit

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// steered makes one change, at the place that the bytes of route choose. With onlyAdd, it loses nothing.
func steered(value any, route []byte, fresh any, onlyAdd bool) any {
	if len(route) == 0 {
		route = []byte{0}
	}
	const add, remove, replace = 0, 1, 2
	action, choice := int(route[0]%8), int(route[0]/8)
	if onlyAdd && action <= replace {
		action = add
	}
	switch value := value.(type) {
	case map[string]any:
		keys := slices.Sorted(maps.Keys(value))
		switch {
		case action == add || len(keys) == 0:
			value[strings.Join(keys, "")+"new"] = fresh
		case action == remove:
			delete(value, keys[choice%len(keys)])
		case action == replace:
			value[keys[choice%len(keys)]] = fresh
		default:
			value[keys[choice%len(keys)]] = steered(value[keys[choice%len(keys)]], route[1:], fresh, onlyAdd)
		}
		return value
	case []any:
		switch {
		case action == add || len(value) == 0:
			return slices.Insert(value, choice%(len(value)+1), fresh)
		case action == remove:
			return slices.Delete(value, choice%len(value), choice%len(value)+1)
		case action == replace:
			value[choice%len(value)] = fresh
		default:
			value[choice%len(value)] = steered(value[choice%len(value)], route[1:], fresh, onlyAdd)
		}
		return value
	}
	if onlyAdd {
		return value
	}
	return fresh
}

func laterDocuments(text string) (texts []string) {
	for document := range yamljson.Documents([]byte(text)) {
		texts = append(texts, string(document.Text))
	}
	return texts[min(1, len(texts)):]
}

func FuzzEditChangesNothingElse(f *testing.F) {
	for i, text := range []string{
		"# head\na: 0755 # note\nb:\n  - x\n  - {k: NO, j: [1, 2]}\nc: |\n  one\n\nd:\n---\nother: NO\n",
		"base: &b\n  k: 'it''s'\nuse:\n  <<: *b\n  ? j\n  : !!str 1\n",
		"{\r\n\t\"a\": [1, {\"b\": \"é\"}],\r\n\t\"c\": {}\r\n}",
		"- - a\n  - >-\n    b\n- k: [\n    1, # one\n  ]\n", "",
	} {
		for _, route := range []string{"\x00", "\x01", "\x0a", "\x0b\x0b\x00", "\x0b\x01"} {
			f.Add(text, []byte(route), uint8(3*i), i%2 == 0)
		}
	}
	f.Fuzz(func(t *testing.T, text string, route []byte, choice uint8, onlyAdd bool) {
		if !utf8.ValidString(text) {
			return
		}
		if same, err := Edit(text, "", func(document any) (any, error) { return document, nil }); err == nil && same != text {
			t.Fatalf("no change gave %q", same)
		}
		var want any
		got, err := Edit(text, "", func(document any) (any, error) {
			want = steered(document, route, newValues[int(choice)%len(newValues)], onlyAdd)
			return want, nil
		})
		if err != nil || got == text {
			return
		}
		if first := firstDocument(got); first == nil || !equal(first.Value, want) {
			t.Fatalf("%q does not hold %#v", got, want)
		}
		if before, after := laterDocuments(text), laterDocuments(got); !slices.Equal(before, after) && !firstDocument(got).JSON {
			t.Fatalf("the later documents %q became %q", before, after)
		}
		// An alias may have to be written out, and an empty collection or document is written afresh.
		if first := firstDocument(text); onlyAdd && !strings.Contains(text, "*") && first != nil && first.Value != nil {
			rest := got
			for _, r := range strings.Join(strings.Fields(emptyBrackets.ReplaceAllString(text, "")), "") {
				var found bool
				if _, rest, found = strings.Cut(rest, string(r)); !found {
					t.Fatalf("an addition lost %q: %q", r, got)
				}
			}
		}
	})
}
