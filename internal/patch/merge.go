package patch

import "maps"

// Merge applies a JSON merge patch (RFC 7396).
func Merge(document, patch any) (any, []Edit) {
	var edits []Edit
	return merge(document, patch, Pointer{}, &edits), edits
}

func merge(target, patch any, path Pointer, edits *[]Edit) any {
	changes, patchIsMap := patch.(map[string]any)
	fields, targetIsMap := target.(map[string]any)
	if !patchIsMap || !targetIsMap {
		value := withoutNulls(patch)
		*edits = append(*edits, Edit{Path: path, Value: value})
		return value
	}
	merged := make(map[string]any, len(fields)+len(changes))
	maps.Copy(merged, fields)
	for _, key := range sortedKeys(changes) {
		if changes[key] == nil {
			delete(merged, key)
			*edits = append(*edits, Edit{Action: Remove, Path: path.Child(key)})
		} else {
			merged[key] = merge(fields[key], changes[key], path.Child(key), edits)
		}
	}
	return merged
}

// withoutNulls is what a merge patch makes of nothing. Lists are taken whole, nulls and all.
func withoutNulls(patch any) any {
	changes, ok := patch.(map[string]any)
	if !ok {
		return patch
	}
	fields := make(map[string]any, len(changes))
	for key, value := range changes {
		if value != nil {
			fields[key] = withoutNulls(value)
		}
	}
	return fields
}
