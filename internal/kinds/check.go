package kinds

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/atoll-fleet/atoll/internal/spelling"
)

// Finding is a place where an object departs from its kind's type.
type Finding struct {
	// Path is a JSON pointer, and Steps are its parts.
	Path  string
	Steps []string
	// Message continues a sentence that starts with the path, as in "must be a list, not a map".
	Message string
	Fault   Fault
	// Earlier leads, for a RepeatedKey, to the same field of the first item.
	Earlier []string
}

// Fault says what is wrong. All but WrongType are only warnings in a template, since the member has the last word.
type Fault int

// The faults that Check finds.
const (
	WrongType Fault = iota
	UnknownField
	RepeatedKey
	NoImage
	RemovedVersion
)

// Check compares an object with its built-in kind, and returns the findings sorted by path.
// Of any other kind it checks only the metadata. No message quotes a value from a Secret.
func Check(object map[string]any) []Finding { return CheckChanges(object, nil) }

// CheckChanges is Check, but passes over the maps that object shares with sound, in which Check found nothing.
func CheckChanges(object, sound map[string]any) []Finding {
	apiVersion, _ := object["apiVersion"].(string)
	kind, _ := object["kind"].(string)
	if sound["apiVersion"] != apiVersion || sound["kind"] != kind {
		sound = nil
	}
	c := checker{secret: kind == "Secret", ifUnknown: ", so members will refuse the object"}
	c.checkVersion(apiVersion, kind)
	if t, found := GoType(apiVersion, kind); found {
		return c.run(object, sound, t)
	}
	return c.run(map[string]any{"kind": kind, "metadata": object["metadata"]}, sound, reflect.TypeFor[metav1.PartialObjectMetadata]())
}

// CheckAs is Check with the struct type given.
func CheckAs(object map[string]any, t reflect.Type) []Finding {
	c := checker{secret: object["kind"] == "Secret"}
	return c.run(object, nil, t)
}

func (c *checker) run(object, sound map[string]any, t reflect.Type) []Finding {
	c.path = make([]string, 0, 8)
	c.checkStruct(object, sound, t)
	slices.SortFunc(c.findings, func(a, b Finding) int { return cmp.Compare(a.Path, b.Path) })
	return c.findings
}

type checker struct {
	secret bool
	// ifUnknown says what comes of an unknown field.
	ifUnknown string
	path      []string
	findings  []Finding
}

var (
	unmarshalerType = reflect.TypeFor[json.Unmarshaler]()
	schemaType      = reflect.TypeFor[apiextensionsv1.JSONSchemaProps]()
	pointerEscaper  = strings.NewReplacer("~", "~0", "/", "~1")

	// ownSyntax describes the types that decode themselves.
	ownSyntax = map[reflect.Type]string{
		reflect.TypeFor[resource.Quantity]():  "a quantity such as 500m, 2 or 128Mi",
		reflect.TypeFor[intstr.IntOrString](): "a 32-bit whole number or a string",
		reflect.TypeFor[metav1.Time]():        "a time such as 2006-01-02T15:04:05Z",
		reflect.TypeFor[metav1.MicroTime]():   "a time such as 2006-01-02T15:04:05.000000Z",
		reflect.TypeFor[metav1.Duration]():    "a duration such as 90s, 5m or 24h",
	}
	// mayBeSchema lists the unions in a CRD that hold a schema whenever they hold a map.
	mayBeSchema = []reflect.Type{
		reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrArray](),
		reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrBool](),
		reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrStringArray](),
	}
)

func (c *checker) check(value, sound any, t reflect.Type) {
	if value == nil {
		return
	}
	switch t.Kind() {
	case reflect.Struct:
		c.checkStruct(value, sound, t)
	case reflect.Map:
		entries, isMap := value.(map[string]any)
		c.expect(isMap, "a map", value)
		for key, entry := range entries {
			c.checkChild(key, entry, nil, t.Elem())
		}
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			c.checkBytes(value)
			return
		}
		items, isList := value.([]any)
		c.expect(isList, "a list", value)
		for i, item := range items {
			c.checkChild(strconv.Itoa(i), item, nil, t.Elem())
		}
	case reflect.String:
		_, isString := value.(string)
		c.expect(isString, wantString, value)
	case reflect.Bool:
		_, isBool := value.(bool)
		c.expect(isBool, wantBool, value)
	case reflect.Int, reflect.Int32, reflect.Int64:
		n, isWhole := wholeNumber(value)
		c.expect(isWhole, wantWhole, value)
		c.expect(!t.OverflowInt(n), "a 32-bit whole number", value)
	case reflect.Float64:
		_, isWhole := value.(int64)
		_, isFloat := value.(float64)
		c.expect(isWhole || isFloat, "a number", value)
	}
}

