package snapshot

import (
	"encoding/json"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// shape says which parts of a value are kept. A list has the shape of its items. A nil shape keeps nothing.
type shape struct {
	fields map[string]*shape
	// others is the shape of the entries that fields does not have.
	others *shape
	// closed is set when fields has all that Kubernetes declares.
	closed   bool
	quantity bool
}

// scalar keeps no entry of a map that stands in its place, which is enough to have it refused.
var scalar = &shape{}

func shapeOf(t reflect.Type, kept keep) *shape {
	switch {
	case t == reflect.TypeFor[resource.Quantity]():
		return &shape{quantity: true}
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice:
		return shapeOf(t.Elem(), kept)
	case t.Kind() == reflect.Map && kept == nil:
		return &shape{others: shapeOf(t.Elem(), nil)}
	case t.Kind() == reflect.Map:
		s := &shape{fields: map[string]*shape{}}
		for key := range kept {
			s.fields[key] = shapeOf(t.Elem(), nil)
		}
		return s
	case t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		s := &shape{fields: map[string]*shape{}, closed: true}
		s.addFields(t, kept)
		return s
	}
	return scalar
}

func (s *shape) addFields(t reflect.Type, kept keep) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner, wanted := kept[name]
		if !wanted {
			inner, wanted = kept[otherFields]
		}
		switch {
		case name == "" && field.Anonymous:
			s.addFields(field.Type, kept)
		case wanted || kept == nil:
			s.fields[name] = shapeOf(field.Type, inner)
		default:
			s.fields[name] = nil
		}
	}
}
