package render

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/atoll-fleet/atoll/internal/patch"
)

// Difference is one value that two renderings of an object disagree on.
type Difference struct {
	// Steps lead to it. A list's item goes by its name, or else by # and its index.
	Steps []string
	// From and To are nil on the side that lacks the value.
	From, To json.RawMessage
	// Secret is set when the values are masked.
	Secret bool
	// Earlier and Later are the overrides that wrote it in each rendering, the last writer first.
	Earlier, Later []Origin
}

// DifferencesTo compares the object with a later rendering of it. An item that only moved among named ones is no difference.
func (e *Explanation) DifferencesTo(next *Explanation) []Difference {
	var found []Difference
	var compare func(steps []string, old, now located)
	compare = func(steps []string, old, now located) {
		if old.present == now.present && patch.Equal(old.value, now.value) {
			return
		}
		if these, those := parts(old, now); len(these)+len(those) > 0 {
			keys := slices.AppendSeq(slices.Collect(maps.Keys(these)), maps.Keys(those))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				this, had := these[key]
				that, has := those[key]
				if !had {
					this.path = that.path
				} else if !has {
					that.path = this.path
				}
				compare(append(slices.Clip(steps), key), this, that)
			}
			return
		}
		d := Difference{Steps: steps, Secret: next.rendering.isSecret(now.path), Earlier: e.writersOf(old.path), Later: next.writersOf(now.path)}
		if old.present {
			d.From = show(old.value, d.Secret)
		}
		if now.present {
			d.To = show(now.value, d.Secret)
		}
		found = append(found, d)
	}
	compare(nil, located{value: e.rendering.content, present: true}, located{value: next.rendering.content, present: true})
	return found
}

// located is a value and its place in one rendering.
type located struct {
	path          patch.Pointer
	value         any
	present, item bool
}

// parts splits two values into what can be compared key by key. It returns nothing for those to be taken whole.
func parts(a, b located) (these, those map[string]located) {
	if a.present != b.present && (a.item || b.item) {
		return nil, nil
	}
	these, those = a.children(), b.children()
	if a.present && these == nil || b.present && those == nil {
		return nil, nil
	}
	return these, those
}

// children is nil for a scalar, and for a list of scalars.
func (l located) children() map[string]located {
	children := map[string]located{}
	switch value := l.value.(type) {
	case map[string]any:
		for key, child := range value {
			children[key] = located{path: l.path.Child(key), value: child, present: true}
		}
	case []any:
		for i, item := range value {
			fields, isMap := item.(map[string]any)
			if !isMap {
				return nil
			}
			key, _ := fields["name"].(string)
			if key == "" || children[key].present {
				key += "#" + strconv.Itoa(i)
			}
			children[key] = located{path: l.path.Item(i), value: item, present: true, item: true}
		}
	default:
		return nil
	}
	return children
}

func (e *Explanation) writersOf(path patch.Pointer) []Origin {
	var writers []Origin
	pointer := path.String() + "/"
	for _, field := range e.Fields {
		if !strings.HasPrefix(pointer, field.Path+"/") && !strings.HasPrefix(field.Path+"/", pointer) {
			continue
		}
		for _, write := range slices.Backward(field.History) {
			if write.Kind != KindTemplate && !write.Moved {
				writers = append(writers, write.Origin)
			}
		}
	}
	return writers
}
