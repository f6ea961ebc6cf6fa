package history

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/render"
)

// A cause is for one line of a table.
const (
	maxAuthors = 3
	maxFields  = 3
	maxValue   = 80
)

// account gathers what each template or override did, in the order of first sight.
type account struct {
	authors []string
	fields  map[string][]string
	// divided has the path of each divided replica count.
	divided map[appsapi.ObjectRef]string
}

// add takes "" for a field when the author's name says it all.
func (a *account) add(author, field string) {
	if a.fields == nil {
		a.fields = map[string][]string{}
	}
	fields, known := a.fields[author]
	if !known {
		a.authors = append(a.authors, author)
	}
	if field != "" && !slices.Contains(fields[:min(len(fields), maxFields)], field) {
		fields = append(fields, field)
	}
	a.fields[author] = fields
}

func (a *account) String() string {
	parts := slices.Clone(a.authors)
	for i, author := range parts {
		if fields := a.fields[author]; len(fields) > 0 {
			parts[i] += ": " + Clip(fields, maxFields, ", ")
		}
	}
	return Clip(parts, maxAuthors, "; ")
}

// Clip joins the first few texts, and counts the rest.
func Clip(texts []string, few int, separator string) string {
	if len(texts) <= few {
		return strings.Join(texts, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(texts[:few], separator), separator, len(texts)-few)
}

// describe gives such as "replicas 5 to 50".
func describe(d render.Difference) string {
	name, from, to := fieldName(d.Steps), short(d.From), short(d.To)
	switch {
	case d.To == nil:
		return name + " removed"
	case d.From == nil && (d.Secret || to == ""):
		return name + " added"
	case d.From == nil:
		return name + " set to " + to
	case d.Secret || from == "" || to == "" || from == to:
		return name + " changed"
	}
	return name + " " + from + " to " + to
}

// short returns "" for a value that does not fit in a sentence.
func short(value json.RawMessage) string {
	var text string
	switch {
	case len(value) == 0 || len(value) > maxValue || value[0] == '{':
		return ""
	case value[0] != '"' || json.Unmarshal(value, &text) != nil:
		return string(value)
	case strings.Contains(text, "\n"):
		return ""
	case text == "" || strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r == ',' || r == ';' || !unicode.IsPrint(r) }):
		return strconv.Quote(text)
	}
	return text
}

// fieldName leaves out the steps that every workload has.
func fieldName(steps []string) string {
	for len(steps) > 1 && slices.Contains([]string{"spec", "jobTemplate", "template", "metadata"}, steps[0]) {
		steps = steps[1:]
	}
	if len(steps) > 2 && steps[0] == "containers" {
		if steps = steps[1:]; steps[1] == "image" { // an image tells its container
			steps = steps[1:]
		}
	}
	if last := len(steps) - 1; last >= 2 && steps[last] == "value" && steps[last-2] == "env" {
		steps = steps[:last]
	}
	return strings.Join(steps, ".")
}
