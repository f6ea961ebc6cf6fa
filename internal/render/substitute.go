package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/patch"
)

const variableStart = "${cluster."

// variable is one ${cluster.NAME:-FALLBACK}.
type variable struct {
	name, fallback string
	hasFallback    bool
}

func (v variable) String() string { return variableStart + v.name + "}" }

func (v variable) isKnown() bool {
	group, key, _ := strings.Cut(v.name, ".")
	return v.name == "name" || v.name == "id" || v.name == "namespace" || (group == "labels" || group == "annotations") && key != ""
}

func (v variable) valueIn(cluster fleet.Cluster) (string, error) {
	value, found := "", true
	group, key, _ := strings.Cut(v.name, ".")
	switch group {
	case "name":
		value = cluster.Name
	case "id":
		value = cluster.ID
	case "namespace":
		value = cluster.Namespace
	case "labels":
		value, found = cluster.Labels[key]
	case "annotations":
		value, found = cluster.Annotations[key]
	}
	if value == "" && v.hasFallback {
		return v.fallback, nil
	}
	if !found {
		return "", fmt.Errorf("the cluster has no %s %q; add it, or give a default: %s%s:-DEFAULT}", strings.TrimSuffix(group, "s"), key, variableStart, v.name)
	}
	return value, nil
}

// filler fills in the variables of one entry.
type filler struct {
	lookUp func(variable) (string, error)
	// unknown collects what looks like a variable, is none, and is left alone.
	unknown []variable
	added   int
}

// text fills in one string. Escape, if not nil, is applied to each value.
func (f *filler) text(text string, escape func(string) string) (string, error) {
	var filled strings.Builder
	for {
		before, rest, found := strings.Cut(text, variableStart)
		filled.WriteString(before)
		if !found {
			return filled.String(), nil
		}
		if strings.HasSuffix(before, "$") {
			filled.WriteString(variableStart[1:])
			text = rest
			continue
		}
		inside, after, closed := strings.Cut(rest, "}")
		if !closed {
			return "", errors.New("a " + variableStart + " has no closing brace; write $" + variableStart + " for the text itself")
		}
		value, err := f.variable(inside, escape)
		if err != nil {
			return "", err
		}
		filled.WriteString(value)
		text = after
	}
}

func (f *filler) variable(inside string, escape func(string) string) (string, error) {
	var v variable
	v.name, v.fallback, v.hasFallback = strings.Cut(inside, ":-")
	if !v.isKnown() {
		f.unknown = append(f.unknown, v)
		return variableStart + inside + "}", nil
	}
	if strings.Contains(v.fallback, variableStart) {
		return "", fmt.Errorf("the default of %s must be plain text, not another variable", v)
	}
	value, err := f.lookUp(v)
	if f.added += len(value); f.added > patch.MaxBytes {
		return "", patch.ErrTooLarge
	}
	if escape != nil {
		value = escape(value)
	}
	return value, err
}

// value fills in every string and key.
func (f *filler) value(value any) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return f.text(value, nil)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			if items[i], err = f.value(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	case map[string]any:
		return f.fields(value, nil)
	}
	return value, nil
}

// fields fills in a map, of which the keys named in pointers hold JSON pointers.
func (f *filler) fields(fields map[string]any, pointers []string) (map[string]any, error) {
	filled := make(map[string]any, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		newKey, err := f.text(key, nil)
		if err != nil {
			return nil, err
		}
		if _, taken := filled[newKey]; taken {
			return nil, fmt.Errorf("two keys of one map both become %q", newKey)
		}
		if text, ok := fields[key].(string); ok && slices.Contains(pointers, key) {
			filled[newKey], err = f.text(text, patch.Escape)
		} else {
			filled[newKey], err = f.value(fields[key])
		}
		if err != nil {
			return nil, err
		}
	}
	return filled, nil
}

// operations fills in a JSON patch. A slash in a value does not add a step to a path.
func (f *filler) operations(value any) (_ any, err error) {
	list, ok := value.([]any)
	if !ok {
		return value, nil
	}
	list = slices.Clone(list)
	for i, item := range list {
		if fields, ok := item.(map[string]any); ok {
			if list[i], err = f.fields(fields, []string{"path", "from"}); err != nil {
				return nil, err
			}
		}
	}
	return list, nil
}
