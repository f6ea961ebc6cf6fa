package load

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// Problems are all the reasons why an input is refused. Each starts with its file and line.
type Problems []string

func (p Problems) Error() string {
	if len(p) == 1 {
		return p[0]
	}
	return fmt.Sprintf("the input has %d problems:\n  %s", len(p), strings.Join(p, "\n  "))
}

type report struct {
	problems Problems
	warnings []string
}

func (r *report) fail(where, format string, args ...any) {
	r.problems = append(r.problems, message(where, fmt.Sprintf(format, args...)))
}

func (r *report) warn(where, format string, args ...any) {
	r.warnings = append(r.warnings, message(where, fmt.Sprintf(format, args...)))
}

// message escapes whatever a terminal would obey or hide, since messages quote the input.
func message(where, text string) string {
	var out strings.Builder
	for _, r := range where + ": " + text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// maxRemarks bounds what is said of one object, so that the rest of the report is not drowned.
const maxRemarks = 50

// A remark is a problem or a warning about one document.
type remark struct {
	line    int
	text    string
	warning bool
}

// A page is a document being read, and what has been said of it.
type page struct {
	file string
	// document is nil if the content has no lines that a user could look at.
	document *yamljson.Document
	remarks  []remark
	// garbled is set when no object could be made out, so that any slip on the page may be the cause.
	garbled bool
}

func (p *page) source(line int) string {
	if line == 0 {
		return p.file
	}
	return p.file + ":" + strconv.Itoa(line)
}

// close hands the remarks over in the order of their lines, with the slips that may have caused them.
func (p *page) close(to *report) {
	if p.document != nil {
		failed := slices.ContainsFunc(p.remarks, func(r remark) bool { return !r.warning })
		var slips []remark
		if failed {
			for _, suspect := range p.document.Suspects() {
				if p.garbled || p.failsNear(suspect.Line) {
					slips = append(slips, remark{suspect.Line, suspect.Message, false})
				}
			}
		}
		for _, doubt := range p.document.Doubts() {
			if !slices.ContainsFunc(slips, func(r remark) bool { return r.line == doubt.Line }) {
				slips = append(slips, remark{doubt.Line, doubt.Message, !p.garbled && !p.failsNear(doubt.Line)})
			}
		}
		p.remarks = append(p.remarks, slips...)
	}
	slices.SortStableFunc(p.remarks, func(a, b remark) int { return a.line - b.line })
	for _, r := range p.remarks {
		if r.warning {
			to.warn(p.source(r.line), "%s", r.text)
		} else {
			to.fail(p.source(r.line), "%s", r.text)
		}
	}
}

func (p *page) failsNear(line int) bool {
	return slices.ContainsFunc(p.remarks, func(r remark) bool { return !r.warning && (line == r.line || line == r.line+1) })
}

// An entry is a value on a page that ought to be an object.
type entry struct {
	*page
	// path leads from the document to the value.
	path    []string
	content map[string]any
	// name is how messages call the object, once that is known.
	name             string
	failures, doubts int
}

func (e *entry) line(field []string) int {
	if e.document == nil {
		return 0
	}
	return e.document.Locate(slices.Concat(e.path, field))
}

func (e *entry) fail(field []string, format string, args ...any) {
	e.failures++
	e.remark(e.failures, field, fmt.Sprintf(format, args...), false)
}

func (e *entry) warn(field []string, format string, args ...any) {
	e.doubts++
	e.remark(e.doubts, field, fmt.Sprintf(format, args...), true)
}

func (e *entry) remark(count int, field []string, text string, warning bool) {
	if count > maxRemarks+1 {
		return
	}
	if count > maxRemarks {
		text = fmt.Sprintf("has more than %d such faults; the rest are not listed", maxRemarks)
	}
	if e.name != "" {
		text = e.name + ": " + text
	}
	e.remarks = append(e.remarks, remark{e.line(field), text, warning})
}

var simpleKey = regexp.MustCompile(`^[\w-]+$`)

// fieldName gives a path as kubectl would, such as spec.containers[0].image.
func (e *entry) fieldName(field []string) string {
	var name strings.Builder
	var value any = e.content
	for _, step := range field {
		items, inList := value.([]any)
		switch i, err := strconv.Atoi(step); {
		case inList && err == nil && i < len(items):
			fmt.Fprintf(&name, "[%d]", i)
			value = items[i]
			continue
		case simpleKey.MatchString(step):
			name.WriteString("." + step)
		default:
			fmt.Fprintf(&name, "[%.100q]", step)
		}
		value = valueAt(value, step)
	}
	return strings.TrimPrefix(name.String(), ".")
}

func valueAt(value any, path ...string) any {
	for _, key := range path {
		entries, _ := value.(map[string]any)
		value = entries[key]
	}
	return value
}

func mapAt(value any, path ...string) map[string]any {
	entries, _ := valueAt(value, path...).(map[string]any)
	return entries
}

func listAt(value any, path ...string) []any {
	items, _ := valueAt(value, path...).([]any)
	return items
}

func stringAt(value any, path ...string) string {
	text, _ := valueAt(value, path...).(string)
	return text
}

func at(steps ...string) []string { return steps }
