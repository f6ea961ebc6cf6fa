package snapshot

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxKindlessBytes bounds the items that wait for the end of their List, as after 'kubectl get --raw ... | jq -S'.
const maxKindlessBytes = 256 << 20

// listHead is what a List has beside its items.
type listHead struct {
	Kind     string          `json:"kind"`
	Metadata metav1.ListMeta `json:"metadata"`
	ends     bool
}

func decodeListHead(it item) (*listHead, error) {
	head := &listHead{Kind: it.listKind, ends: !it.opensList}
	var fields map[string]any
	if err := errors.Join(json.Unmarshal(it.text, &fields), json.Unmarshal(it.text, head)); err != nil {
		return nil, cmp.Or(syntaxFault(it.text, it.position), it.faultf("the List's kind must be a string, and its metadata a map"))
	}
	// kubectl and Writer print the kind after the items, which is how YAML that ends early can be told.
	if head.ends && !strings.HasSuffix(head.Kind, "List") {
		return nil, it.faultf("the items are not followed by kind: List; is the file cut short?")
	}
	if items, has := fields["items"]; has && items != nil && !it.endsList {
		return nil, it.faultf("the List's items must be a list; start each with a dash")
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !it.endsList && !it.opensList && !slices.Contains([]string{"apiVersion", "kind", "metadata", "items"}, key) {
			return nil, it.faultf("a List has no field %.100q; put its objects under items", key)
		}
	}
	return head, nil
}

// listReader takes an input's entries in their order, and settles what only the whole List can.
type listReader struct {
	accept    func(entry) error
	continues func(token string) error

	kindless []*item
	size     int
}

func (l *listReader) take(e entry) error {
	switch {
	case e.err != nil:
		return e.err
	case e.object != nil:
		return l.accept(e)
	case e.kindless != nil:
		l.kindless = append(l.kindless, e.kindless)
		const overhead = 128
		if l.size += len(e.kindless.text) + overhead; l.size > maxKindlessBytes {
			return l.kindless[0].faultf("more than %d MiB of items have no kind; move the List's kind before its items", maxKindlessBytes>>20)
		}
	case e.list != nil:
		if token := e.list.Metadata.Continue; token != "" {
			if err := l.continues(token); err != nil {
				return e.faultf("%w", err)
			}
		}
		if e.list.ends {
			return l.end(e.list.Kind)
		}
	}
	return nil
}

func (l *listReader) end(kind string) error {
	waiting := l.kindless
	l.kindless, l.size = nil, 0
	var d decoder
	for _, it := range waiting {
		it.listKind = kind
		if err := l.take(d.decode(*it)); err != nil {
			return err
		}
	}
	return nil
}
