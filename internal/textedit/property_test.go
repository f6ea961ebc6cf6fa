package textedit

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// A writer makes up YAML in every style. Each key and comment that it writes is unique.
type writer struct {
	*rapid.T
	count   int
	anchors []string
	shared  bool
}

func (w *writer) pick(choices ...string) string {
	return rapid.SampledFrom(choices).Draw(w.T, "choice")
}

func (w *writer) unique(prefix string) string {
	w.count++
	return fmt.Sprintf("%s%d_", prefix, w.count)
}

func (w *writer) endLine() string { return w.pick("", "", "  # "+w.unique("note")) + "\n" }

func (w *writer) flow(depth int, indent string) string {
	kind := w.pick("scalar", "scalar", "[]", "{}", "alias")
	switch {
	case kind == "alias" && len(w.anchors) > 0:
		return "*" + w.pick(w.anchors...)
	case len(kind) > 2 || depth == 0:
		return w.pick("NO", "0755", "1.10", "é b", `'it''s'`, `"a\"#"`, "~", "9007199254740993", "!t x")
	}
	text := kind[:1]
	for i := range rapid.IntRange(0, 3).Draw(w.T, "entries") {
		if i > 0 {
			text += ","
		}
		if text += w.pick("", " ", w.endLine()+indent+" "); kind == "{}" {
			text += w.unique("k") + ": "
		}
		text += w.flow(depth-1, indent)
	}
	return text + w.pick("", " ", w.endLine()+indent+" ") + kind[1:]
}

// value writes what follows a colon or a dash.
func (w *writer) value(depth int, indent string, afterDash bool) string {
	var anchor string
	if w.shared && rapid.IntRange(0, 3).Draw(w.T, "anchor") == 0 {
		name := w.unique("a")
		anchor = " &" + name
		defer func() { w.anchors = append(w.anchors, name) }()
	}
	switch kind := w.pick("flow", "flow", "empty", "text", "block", "block"); {
	case kind == "empty":
		return anchor + w.endLine()
	case kind == "text":
		return anchor + " " + w.pick("|", "|-", ">") + w.endLine() + indent + "    one # x\n\n" + indent + "     two\n"
	case kind == "block" && depth > 0 && afterDash && anchor == "":
		return " " + strings.TrimLeft(w.block(depth-1, indent+"  "), " ")
	case kind == "block" && depth > 0:
		return anchor + w.endLine() + w.block(depth-1, indent+w.pick(" ", "  ", "   "))
	}
	text := w.flow(2, indent)
	if text[0] == '*' {
		text = "[" + text + "]"
	}
	return anchor + " " + text + w.endLine()
}

func (w *writer) block(depth int, indent string) string {
	isList := rapid.Bool().Draw(w.T, "list")
	var text string
	for range rapid.IntRange(1, 3).Draw(w.T, "entries") {
		text += w.pick("", "", "", "\n", indent+"# "+w.unique("note")+"\n") + indent
		if isList {
			text += "-"
		} else {
			text += w.unique("k") + ":"
		}
		text += w.value(depth, indent, isList)
	}
	return text
}

func (w *writer) document() string {
	text := w.block(3, "")
	if w.pick("YAML", "YAML", "JSON") == "JSON" {
		value, _ := yamljson.Parse([]byte(text))
		e := &editor{json: true, newline: "\n"}
		text = e.bracketed(value, rapid.SampledFrom([]layout{e.spread(), {colon: ":", comma: ","}}).Draw(w.T, "layout")) + "\n"
	}
	text = w.pick(text, strings.TrimSuffix(text, "\n"), "---\n"+text+"---\nother: NO\n")
	return w.pick(text, strings.ReplaceAll(text, "\n", "\r\n"))
}

var newValues = []any{
	nil, true, int64(7), 2.5, "word", "no", "a: b, c", "", "two\nlines\n", "kept\n\n", " x\ny",
	map[string]any{}, []any{}, map[string]any{"p": []any{"q\nr"}, "s": nil}, []any{map[string]any{"t": "u"}, []any{int64(1)}},
}

// change returns value with one random change. With onlyAdd, it loses nothing.
func change(t *rapid.T, value any, onlyAdd bool) any {
	fresh := rapid.SampledFrom(newValues).Draw(t, "value")
	action := rapid.SampledFrom([]string{"descend", "descend", "descend", "add", "remove", "replace"}).Draw(t, "action")
	switch value := value.(type) {
	case map[string]any:
		value = maps.Clone(value)
		if len(value) == 0 || action == "add" || onlyAdd && action != "descend" {
			value[fmt.Sprint("new", len(value))] = fresh
			return value
		}
		switch key := rapid.SampledFrom(slices.Sorted(maps.Keys(value))).Draw(t, "key"); action {
		case "remove":
			delete(value, key)
		case "replace":
			value[key] = fresh
		default:
			value[key] = change(t, value[key], onlyAdd)
		}
		return value
	case []any:
		value = slices.Clone(value)
		if len(value) == 0 || action == "add" || onlyAdd && action != "descend" {
			return slices.Insert(value, rapid.IntRange(0, len(value)).Draw(t, "at"), fresh)
		}
		switch i := rapid.IntRange(0, len(value)-1).Draw(t, "at"); action {
		case "remove":
			return slices.Delete(value, i, i+1)
		case "replace":
			value[i] = fresh
		default:
			value[i] = change(t, value[i], onlyAdd)
		}
		return value
	}
	if onlyAdd {
		return value
	}
	return fresh
}

func TestEditedTextHoldsThePatchedValue(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(t *rapid.T) {
		w := &writer{T: t, shared: rapid.Bool().Draw(t, "shared")}
		text := w.document()
		var want any
		got, err := Edit(text, "", func(document any) (any, error) {
			want = document
			for range rapid.IntRange(1, 4).Draw(t, "changes") {
				want = change(t, want, false)
			}
			return want, nil
		})
		if err != nil && w.shared && strings.Contains(err.Error(), "how its value is spelled") {
			return
		}
		if err != nil {
			t.Fatalf("%v\n%s\nwant %s", err, text, marshal(want))
		}
		// kubectl's own reader is the judge.
		asJSON, err := yaml.YAMLToJSON([]byte(got))
		value, _ := yamljson.Parse(asJSON)
		if err != nil || !equal(value, want) {
			t.Fatalf("%v\n%s\nbecame\n%s\nwant %s", err, text, got, marshal(want))
		}
	})
}

func TestAddingKeepsEveryByte(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(t *rapid.T) {
		text := (&writer{T: t}).document()
		got, err := Edit(text, "", func(document any) (any, error) { return change(t, document, true), nil })
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		// An empty collection is the one thing written afresh, so it is not compared.
		rest := got
		for _, r := range emptyBrackets.ReplaceAllString(text, "") {
			_, after, found := strings.Cut(rest, string(r))
			if !found {
				t.Fatalf("%s\nbecame\n%s", text, got)
			}
			rest = after
		}
	})
}

var emptyBrackets = regexp.MustCompile(`[\[{]\s*(#.*\s*)?[\]}]`)
