package textedit

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// layout says how to write a new value between brackets, so that it resembles its neighbours.
type layout struct {
	colon, comma string
	// lead is the line break and indentation of the value's own line, and step one more level. Both are empty on one line.
	lead, step string
	// quoted puts every string in quotes.
	quoted bool
	// inBlock is set for a value that is not itself between brackets.
	inBlock bool
}

func (e *editor) spread() layout {
	return layout{colon: ": ", comma: ", ", lead: e.newline, step: "  "}
}

// bracketed writes a value as JSON, or in YAML's flow style.
func (e *editor) bracketed(value any, l layout) string {
	inner := l
	inner.lead += l.step
	var brackets string
	var items []string
	switch value := value.(type) {
	case map[string]any:
		brackets = "{}"
		for _, key := range slices.Sorted(maps.Keys(value)) {
			items = append(items, e.bracketed(key, l)+l.colon+e.bracketed(value[key], inner))
		}
	case []any:
		brackets = "[]"
		for _, item := range value {
			items = append(items, e.bracketed(item, inner))
		}
	case string:
		if e.json || l.quoted || strings.ContainsAny(value, ",[]{}:?") {
			return yamljson.Quote(value)
		}
		return yamljson.String(value)
	default:
		return scalar(value)
	}
	if len(items) == 0 || l.lead == "" {
		return brackets[:1] + strings.Join(items, l.comma) + brackets[1:]
	}
	return brackets[:1] + inner.lead + strings.Join(items, ","+inner.lead) + l.lead + brackets[1:]
}

// marshal leaves a value that cannot be written to be caught when the result is read back.
func marshal(value any) string {
	text, _ := yamljson.Marshal(value)
	return string(text)
}

func scalar(value any) string { return strings.TrimSuffix(marshal(value), "\n") }

func (e *editor) newRoot(value any) string {
	switch {
	case e.json:
		return e.bracketed(value, e.spread()) + e.newline
	case e.care == singleLine:
		return e.bracketed(value, layout{colon: ": ", comma: ", "}) + e.newline
	}
	return strings.ReplaceAll(marshal(value), "\n", e.newline)
}

// newEntry writes an entry of an indented collection, without the indentation of its first line.
func (e *editor) newEntry(parent yaml.Kind, s step, indent string) string {
	if parent == yaml.SequenceNode {
		return "-" + e.newValue(parent, s.want, indent)
	}
	return yamljson.String(s.key) + ":" + e.newValue(parent, s.want, indent)
}

// newValue writes what follows a colon or a dash, to the end of its last line.
func (e *editor) newValue(parent yaml.Kind, value any, indent string) string {
	if e.care == singleLine {
		return " " + e.bracketed(value, layout{colon: ": ", comma: ", "}) + e.newline
	}
	text := strings.TrimPrefix(marshal(map[string]any{"k": value}), "k:")
	if parent == yaml.SequenceNode {
		text = strings.TrimPrefix(marshal([]any{value}), "-")
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if out.Len() > 0 && line != "\n" {
			out.WriteString(indent)
		}
		out.WriteString(strings.TrimSuffix(line, "\n") + e.newline)
	}
	return out.String()
}

func isCollection(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

func isOneLine(value any) bool {
	text, _ := value.(string)
	return !isCollection(value) && !strings.Contains(text, "\n")
}
