package yamljson

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// YAML allows a key of more than 1024 characters only after a question mark.
const maxSimpleKey = 1000

// Marshal writes a value as YAML in kubectl's layout, with sorted keys.
// A value that is not made of JSON's types is first converted as encoding/json would.
func Marshal(value any) ([]byte, error) {
	e := encoder{out: make([]byte, 0, 1024)}
	e.value(value, 0, atRoot)
	return e.out, e.err
}

// Cache holds the text of the maps directly beneath a root, such as a spec, by their address. They must not change.
type Cache map[any][]byte

// Append is Marshal for many values that share such maps.
func (c Cache) Append(text []byte, value any) ([]byte, error) {
	e := encoder{out: text, cache: c}
	e.value(value, 0, atRoot)
	return e.out, e.err
}

// A position is what precedes a value on its line.
type position int

const (
	atRoot position = iota
	afterKey
	afterDash
)

type encoder struct {
	out   []byte
	err   error
	cache Cache
}

func (e *encoder) write(text string) { e.out = append(e.out, text...) }

func (e *encoder) indent(width int) {
	for range width {
		e.out = append(e.out, ' ')
	}
}

// value writes a value and ends its line. Indent is that of the key or dash before it.
func (e *encoder) value(value any, indent int, at position) {
	var text string
	switch value := value.(type) {
	case map[string]any:
		text = "{}"
		if len(value) > 0 {
			e.mapping(value, indent, at)
			return
		}
	case []any:
		text = "[]"
		if len(value) > 0 {
			e.sequence(value, indent, at)
			return
		}
	case string:
		if at != atRoot && fitsLiteral(value) {
			e.literal(value, indent+2)
			return
		}
		text = String(value)
	case nil:
		text = "null"
	case bool:
		text = strconv.FormatBool(value)
	case int64:
		text = strconv.FormatInt(value, 10)
	case float64:
		text = e.float(value)
	default:
		e.value(e.plain(value), indent, at)
		return
	}
	if at != atRoot {
		e.write(" ")
	}
	e.write(text)
	e.write("\n")
}

func (e *encoder) plain(value any) any {
	text, err := json.Marshal(value)
	if err == nil {
		value, err = Parse(text)
	}
	if err != nil {
		e.err = err
		return nil
	}
	return value
}

func (e *encoder) float(f float64) string {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		e.err = fmt.Errorf("%v is not a number that JSON has", f)
	}
	if abs := math.Abs(f); abs == 0 || abs >= 1e-6 && abs < math.MaxInt64 {
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	text := strconv.FormatFloat(f, 'e', -1, 64)
	if !strings.Contains(text, ".") {
		text = strings.Replace(text, "e", ".0e", 1) // strict YAML 1.1 wants the point
	}
	return text
}

// open starts a collection whose entries are at indent.
func (e *encoder) open(indent int, at position) {
	switch at {
	case afterKey:
		e.write("\n")
		e.indent(indent)
	case afterDash:
		e.write(" ")
	}
}

func (e *encoder) mapping(entries map[string]any, indent int, at position) {
	if at != atRoot {
		indent += 2
	}
	keys := make([]string, 0, 16)
	for key := range entries {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	e.open(indent, at)
	for i, key := range keys {
		if i > 0 {
			e.indent(indent)
		}
		if text := String(key); len(text) > maxSimpleKey {
			e.write("? " + text + "\n")
			e.indent(indent)
		} else {
			e.write(text)
		}
		e.write(":")
		if section, isMap := entries[key].(map[string]any); isMap && at == atRoot && e.cache != nil {
			e.section(section)
		} else {
			e.value(entries[key], indent, afterKey)
		}
	}
}

func (e *encoder) section(entries map[string]any) {
	address, start := reflect.ValueOf(entries).UnsafePointer(), len(e.out)
	if text, cached := e.cache[address]; cached {
		e.out = append(e.out, text...)
	} else if e.value(entries, 0, afterKey); e.err == nil {
		e.cache[address] = slices.Clone(e.out[start:])
	}
}

func (e *encoder) sequence(items []any, indent int, at position) {
	if at == afterDash {
		indent += 2
	}
	e.open(indent, at)
	for i, item := range items {
		if i > 0 {
			e.indent(indent)
		}
		e.write("-")
		e.value(item, indent, afterDash)
	}
}

func (e *encoder) literal(text string, indent int) {
	switch {
	case strings.HasSuffix(text, "\n\n"):
		e.write(" |+\n")
	case strings.HasSuffix(text, "\n"):
		e.write(" |\n")
	default:
		e.write(" |-\n")
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		if line != "" {
			e.indent(indent)
		}
		e.write(line)
		e.write("\n")
	}
}

func fitsLiteral(text string) bool {
	return strings.Contains(text, "\n") && !strings.ContainsAny(text[:1], " \t\n") &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && needsEscape(r) })
}

func needsEscape(r rune) bool {
	return r < ' ' || r >= 0x7F && (r <= 0x9F || r == '\u2028' || r == '\u2029' || r == '\uFEFF' || r >= utf8.RuneError && r <= 0xFFFF)
}

// String writes a string on one line: plain if every YAML reader takes it for that string, else in quotes.
func String(text string) string {
	if isPlain(text) {
		return text
	}
	return Quote(text)
}

// Some readers take these for dates, or for numbers in a base or of a size that kubectl does not know.
var otherNumberSyntax = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?([Tt ].*)?|[-+]?(\d[\d_]*(:[\d_.]+)+|0[xXoObB][-+]?[\da-fA-F_]+|\.(?i:inf|nan)|[\d_]*\.?[\d_]*([eE][-+_\d]+)?))$`)

func isPlain(text string) bool {
	// Most keys and values are words, and none that is longer than "false" means anything else.
	if len(text) > len("false") && !startsLikeNumber(text) && !strings.ContainsFunc(text, isNotWordPart) {
		return true
	}
	if _, isString := resolve(text).(string); !isString || text == "<<" || text == "=" {
		return false
	}
	if startsLikeNumber(text) && (otherNumberSyntax.MatchString(text) || strings.HasPrefix(text, "- ") || strings.HasPrefix(text, "---") || strings.HasPrefix(text, "...")) {
		return false
	}
	last := text[len(text)-1]
	first, _ := utf8.DecodeRuneInString(text)
	return !strings.ContainsRune(" ?:,[]{}#&*!|>'\"%@`"+oddSpaces, first) && last != ' ' && last != ':' &&
		!strings.Contains(text, ": ") && !strings.Contains(text, " #") && !strings.ContainsFunc(text, needsEscape)
}

func isNotWordPart(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '-' || r > '9')
}

// Quote writes a string in double quotes, in a form that is both JSON and YAML.
func Quote(text string) string {
	out := append(make([]byte, 0, len(text)+2), '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\r':
			out = append(out, `\r`...)
		case r == '\t':
			out = append(out, `\t`...)
		case needsEscape(r):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return string(append(out, '"'))
}
