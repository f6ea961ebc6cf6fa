package yamljson

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	templateMessage = "this looks like an unrendered template ({{ ... }}); render it first, as with 'helm template', or quote the value"
	oddSpaceMessage = "a non-breaking, full-width or zero-width space, as pasted from a web page, stands where YAML needs a plain space; retype it"
	oddSpaces       = "\u00A0\u2002\u2003\u2007\u2009\u200B\u202F\u3000\uFEFF"
)

// A slip is a way in which pasted or hastily typed text commonly fails to be YAML.
type slip struct {
	pattern *regexp.Regexp
	message string
}

var slips = sync.OnceValue(func() []slip {
	const key = `^[\s-]*[A-Za-z][\w./-]*`
	return []slip{
		{regexp.MustCompile(`^(<{7}|>{7}) `), "a merge conflict is unresolved; resolve it"},
		{regexp.MustCompile("^\\s*```"), "a Markdown code fence is not YAML; remove it"},
		{regexp.MustCompile(`^[^"']*\{\{`), templateMessage},
		{regexp.MustCompile(`^ *-?\t\s*\S`), "a tab is used for indentation, which YAML forbids; replace the tabs with spaces"},
		{regexp.MustCompile(`^[\s-]*([\w./-]+:\s*)?[` + oddSpaces + `]`), oddSpaceMessage},
		{regexp.MustCompile(key + `：`), "a full-width colon (：) follows the key; type a plain colon and a space"},
		{regexp.MustCompile(`^\s*[–—−] `), "a typographic dash starts the list item; type a plain hyphen"},
		{regexp.MustCompile(`(^|[:,\[{-])\s*[“‘]`), "typographic quotes are not quotes to YAML or JSON; type straight ones"},
		{regexp.MustCompile(`^\s*[A-Za-z][\w./-]*:[^\s/` + oddSpaces + `]`), "the colon after the key needs a space after it"},
		{regexp.MustCompile(`^([^"']*("[^"]*"[^"']*)*\s)?(//|/\*)`), "// and /* do not start a comment; use # in YAML, and none in JSON"},
	}
})

var blockHeader = regexp.MustCompile(`^([ -]*)(.*: +)?([&!]\S* +)*[|>][-+0-9]*\s*(#.*)?$`)

// Suspects looks for what commonly keeps a document from meaning what its author meant. It only
// guesses, so it is for a document that is already known to be wrong.
func (d *Document) Suspects() []*Error {
	if d.JSON {
		return nil
	}
	found := suspects(d.Text)
	for _, suspect := range found {
		suspect.Line += d.Line - 1
	}
	return found
}

// suspects reports each kind of slip once, at its first line.
func suspects(text []byte) []*Error {
	var found []*Error
	lines := map[string]int{}
	isJSON := jsonStart.Match(text)
	number, blockIndent := 0, -1
	for line := range bytes.Lines(text[:min(len(text), maxSearchedText)]) {
		number++
		line = bytes.TrimRight(line[:min(len(line), 500)], " \t\r\n")
		content := bytes.TrimLeft(line, " ")
		if len(content) == 0 || content[0] == '#' || blockIndent >= 0 && len(line)-len(content) > blockIndent {
			continue
		}
		blockIndent = -1
		if header := blockHeader.FindSubmatch(line); header != nil {
			blockIndent = len(header[1])
			if header[2] == nil {
				blockIndent = len(line) - len(content)
			}
		}
		line, _, _ = bytes.Cut(line, []byte(" #"))
		if isJSON {
			line = bytes.TrimLeft(line, " \t")
		}
		for _, slip := range slips() {
			if slip.pattern.Match(line) {
				if lines[slip.message]++; lines[slip.message] == 1 {
					found = append(found, &Error{Line: number, Message: slip.message})
				}
			}
		}
	}
	for _, suspect := range found {
		if n := lines[suspect.Message]; n > 1 {
			suspect.Message += fmt.Sprintf(" (%d lines have this)", n)
		}
	}
	return found
}

// explain returns a syntax fault with its likely causes. One that is on or just above its line takes its place.
func explain(text []byte, fault *Error) []*Error {
	found := suspects(text)
	if slices.ContainsFunc(found, func(e *Error) bool { return e.Line == fault.Line || e.Line == fault.Line-1 }) {
		return found
	}
	return append([]*Error{fault}, found...)
}

var (
	helmAction      = regexp.MustCompile(`\{\{-?\s*(\.(Values|Release|Chart)\.|include ")`)
	keyWithOddSpace = regexp.MustCompile(`^[\w./-]+:[` + oddSpaces + `]`)
	slashesComment  = regexp.MustCompile(`^\S+\s+//(\s|$|[^\x00-\x7F])`)
)

// Doubts lists the values that are sound YAML but probably not what their author meant.
func (d *Document) Doubts() []*Error {
	var found []*Error
	var visit func(node *yaml.Node)
	visit = func(node *yaml.Node) {
		if message := doubt(node); message != "" && len(found) < maxErrors {
			found = append(found, &Error{Line: d.LineOf(node), Message: message})
		}
		for _, child := range node.Content {
			visit(child)
		}
	}
	visit(d.Node)
	return found
}

func doubt(node *yaml.Node) string {
	if node.Kind != yaml.ScalarNode || node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return ""
	}
	text := node.Value
	first, _ := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text)
	switch {
	case strings.Contains(text, "{{") && !strings.Contains(text, "\n") && helmAction.MatchString(text):
		return "the value looks like part of an unrendered Helm template; render the chart first, with 'helm template'"
	case node.Style != 0:
		return ""
	case strings.ContainsRune("“”‘„", first) && strings.ContainsRune("“”’", last):
		return "typographic quotes are not quotes to YAML, so they are part of the value; type straight ones"
	case strings.ContainsRune(oddSpaces, first) || strings.ContainsRune(oddSpaces, last):
		return "a non-breaking, full-width or zero-width space is part of the value; remove it, or quote the value"
	case strings.Contains(text, ":") && keyWithOddSpace.MatchString(text):
		return oddSpaceMessage
	case strings.Contains(text, "//") && slashesComment.MatchString(text):
		return "// does not start a comment, so it and what follows are part of the value; use #, or quote the value"
	}
	return ""
}
