package load

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/crds"
	"github.com/atoll-fleet/atoll/internal/spelling"
)

// schemas holds the OpenAPI schema of each of Atoll's kinds.
var schemas = sync.OnceValues(func() (map[string]map[string]any, error) {
	all, err := crds.All()
	byKind := map[string]map[string]any{}
	for _, crd := range all {
		byKind[stringAt(crd.Object, "spec", "names", "kind")] = mapAt(listAt(crd.Object, "spec", "versions")[0], "schema", "openAPIV3Schema")
	}
	return byKind, err
})

// rules restate the CRDs' CEL rules, since CEL itself would slow the start of every command.
// A test fails when a CRD has a rule that is not here.
var rules = map[string]func(self any) bool{
	"self.kind == '*' || has(self.apiVersion)": func(self any) bool {
		return valueAt(self, "kind") == appsapi.AnyKind || valueAt(self, "apiVersion") != nil
	},
	"!(self.type in ['FieldJSONPatch', 'FieldMergePatch']) || (has(self.fieldPath) && size(self.fieldPath) > 0)": func(self any) bool {
		patch := appsapi.OverrideType(stringAt(self, "type"))
		return patch != appsapi.FieldJSONPatchType && patch != appsapi.FieldMergePatchType || stringAt(self, "fieldPath") != ""
	},
	"self.template.apiVersion != 'v1' || self.template.kind != 'Secret' || (has(self.payload) && has(self.payload.secrets))": func(self any) bool {
		return stringAt(self, "template", "apiVersion") != "v1" || stringAt(self, "template", "kind") != "Secret" || valueAt(self, "payload", "secrets") != nil
	},
	"self.all(t, t.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute'])": func(self any) bool {
		return !slices.ContainsFunc(listAt(self), func(taint any) bool {
			return !slices.Contains(at("NoSchedule", "PreferNoSchedule", "NoExecute"), stringAt(taint, "effect"))
		})
	},
	"size(self.metadata.name) <= 63":                         func(self any) bool { return len(stringAt(self, "metadata", "name")) <= 63 },
	"type(self) == string || (self >= 0 && self <= 1000000)": textOrCountFrom(0),
	"type(self) == string || (self >= 1 && self <= 1000000)": textOrCountFrom(1),
	"self.all(a, self.exists_one(b, b.name == a.name))":      leftToRolloutParse,
	"duration(self) > duration('0s')":                        leftToRolloutParse,

	// A file has no earlier version, so only a server can tell.
	"(has(self.hub) && self.hub) == (has(oldSelf.hub) && oldSelf.hub)": func(any) bool { return true },
}

// leftToRolloutParse stands for a rule that checkSubscription reports in better words.
func leftToRolloutParse(any) bool { return true }

func textOrCountFrom(least int64) func(self any) bool {
	return func(self any) bool {
		n, isNumber := self.(int64)
		return !isNumber || n >= least && n <= 1000000
	}
}

// checkSchema checks what a CRD says beyond the types of fields.
func (e *entry) checkSchema(kind string, asTemplate bool) {
	byKind, err := schemas()
	if err != nil {
		e.fail(nil, "%v", err)
		return
	}
	schema, content := byKind[kind], e.content
	switch {
	case asTemplate:
	case kind == clustersapi.KindManagedCluster && valueAt(content, "spec", "syncMode") == nil:
		// To render for a cluster, its name is enough.
		spec := map[string]any{}
		maps.Copy(spec, mapAt(content, "spec"))
		spec["syncMode"] = string(clustersapi.Push)
		content = map[string]any{"metadata": content["metadata"], "spec": spec}
	case kind == appsapi.KindManifest:
		// A Secret may be written out in a Manifest here, because it is stored anew, in a payload.
		schema = maps.Clone(schema)
		delete(schema, "x-kubernetes-validations")
	}
	e.checkValue(nil, content, schema)
}

func (e *entry) checkValue(field []string, value any, schema map[string]any) {
	if schema == nil {
		return
	}
	before := e.failures
	switch value := value.(type) {
	case nil:
		e.fail(field, "%s has no value; give it one, or remove it", e.fieldName(field))
	case map[string]any:
		e.checkFields(field, value, schema)
	case []any:
		e.checkBounds(field, len(value), schema["minItems"], schema["maxItems"], " items long")
		for i, item := range value {
			e.checkValue(append(field, strconv.Itoa(i)), item, mapAt(schema, "items"))
		}
	case string:
		e.checkString(field, value, schema)
	case int64:
		e.checkBounds(field, int(value), schema["minimum"], schema["maximum"], "")
	}
	if e.failures > before || schema["type"] == "object" && mapAt(value) == nil {
		return
	}
	for _, rule := range listAt(schema, "x-kubernetes-validations") {
		if holds := rules[stringAt(rule, "rule")]; holds == nil || holds(value) {
			continue
		}
		if len(field) == 0 {
			e.fail(nil, "%s", stringAt(rule, "message"))
		} else {
			e.fail(field, "%s: %s", e.fieldName(field), stringAt(rule, "message"))
		}
	}
}

