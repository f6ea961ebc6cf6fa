package dashboard

import (
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/atoll-fleet/atoll/internal/patch"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// maxValue is how many characters of a value that was beaten are shown.
const maxValue = 200

// listing is an object's YAML with the origin of each line.
type listing struct {
	Blocks []block `json:"blocks"`
	// Removed are the fields that have no line, since an override removed them.
	Removed []mark `json:"removed"`
}

// block is consecutive lines of one origin. Those without marks are the template's.
type block struct {
	// First counts from 1.
	First int      `json:"first"`
	Lines []string `json:"lines"`
	Marks []mark   `json:"marks"`
}

// mark is a field's history, from its last write back.
type mark struct {
	Path  string `json:"path"`
	Steps []step `json:"steps"`
}

type step struct {
	Verb string `json:"verb"`
	render.Origin
	// Value is JSON, and empty for a removal.
	Value string `json:"value"`
}

// span is the lines of a field, from 0 and without last.
type span struct {
	first, last int
	node        *yaml.Node
}

// placed is a mark on its lines.
type placed struct {
	span
	mark
}

func annotate(object *Object, m *masker) (l listing, _ error) {
	text, err := yamljson.Marshal(m.mask(nil, object.Content))
	if err != nil {
		return l, err
	}
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	spans := spansOf(text, 0, len(lines))
	var marks []placed
	for _, field := range object.Fields {
		path, err := patch.ParsePointer(field.Path)
		if err != nil {
			return l, err
		}
		show := func(value json.RawMessage) string { return m.show(path, value) }
		whole := newMark(field, baseOf(object, path), show)
		at, found := spans[field.Path]
		if field.Value == nil || !found {
			l.Removed = append(l.Removed, whole)
			continue
		}
		if len(field.Embedded) == 0 {
			marks = append(marks, placed{at, whole})
			continue
		}
		// Field patches changed a document inside a string. An override that wrote all of it keeps the other lines.
		var inner map[string]span
		if at.node.Style == yaml.LiteralStyle {
			inner = spansOf([]byte(at.node.Value), at.node.Line, at.last)
		}
		if slices.ContainsFunc(field.History, func(w render.Write) bool { return !w.Partial && w.Kind != render.KindTemplate }) {
			marks = append(marks, placed{at, whole})
		}
		for _, embedded := range field.Embedded {
			own := newMark(embedded, baseOf(object, path), show)
			own.Path = field.Path + ", inside its text: " + embedded.Path
			if within, found := inner[embedded.Path]; embedded.Value == nil {
				l.Removed = append(l.Removed, own)
			} else if found {
				marks = append(marks, placed{within, own})
			} else {
				marks = append(marks, placed{at, own})
			}
		}
	}
	l.Blocks = blocksOf(lines, marks)
	return l, nil
}

// baseOf names what no override wrote.
func baseOf(object *Object, path patch.Pointer) string {
	switch {
	case object.Chart == nil:
		return "the template"
	case *object.Chart != object.Ref:
		return "the chart"
	case path.HasPrefix(valuesPath):
		return "the chart's default"
	}
	return "the HelmChart"
}

func newMark(field render.Field, base string, show func(json.RawMessage) string) mark {
	m := mark{Path: field.Path}
	for i, write := range slices.Backward(field.History) {
		s := step{Verb: "beats", Origin: write.Origin}
		switch last := i == len(field.History)-1; {
		case last && write.Moved:
			s.Verb = "moved by"
		case last && write.Value == nil:
			s.Verb = "removed by"
		case last:
			s.Verb = "set by"
		case field.History[i+1].Partial || field.History[i+1].Moved:
			s.Verb = "builds on"
		}
		if write.Kind == render.KindTemplate {
			s.Name = base
		}
		if write.Value != nil {
			if s.Value = show(write.Value); len([]rune(s.Value)) > maxValue {
				s.Value = string([]rune(s.Value)[:maxValue]) + "…"
			}
		}
		m.Steps = append(m.Steps, s)
	}
	return m
}

// spansOf finds every field of a YAML or JSON document that takes the lines from first up to last. It finds none in other text.
func spansOf(text []byte, first, last int) map[string]span {
	var document yaml.Node
	if yaml.Unmarshal(text, &document) != nil || len(document.Content) == 0 {
		return nil
	}
	spans := map[string]span{}
	var walk func(path patch.Pointer, own span)
	walk = func(path patch.Pointer, own span) {
		spans[path.String()] = own
		children, stride := own.node.Content, 1
		if own.node.Kind == yaml.MappingNode {
			stride = 2
		}
		for i := 0; i < len(children); i += stride {
			child := span{min(first+children[i].Line-1, last-1), own.last, children[i+stride-1]}
			if next := i + stride; next < len(children) {
				child.last = max(child.first+1, min(first+children[next].Line-1, own.last))
			} else if own.node.Style == yaml.FlowStyle && child.node.Kind == yaml.ScalarNode {
				child.last = child.first + 1 // the closing brackets are not its own
			}
			if stride == 2 {
				walk(path.Child(children[i].Value), child)
			} else {
				walk(path.Item(i), child)
			}
		}
	}
	walk(nil, span{first, last, document.Content[0]})
	return spans
}

// blocksOf gives each line to the innermost mark around it, and to every mark that starts on it.
func blocksOf(lines []string, marks []placed) (blocks []block) {
	slices.SortStableFunc(marks, func(a, b placed) int { return (b.last - b.first) - (a.last - a.first) })
	owners := make([][]int, len(lines))
	for i, m := range marks {
		for line := m.first; line < m.last; line++ {
			owners[line] = append(slices.DeleteFunc(owners[line], func(outer int) bool {
				return marks[outer].first != line && marks[outer].span != m.span
			}), i)
		}
	}
	for line, text := range lines {
		if line == 0 || !slices.Equal(owners[line], owners[line-1]) {
			next := block{First: line + 1, Marks: []mark{}}
			for _, owner := range owners[line] {
				next.Marks = append(next.Marks, marks[owner].mark)
			}
			blocks = append(blocks, next)
		}
		blocks[len(blocks)-1].Lines = append(blocks[len(blocks)-1].Lines, text)
	}
	return blocks
}
