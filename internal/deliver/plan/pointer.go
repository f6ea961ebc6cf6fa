package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/atoll-fleet/atoll/internal/patch"
)

// tokens splits a JSON pointer. A malformed one is given a path that no object has.
func tokens(pointer string) []string {
	path, err := patch.ParsePointer(pointer)
	if err != nil || len(path) == 0 {
		return []string{pointer}
	}
	return path
}

// within tells whether pointer is ancestor or lies below it.
func within(pointer, ancestor string) bool {
	return strings.HasPrefix(pointer+"/", ancestor+"/")
}

func child(node any, token string) (any, bool) {
	switch node := node.(type) {
	case map[string]any:
		value, found := node[token]
		return value, found
	case []any:
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(node) {
			return node[i], true
		}
	}
	return nil, false
}

func lookup(node any, path []string) (any, bool) {
	for _, token := range path {
		var found bool
		if node, found = child(node, token); !found {
			return nil, false
		}
	}
	return node, true
}

// store sets a value, making missing maps on the way, and returns the changed node. It never grows a list.
func store(node any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	switch node := node.(type) {
	case nil:
		return map[string]any{path[0]: store(nil, path[1:], value)}
	case map[string]any:
		node[path[0]] = store(node[path[0]], path[1:], value)
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(node) {
			node[i] = store(node[i], path[1:], value)
		}
	}
	return node
}

// remove deletes a value and returns the changed node.
func remove(node any, path []string) any {
	next, found := child(node, path[0])
	if !found {
		return node
	}
	if len(path) > 1 {
		return store(node, path[:1], remove(next, path[1:]))
	}
	switch node := node.(type) {
	case map[string]any:
		delete(node, path[0])
	case []any:
		i, _ := strconv.Atoi(path[0]) // child has parsed it
		return slices.Delete(node, i, i+1)
	}
	return node
}

// livePath translates a path in a rendered object to the live one, where others may have added list
// items: an item that has a name is found by it.
func livePath(rendered, live any, path []string) []string {
	path = slices.Clone(path)
	for i := range path {
		rendered, _ = child(rendered, path[i])
		name, _ := child(rendered, "name")
		if items, isList := live.([]any); isList {
			if name, named := name.(string); named {
				path[i] = strconv.Itoa(slices.IndexFunc(items, func(item any) bool {
					other, _ := child(item, "name")
					return other == name
				}))
			}
		}
		live, _ = child(live, path[i])
	}
	return path
}