func (e *entry) checkFields(field []string, value, schema map[string]any) {
	if schema["type"] != "object" {
		return
	}
	for _, key := range sortedKeys(value) {
		switch property := mapAt(schema, "properties", key); {
		case property == nil:
			// An API server would drop an empty entry of matchLabels, and so widen the selector. Here it is an error.
			e.checkValue(append(field, key), value[key], mapAt(schema, "additionalProperties"))
		case value[key] == nil:
			delete(value, key)
		default:
			e.checkValue(append(field, key), value[key], property)
		}
	}
	for _, required := range listAt(schema, "required") {
		key := stringAt(required)
		// A misspelling of the key has been reported as an unknown field.
		if near := spelling.Nearest(key, sortedKeys(value)); near == "" || near != key && mapAt(schema, "properties", near) != nil {
			e.fail(append(field, key), "%s is required%s", e.fieldName(append(field, key)), requiredAdvice[key])
		}
	}
}

var requiredAdvice = map[string]string{
	"clusterAffinity": "; write {} to select every cluster",
	"feeds":           "; list the templates to distribute",
	"subscribers":     "; write [{clusterAffinity: {}}] to select every cluster",
}

var patterns sync.Map // source to *regexp.Regexp

func (e *entry) checkString(field []string, value string, schema map[string]any) {
	var choices []string
	for _, choice := range listAt(schema, "enum") {
		choices = append(choices, stringAt(choice))
	}
	if choices != nil && !slices.Contains(choices, value) {
		e.failChoice(field, value, choices)
	}
	if value == "" && schema["minLength"] != nil {
		e.fail(field, "%s is empty; fill it in", e.fieldName(field))
		return
	}
	e.checkBounds(field, utf8.RuneCountInString(value), schema["minLength"], schema["maxLength"], " characters long")
	if source := stringAt(schema, "pattern"); source != "" {
		pattern, cached := patterns.Load(source)
		if !cached {
			pattern, _ = patterns.LoadOrStore(source, regexp.MustCompile(source))
		}
		if !pattern.(*regexp.Regexp).MatchString(value) {
			e.failPattern(field, value, source)
		}
	}
}

const durationForm = "hours, minutes and seconds in that order, such as 90s, 1h30m or 24h"

// patternForms say in words what a pattern admits, by the field's path without its indices.
var patternForms = map[string]string{
	"spec.repo":                         "a URL that starts with https://, http:// or oci://, or local:// for a chart that is given with -f",
	"spec.clusterId":                    "a UUID",
	"spec.ignoreFields":                 "a JSON pointer, such as /spec/replicas",
	"spec.failover.after":               durationForm,
	"spec.rollout.progressDeadline":     durationForm,
	"spec.rollout.maxUnreachable":       "a number without quotes, or a percentage from 0% to 100%",
	"spec.rollout.stages.name":          "letters and digits, with -, _ or . between them",
	"spec.rollout.stages.maxConcurrent": "a number without quotes, or a percentage from 1% to 100%",
	"spec.rollout.stages.soak":          durationForm,
}

func (e *entry) failPattern(field []string, value, pattern string) {
	isIndex := func(step string) bool { return strings.Trim(step, "0123456789") == "" }
	form := patternForms[strings.Join(slices.DeleteFunc(slices.Clone(field), isIndex), ".")]
	switch _, err := time.ParseDuration(value); {
	case form == "":
		e.fail(field, "%s must match %s", e.fieldName(field), pattern)
	case form == durationForm && err != nil: // the check of types has said so
	default:
		e.fail(field, "%s cannot be %.100q; write %s", e.fieldName(field), value, form)
	}
}

func (e *entry) failChoice(field []string, value string, choices []string) {
	e.fail(field, "%s cannot be %.100q; %s", e.fieldName(field), value, spelling.Advice(value, choices, "write "+orList(choices)))
}

func (e *entry) checkBounds(field []string, n int, least, most any, unit string) {
	if least, bounded := least.(int64); bounded && int64(n) < least {
		e.fail(field, "%s must be at least %d%s, not %d", e.fieldName(field), least, unit, n)
	}
	if most, bounded := most.(int64); bounded && int64(n) > most {
		e.fail(field, "%s must be at most %d%s, not %d", e.fieldName(field), most, unit, n)
	}
}
