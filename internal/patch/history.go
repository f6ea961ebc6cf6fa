package patch

import (
	"maps"
	"slices"
)

// Field is the history of a value with nothing beneath it, or of one that was removed or moved whole.
type Field struct {
	// Path is where the field is now. For a removed list item, it is where the item was when it went.
	Path Pointer
	// Original is the value before any write, if IsOriginal says that there was one.
	Original   any
	IsOriginal bool
	// Writes runs from first to last, and is never empty.
	Writes []Write
	// Embedded holds the fields of the document inside a string, with paths from that document's root.
	Embedded []Field
}

// Fields returns every field that was written. Document is the result of the recorded edits.
func (t *Trace) Fields(document any) []Field { return t.root.collect(nil, Pointer{}, document, nil) }

func (n *node) collect(fields []Field, path Pointer, value any, parent *node) []Field {
	if len(n.movers) > 0 && !n.isRemoved() {
		moved := Field{Path: path}
		for _, author := range n.movers {
			moved.Writes = append(moved.Writes, Write{Author: author, Value: value, Moved: true})
		}
		fields = append(fields, moved)
	}
	if n.isReported(value, parent) {
		field := Field{Path: path, Original: n.original, IsOriginal: n.isOriginal, Writes: n.writes}
		if n.text != nil {
			field.Embedded = n.text.collect(nil, Pointer{}, n.textValue, nil)
		}
		fields = append(fields, field)
	}
	n.eachChild(func(token string, child *node) {
		childValue, _ := Pointer{token}.nearest(value)
		fields = child.collect(fields, path.Child(token), childValue, n)
	})
	return fields
}

func (n *node) isReported(value any, parent *node) bool {
	last, written := n.last()
	switch {
	case !written:
		return false
	case !last.Removed:
		return isLeaf(value) && isLeaf(last.Value)
	case !parent.isRemoved():
		return true
	}
	// The removal of the parent says it all, unless somebody wrote here and not there.
	return slices.ContainsFunc(n.writes, func(w Write) bool {
		return !slices.ContainsFunc(parent.writes, func(above Write) bool { return above.Author == w.Author })
	})
}

// Author returns who last wrote the value that is now at path. It is false if nobody did.
func (t *Trace) Author(path Pointer) (int, bool) {
	n := t.root
	for _, token := range path {
		child := n.fields[token]
		if index, ok := parseIndex(token, len(n.items)); ok {
			child = n.items[index]
		}
		if child == nil {
			break
		}
		n = child
	}
	last, written := n.last()
	return last.Author, written
}

// Standing returns the authors of whose writes something is left.
func (t *Trace) Standing() map[int]bool {
	authors := maps.Clone(t.used)
	t.root.standing(authors)
	return authors
}

func (n *node) standing(authors map[int]bool) {
	last, _ := n.last()
	if n.text != nil {
		n.text.standing(authors)
	} else if isLeaf(last.Value) {
		for _, write := range n.writes {
			if write.Removed == last.Removed && Equal(write.Value, last.Value) {
				authors[write.Author] = true
			}
		}
	}
	if last.Removed {
		return
	}
	for _, author := range n.movers {
		authors[author] = true
	}
	// Order is of no account here, so eachChild's sorting is spared.
	for _, child := range n.fields {
		child.standing(authors)
	}
	for _, child := range n.items {
		child.standing(authors)
	}
	for _, children := range n.dropped {
		for _, child := range children {
			child.standing(authors)
		}
	}
}

// Contests calls visit for each field that has several writes, children before their parents.
// The path of a field inside a string continues the string's.
func (t *Trace) Contests(visit func(Pointer, []Write)) { t.root.contests(Pointer{}, visit) }

func (n *node) contests(path Pointer, visit func(Pointer, []Write)) {
	n.eachChild(func(token string, child *node) { child.contests(path.Child(token), visit) })
	if n.text != nil {
		n.text.contests(path, visit)
	}
	if len(n.writes) > 1 {
		visit(path, n.writes)
	}
}

// Contradicts tells whether w gives a field another value than an earlier write did.
// What lies inside maps, lists and partly written strings is contested there, not here.
func (w Write) Contradicts(earlier Write) bool {
	if w.Partial {
		return false
	}
	if w.Removed != earlier.Removed || TypeName(w.Value) != TypeName(earlier.Value) {
		return true
	}
	if items, ok := w.Value.([]any); ok {
		earlierItems, _ := earlier.Value.([]any)
		return len(items) != len(earlierItems)
	}
	return !isContainer(w.Value) && !Equal(w.Value, earlier.Value)
}

func isContainer(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

func isLeaf(value any) bool {
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	return len(fields) == 0 && len(items) == 0
}
