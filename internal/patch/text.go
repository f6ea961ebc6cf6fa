package patch

import "fmt"

// Func applies a patch to a document.
type Func func(document any) (any, []Edit, error)

// Codec changes the document that a text holds, by calling change once.
type Codec func(text string, change func(document any) (any, error)) (string, error)

// Text applies a patch to the document inside the string at path.
func Text(document any, path Pointer, codec Codec, patch Func) (any, []Edit, error) {
	found, err := path.Get(document)
	if err != nil {
		return nil, nil, err
	}
	text, ok := found.(string)
	if !ok {
		return nil, nil, fmt.Errorf("it is %s, not a string that holds JSON or YAML; use JSONPatch or MergePatch", TypeName(found))
	}
	var inner TextEdit
	text, err = codec(text, func(before any) (after any, err error) {
		inner.Before = before
		inner.After, inner.Edits, err = patch(before)
		return inner.After, err
	})
	if err != nil {
		return nil, nil, err
	}
	d := newDraft(document)
	if len(inner.Edits) > 0 {
		d.apply(Edit{Action: Rewrite, Path: path, Value: text, Text: &inner})
	}
	return d.root, d.edits, nil
}
