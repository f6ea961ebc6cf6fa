package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/render"
)

// maxShownValue is how many characters of a value are shown to people. JSON has all of it.
const maxShownValue = 120

// explainText builds the form for people.
type explainText struct {
	strings.Builder
	// base names what no override wrote.
	base string
	// hasValues is set for a HelmChart.
	hasValues bool
}

func (t *explainText) line(indent int, format string, args ...any) {
	t.WriteString(strings.Repeat("  ", indent) + joinCells(fmt.Sprintf(format, args...)) + "\n")
}

func (r *explainReport) print(w io.Writer) error {
	t := explainText{base: "the template"}
	if r.Subscription == "" {
		t.line(0, "%s in cluster %s", r.Object, r.Cluster)
	} else {
		t.line(0, "%s in cluster %s, from revision %d of Subscription %s", r.Object, r.Cluster, r.Revision, r.Subscription)
	}
	untouched := "No override touches it: it is the template as written."
	if c := r.Chart; c != nil && c.HelmChart == r.Object {
		t.line(0, "Chart: %s %s, %s. Values that are not listed are its defaults.", c.Name, c.Version, c.Digest)
		t.base, t.hasValues, untouched = "the HelmChart", true, "No override touches it."
	} else if c != nil {
		t.line(0, "Chart: %s %s, of %s. 'atoll explain helmchart/%s -n %s' shows the values.", c.Name, c.Version, c.HelmChart, c.HelmChart.Name, c.HelmChart.Namespace)
		t.base, untouched = "the chart", "No patch touches it: it is as the chart makes it."
	}
	if r.Held != "" {
		t.line(0, "Held: %s", r.Held)
	}
	if r.Waiting != "" {
		t.line(0, "Waiting: %s", r.Waiting)
	}
	t.line(0, "")
	if len(r.Fields) == 0 {
		t.line(0, "%s", untouched)
	}
	for _, field := range r.Fields {
		mark := ""
		if field.Pending {
			mark = " (a change is pending)"
		}
		t.field(0, field.Field, mark)
	}
	if len(r.Skipped) > 0 {
		t.WriteString("\nSkipped, being optional:\n")
	}
	for _, skip := range r.Skipped {
		t.line(1, "%s: %s", describeOrigin(skip.Origin, t.base), skip.Reason)
	}
	if r.Pending != nil {
		t.line(0, "")
		t.line(0, "Pending: %s", strings.Join(r.Pending.Causes, ", "))
		for _, field := range r.Pending.Fields {
			t.field(1, field, "")
		}
		if r.Pending.Error != "" {
			t.line(1, "It cannot be rendered: %s", r.Pending.Error)
		}
	}
	_, err := io.WriteString(w, t.String())
	return err
}

// field prints a history from its last write back. Of a string that was patched inside, it prints the inner fields.
func (t *explainText) field(indent int, field render.Field, mark string) {
	base := t.base
	if t.hasValues && strings.HasPrefix(field.Path, "/values") {
		base = "the chart's default"
	}
	if len(field.Embedded) > 0 {
		t.line(indent, "%s, inside its text%s", field.Path, mark)
		for _, inner := range field.Embedded {
			t.field(indent+1, inner, "")
		}
		for _, write := range slices.Backward(field.History) {
			if !write.Partial {
				t.line(indent+1, "the rest is from %s", describeOrigin(write.Origin, base))
				break
			}
		}
		return
	}
	t.line(indent, "%s: %s%s", cmp.Or(field.Path, "(all of it)"), shownValue(field.Value), mark)
	last := field.History[len(field.History)-1]
	verb := "set by"
	if last.Moved {
		verb = "moved by"
	} else if last.Value == nil {
		verb = "removed by"
	}
	t.line(indent+1, "%-10s %s", verb, describeOrigin(last.Origin, base))
	for i := len(field.History) - 2; i >= 0; i-- {
		verb = "beats"
		if later := field.History[i+1]; later.Partial || later.Moved {
			verb = "builds on"
		}
		t.line(indent+1, "%-10s %s: %s", verb, describeOrigin(field.History[i].Origin, base), shownValue(field.History[i].Value))
	}
}

func describeOrigin(origin render.Origin, base string) string {
	if origin.Kind == render.KindShare {
		return fmt.Sprintf("the cluster's share in Subscription %s/%s", origin.Namespace, origin.Name)
	}
	if origin.Priority == nil {
		return base
	}
	name := appsapi.ObjectRef{Kind: origin.Kind, Namespace: origin.Namespace, Name: origin.Name}
	if origin.Entry == "" {
		return fmt.Sprintf("%s (priority %d)", name, *origin.Priority)
	}
	return fmt.Sprintf("%s (entry %s, priority %d)", name, origin.Entry, *origin.Priority)
}

func shownValue(value json.RawMessage) string {
	if value == nil {
		return "(removed)"
	}
	if text := []rune(string(value)); len(text) > maxShownValue {
		return string(text[:maxShownValue]) + "..."
	}
	return string(value)
}
