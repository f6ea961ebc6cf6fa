package patch

import (
	"errors"
	"fmt"
	"slices"
)

// JSON is a parsed JSON patch (RFC 6902).
type JSON []operation

type operation struct {
	op         string
	path, from Pointer
	value      any
}

// ParseJSON reads a decoded JSON patch.
func ParseJSON(value any) (JSON, error) {
	list, ok := value.([]any)
	if !ok {
		return nil, fmt.Errorf("a JSON patch must be a list of operations, not %s", TypeName(value))
	}
	if len(list) > MaxOperations {
		return nil, fmt.Errorf("%d operations are more than the limit of %d", len(list), MaxOperations)
	}
	operations := make(JSON, len(list))
	for i, item := range list {
		var err error
		if operations[i], err = parseOperation(item); err != nil {
			return nil, fmt.Errorf("operation %d: %w", i+1, err)
		}
	}
	return operations, nil
}

func parseOperation(value any) (o operation, err error) {
	fields, ok := value.(map[string]any)
	if !ok {
		return o, fmt.Errorf("must be a map with op and path, not %s", TypeName(value))
	}
	o.op, _ = fields["op"].(string)
	switch o.op {
	case "add", "replace", "test":
		if o.value, ok = fields["value"]; !ok {
			return o, fmt.Errorf("%s needs a value", o.op)
		}
	case "move", "copy":
		if o.from, err = pointerField(fields, "from"); err != nil {
			return o, err
		}
	case "remove":
	default:
		return o, fmt.Errorf("op %q must be add, remove, replace, move, copy or test", o.op)
	}
	if o.path, err = pointerField(fields, "path"); err != nil {
		return o, err
	}
	if o.op == "move" && len(o.from) < len(o.path) && o.path.HasPrefix(o.from) {
		return o, fmt.Errorf("%s cannot be moved into itself", o.from)
	}
	if o.op == "remove" && len(o.path) == 0 {
		return o, errors.New("the whole document cannot be removed")
	}
	return o, nil
}

func pointerField(fields map[string]any, name string) (Pointer, error) {
	text, ok := fields[name].(string)
	if !ok {
		return nil, fmt.Errorf("needs %s, a JSON pointer such as /spec/replicas", name)
	}
	pointer, err := ParsePointer(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	return pointer, nil
}

// Apply patches a document. If implied is not nil, replace may also set the missing fields for which it is true.
func (p JSON) Apply(document any, implied func(Pointer) bool) (any, []Edit, error) {
	run := jsonRun{draft: newDraft(document), implied: implied, carried: MaxBytes}
	for i, o := range p {
		if err := run.do(o); err != nil {
			return nil, nil, fmt.Errorf("operation %d (%s %s): %w", i+1, o.op, o.path, err)
		}
	}
	room := budget(MaxBytes)
	if err := room.spend(run.root, 0); err != nil {
		return nil, nil, err
	}
	return run.root, run.edits, nil
}

type jsonRun struct {
	*draft
	implied func(Pointer) bool
	// carried is what copy and move may still carry.
	carried budget
}

func (r *jsonRun) do(o operation) error {
	switch o.op {
	case "add":
		return r.add(Edit{Path: o.path, Value: o.value})
	case "replace":
		return r.replace(o.path, o.value)
	case "copy", "move":
		return r.carry(o)
	}
	found, err := o.path.Get(r.root)
	switch {
	case err != nil:
		return err
	case o.op == "remove":
		r.apply(Edit{Action: Remove, Path: o.path})
	case TypeName(found) != TypeName(o.value):
		return fmt.Errorf("%w: the value there is %s, not %s", ErrTestFailed, TypeName(found), TypeName(o.value))
	case !Equal(found, o.value):
		return fmt.Errorf("%w: the value there is different", ErrTestFailed)
	}
	return nil
}

func (r *jsonRun) add(edit Edit) error {
	if len(edit.Path) == 0 {
		r.apply(edit)
		return nil
	}
	last := len(edit.Path) - 1
	if parent, depth := edit.Path[:last].nearest(r.root); depth == last {
		switch parent := parent.(type) {
		case map[string]any:
			r.apply(edit)
			return nil
		case []any:
			if index, ok := insertionIndex(edit.Path[last], len(parent)); ok {
				edit.Action, edit.Path = Insert, edit.Path[:last].Item(index)
				r.apply(edit)
				return nil
			}
		}
	}
	return edit.Path.missing(r.root)
}

func insertionIndex(token string, length int) (int, bool) {
	if token == "-" {
		return length, true
	}
	return parseIndex(token, length+1)
}

func (r *jsonRun) replace(path Pointer, value any) error {
	nearest, depth := path.nearest(r.root)
	if depth == len(path) {
		r.apply(Edit{Path: path, Value: value})
		return nil
	}
	_, isMap := nearest.(map[string]any)
	if r.implied == nil || !isMap && nearest != nil {
		return path.missing(r.root)
	}
	for end := len(path); end > depth; end-- {
		if !r.implied(path[:end]) {
			return path.missing(r.root)
		}
	}
	if isMap {
		depth++
	}
	for _, key := range slices.Backward(path[depth:]) {
		value = map[string]any{key: value}
	}
	r.apply(Edit{Path: path[:depth], Value: value})
	return nil
}

func (r *jsonRun) carry(o operation) error {
	value, err := o.from.Get(r.root)
	if err != nil {
		return err
	}
	if o.op == "move" && r.moveInPlace(o.from, o.path) {
		return nil
	}
	if err := r.carried.spend(value, len(o.path)); errors.Is(err, ErrTooLarge) {
		return fmt.Errorf("the patch copies and moves more than the limit of %d MiB", MaxBytes>>20)
	} else if err != nil {
		return err
	}
	if o.op == "copy" {
		return r.add(Edit{Path: o.path, From: o.from, Value: value})
	}
	r.apply(Edit{Action: Remove, Path: o.from, From: o.from})
	return r.add(Edit{Path: o.path, Value: value})
}

// moveInPlace makes the moves after which a value is still the same field: onto itself, or within its list.
func (r *jsonRun) moveInPlace(from, to Pointer) bool {
	if slices.Equal(from, to) {
		return true
	}
	last := len(from) - 1
	if len(to) != len(from) || !to.HasPrefix(from[:last]) {
		return false
	}
	parent, _ := from[:last].nearest(r.root)
	items, _ := parent.([]any)
	index, ok := insertionIndex(to[last], len(items)-1)
	if len(items) == 0 || !ok {
		return false
	}
	r.apply(Edit{Action: Reorder, Path: to[:last].Item(index), From: from})
	return true
}
