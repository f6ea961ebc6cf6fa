package snapshot

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// syntaxFault returns the first fault in the start of a JSON value, or nil if it merely ends early.
func syntaxFault(text []byte, start position) error {
	err := json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage))
	syntax, is := errors.AsType[*json.SyntaxError](err)
	if !is {
		return nil
	}
	start.line += yamljson.LineAt(text, int(syntax.Offset)-1) - 1
	return start.faultf("%s", yamljson.DescribeJSONFault(text, syntax))
}

func (it item) invalidJSON() error {
	return cmp.Or(syntaxFault(it.text, it.position), it.faultf("nesting is deeper than the limit of %d levels", yamljson.MaxDepth))
}

// explain parses an object again, slowly, to name the field and the line that cause is about.
// Without a cause, it looks for an unknown field.
func (it item) explain(kind *Kind, cause error) error {
	for document := range yamljson.Documents(it.text) {
		content, parsed := document.Value.(map[string]any)
		if !parsed {
			return cmp.Or(syntaxFault(it.text, it.position), it.faultf("%s: %s", kind.Name, document.Errors[0].Message))
		}
		object := unstructured.Unstructured{Object: content}
		id := identity{kind, object.GetNamespace(), object.GetName()}
		field, located := errors.AsType[*fieldError](cause)
		if !located {
			field = faultyField(content, kind, cause == nil)
		}
		switch at := it.position; {
		case field != nil:
			if it.locate != nil {
				at.line = it.locate(field.path)
			} else if bytes.IndexByte(it.text, '\n') >= 0 {
				at.line += document.Locate(field.path) - 1
			}
			return at.faultf("%s: %.300s %s", id, fieldName(field.path), field.message)
		case cause != nil:
			return at.faultf("%s: %.300v", id, cause)
		}
	}
	return nil
}

func faultyField(content map[string]any, kind *Kind, unknown bool) *fieldError {
	for _, finding := range kinds.CheckAs(content, kind.goType) {
		if unknown && finding.Fault == kinds.UnknownField || !unknown && finding.Fault == kinds.WrongType && kind.shape().keeps(finding.Steps) {
			return &fieldError{finding.Steps, finding.Message}
		}
	}
	return nil
}

// keeps tells whether a field is read. Messages may quote a value, so they are given only of those.
func (s *shape) keeps(path []string) bool {
	for _, step := range path {
		if s != nil && !isIndex(step) {
			s = cmp.Or(s.fields[step], s.others)
		}
	}
	return s != nil
}

func isIndex(step string) bool { return step != "" && strings.Trim(step, "0123456789") == "" }

func fieldName(path []string) string {
	var name strings.Builder
	for _, step := range path {
		if isIndex(step) {
			name.WriteString("[" + step + "]")
		} else {
			name.WriteString("." + step)
		}
	}
	return strings.TrimPrefix(name.String(), ".")
}
