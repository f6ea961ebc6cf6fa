// Package yamljson converts between YAML or JSON text and JSON's values: map[string]any, []any,
// string, bool, int64, float64 and nil. Scalars are read as kubectl reads them, by YAML 1.1.
package yamljson

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// MaxDepth bounds the nesting of maps and lists.
const MaxDepth = 1000

// Error is a fault at one line of a text. Its message quotes no value.
type Error struct {
	Line    int
	Message string
	// OverLimit is set when the text is sound, but too deep or too large once its aliases are expanded.
	OverLimit bool
	// NoAnchor is set when an alias names none.
	NoAnchor bool
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Document is one value of a text.
type Document struct {
	// Value shares nothing with any other value, and no part of it appears in it twice.
	Value any
	// Node is the syntax tree. Its positions count from the start of Text.
	Node *yaml.Node
	// Text is the part of the input between two document markers. Concatenated JSON values share one.
	Text []byte
	// Offset and Line say where Text starts in the input.
	Offset, Line int
	// JSON is set when Text is strict JSON.
	JSON bool
	// Errors say why there is no Value. The likeliest cause comes first.
	Errors []*Error
}

// Parse reads a text that holds one value. An empty text is nil.
func Parse(text []byte) (any, error) {
	var value any
	seen := false
	for document := range Documents(text) {
		if len(document.Errors) > 0 {
			return nil, document.Errors[0]
		}
		if seen {
			return nil, &Error{Line: document.Locate(nil), Message: "a second document starts here, but there must be only one"}
		}
		value, seen = document.Value, true
	}
	return value, nil
}

// Documents reads each document of a UTF-8 text, passing over empty ones. A fault in one does not hide the next.
func Documents(text []byte) iter.Seq[*Document] {
	return func(yield func(*Document) bool) {
		c := newConverter(len(text))
		for section := range sections(text) {
			for root, errs := range section.parse() {
				document := *section
				document.Node, document.Errors = root, errs
				if root != nil {
					document.Value, document.Errors = c.convert(root)
				}
				for _, err := range document.Errors {
					err.Line += document.Line - 1
				}
				if !yield(&document) {
					return
				}
			}
		}
	}
}

const byteOrderMark = "\uFEFF"

// sections splits a text at its document markers, which YAML allows nowhere else at the start of a line.
func sections(text []byte) iter.Seq[*Document] {
	return func(yield func(*Document) bool) {
		start, startLine, offset, number := 0, 1, 0, 0
		hasContent := false
		flush := func() bool {
			return !hasContent || yield(&Document{Text: text[start:offset], Offset: start, Line: startLine})
		}
		for line := range bytes.Lines(text) {
			number++
			rest := bytes.TrimPrefix(line, []byte(byteOrderMark))
			if isMarker(rest) {
				if !flush() {
					return
				}
				rest, hasContent = rest[len("---"):], false
			}
			if !hasContent && (len(rest) < len(line) || rest[0] == '%') {
				if bytes.HasPrefix(rest, []byte("%YAML")) || len(bytes.TrimSpace(rest)) == 0 {
					rest = rest[len(bytes.TrimRight(rest, "\r\n")):]
				}
				start, startLine = offset+len(line)-len(rest), number
			}
			if !hasContent {
				rest = bytes.TrimLeft(rest, " \t\r\n")
				hasContent = len(rest) > 0 && rest[0] != '#'
			}
			offset += len(line)
		}
		flush()
	}
}

func isMarker(line []byte) bool {
	return (bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))) &&
		(len(line) == 3 || bytes.IndexByte([]byte(" \t\r\n"), line[3]) >= 0)
}

// parse yields the syntax trees of a section, or what is wrong with it.
func (d *Document) parse() iter.Seq2[*yaml.Node, []*Error] {
	return func(yield func(*yaml.Node, []*Error) bool) {
		if root := parseBlock(d.Text); root != nil {
			yield(root, nil)
			return
		}
		jsonErr := checkJSON(d.Text)
		if d.JSON = jsonErr == nil; d.JSON {
			for root := range jsonValues(d.Text) {
				if !yield(root, nil) {
					return
				}
			}
			return
		}
		root, err := parseYAML(d.Text)
		if err == nil {
			yield(root, nil)
			return
		}
		fault, meantAsJSON := errors.AsType[*Error](jsonErr)
		if !meantAsJSON {
			fault = locateYAMLFault(d.Text, err)
		}
		yield(nil, explain(d.Text, fault))
	}
}

// LineOf returns the line of the input on which one of the document's nodes starts.
func (d *Document) LineOf(node *yaml.Node) int { return d.Line + node.Line - 1 }

// Locate returns the line of the field at path, or of the nearest one above it that exists.
func (d *Document) Locate(path []string) int {
	node, at := d.Node, d.Node
	for _, step := range path {
		if node.Alias != nil {
			node = node.Alias
		}
		var label, child *yaml.Node
		switch node.Kind {
		case yaml.MappingNode:
			for i := 0; i < len(node.Content) && child == nil; i += 2 {
				if node.Content[i].Value == step {
					label, child = node.Content[i], node.Content[i+1]
				}
			}
		case yaml.SequenceNode:
			if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(node.Content) {
				label, child = node.Content[i], node.Content[i]
			}
		}
		if child == nil {
			break
		}
		node, at = child, label
	}
	return d.LineOf(at)
}
