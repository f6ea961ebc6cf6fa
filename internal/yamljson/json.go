package yamljson

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// JSON has a reader of its own because YAML parsers refuse some of it: surrogate pairs, long keys, several values.

var (
	errNotJSON = errors.New("not JSON")
	jsonStart  = regexp.MustCompile(`^\s*(\[\s*)*\{\s*("|“|//|/\*)`)
)

// checkJSON accepts one or more JSON values. It returns an *Error if text was evidently meant to be JSON.
func checkJSON(text []byte) error {
	if rest := bytes.TrimLeft(text, " \t\r\n"); len(rest) == 0 || rest[0] != '{' && rest[0] != '[' {
		if len(rest) > 0 && rest[0] == '"' && json.Valid(text) {
			return nil
		}
		return errNotJSON
	}
	if json.Valid(text) {
		return nil
	}
	for rest := text; ; {
		// A decoder's error offsets count only from the start of its first value.
		decoder := json.NewDecoder(bytes.NewReader(rest))
		err := decoder.Decode(new(json.RawMessage))
		switch syntax, isSyntax := errors.AsType[*json.SyntaxError](err); {
		case err == nil:
			rest = rest[decoder.InputOffset():]
		case errors.Is(err, io.EOF):
			return nil
		case !jsonStart.Match(text):
			return errNotJSON
		case isSyntax:
			return &Error{Line: LineAt(text, len(text)-len(rest)+int(syntax.Offset)-1), Message: DescribeJSONFault(rest, syntax)}
		default:
			return &Error{Line: LineAt(text, len(bytes.TrimRight(text, " \t\r\n"))), Message: "the JSON ends before all its brackets are closed; is it cut short?"}
		}
	}
}

// DescribeJSONFault words what a decoder found in a text. It calls sound JSON invalid once that is deeper than it can follow.
func DescribeJSONFault(text []byte, fault *json.SyntaxError) string {
	depth := 0
	for i := 0; i < min(len(text), int(fault.Offset)); i++ {
		switch text[i] {
		case '"':
			i = QuotedEnd(text, i) - 1
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
	}
	if depth > MaxDepth {
		return tooDeepMessage
	}
	return "invalid JSON: " + fault.Error()
}

// LineAt returns the number of the line that holds a byte of text.
func LineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:max(0, offset)], []byte{'\n'})
}

// jsonValues yields the syntax trees of a text that checkJSON accepts.
func jsonValues(text []byte) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) {
		r := jsonReader{text: text, line: 1, column: 1}
		for r.skip(); r.at < len(text) && yield(r.value()); {
			r.skip()
		}
	}
}

type jsonReader struct {
	text             []byte
	at, line, column int
}

func (r *jsonReader) advance(to int) {
	r.column += utf8.RuneCount(r.text[r.at:to])
	r.at = to
}

// skip passes over white space and separators.
func (r *jsonReader) skip() {
	for ; r.at < len(r.text); r.at++ {
		switch r.text[r.at] {
		case '\n':
			r.line, r.column = r.line+1, 1
		case ' ', '\t', '\r', ',', ':':
			r.column++
		default:
			return
		}
	}
}

func (r *jsonReader) value() *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line, Column: r.column}
	start := r.at
	switch first := r.text[start]; first {
	case '{', '[':
		node.Kind, node.Style = yaml.MappingNode, yaml.FlowStyle
		if first == '[' {
			node.Kind = yaml.SequenceNode
		}
		r.advance(start + 1)
		for r.skip(); r.text[r.at] != '}' && r.text[r.at] != ']'; r.skip() {
			node.Content = append(node.Content, r.value())
		}
		r.advance(r.at + 1)
	case '"':
		r.advance(QuotedEnd(r.text, start))
		node.Style = yaml.DoubleQuotedStyle
		if quoted := r.text[start:r.at]; bytes.IndexByte(quoted, '\\') < 0 {
			node.Value = string(quoted[1 : len(quoted)-1])
		} else {
			_ = json.Unmarshal(quoted, &node.Value) // checkJSON has accepted it
		}
	default:
		end := start + 1
		for end < len(r.text) && bytes.IndexByte([]byte(",]}[{\" \t\r\n"), r.text[end]) < 0 {
			end++
		}
		r.advance(end)
		node.Value = string(r.text[start:end])
	}
	return node
}

// QuotedEnd returns the offset just past the single- or double-quoted scalar that starts at start.
func QuotedEnd(text []byte, start int) int {
	quote := text[start]
	for i := start + 1; i < len(text); i++ {
		switch c := text[i]; {
		case quote == '"' && c == '\\', quote == '\'' && c == quote && i+1 < len(text) && text[i+1] == quote:
			i++
		case c == quote:
			return i + 1
		}
	}
	return len(text)
}
