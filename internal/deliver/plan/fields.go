package plan

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Fingerprint identifies the set of fields that Atoll owns in a live object, leaving out those under
// the given pointers into the rendered one. The server takes a field from its manager whenever somebody
// else changes or removes it, so drift changes the fingerprint, and nothing else does.
func Fingerprint(live *unstructured.Unstructured, rendered map[string]any, except []string) string {
	var excepted [][]string
	for _, pointer := range except {
		excepted = append(excepted, livePath(rendered, live.Object, tokens(pointer)))
	}
	var fields []string
	ownedFields(live).Iterate(func(field fieldpath.Path) {
		if !slices.ContainsFunc(excepted, func(path []string) bool { return under(field, path, live.Object) }) {
			fields = append(fields, field.String())
		}
	})
	slices.Sort(fields)
	return fleet.Hash(fields...)
}

// Preserve changes body, in place, so that applying it leaves the fields under the pointers as they are
// in live. Leaving them out would not do: the server drops a field that its only manager stops sending.
func Preserve(body, live *unstructured.Unstructured, pointers []string) {
	owned := ownedFields(live)
	for _, pointer := range pointers {
		path := tokens(pointer)
		inLive := livePath(body.Object, live.Object, path)
		current, exists := lookup(live.Object, inLive)
		if !exists {
			remove(body.Object, path)
			continue
		}
		_, send := lookup(body.Object, path)
		owned.Iterate(func(field fieldpath.Path) {
			send = send || under(field, inLive, live.Object) && reachable(body.Object, live.Object, path)
		})
		if send {
			store(body.Object, path, runtime.DeepCopyJSONValue(current))
		}
	}
}

// reachable tells whether body has every list item that path goes through in live.
func reachable(body, live any, path []string) bool {
	for _, token := range path {
		_, isList := live.([]any)
		var found bool
		if body, found = child(body, token); isList && !found {
			return false
		}
		live, _ = child(live, token)
	}
	return true
}

func ownedFields(live *unstructured.Unstructured) *fieldpath.Set {
	owned := &fieldpath.Set{}
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" && entry.FieldsV1 != nil {
			if err := owned.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())); err != nil {
				return &fieldpath.Set{} // like the server, take an unreadable record for an empty one
			}
		}
	}
	return owned
}

// under tells whether a managed field lies at or below path in node.
func under(field fieldpath.Path, path []string, node any) bool {
	if len(field) < len(path) {
		return false
	}
	for i, token := range path {
		node, _ = child(node, token)
		if !selects(field[i], token, node) {
			return false
		}
	}
	return true
}

func selects(element fieldpath.PathElement, token string, item any) bool {
	switch {
	case element.FieldName != nil:
		return *element.FieldName == token
	case element.Value != nil:
		return value.Equals(*element.Value, value.NewValueInterface(item))
	case element.Key != nil:
		return !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
			got, _ := child(item, key.Name)
			return !value.Equals(key.Value, value.NewValueInterface(got))
		})
	}
	return false
}
