package diff

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	linediff "github.com/rogpeppe/go-internal/diff"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// hunk is the change of one field. Its context is the keys that lead to it, and not its
// neighbours or its line number, so that it is the same in clusters that differ elsewhere.
type hunk struct{ parents, lines string }

const step = "  "

func hunksOf(before, after map[string]any) []hunk {
	var w walker
	w.fields("", "", before, after)
	return w.hunks
}

// joined writes hunks that are sorted by their parents, and each parent once.
func joined(hunks []hunk) string {
	var text strings.Builder
	previous := ""
	for _, h := range hunks {
		shared := 0
		for line := range strings.Lines(h.parents) {
			if !strings.HasPrefix(previous[shared:], line) {
				break
			}
			shared += len(line)
		}
		text.WriteString(h.parents[shared:])
		text.WriteString(h.lines)
		previous = h.parents
	}
	return Visible(text.String())
}

// Visible spells out what would steer a terminal or reorder text, so that a change in it can be seen. Tabs and line feeds stay.
func Visible(text string) string {
	hidden := func(r rune) bool {
		if r < unicode.MaxASCII {
			return r < ' ' && r != '\n' && r != '\t'
		}
		return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
	}
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var shown strings.Builder
	for _, r := range text {
		if hidden(r) {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

type walker struct{ hunks []hunk }

func (w *walker) add(parents, lines string) {
	if lines != "" {
		w.hunks = append(w.hunks, hunk{parents, lines})
	}
}

func (w *walker) fields(parents, indent string, before, after map[string]any) {
	var keys []string
	for key, value := range after {
		if old, had := before[key]; !had || !same(old, value) {
			keys = append(keys, key)
		}
	}
	for key := range before {
		if _, has := after[key]; !has {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		old, had := before[key]
		value, has := after[key]
		switch {
		case !had:
			w.add(parents, marked('+', indent, map[string]any{key: value}))
		case !has:
			w.add(parents, marked('-', indent, map[string]any{key: old}))
		case !w.descend(parents, indent, key, old, value):
			w.add(parents, marked('-', indent, map[string]any{key: old})+marked('+', indent, map[string]any{key: value}))
		}
	}
}

// descend compares two values piece by piece, if they are alike enough.
func (w *walker) descend(parents, indent, key string, before, after any) bool {
	parents += " " + indent + yamljson.String(key) + ":"
	switch before := before.(type) {
	case map[string]any:
		if after, is := after.(map[string]any); is {
			w.fields(parents+"\n", indent+step, before, after)
			return true
		}
	case []any:
		if after, is := after.([]any); is && len(before) > 0 && len(after) > 0 {
			w.items(parents+"\n", indent, before, after)
			return true
		}
	case string:
		if after, is := after.(string); is && (strings.Contains(before, "\n") || strings.Contains(after, "\n")) {
			if !strings.HasSuffix(before, "\n") && !strings.HasSuffix(after, "\n") {
				w.add(parents+" |-\n", changedLines(indent+step, before+"\n", after+"\n"))
			} else {
				w.add(parents+" |\n", changedLines(indent+step, before, after))
			}
			return true
		}
	}
	return false
}

// items pairs a list's items by name, unless they have none or change their order.
func (w *walker) items(parents, indent string, before, after []any) {
	oldNames, old := named(before)
	newNames, current := named(after)
	staying := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return old[name] == nil || current[name] == nil })
	}
	if old == nil || current == nil || !slices.Equal(staying(oldNames), staying(newNames)) {
		w.add(parents, changedLines(indent, yamlOf(before), yamlOf(after)))
		return
	}
	for _, name := range oldNames {
		if current[name] == nil {
			w.add(parents, marked('-', indent, []any{old[name]}))
		}
	}
	for _, name := range newNames {
		if old[name] == nil {
			w.add(parents, marked('+', indent, []any{current[name]}))
		} else if !same(old[name], current[name]) {
			w.fields(parents+" "+indent+"- name: "+yamljson.String(name)+"\n", indent+step, old[name], current[name])
		}
	}
}

// named indexes a list in which every item has a name of its own, and returns nil for any other.
func named(list []any) ([]string, map[string]map[string]any) {
	names, items := make([]string, len(list)), make(map[string]map[string]any, len(list))
	for i, value := range list {
		item, _ := value.(map[string]any)
		name, is := item["name"].(string)
		if !is || items[name] != nil {
			return nil, nil
		}
		names[i], items[name] = name, item
	}
	return names, items
}

func yamlOf(value any) string {
	text, _ := yamljson.Marshal(value) // a decoded value can be encoded
	return string(text)
}

func marked(mark byte, indent string, value any) string {
	var text strings.Builder
	for line := range strings.Lines(yamlOf(value)) {
		text.WriteByte(mark)
		text.WriteString(indent)
		text.WriteString(line)
	}
	return text.String()
}

// changedLines has "..." where lines are left out before or between changes.
func changedLines(indent, before, after string) string {
	var text strings.Builder
	unified := string(linediff.Diff("a", []byte(before), "b", []byte(after)))
	_, body, _ := strings.Cut(unified, "+++ b\n")
	for line := range strings.Lines(body) {
		switch {
		case strings.HasPrefix(line, "@@ -1,"), strings.HasPrefix(line, "@@ -0,"):
		case line[0] == '@':
			text.WriteString(" " + indent + "...\n")
		case line[0] == '\\':
			text.WriteString(" " + indent + "(no line break at the end)\n")
		default:
			text.WriteString(line[:1] + indent + line[1:])
		}
	}
	return text.String()
}

// same compares decoded values as their JSON would compare. Rendered objects share most of their maps.
func same(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, is := b.(map[string]any)
		return is && (reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer() || maps.EqualFunc(a, b, same))
	case []any:
		b, is := b.([]any)
		return is && slices.EqualFunc(a, b, same)
	case int64:
		if b, is := b.(float64); is {
			return float64(a) == b
		}
	case float64:
		if b, is := b.(int64); is {
			return a == float64(b)
		}
	}
	return a == b
}

// commonFields returns what two maps agree on. Each differs from that only by additions.
func commonFields(a, b map[string]any) map[string]any {
	shared := make(map[string]any, len(a))
	for key, value := range a {
		if other, has := b[key]; has && same(value, other) {
			shared[key] = value
		} else if part := commonPart(value, other); part != nil {
			shared[key] = part
		}
	}
	return shared
}

func commonPart(a, b any) any {
	switch a := a.(type) {
	case map[string]any:
		b, _ := b.(map[string]any)
		if shared := commonFields(a, b); len(shared) > 0 {
			return shared
		}
	case []any:
		b, _ := b.([]any)
		names, ours := named(a)
		otherNames, theirs := named(b)
		var shared []any
		for i := 0; i < min(len(names), len(otherNames)) && names[i] == otherNames[i]; i++ {
			shared = append(shared, commonFields(ours[names[i]], theirs[names[i]]))
		}
		if len(shared) > 0 {
			return shared
		}
	}
	return nil
}
