package patch

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
)

// draft is a document being edited. It copies each map and list before its first change, and only then.
type draft struct {
	root  any
	edits []Edit
	// copies holds the addresses of the maps and lists that nobody else can see.
	copies map[any]bool
}

func newDraft(document any) *draft { return &draft{root: document, copies: map[any]bool{}} }

func address(container any) any { return reflect.ValueOf(container).UnsafePointer() }

// apply makes an edit whose path is known to be sound.
func (d *draft) apply(edit Edit) {
	d.share(edit.Value)
	d.edits = append(d.edits, edit)
	d.root = d.edited(d.root, edit.Path, edit)
}

func (d *draft) edited(value any, rest Pointer, edit Edit) any {
	if len(rest) == 0 {
		return edit.Value
	}
	last := len(rest) == 1
	if fields, ok := value.(map[string]any); ok {
		if !d.copies[address(fields)] {
			fields = maps.Clone(fields)
			d.copies[address(fields)] = true
		}
		if last && edit.Action == Remove {
			delete(fields, rest[0])
		} else {
			fields[rest[0]] = d.edited(fields[rest[0]], rest[1:], edit)
		}
		return fields
	}
	items, _ := value.([]any)
	if !d.copies[address(items)] {
		items = append(make([]any, 0, len(items)+1), items...) // the spare room gives an empty list an address of its own
	}
	index := tokenIndex(rest[0])
	switch {
	case last && edit.Action == Insert:
		items = slices.Insert(items, index, edit.Value)
	case last && edit.Action == Remove:
		items = slices.Delete(items, index, index+1)
	case last && edit.Action == Reorder:
		items = reorder(items, tokenIndex(edit.From[len(edit.From)-1]), index)
	default:
		items[index] = d.edited(items[index], rest[1:], edit)
	}
	d.copies[address(items)] = true
	return items
}

// share gives up the copies within a value that is about to be seen in a second place.
func (d *draft) share(value any) {
	switch container := value.(type) {
	case map[string]any:
		if d.copies[address(value)] {
			delete(d.copies, address(value))
			for _, child := range container {
				d.share(child)
			}
		}
	case []any:
		if d.copies[address(value)] {
			delete(d.copies, address(value))
			for _, child := range container {
				d.share(child)
			}
		}
	}
}

func reorder[T any](items []T, from, to int) []T {
	item := items[from]
	return slices.Insert(slices.Delete(items, from, from+1), to, item)
}

// tokenIndex reads an index from an Edit's path, which holds only sound ones.
func tokenIndex(token string) int {
	index, _ := strconv.Atoi(token)
	return index
}
