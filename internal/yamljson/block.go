package yamljson

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseBlock reads the YAML that tools print, several times faster than the full parser: block maps and
// lists of one-line ASCII scalars. It gives the same tree, or nil for any other text, right or wrong.
func parseBlock(text []byte) *yaml.Node {
	for _, c := range text {
		if c != '\n' && (c < ' ' || c > '~' || c == '#') {
			return nil
		}
	}
	p := &blockParser{rest: string(text)}
	p.advance()
	if root := p.collection(0); p.ended {
		return root
	}
	return nil
}

// Deeper text and longer keys are left to the full parser, which has limits for both.
const (
	maxBlockDepth = 100
	maxBlockKey   = 500
)

type blockParser struct {
	// head is what is unread of the current line, and indent is where that starts.
	head, rest   string
	line, indent int
	ended        bool
}

// advance moves to the next line that is not blank.
func (p *blockParser) advance() {
	for p.rest != "" {
		var line string
		line, p.rest, _ = strings.Cut(p.rest, "\n")
		p.line++
		if p.head = strings.TrimLeft(line, " "); p.head != "" {
			p.indent = len(line) - len(p.head)
			return
		}
	}
	p.head, p.indent, p.ended = "", -1, true
}

func (p *blockParser) skip(n int) { p.head, p.indent = p.head[n:], p.indent+n }

func (p *blockParser) node(kind yaml.Kind, value string, style yaml.Style) *yaml.Node {
	return &yaml.Node{Kind: kind, Value: value, Style: style, Line: p.line, Column: p.indent + 1}
}

func (p *blockParser) atItem() bool { return strings.HasPrefix(p.head, "- ") }

// key returns the plain key that the head starts with, or "".
func (p *blockParser) key() string {
	key, after, found := strings.Cut(p.head, ":")
	if !found || len(key) > maxBlockKey || after != "" && after[0] != ' ' || !isPlainScalar(key) {
		return ""
	}
	return key
}

func (p *blockParser) collection(depth int) *yaml.Node {
	if depth > maxBlockDepth {
		return nil
	}
	if p.atItem() {
		return p.list(depth)
	}
	return p.mapping(depth)
}

func (p *blockParser) list(depth int) *yaml.Node {
	list, indent := p.node(yaml.SequenceNode, "", 0), p.indent
	for p.indent == indent && p.atItem() {
		p.skip(len("- "))
		var item *yaml.Node
		if p.atItem() || p.key() != "" {
			item = p.collection(depth + 1)
		} else {
			item = p.scalar()
		}
		if item == nil || p.indent > indent {
			return nil
		}
		list.Content = append(list.Content, item)
	}
	return list
}

func (p *blockParser) mapping(depth int) *yaml.Node {
	mapping, indent := p.node(yaml.MappingNode, "", 0), p.indent
	for p.indent == indent {
		key := p.node(yaml.ScalarNode, p.key(), 0)
		if key.Value == "" {
			return nil
		}
		var value *yaml.Node
		p.skip(len(key.Value) + len(":"))
		if p.head != "" {
			p.skip(len(" "))
			value = p.scalar()
		} else if p.advance(); p.indent > indent || p.indent == indent && p.atItem() {
			value = p.collection(depth + 1)
		}
		if value == nil || p.indent > indent {
			return nil
		}
		mapping.Content = append(mapping.Content, key, value)
	}
	return mapping
}

// scalar reads the rest of the line.
func (p *blockParser) scalar() *yaml.Node {
	defer p.advance()
	switch text := p.head; {
	case text == "{}":
		return p.node(yaml.MappingNode, "", yaml.FlowStyle)
	case text == "[]":
		return p.node(yaml.SequenceNode, "", yaml.FlowStyle)
	case isPlainScalar(text):
		return p.node(yaml.ScalarNode, text, 0)
	case len(text) >= 2 && text[0] == '"' && strings.IndexAny(text[1:], `"\`) == len(text)-2 && text[len(text)-1] == '"':
		return p.node(yaml.ScalarNode, text[1:len(text)-1], yaml.DoubleQuotedStyle)
	}
	return nil
}

func isPlainScalar(text string) bool {
	if text == "" || strings.Contains(text, ": ") || text[len(text)-1] == ':' || text[len(text)-1] == ' ' {
		return false
	}
	first := text[0]
	return first >= 'a' && first <= 'z' || first >= 'A' && first <= 'Z' || first >= '/' && first <= '9'
}
