package patch

import (
	"maps"
	"slices"
	"strconv"
)

// Trace follows a document through edits, and remembers every write to each of its fields.
// A field keeps its history when its index in a list changes. Authors are numbers that the caller chooses.
type Trace struct {
	root *node
	// used holds the authors whose work lives on in a way that no field's history shows.
	used map[int]bool
}

// Write is one author's last word on a field.
type Write struct {
	Author int
	Value  any
	// Removed is set when the field was taken away, and so has no Value.
	Removed bool
	// Partial is set when only parts of a string were written.
	Partial bool
	// Moved is set when a list item only changed its place.
	Moved bool
}

// node mirrors one value. A node is opened, and gets its children, before anything at or beneath it is written.
type node struct {
	original             any
	isOriginal, isOpened bool
	isList               bool
	writes               []Write
	movers               []int
	// fields includes removed keys. Removed items are in dropped, under the index that they had.
	fields  map[string]*node
	items   []*node
	dropped map[int][]*node
	// text mirrors textValue, the document inside a string.
	text      *node
	textValue any
}

// NewTrace starts from a document that nobody has written to.
func NewTrace(document any) *Trace {
	return &Trace{root: originalNode(document), used: map[int]bool{}}
}

func originalNode(value any) *node { return &node{original: value, isOriginal: true} }

// Record notes the edits of one patch.
func (t *Trace) Record(author int, edits []Edit) { t.record(t.root, author, edits) }

func (t *Trace) record(root *node, author int, edits []Edit) {
	for _, edit := range edits {
		if edit.From != nil && edit.Action != Reorder {
			root.descend(edit.From).standing(t.used)
		}
		switch edit.Action {
		case Set:
			root.descend(edit.Path).set(author, edit.Value)
		case Rewrite:
			t.rewrite(root.descend(edit.Path), author, edit)
		default:
			root.descend(edit.Path[:len(edit.Path)-1]).rearrange(author, edit)
		}
	}
}

func (t *Trace) rewrite(n *node, author int, edit Edit) {
	if n.text == nil || !Equal(n.textValue, edit.Text.Before) {
		if last, written := n.last(); written {
			n.text = &node{}
			n.text.set(last.Author, edit.Text.Before)
		} else {
			n.text = originalNode(edit.Text.Before)
		}
	}
	n.textValue = edit.Text.After
	n.note(Write{Author: author, Value: edit.Value, Partial: true})
	t.record(n.text, author, edit.Text.Edits)
}

// rearrange inserts, removes or moves one of n's children.
func (n *node) rearrange(author int, edit Edit) {
	token := edit.Path[len(edit.Path)-1]
	switch index := tokenIndex(token); {
	case !n.isList:
		n.field(token).remove(author)
	case edit.Action == Remove:
		n.drop(author, index)
	case edit.Action == Insert:
		n.items = slices.Insert(n.items, index, &node{})
		n.items[index].set(author, edit.Value)
	default:
		n.items = reorder(n.items, tokenIndex(edit.From[len(edit.From)-1]), index)
		n.items[index].movers = slices.Compact(append(n.items[index].movers, author))
	}
}

func (n *node) open() *node {
	if n.isOpened {
		return n
	}
	n.isOpened = true
	switch original := n.original.(type) {
	case map[string]any:
		n.fields = make(map[string]*node, len(original))
		for key, value := range original {
			n.fields[key] = originalNode(value)
		}
	case []any:
		n.isList = true
		for _, value := range original {
			n.items = append(n.items, originalNode(value))
		}
	}
	return n
}

func (n *node) descend(path Pointer) *node {
	for _, token := range path {
		if n.open().isList {
			n = n.items[tokenIndex(token)]
		} else {
			n = n.field(token)
		}
	}
	return n.open()
}

func (n *node) field(key string) *node {
	if n.fields == nil {
		n.fields = map[string]*node{}
	}
	if n.fields[key] == nil {
		n.fields[key] = &node{}
	}
	return n.fields[key]
}

// set writes to everything beneath n as well, since a write to a parent beats all that was there.
func (n *node) set(author int, value any) {
	n.open().note(Write{Author: author, Value: value})
	fields, _ := value.(map[string]any)
	items, isList := value.([]any)
	n.isList = isList
	n.keepOnly(author, fields, len(items))
	for key, child := range fields {
		n.field(key).set(author, child)
	}
	for i, child := range items {
		if i == len(n.items) {
			n.items = append(n.items, n.revive(i))
		}
		n.items[i].set(author, child)
	}
}

func (n *node) remove(author int) {
	n.open().note(Write{Author: author, Removed: true})
	n.keepOnly(author, nil, 0)
}

func (n *node) keepOnly(author int, fields map[string]any, length int) {
	n.text = nil
	for key, child := range n.fields {
		if _, kept := fields[key]; !kept && !child.isRemoved() {
			child.remove(author)
		}
	}
	for len(n.items) > length {
		n.drop(author, len(n.items)-1)
	}
}

func (n *node) drop(author, index int) {
	if n.dropped == nil {
		n.dropped = map[int][]*node{}
	}
	n.items[index].remove(author)
	n.dropped[index] = append(n.dropped[index], n.items[index])
	n.items = slices.Delete(n.items, index, index+1)
}

// revive lets a list that is written whole continue the history of the item last dropped at an index.
func (n *node) revive(index int) *node {
	gone := n.dropped[index]
	if len(gone) == 0 {
		return &node{}
	}
	n.dropped[index] = gone[:len(gone)-1]
	return gone[len(gone)-1]
}

func (n *node) note(write Write) {
	if last, written := n.last(); written && last.Author == write.Author {
		n.writes = n.writes[:len(n.writes)-1]
	}
	n.writes = append(n.writes, write)
}

func (n *node) last() (Write, bool) {
	if len(n.writes) == 0 {
		return Write{}, false
	}
	return n.writes[len(n.writes)-1], true
}

func (n *node) isRemoved() bool {
	last, _ := n.last()
	return last.Removed
}

// eachChild visits, in a fixed order, the children that were touched, including removed ones.
func (n *node) eachChild(visit func(token string, child *node)) {
	touched := func(token string, child *node) {
		if child.isOpened || len(child.movers) > 0 {
			visit(token, child)
		}
	}
	for _, key := range sortedKeys(n.fields) {
		touched(key, n.fields[key])
	}
	for _, index := range slices.Sorted(maps.Keys(n.dropped)) {
		for _, child := range n.dropped[index] {
			touched(strconv.Itoa(index), child)
		}
	}
	for index, child := range n.items {
		touched(strconv.Itoa(index), child)
	}
}
