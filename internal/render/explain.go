package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/patch"
)

const (
	// KindTemplate is the Kind of the Origin of what no override wrote.
	KindTemplate = "Template"
	// Masked stands for a Secret's value.
	Masked = "***"
)

// Origin is a template, one entry of an override, or a share.
type Origin struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Entry     string `json:"entry,omitempty"`
	Priority  *int32 `json:"priority,omitempty"`
}

// Write is one step in a field's history.
type Write struct {
	Origin
	// Value is nil if the field was removed.
	Value json.RawMessage `json:"value,omitempty"`
	// Moved is set when a list item only changed its place.
	Moved bool `json:"moved,omitempty"`
	// Partial is set when a string was changed in part, by a field patch or an image override.
	Partial bool `json:"partial,omitempty"`
}

// Field is one field that an override touched.
type Field struct {
	// Path is a JSON pointer. For a removed list item, it is where the item was when it went.
	Path string `json:"path"`
	// Value is nil if the field was removed.
	Value json.RawMessage `json:"value,omitempty"`
	// History runs from the first write to the last.
	History []Write `json:"history"`
	// Embedded holds what field patches touched inside a string, with paths from the root of its document.
	Embedded []Field `json:"embedded,omitempty"`
}

// Skip is an optional entry that was not applied.
type Skip struct {
	Origin
	Reason string `json:"reason"`
}

// Explanation says how one object came to be. A Secret's values are masked in it.
type Explanation struct {
	Fields    []Field
	Skipped   []Skip
	Conflicts []Conflict
	Warnings  []Warning

	rendering *rendering
}

// Explain renders one template for one cluster. Of a chart it explains the HelmChart, with the values under /values;
// ChartObjects gives the templates inside it. Overrides may be in any order, and may include ones that do not apply.
func Explain(t *fleet.Template, overrides []*Override, cluster fleet.Cluster) (*Explanation, error) {
	r := renderObject(t, false, New([]*fleet.Template{t}, overrides).Selecting(cluster), cluster)
	var errs []error
	for _, failure := range r.failures {
		errs = append(errs, errors.New(failure.Message))
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	e := &Explanation{Fields: []Field{}, Skipped: append([]Skip{}, r.skipped...), Conflicts: r.conflicts, Warnings: r.warnings, rendering: r}
	for _, traced := range r.trace.Fields(r.content) {
		e.Fields = append(e.Fields, r.field(traced, r.isSecret(traced.Path)))
	}
	return e, nil
}

func (e *entry) origin() Origin {
	o := e.override
	return Origin{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Entry: e.Name, Priority: ptr.To(o.Spec.EffectivePriority())}
}

func (r *rendering) field(traced patch.Field, secret bool) Field {
	field := Field{Path: traced.Path.String()}
	if traced.IsOriginal {
		field.History = []Write{{Origin: Origin{Kind: KindTemplate}, Value: show(traced.Original, secret)}}
	}
	for _, write := range traced.Writes {
		field.Value = nil
		if !write.Removed {
			field.Value = show(write.Value, secret)
		}
		field.History = append(field.History, Write{r.applied[write.Author].origin(), field.Value, write.Moved, write.Partial})
	}
	for _, inner := range traced.Embedded {
		if slices.ContainsFunc(inner.Writes, func(w patch.Write) bool { return r.applied[w.Author].isFieldPatch() }) {
			field.Embedded = append(field.Embedded, r.field(inner, secret))
		}
	}
	return field
}

func show(value any, secret bool) json.RawMessage {
	if secret {
		value = Masked
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a decoded value can be encoded
	return bytes.TrimSpace(text.Bytes())
}

// ChangesTo returns the fields whose values differ in a later rendering of the object, as they are in that one.
func (e *Explanation) ChangesTo(next *Explanation) []Field {
	explained := map[string]Field{}
	for _, field := range next.Fields {
		explained[field.Path] = field
	}
	changes := []Field{}
	diff(patch.Pointer{}, e.rendering.content, next.rendering.content, func(path patch.Pointer, value any, present bool) {
		field, found := explained[path.String()]
		if !found || present != (field.Value != nil) {
			write := Write{Origin: Origin{Kind: KindTemplate}}
			if present {
				write.Value = show(value, next.rendering.isSecret(path))
				if author := next.rendering.authorOf(path); author != nil {
					write.Origin = author.origin()
				}
			}
			field = Field{Path: path.String(), Value: write.Value, History: []Write{write}}
		}
		changes = append(changes, field)
	})
	return changes
}

// diff visits the values that after lacks, and the innermost ones that it adds or changes.
func diff(path patch.Pointer, before, after any, visit func(path patch.Pointer, value any, present bool)) {
	oldChildren, newChildren := children(before), children(after)
	if len(newChildren) == 0 {
		if !patch.Equal(before, after) {
			visit(path, after, true)
		}
		return
	}
	for _, token := range slices.Sorted(maps.Keys(oldChildren)) {
		if _, kept := newChildren[token]; !kept {
			visit(path.Child(token), nil, false)
		}
	}
	for _, token := range slices.Sorted(maps.Keys(newChildren)) {
		diff(path.Child(token), oldChildren[token], newChildren[token], visit)
	}
}

func children(value any) map[string]any {
	fields, _ := value.(map[string]any)
	if items, ok := value.([]any); ok {
		fields = make(map[string]any, len(items))
		for i, item := range items {
			fields[strconv.Itoa(i)] = item
		}
	}
	return fields
}
