package textedit

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// A node is a parsed node with its place in the text. The parser tells only where each starts.
type node struct {
	*yaml.Node
	// body follows the anchor and tag, if there are any.
	start, body, end int
	entries          []*entry
}

// An entry is a map's key and value, or a list's item.
type entry struct {
	key, value *node
	// start is at the key or the dash, and rest just after the colon or the dash.
	start, rest int
	// bare is set for a key without a colon, as in {a, b}.
	bare bool
}

func (n *node) isBlockScalar() bool { return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

func (n *node) isBlockCollection() bool { return len(n.entries) > 0 && n.Style&yaml.FlowStyle == 0 }

// canBecome tells whether a collection can be edited, entry by entry, into a value.
func (n *node) canBecome(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return n.Kind == yaml.MappingNode && len(n.entries) > 0 && len(value) > 0
	case []any:
		return n.Kind == yaml.SequenceNode && len(n.entries) > 0 && len(value) > 0
	}
	return false
}

// A ruler measures nodes in the order of the text.
type ruler struct {
	text             string
	bytes            []byte
	at, line, column int
}

func measure(text string, root *yaml.Node) *node {
	return (&ruler{text: text, bytes: []byte(text), line: 1, column: 1}).node(root, 0)
}

func (r *ruler) offset(n *yaml.Node) int {
	for ; r.line < n.Line; r.line++ {
		r.at, r.column = nextLine(r.text, r.at), 1
	}
	for ; r.column < n.Column; r.column++ {
		_, size := utf8.DecodeRuneInString(r.text[r.at:])
		r.at += size
	}
	return r.at
}

// node measures a node. One that is not written at all is placed at from.
func (r *ruler) node(parsed *yaml.Node, from int) *node {
	n := &node{Node: parsed, start: from, body: from, end: from}
	unwritten := n.Kind == yaml.ScalarNode && n.Value == "" && n.Style&^yaml.TaggedStyle == 0
	if unwritten && n.Style == 0 && n.Anchor == "" {
		return n
	}
	n.start = r.offset(parsed)
	n.body, n.end = n.start, n.start
	for _, present := range []bool{n.Anchor != "", n.Style&yaml.TaggedStyle != 0} {
		if present {
			r.passProperty(n)
		}
	}
	// The parser does not report the tag "!".
	if n.Kind == yaml.ScalarNode && !unwritten && strings.IndexByte("!&", r.text[n.body]) >= 0 {
		r.passProperty(n)
	}
	switch {
	case unwritten:
		n.body = n.end
	case n.Kind == yaml.AliasNode:
		n.end = n.start + len("*") + len(n.Value)
	case n.Kind != yaml.ScalarNode:
		r.collection(n)
	case n.isBlockScalar():
		n.end = r.blockScalarEnd(n)
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		n.end = yamljson.QuotedEnd(r.bytes, n.body)
	default:
		n.end = r.pastValue(n.body, n.Value)
	}
	return n
}

// passProperty moves a node's body past an anchor, which a value may follow directly, or a tag, which ends at white space.
func (r *ruler) passProperty(n *node) {
	length := strings.IndexAny(r.text[n.body:], whitespace)
	if r.text[n.body] == '&' && n.Anchor != "" {
		length = len("&") + len(n.Anchor)
	}
	n.end = n.body + length
	n.body = skipBlank(r.text, n.end)
}

const whitespace = " \t\r\n"

func isSpace(c byte) bool { return strings.IndexByte(whitespace, c) >= 0 }

// pastValue finds the end of an unquoted scalar, whose text differs from its value only in white space.
func (r *ruler) pastValue(at int, value string) int {
	for i := range len(value) {
		if !isSpace(value[i]) {
			for at < len(r.text)-1 && isSpace(r.text[at]) {
				at++
			}
			at = min(at+1, len(r.text)-1)
		}
	}
	return at
}

func (r *ruler) blockScalarEnd(n *node) int {
	content := strings.TrimRight(n.Value, whitespace)
	end, blankLines := n.body, strings.Count(n.Value[len(content):], "\n")
	if content != "" {
		end = r.pastValue(nextLine(r.text, n.body), content)
		if strings.HasSuffix(n.Value, "\n") {
			blankLines--
		}
	}
	for ; blankLines > 0 && nextLine(r.text, end) < len(r.text); blankLines-- {
		end = nextLine(r.text, end)
	}
	return len(strings.TrimSuffix(strings.TrimSuffix(r.text[:nextLine(r.text, end)], "\n"), "\r"))
}

func (r *ruler) collection(n *node) {
	// A lone pair in a flow list, as in [a: 1], is a map without braces.
	bracketed := n.Style&yaml.FlowStyle != 0 && strings.IndexByte("[{", r.text[n.body]) >= 0
	at := n.body
	if bracketed {
		at++
	}
	next := func() int {
		next := skipBlank(r.text, at)
		if bracketed && r.text[next] == ',' {
			next = skipBlank(r.text, next+1)
		}
		return next
	}
	for i := 0; i < len(n.Content); i++ {
		item := &entry{start: next()}
		item.rest = item.start
		if n.Kind == yaml.MappingNode {
			item.key = r.node(n.Content[i], item.start)
			i++
			colon := skipBlank(r.text, item.key.end)
			item.rest = colon + 1
			if item.bare = r.text[colon] != ':'; item.bare {
				item.rest = item.key.end
			}
		} else if !bracketed {
			item.rest++
		}
		item.value = r.node(n.Content[i], item.rest)
		n.entries, at = append(n.entries, item), item.value.end
	}
	n.end = at
	if bracketed {
		n.end = next() + 1
	}
}

// skipBlank passes over white space and comments, but not over the text's last line break.
func skipBlank(text string, at int) int {
	for at < len(text)-1 && (isSpace(text[at]) || text[at] == '#') {
		if text[at] == '#' {
			at = nextLine(text, at) - 1
		} else {
			at++
		}
	}
	return at
}

func nextLine(text string, at int) int {
	if i := strings.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}
