package snapshot

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

func (d *decoder) decodeYAML(f fragment) []entry {
	if f.resumed && f.unfinished {
		if entries, ok := d.decodeBlock(f); ok {
			return entries
		}
	}
	// The parser's guesses at a cause follow its fault.
	failure := func(errs ...*yamljson.Error) entry {
		message := errs[0].Message
		if errs[0].NoAnchor && f.resumed {
			message += fmt.Sprintf(", and in a long List keep an alias within %d MiB of its anchor", anchoredBytes>>20)
		}
		if len(errs) > 1 {
			message += fmt.Sprintf(" (and at line %d: %s)", f.line+errs[1].Line-1, errs[1].Message)
		}
		return entry{err: position{line: f.line + max(errs[0].Line, 1) - 1}.faultf("%s", message)}
	}
	text, err := load.DecodeText(f.text)
	if err != nil {
		return []entry{failure(err)}
	}
	var entries []entry
	for document := range yamljson.Documents(text) {
		if len(document.Errors) > 0 {
			return append(entries, failure(document.Errors...))
		}
		add := func(it item, value any, path ...string) {
			it.locate = func(field []string) int { return f.line - 1 + document.Locate(append(path, field...)) }
			it.line = it.locate(nil)
			it.text, _ = json.Marshal(value) // a document holds only JSON's values
			entries = append(entries, d.decode(it))
		}
		root, _ := document.Value.(map[string]any)
		kind, _ := root["kind"].(string)
		if f.resumed {
			kind = f.listKind // or these items would overtake those that wait for the kind
		}
		items, isList := root["items"].([]any)
		path := []string{"items"}
		if bare, is := document.Value.([]any); is {
			root, items, isList, path = map[string]any{"kind": "List"}, bare, true, nil
		}
		for i, value := range items {
			add(item{listKind: kind, inList: true}, value, append(path, strconv.Itoa(i))...)
		}
		switch {
		case f.unfinished && isList:
			delete(root, "items")
			add(item{opensList: true}, root)
		case isList:
			delete(root, "items")
			add(item{listKind: f.listKind, endsList: true}, root)
		case document.Value != nil:
			add(item{}, document.Value)
		}
	}
	return entries
}
