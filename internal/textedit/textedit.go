// Package textedit patches the YAML or JSON in a string, and leaves every byte that the patch does not concern.
package textedit

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

const replaceWhole = "replace the whole text with a MergePatch instead"

var otherLineEnd = regexp.MustCompile("\r[^\n]|[\u0085\u2028\u2029]")

// Edit returns text with its first document changed to what patch returns. Patch may modify its argument,
// and its error is returned as it is. An empty format is told from the text, and an empty text is an empty map.
func Edit(text string, format appsapi.FieldFormat, patch func(document any) (any, error)) (string, error) {
	document := firstDocument(text)
	var old any = map[string]any{}
	if document != nil {
		if err := checkEditable(document, format); err != nil {
			return "", err
		}
		if document.Value != nil {
			old = document.Value
		}
	}
	want, err := patch(runtime.DeepCopyJSONValue(old))
	if err != nil {
		return "", err
	}
	if equal(old, want) {
		return text, nil
	}
	// What is written next to a block scalar can change it, so each result is read back.
	for _, care := range []care{natural, closeLastLine, singleLine} {
		edited, err := rewrite(text, document, format, want, care)
		if err != nil {
			return "", err
		}
		if result := firstDocument(edited); result != nil && len(result.Errors) == 0 && equal(result.Value, want) {
			return edited, nil
		}
	}
	return "", errors.New("the change cannot be made without disturbing the text around it; " + replaceWhole)
}

func firstDocument(text string) *yamljson.Document {
	for document := range yamljson.Documents([]byte(text)) {
		return document
	}
	return nil
}

func checkEditable(document *yamljson.Document, format appsapi.FieldFormat) error {
	switch {
	case len(document.Errors) > 0:
		return fmt.Errorf("the text cannot be read: %w", document.Errors[0])
	case format == appsapi.FieldFormatJSON && !document.JSON:
		return errors.New("the text is not a JSON object or array; if it is YAML, set fieldFormat to YAML")
	case document.Node.Kind == yaml.ScalarNode && document.Value != nil:
		return errors.New("the text is not a map or a list in YAML or JSON; " + replaceWhole)
	case !document.JSON && otherLineEnd.Match(document.Text):
		return errors.New("the text has line ends other than LF and CRLF; " + replaceWhole)
	}
	return nil
}

// care says how much of the natural layout an attempt gives up.
type care int

const (
	natural care = iota
	// closeLastLine ends the text with a line break, even if it had none.
	closeLastLine
	// singleLine also writes each new value on one line.
	singleLine
)

// An editor writes a document again, copying the text of every node whose value stays.
type editor struct {
	// text ends with a line break; unclosed is set if it had to be added.
	text     string
	unclosed bool
	newline  string
	json     bool
	care     care
	// anchors holds the new value of each anchored node that has been written so far.
	anchors map[*yaml.Node]any
	err     error
}

func rewrite(text string, document *yamljson.Document, format appsapi.FieldFormat, want any, care care) (string, error) {
	e := &editor{newline: "\n", care: care, anchors: map[*yaml.Node]any{}, json: format == appsapi.FieldFormatJSON}
	if strings.Contains(text, "\r\n") {
		e.newline = "\r\n"
	}
	if document == nil {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += e.newline
		}
		return text + e.newRoot(want), nil
	}
	e.text, e.json = string(document.Text), document.JSON
	if e.unclosed = !strings.HasSuffix(e.text, "\n"); e.unclosed {
		e.text += e.newline
	}
	edited := e.root(measure(e.text, document.Node), document.Value, want)
	if e.unclosed && care == natural {
		edited = strings.TrimSuffix(edited, e.newline)
	}
	return text[:document.Offset] + edited + text[document.Offset+len(document.Text):], e.err
}

func (e *editor) root(n *node, old, want any) string {
	switch {
	case n.Style&yaml.FlowStyle != 0:
		return e.text[:n.start] + e.inline(n, old, want, e.rootLayout(n)) + e.text[n.end:]
	case n.canBecome(want):
		start := e.lineStart(n.entries[0].start)
		return e.text[:start] + e.block(n, old, want, start) + e.text[e.nextLine(n.end):]
	case n.Kind == yaml.ScalarNode:
		return e.text[:n.start] + e.newRoot(want) + e.text[e.nextLine(n.end):]
	}
	return e.text[:e.lineStart(n.entries[0].start)] + e.newRoot(want) + e.text[e.nextLine(n.end):]
}

func (e *editor) lineStart(at int) int { return strings.LastIndexByte(e.text[:at], '\n') + 1 }

func (e *editor) nextLine(at int) int { return nextLine(e.text, at) }

// equal compares JSON values, in which 1 and 1.0 are the same number.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, isMap := b.(map[string]any)
		return isMap && maps.EqualFunc(a, b, equal)
	case []any:
		b, isList := b.([]any)
		return isList && slices.EqualFunc(a, b, equal)
	case int64:
		if b, isFloat := b.(float64); isFloat {
			return float64(a) == b
		}
	case float64:
		if b, isWhole := b.(int64); isWhole {
			return a == float64(b)
		}
	}
	return a == b
}
