package chart

import (
	"maps"
	"slices"

	"github.com/atoll-fleet/atoll/internal/patch"
)

// Generated lists the fields of one of the Objects that differ from one expansion to the next, such as random passwords.
func (e *Expansion) Generated(object int) []patch.Pointer {
	if e.again == nil {
		return nil
	}
	again := e.again()
	if len(again) != len(e.Objects) {
		return nil
	}
	return Differing(e.Objects[object].Object, again[object].Object)
}

// Differing lists the innermost fields that two documents both have, with different values.
func Differing(a, b any) (paths []patch.Pointer) {
	var walk func(path patch.Pointer, a, b any)
	walk = func(path patch.Pointer, a, b any) {
		fields, _ := a.(map[string]any)
		otherFields, _ := b.(map[string]any)
		items, _ := a.([]any)
		otherItems, _ := b.([]any)
		switch {
		case fields != nil && otherFields != nil:
			for _, key := range slices.Sorted(maps.Keys(fields)) {
				if other, has := otherFields[key]; has {
					walk(path.Child(key), fields[key], other)
				}
			}
		case len(items) > 0 && len(items) == len(otherItems):
			for i := range items {
				walk(path.Item(i), items[i], otherItems[i])
			}
		case !patch.Equal(a, b):
			paths = append(paths, path)
		}
	}
	walk(patch.Pointer{}, a, b)
	return paths
}
