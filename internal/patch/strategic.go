package patch

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

const directiveKey = "$patch"

// Strategic applies a strategic merge patch to an object of the given Go type.
// Unlike the package's other errors, Kubernetes' own may quote the patch.
func Strategic(object, patch map[string]any, goType reflect.Type) (any, []Edit, error) {
	schema := strategicpatch.PatchMetaFromStruct{T: goType}
	merged, err := strategicMerge(object, patch, schema)
	if err != nil {
		return nil, nil, err
	}
	// Making the edits again gives a result that shares what is untouched with the object.
	d := strategicDiff{newDraft(object)}
	d.fields(Pointer{}, object, patch, merged, schema)
	return d.root, d.edits, nil
}

func strategicMerge(object, patch map[string]any, schema strategicpatch.LookupPatchMeta) (merged map[string]any, err error) {
	defer func() {
		// The library asserts types, and compares merge keys with ==.
		if recover() != nil {
			err = errors.New("a list that merges by key has an item that is null, or whose key is a map or a list")
		}
	}()
	return strategicpatch.StrategicMergeMapPatchUsingLookupPatchMeta(runtime.DeepCopyJSON(object), runtime.DeepCopyJSON(patch), schema)
}

// strategicDiff works out the edits that a merge amounted to. A field that the patch
// states counts as written even if it had that value before.
type strategicDiff struct{ *draft }

func (d strategicDiff) fields(path Pointer, before, patch, after map[string]any, schema strategicpatch.LookupPatchMeta) {
	if patch[directiveKey] != nil {
		d.apply(Edit{Path: path, Value: after})
		return
	}
	for _, key := range sortedKeys(before) {
		if _, kept := after[key]; !kept {
			d.apply(Edit{Action: Remove, Path: path.Child(key)})
		}
	}
	for _, key := range sortedKeys(patch) {
		if _, present := before[key]; !present && patch[key] == nil {
			d.apply(Edit{Action: Remove, Path: path.Child(key)})
		}
	}
	for _, key := range sortedKeys(after) {
		if _, stated := patch[key]; stated || !Equal(before[key], after[key]) {
			d.field(path, key, before[key], patch[key], after[key], schema)
		}
	}
}

func (d strategicDiff) field(parent Pointer, key string, before, patch, after any, schema strategicpatch.LookupPatchMeta) {
	path := parent.Child(key)
	switch after := after.(type) {
	case map[string]any:
		before, wasMap := before.(map[string]any)
		child, meta, err := schema.LookupPatchMetadataForStruct(key)
		if wasMap && err == nil && !slices.Contains(meta.GetPatchStrategies(), "replace") {
			changes, _ := patch.(map[string]any)
			d.fields(path, before, changes, after, child)
			return
		}
	case []any:
		before, wasList := before.([]any)
		changes, _ := patch.([]any)
		child, meta, err := schema.LookupPatchMetadataForSlice(key)
		if wasList && err == nil && slices.Contains(meta.GetPatchStrategies(), "merge") && !slices.ContainsFunc(changes, replacesList) {
			d.items(path, before, changes, after, meta.GetPatchMergeKey(), child)
			return
		}
	}
	d.apply(Edit{Path: path, Value: after})
}

func replacesList(item any) bool {
	fields, _ := item.(map[string]any)
	return fields[directiveKey] == "replace"
}

func (d strategicDiff) items(path Pointer, before, patch, after []any, mergeKey string, schema strategicpatch.LookupPatchMeta) {
	current, wanted := identities(before, mergeKey), identities(after, mergeKey)
	was, stated, kept := byIdentity(current, before), byIdentity(identities(patch, mergeKey), patch), byIdentity(wanted, after)
	for i := len(current) - 1; i >= 0; i-- {
		if _, found := kept[current[i]]; !found {
			d.apply(Edit{Action: Remove, Path: path.Item(i)})
			current = slices.Delete(current, i, i+1)
		}
	}
	for i, id := range wanted {
		old, existed := was[id]
		if !existed {
			d.apply(Edit{Action: Insert, Path: path.Item(i), Value: after[i]})
			current = slices.Insert(current, i, id)
			continue
		}
		if from := i + slices.Index(current[i:], id); from != i {
			d.apply(Edit{Action: Reorder, Path: path.Item(i), From: path.Item(from)})
			current = reorder(current, from, i)
		}
		change, isStated := stated[id]
		oldFields, wasMap := old.(map[string]any)
		newFields, isMap := after[i].(map[string]any)
		if wasMap && isMap {
			// The key picks the item; the patch does not write it.
			changes, _ := change.(map[string]any)
			d.fields(path.Item(i), oldFields, without(changes, mergeKey), newFields, schema)
		} else if isStated {
			d.apply(Edit{Path: path.Item(i), Value: after[i]})
		}
	}
}

// identity tells list items apart. Keys can repeat, as for one port under two protocols.
type identity struct {
	key        any
	occurrence int
}

func identities(items []any, mergeKey string) []identity {
	ids, seen := make([]identity, len(items)), map[any]int{}
	for i, key := range items {
		if fields, ok := key.(map[string]any); ok {
			key = fields[mergeKey]
		}
		if isContainer(key) {
			key = nil
		}
		ids[i] = identity{key, seen[key]}
		seen[key]++
	}
	return ids
}

func byIdentity(ids []identity, items []any) map[identity]any {
	index := make(map[identity]any, len(ids))
	for i, id := range ids {
		index[id] = items[i]
	}
	return index
}

func without(fields map[string]any, key string) map[string]any {
	rest := maps.Clone(fields)
	delete(rest, key)
	return rest
}
