package openapi

import (
	"reflect"
	"slices"
	"strings"

	generated "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
)

// definitions describes the types of the samples, and all that they refer to. Text comes from their
// SwaggerDoc, patch keys from their tags and list keys from client-go. Which fields are required,
// and the values of enums, are only in the types' comments, and so are missing.
func definitions(samples []any) common.GetOpenAPIDefinitions {
	return func(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
		_, merging := clientTypes()
		d := deriver{known: generated.GetOpenAPIDefinitions(ref), ref: ref, merging: merging}
		for _, sample := range samples {
			d.schemaOf(reflect.TypeOf(sample), new([]string))
		}
		return d.known
	}
}

type deriver struct {
	known   map[string]common.OpenAPIDefinition
	ref     common.ReferenceCallback
	merging *schema.Schema
}

// schemaOf returns the schema for a value of the type, and adds the definitions that it refers to to uses.
func (d deriver) schemaOf(t reflect.Type, uses *[]string) spec.Schema {
	switch t.Kind() {
	case reflect.Pointer:
		return d.schemaOf(t.Elem(), uses)
	case reflect.Struct:
		name := d.define(t)
		*uses = append(*uses, name)
		return spec.Schema{SchemaProps: spec.SchemaProps{Ref: d.ref(name)}}
	case reflect.Map:
		return *spec.MapProperty(new(d.schemaOf(t.Elem(), uses)))
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return *spec.StrFmtProperty("byte")
		}
		return *spec.ArrayProperty(new(d.schemaOf(t.Elem(), uses)))
	default:
		kind, format := common.OpenAPITypeFormat(t.Kind().String())
		return *new(spec.Schema).Typed(kind, format)
	}
}

// scalar is a struct that is written as a single value, such as IntOrString.
type scalar interface {
	OpenAPISchemaType() []string
	OpenAPISchemaFormat() string
}

func (d deriver) define(t reflect.Type) string {
	sample := reflect.New(t).Interface()
	name := util.GetCanonicalTypeName(sample)
	if _, ok := d.known[name]; ok {
		return name
	}
	if s, ok := sample.(scalar); ok {
		d.known[name] = scalarDefinition(s)
		return name
	}
	d.known[name] = common.OpenAPIDefinition{} // a type may refer to itself

	var definition common.OpenAPIDefinition
	definition.Schema.Typed("object", "").WithDescription(docsOf(t)[""])
	merging := &schema.Map{}
	if named, ok := d.merging.FindNamedType(name); ok && named.Map != nil {
		merging = named.Map
	}
	if merging.ElementRelationship == schema.Atomic {
		definition.Schema.AddExtension("x-kubernetes-map-type", "atomic")
	}
	d.addProperties(&definition, t, merging)
	slices.Sort(definition.Dependencies)
	definition.Dependencies = slices.Compact(definition.Dependencies)
	d.known[name] = definition
	return name
}

func scalarDefinition(s scalar) common.OpenAPIDefinition {
	v2 := common.OpenAPIDefinition{Schema: spec.Schema{SchemaProps: spec.SchemaProps{Type: s.OpenAPISchemaType(), Format: s.OpenAPISchemaFormat()}}}
	union, ok := s.(interface{ OpenAPIV3OneOfTypes() []string })
	if !ok {
		return v2
	}
	v3 := spec.SchemaProps{OneOf: common.GenerateOpenAPIV3OneOfSchema(union.OpenAPIV3OneOfTypes()), Format: s.OpenAPISchemaFormat()}
	return common.EmbedOpenAPIDefinitionIntoV2Extension(common.OpenAPIDefinition{Schema: spec.Schema{SchemaProps: v3}}, v2)
}

func docsOf(t reflect.Type) map[string]string {
	if documented, ok := reflect.New(t).Interface().(interface{ SwaggerDoc() map[string]string }); ok {
		return documented.SwaggerDoc()
	}
	return nil
}

func (d deriver) addProperties(definition *common.OpenAPIDefinition, t reflect.Type, merging *schema.Map) {
	docs := docsOf(t)
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			d.addProperties(definition, field.Type, merging)
		}
		if name == "" || name == "-" {
			continue
		}
		property := d.schemaOf(field.Type, &definition.Dependencies)
		property.Description = docs[name]
		if strategy := field.Tag.Get("patchStrategy"); strategy != "" {
			property.AddExtension("x-kubernetes-patch-strategy", strategy)
		}
		if key := field.Tag.Get("patchMergeKey"); key != "" {
			property.AddExtension("x-kubernetes-patch-merge-key", key)
		}
		if merged, ok := merging.FindField(name); ok {
			addMerging(&property, merged)
		}
		definition.Schema.SetProperty(name, property)
	}
}

// addMerging says how server-side apply treats the property.
func addMerging(property *spec.Schema, field schema.StructField) {
	if _, isMap := field.Default.(map[any]any); !isMap {
		property.Default = field.Default
	}
	list, object := field.Type.Inlined.List, field.Type.Inlined.Map
	switch {
	case list != nil && len(list.Keys) > 0:
		keys := make([]any, len(list.Keys))
		for i, key := range list.Keys {
			keys[i] = key
		}
		property.AddExtension("x-kubernetes-list-type", "map")
		property.AddExtension("x-kubernetes-list-map-keys", keys)
	case list != nil && list.ElementRelationship == schema.Associative:
		property.AddExtension("x-kubernetes-list-type", "set")
	case list != nil:
		property.AddExtension("x-kubernetes-list-type", "atomic")
	case object != nil && object.ElementRelationship == schema.Atomic,
		field.Type.ElementRelationship != nil && *field.Type.ElementRelationship == schema.Atomic:
		property.AddExtension("x-kubernetes-map-type", "atomic")
	}
}
