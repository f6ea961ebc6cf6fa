package snapshot

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// blockReader turns YAML in kubectl's layout into the JSON that a shape keeps, passing over the rest by its indentation.
// That is many times faster than parsing it all. It gives up on all else that YAML allows, which is then parsed.
type blockReader struct {
	lines []blockLine
	at    int
	out   []byte
	keys  [][]byte
}

type blockLine struct {
	number, indent int
	// text is "-" for a dash, and what follows a dash is a line of its own.
	text []byte
}

func (l blockLine) isDash() bool { return len(l.text) == 1 && l.text[0] == '-' }

var typeShape = &shape{fields: map[string]*shape{"apiVersion": scalar, "kind": scalar}}

// decodeBlock decodes a fragment that holds only items, or reports that it cannot.
func (d *decoder) decodeBlock(f fragment) (entries []entry, ok bool) {
	if bytes.Count(f.text, []byte("\r")) != bytes.Count(f.text, []byte("\r\n")) {
		return nil, false
	}
	b := blockReader{lines: blockLines(f.text[len(resumedList):], f.line+1)}
	for b.at < len(b.lines) {
		start, dash := b.at, b.lines[b.at]
		convert := func(s *shape) bool {
			b.at, b.out = start+1, b.out[:0]
			return b.next().indent > dash.indent && b.mapping(s)
		}
		if !dash.isDash() || dash.indent != b.lines[0].indent || !convert(typeShape) {
			return nil, false
		}
		apiVersion, name := typeOf(b.out)
		if kind := kindOf(apiVersion, cmp.Or(name, strings.TrimSuffix(f.listKind, "List"))); kind == nil || !convert(kind.shape()) {
			return nil, false
		}
		e := d.decode(item{position: position{line: dash.number}, text: b.out, listKind: f.listKind, inList: true})
		if e.object == nil || e.err != nil {
			return nil, false // the parser can tell the line
		}
		entries = append(entries, e)
	}
	return entries, true
}

func blockLines(text []byte, number int) []blockLine {
	lines := make([]blockLine, 0, len(text)/24)
	for line := range bytes.Lines(text) {
		line = bytes.TrimRight(line, " \r\n")
		for rest := bytes.TrimLeft(line, " "); len(rest) > 0 && rest[0] != '#'; rest = bytes.TrimLeft(rest[1:], " ") {
			if !startsItem(rest) {
				lines = append(lines, blockLine{number, len(line) - len(rest), rest})
				break
			}
			lines = append(lines, blockLine{number, len(line) - len(rest), rest[:1]})
		}
		number++
	}
	return lines
}

func (b *blockReader) next() blockLine {
	if b.at == len(b.lines) {
		return blockLine{indent: -1}
	}
	return b.lines[b.at]
}

// beneath tells whether the next line belongs to the value of a key at indent.
func (b *blockReader) beneath(indent int) bool {
	next := b.next()
	return next.indent > indent || next.indent == indent && next.isDash()
}

func (b *blockReader) mapping(s *shape) bool {
	const maxKeys = 200 // which bounds the search for a repeated one
	indent, outerKeys := b.next().indent, len(b.keys)
	b.out = append(b.out, '{')
	for start := len(b.out); b.next().indent == indent; {
		key, value, ok := cutKey(b.next().text)
		if !ok || len(b.keys) > maxKeys || slices.ContainsFunc(b.keys[outerKeys:], func(other []byte) bool { return bytes.Equal(key, other) }) {
			return false
		}
		b.keys, b.at = append(b.keys, key), b.at+1
		inner, declared := s.fields[string(key)]
		if !declared {
			inner = s.others
		}
		if inner != nil || !declared && s.closed {
			if len(b.out) > start {
				b.out = append(b.out, ',')
			}
			b.out = append(append(append(b.out, '"'), key...), '"', ':')
			if inner == nil {
				b.out = append(b.out, "null"...) // for the pruner to find
			}
		}
		switch {
		case inner == nil:
			for b.beneath(indent) {
				b.at++
			}
		case len(value) > 0 || !b.beneath(indent):
			ok = b.scalar(value)
		case b.next().isDash():
			ok = b.sequence(inner)
		default:
			ok = b.mapping(inner)
		}
		if !ok || b.beneath(indent) {
			return false
		}
	}
	b.keys, b.out = b.keys[:outerKeys], append(b.out, '}')
	return true
}

func (b *blockReader) sequence(s *shape) bool {
	separator := byte('[')
	for indent := b.next().indent; b.next().indent == indent && b.next().isDash(); separator = ',' {
		b.out, b.at = append(b.out, separator), b.at+1
		first := b.next()
		ok := first.indent > indent && !first.isDash()
		if _, _, isKey := cutKey(first.text); ok && isKey {
			ok = b.mapping(s)
		} else if ok {
			b.at++
			ok = b.scalar(first.text)
		}
		if !ok || b.next().indent > indent {
			return false
		}
	}
	b.out = append(b.out, ']')
	return true
}

func cutKey(text []byte) (key, value []byte, ok bool) {
	key, value, ok = bytes.Cut(text, []byte(":"))
	return key, bytes.TrimLeft(value, " "), ok && isWord(key) && (len(value) == 0 || value[0] == ' ')
}

// isWord admits names, labels, images, quantities and times, none of which has a character that YAML or JSON acts on.
func isWord(text []byte) bool {
	for i, c := range text {
		alphanumeric := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9'
		if !alphanumeric && c != '-' && c != '.' && c != '/' && c != '_' && (i == 0 || c != '@' && c != '+' && (c != ':' || i == len(text)-1)) {
			return false
		}
	}
	return len(text) > 0
}

func (b *blockReader) scalar(text []byte) bool {
	last := len(text) - 1
	switch {
	case string(text) == "{}" || string(text) == "[]" || string(text) == `""`:
		b.out = append(b.out, text...)
	case last > 0 && (text[0] == '"' || text[0] == '\'') && text[last] == text[0] && isWord(text[1:last]):
		b.out = append(append(append(b.out, '"'), text[1:last]...), '"')
	case len(text) == 0 || isWord(text) && !startsItem(text):
		value, err := json.Marshal(yamljson.ValueOf(&yaml.Node{Kind: yaml.ScalarNode, Value: string(text)}))
		b.out = append(b.out, value...)
		return err == nil
	default:
		return false
	}
	return true
}
