package textedit

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// block returns the new text of an indented collection, from start to the end of its last line.
func (e *editor) block(n *node, old, want any, start int) string {
	first := n.entries[0].start
	indent := strings.Repeat(" ", first-e.lineStart(first))
	var out strings.Builder
	for s := range e.steps(n, old, want) {
		if s.index == added {
			out.WriteString(indent + e.newEntry(n.Kind, s, indent))
			continue
		}
		item := n.entries[s.index]
		// Comments between entries stay where they are, even when the entry below them goes.
		if above := start; !s.moved {
			if s.index > 0 {
				above = e.nextLine(n.entries[s.index-1].value.end)
			}
			out.WriteString(e.text[above:max(above, e.lineStart(item.start))])
		}
		switch {
		case s.removed:
		case e.needsNewKey(item, s):
			out.WriteString(indent + e.newEntry(n.Kind, s, indent))
		default:
			out.WriteString(indent + e.text[item.start:item.rest] + e.blockValue(n.Kind, item, s, indent))
		}
	}
	e.define(n, want)
	if start != e.lineStart(start) {
		return strings.TrimLeft(out.String(), " ") // it starts after its parent's dash
	}
	return out.String()
}

// needsNewKey tells whether an entry's key cannot stay as it is written.
func (e *editor) needsNewKey(item *entry, s step) bool {
	if item.key == nil {
		return false
	}
	if item.bare && s.want != nil || item.key.Alias != nil && e.anchors[item.key.Alias] != s.key {
		return true
	}
	e.define(item.key, s.key)
	return false
}

// blockValue returns what follows an entry's colon or dash, to the end of its last line.
func (e *editor) blockValue(parent yaml.Kind, item *entry, s step, indent string) string {
	n := item.value
	end := e.nextLine(n.end)
	switch {
	case e.stays(n, s.old, s.want):
		return e.keep(item)
	case n.isBlockCollection() && n.canBecome(s.want):
		start := min(n.entries[0].start, e.nextLine(max(item.rest, e.propertiesEnd(n))))
		return e.text[item.rest:start] + e.block(n, s.old, s.want, start)
	case n.Style&yaml.FlowStyle != 0 && isCollection(s.want), n.Kind == yaml.ScalarNode && n.body < n.end && !n.isBlockScalar() && isOneLine(s.want):
		return e.text[item.rest:n.start] + e.inline(n, s.old, s.want, layout{colon: ": ", comma: ", ", inBlock: true}) + e.text[n.end:end]
	}
	if n.Alias != nil {
		e.checkCopy(n.Node, s.old, s.want)
	}
	// The comment on the entry's first line stays on it, whatever comes below.
	head := n.end
	switch {
	case n.isBlockScalar():
		head = n.body + strings.IndexAny(e.text[n.body:], whitespace)
	case n.body >= e.nextLine(item.rest):
		head = item.rest
		if n.start < e.nextLine(item.rest) {
			head = e.propertiesEnd(n)
		}
	}
	firstLine, below, _ := strings.Cut(e.newValue(parent, s.want, indent), e.newline)
	return firstLine + e.text[head:e.nextLine(head)] + below
}

// propertiesEnd returns the end of a node's anchor and tag, or 0 if it has neither.
func (e *editor) propertiesEnd(n *node) int {
	if n.start == n.body {
		return 0
	}
	properties, _, _ := strings.Cut(e.text[n.start:n.body], " #")
	return n.start + len(strings.TrimRight(properties, whitespace))
}

// keep returns an unchanged value's lines.
func (e *editor) keep(item *entry) string {
	n := item.value
	end := e.nextLine(n.end)
	if !n.isBlockScalar() || !e.unclosed || end < len(e.text) || e.care == natural {
		return e.text[item.rest:end]
	}
	// The text's last line is about to get a line break, which must not become part of the value.
	headerEnd := n.body + strings.IndexAny(e.text[n.body:], whitespace)
	header := strings.NewReplacer("-", "", "+", "").Replace(e.text[n.body:headerEnd]) + "-"
	return e.text[item.rest:n.body] + header + e.text[headerEnd:end]
}

// stays tells whether a node that has no entries of its own already gives the wanted value.
func (e *editor) stays(n *node, old, want any) bool {
	if n.Alias != nil {
		now, defined := e.anchors[n.Alias]
		return defined && equal(now, want)
	}
	if len(n.entries) > 0 || !equal(old, want) {
		return false
	}
	e.define(n, want)
	return true
}

// define records that a node was written with its anchor.
func (e *editor) define(n *node, value any) {
	if n.Anchor != "" {
		e.anchors[n.Node] = value
	}
}
