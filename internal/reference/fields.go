package reference

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

const fieldsPreface = `# Fields

Every kind also has ` + "`apiVersion`, `kind` and `metadata`" + `. A required field is required only where its parent is given.
A type that leads to another page is Kubernetes' own. ` + "`kubectl explain`" + ` shows the same texts on a hub.
`

// Fields returns the page that describes every field of every kind. It fails for a field that has no comment.
func Fields(kinds []Kind) (string, error) {
	index, sections := tableHead("Kind", "Written by", "What it is"), ""
	var faults []error
	for _, kind := range kinds {
		writer, scope := "Atoll", "cluster-scoped"
		if kind.UsersWrite {
			writer = "You"
		}
		if kind.Namespaced {
			scope = "namespaced"
		}
		if len(kind.ShortNames) > 0 {
			scope += "; for short, " + code(strings.Join(kind.ShortNames, "`, `"))
		}
		about := prose(text(kind.Schema, "description"))
		index += row(link(kind.Kind, kind.Kind), writer, about)
		sections += fmt.Sprintf("\n## %s\n\n%s, %s.\n", kind.Kind, code(kind.GroupVersion().String()), scope)
		if rules := rulesOf(kind.Schema); rules != "" {
			sections += "\n" + rules + "\n"
		}
		var spec, status string
		for _, f := range fieldsOf("", kind.goType, kind.Schema) {
			if text(f.schema, "description") == "" {
				faults = append(faults, fmt.Errorf("%s.%s has no description; give its field in api/ a comment", kind.Kind, f.path))
			}
			if strings.HasPrefix(f.path, "status.") {
				status += f.row()
			} else {
				spec += f.row()
			}
		}
		sections += tableHead("Field", "Type", "Meaning") + spec
		if status != "" {
			sections += tableHead("Status field", "Type", "Meaning") + status
		}
	}
	return notice + fieldsPreface + index + sections, errors.Join(faults...)
}

type field struct {
	path     string
	goType   reflect.Type
	schema   map[string]any
	required bool
}

// fieldsOf follows the Go type, which has the fields in their author's order, and takes all else from the schema.
func fieldsOf(prefix string, goType reflect.Type, schema map[string]any) (fields []field) {
	required, _ := schema["required"].([]any)
	for declared := range goType.Fields() {
		name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
		if declared.Anonymous {
			if !isKubernetes(declared.Type) {
				fields = append(fields, fieldsOf(prefix, declared.Type, schema)...)
			}
			continue
		}
		f := field{prefix + name, declared.Type, child(child(schema, "properties"), name), slices.Contains(required, any(name))}
		if f.schema == nil {
			continue
		}
		if f.path != "spec" && f.path != "status" {
			fields = append(fields, f)
		}
		inner, innerSchema, path := withoutPointer(f.goType), f.schema, f.path
		if items := child(f.schema, "items"); items != nil {
			inner, innerSchema, path = withoutPointer(inner.Elem()), items, path+"[]"
		}
		if inner.Kind() == reflect.Struct && !isKubernetes(inner) {
			fields = append(fields, fieldsOf(path+".", inner, innerSchema)...)
		}
	}
	return fields
}

func withoutPointer(goType reflect.Type) reflect.Type {
	if goType.Kind() == reflect.Pointer {
		return goType.Elem()
	}
	return goType
}

func isKubernetes(goType reflect.Type) bool { return strings.HasPrefix(goType.PkgPath(), "k8s.io/") }

func (f field) row() string {
	name := typeName(withoutPointer(f.goType), f.schema)
	if f.required {
		name += ", required"
	}
	return row(code(f.path), name, prose(text(f.schema, "description"))+" "+limitsOf(f.schema)+" "+rulesOf(f.schema)+" "+rulesOf(child(f.schema, "items")))
}

func typeName(goType reflect.Type, schema map[string]any) string {
	switch kind := text(schema, "type"); {
	case kind == "array":
		return "list of " + typeName(withoutPointer(goType.Elem()), child(schema, "items"))
	case goType.Kind() == reflect.Map:
		return "map of " + typeName(goType.Elem(), child(schema, "additionalProperties"))
	case isKubernetes(goType) && kind == "object":
		return fmt.Sprintf("[%[1]s](https://pkg.go.dev/%[2]s#%[1]s)", goType.Name(), goType.PkgPath())
	case isKubernetes(goType) && goType.Kind() == reflect.Struct:
		return cmp.Or(map[string]string{"MicroTime": "time", "IntOrString": "integer or string"}[goType.Name()], strings.ToLower(goType.Name()))
	case schema["format"] == "byte":
		return "base64"
	default:
		return kind
	}
}

func limitsOf(schema map[string]any) string {
	var limits []string
	if values, _ := schema["enum"].([]any); len(values) > 0 {
		words := make([]string, len(values))
		for i, value := range values {
			words[i] = code(fmt.Sprint(value))
		}
		limits = append(limits, "One of "+strings.Join(words, ", ")+".")
	}
	for _, limit := range [][2]string{
		{"minimum", "At least %v."}, {"maximum", "At most %v."}, {"minItems", "Fewest items: %v."}, {"maxItems", "At most %v items."},
		{"maxLength", "At most %v characters."}, {"default", "Default: `%v`."},
	} {
		if value, has := schema[limit[0]]; has {
			limits = append(limits, fmt.Sprintf(limit[1], value))
		}
	}
	return strings.Join(limits, " ")
}

// rulesOf gives the messages of the rules that the API server checks.
func rulesOf(schema map[string]any) string {
	rules, _ := schema["x-kubernetes-validations"].([]any)
	var messages []string
	for _, rule := range rules {
		if rule, _ := rule.(map[string]any); text(rule, "message") != "" {
			messages = append(messages, "Rule: "+prose(text(rule, "message"))+".")
		}
	}
	return strings.Join(messages, " ")
}
