package kinds

import (
	"maps"
	"reflect"
	"strings"
	"sync"
)

type structField struct {
	reflect.Type
	// mergeKey names the field that tells the items of a list apart, if any.
	mergeKey string
}

var fieldsByType sync.Map // reflect.Type to map[string]structField

// fieldsOf returns a struct's fields by their JSON names, those of inlined structs included.
func fieldsOf(t reflect.Type) map[string]structField {
	if cached, found := fieldsByType.Load(t); found {
		return cached.(map[string]structField)
	}
	fields := map[string]structField{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous:
			maps.Copy(fields, fieldsOf(indirect(field.Type)))
		case name != "" && name != "-":
			fields[name] = structField{indirect(field.Type), field.Tag.Get("patchMergeKey")}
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
			field, known := fieldsOf(t)[step]
			if !known {
				return false
			}
			t, isField = field.Type, true
		case reflect.Slice, reflect.Map:
			t, isField = indirect(t.Elem()), false
		default:
			return false
		}
	}
	return isField
}

var selfDecoding sync.Map // reflect.Type to bool

// decodesItself remembers its answers, since searching a type's methods is slow.
func decodesItself(t reflect.Type) bool {
	does, cached := selfDecoding.Load(t)
	if !cached {
		does, _ = selfDecoding.LoadOrStore(t, reflect.PointerTo(t).Implements(unmarshalerType))
	}
	return does.(bool)
}