func (c *checker) checkChild(step string, value, sound any, t reflect.Type) {
	c.path = append(c.path, step)
	c.check(value, sound, indirect(t))
	c.path = c.path[:len(c.path)-1]
}

func (c *checker) checkStruct(value, sound any, t reflect.Type) {
	entries, isMap := value.(map[string]any)
	soundEntries, _ := sound.(map[string]any)
	if soundEntries != nil && reflect.ValueOf(entries).UnsafePointer() == reflect.ValueOf(soundEntries).UnsafePointer() {
		return
	}
	if isMap && slices.Contains(mayBeSchema, t) {
		t = schemaType
	}
	if decodesItself(t) {
		c.expect(decodes(value, t), cmp.Or(ownSyntax[t], "a valid "+t.Name()), value)
		return
	}
	c.expect(isMap, "a map", value)
	if isMap && t == containerType {
		c.checkImage(entries)
	}
	fields := fieldsOf(t)
	for key, entry := range entries {
		if field, known := fields[key]; known {
			c.checkChild(key, entry, soundEntries[key], field.Type)
			c.checkKeys(key, entry, field.mergeKey)
			continue
		}
		advice := spelling.Advice(key, slices.Collect(maps.Keys(fields)), "check its spelling and indentation")
		c.report(append(c.path, key), UnknownField, fmt.Sprintf("is not a field of %s%s; %s", t.Name(), c.ifUnknown, advice))
	}
}

func decodes(value any, t reflect.Type) bool {
	// Parsing a quantity takes time and memory in proportion to its exponent.
	if text, isString := value.(string); isString && t == reflect.TypeFor[resource.Quantity]() {
		if e := strings.IndexAny(text, "eE"); len(text) > 100 || e >= 0 && len(text)-e > len("e-999") {
			return false
		}
	}
	text, err := json.Marshal(value)
	return err == nil && reflect.New(t).Interface().(json.Unmarshaler).UnmarshalJSON(text) == nil
}

func (c *checker) checkBytes(value any) {
	text, isString := value.(string)
	if _, err := base64.StdEncoding.DecodeString(text); isString && err == nil {
		return
	}
	remedy := "encode it"
	if c.secret {
		remedy = "encode it, or move it to stringData"
	}
	c.report(c.path, WrongType, "must be base64; "+remedy)
}

func wholeNumber(value any) (int64, bool) {
	if f, isFloat := value.(float64); isFloat && f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 {
		return int64(f), true
	}
	n, isWhole := value.(int64)
	return n, isWhole
}

const (
	wantString = "a string"
	wantBool   = "true or false"
	wantWhole  = "a whole number"
)

func (c *checker) expect(ok bool, want string, value any) {
	if !ok {
		c.report(c.path, WrongType, fmt.Sprintf("must be %s, not %s%s", want, c.describe(value), remedy(want, value)))
	}
}

func (c *checker) describe(value any) string {
	var name, shown string
	switch value := value.(type) {
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	case string:
		name, shown = "string", fmt.Sprintf("%.60q", value)
	case bool:
		name, shown = "boolean", fmt.Sprint(value)
	default:
		name, shown = "number", fmt.Sprint(value)
	}
	if c.secret {
		return "a " + name
	}
	return "the " + name + " " + shown
}

func remedy(want string, value any) string {
	switch value := value.(type) {
	case string:
		if _, err := strconv.Atoi(value); want == wantWhole && err == nil || want == wantBool && (value == "true" || value == "false") {
			return "; remove the quotes"
		}
	case bool, int64, float64:
		if want == wantString {
			return "; put it in quotes"
		}
	}
	return ""
}

func (c *checker) report(steps []string, fault Fault, message string) {
	var pointer strings.Builder
	for _, step := range steps {
		pointer.WriteString("/" + pointerEscaper.Replace(step))
	}
	c.findings = append(c.findings, Finding{Path: pointer.String(), Steps: slices.Clone(steps), Message: message, Fault: fault})
}
