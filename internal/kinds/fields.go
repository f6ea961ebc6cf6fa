package kinds

import (
	"maps"
	"reflect"
	"strings"
	"sync"
)

var fieldsByType sync.Map // reflect.Type to map[string]reflect.Type

// fieldsOf returns a struct's fields by their JSON names, those of inlined structs included.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	if cached, found := fieldsByType.Load(t); found {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous:
			maps.Copy(fields, fieldsOf(indirect(field.Type)))
		case name != "" && name != "-":
			fields[name] = indirect(field.Type)
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}

func indirect(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// HasField tells whether path ends at a field that a built-in kind declares. On the way it may
// pass through list items and map entries, but those are not fields themselves.
func HasField(apiVersion, kind string, path []string) bool {
	t, found := GoType(apiVersion, kind)
	if !found {
		return false
	}
	isField := false
	for _, step := range path {
		switch t.Kind() {
		case reflect.Struct:
			if t, isField = fieldsOf(t)[step]; !isField {
				return false
			}
		case reflect.Slice, reflect.Map:
			t, isField = indirect(t.Elem()), false
		default:
			return false
		}
	}
	return isField
}
