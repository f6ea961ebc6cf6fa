package textedit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// inline returns the new text of a scalar, an alias or a bracketed collection, from its start to its end.
func (e *editor) inline(n *node, old, want any, around layout) string {
	if e.stays(n, old, want) {
		return e.text[n.start:n.end]
	}
	if n.canBecome(want) && strings.IndexByte("[{", e.text[n.body]) >= 0 {
		return e.text[n.start:n.body] + e.flow(n, old, want, around)
	}
	if len(n.entries) == 1 && equal(old, want) && !hasAnchorOrAlias(n.Node) {
		return e.text[n.start:n.end] // a pair without braces
	}
	if n.Alias != nil {
		e.checkCopy(n.Node, old, want)
	}
	var anchor string
	e.define(n, want)
	if n.Anchor != "" {
		anchor = "&" + n.Anchor + " "
	}
	text, isString := want.(string)
	switch {
	case isString && n.Style&yaml.DoubleQuotedStyle != 0:
		return anchor + yamljson.Quote(text)
	case isString && n.Style&yaml.SingleQuotedStyle != 0 && fitsSingleQuotes(text):
		return anchor + "'" + strings.ReplaceAll(text, "'", "''") + "'"
	case isString && around.inBlock:
		return anchor + yamljson.String(text)
	}
	return anchor + e.bracketed(want, around)
}

func hasAnchorOrAlias(n *yaml.Node) bool {
	return n.Anchor != "" || n.Alias != nil || slices.ContainsFunc(n.Content, hasAnchorOrAlias)
}

func fitsSingleQuotes(text string) bool {
	text = strings.NewReplacer(`"`, "", `\`, "").Replace(text)
	return yamljson.Quote(text) == `"`+text+`"`
}

// A gap is the text around the comma after an entry, or after the opening bracket.
type gap struct {
	beforeComma string
	comma       bool
	// remark is the rest of the line, if the line ends in the gap. Lead is what remains, up to the next entry.
	remark, lead string
}

func (e *editor) gap(from, to int) gap {
	var g gap
	if comma := skipBlank(e.text, from); comma < to && e.text[comma] == ',' {
		g.beforeComma, g.comma, from = e.text[from:comma], true, comma+1
	}
	g.lead = e.text[from:to]
	if i := strings.IndexAny(g.lead, "\r\n"); i >= 0 {
		g.remark, g.lead = g.lead[:i], g.lead[i:]
	}
	return g
}

// splitLead parts the comment lines above an entry from the line break and indentation right before it.
func splitLead(lead string) (above, indentation string) {
	i := max(0, strings.LastIndexByte(lead, '\n'))
	if i > 0 && lead[i-1] == '\r' {
		i--
	}
	return lead[:i], lead[i:]
}

// flow returns the new text of a bracketed collection. Each entry keeps the text before it and the comment after it.
func (e *editor) flow(n *node, old, want any, around layout) string {
	gaps := make([]gap, len(n.entries)+1)
	from := n.body + 1
	for i, item := range n.entries {
		gaps[i], from = e.gap(from, item.start), item.value.end
	}
	closing := e.gap(from, n.end-1)
	gaps[len(n.entries)] = closing
	inside, usualLead := e.layoutOf(n, gaps, around)

	var out strings.Builder
	out.WriteString(e.text[n.body:n.body+1] + gaps[0].remark)
	// An entry's comma waits until it is known whether another entry follows.
	var previous *gap
	var comments string
	inComment := strings.Contains(gaps[0].remark, "#")
	separate := func(comma bool, lead string) {
		if previous != nil {
			if comma {
				out.WriteString(previous.beforeComma + ",")
			}
			out.WriteString(previous.remark)
			inComment = strings.Contains(previous.remark, "#")
		}
		if (inComment || comments != "") && !strings.Contains(lead, "\n") {
			lead = e.newline + strings.Repeat(" ", n.body-e.lineStart(n.body)+1)
		}
		out.WriteString(comments + lead)
		comments = ""
	}
	for s := range e.steps(n, old, want) {
		lead, after := usualLead, &gap{}
		if s.index != added {
			after = &gaps[s.index+1]
		}
		if s.index != added && !s.moved {
			above, own := splitLead(gaps[s.index].lead)
			if !s.removed || strings.Contains(above, "#") {
				comments += above
			}
			if s.index > 0 {
				lead = own
			}
		}
		if s.removed {
			continue
		}
		if previous == nil {
			_, lead = splitLead(gaps[0].lead)
		}
		separate(true, lead)
		out.WriteString(e.flowEntry(n, s, inside))
		previous = after
	}
	separate(closing.comma, closing.lead)
	e.define(n, want)
	return out.String() + e.text[n.end-1:n.end]
}

func (e *editor) flowEntry(n *node, s step, inside layout) string {
	if s.index == added || e.needsNewKey(n.entries[s.index], s) {
		if n.Kind == yaml.MappingNode {
			return e.bracketed(s.key, inside) + inside.colon + e.bracketed(s.want, inside)
		}
		return e.bracketed(s.want, inside)
	}
	item := n.entries[s.index]
	key, value := e.text[item.start:item.value.start], e.inline(item.value, s.old, s.want, inside)
	if item.value.start == item.value.end && value != "" {
		key += " "
	}
	return key + value
}

// layoutOf tells how a collection is laid out, and what usually stands between a comma and the next entry.
func (e *editor) layoutOf(n *node, gaps []gap, around layout) (inside layout, lead string) {
	inside = layout{colon: around.colon, comma: around.comma, quoted: around.quoted}
	if first := n.entries[0]; first.key != nil {
		inside.quoted = first.key.Style&yaml.DoubleQuotedStyle != 0
		if e.json {
			inside.colon, inside.comma = ":", ","
			if first.value.start > first.rest {
				inside.colon, inside.comma = ": ", ", "
			}
		}
	}
	_, lead = splitLead(gaps[min(1, len(n.entries)-1)].lead)
	switch {
	case !strings.Contains(lead, "\n") && len(n.entries) == 1:
		lead = inside.comma[1:]
	case strings.Contains(lead, "\n") && e.json:
		_, closing := splitLead(gaps[len(n.entries)].lead)
		inside.lead, inside.step = lead, strings.TrimPrefix(strings.TrimLeft(lead, "\r\n"), strings.TrimLeft(closing, "\r\n"))
	}
	return inside, lead
}

// rootLayout spreads JSON over lines, unless it is on one line and not empty.
func (e *editor) rootLayout(n *node) layout {
	if e.json && (len(n.entries) == 0 || strings.Contains(e.text[n.start:n.end], "\n")) {
		return e.spread()
	}
	return layout{colon: ": ", comma: ", "}
}
