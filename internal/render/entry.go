package render

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/patch"
	"github.com/atoll-fleet/atoll/internal/textedit"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// entry is one of an override's patches.
type entry struct {
	appsapi.OverrideEntry
	override *Override
	index    int
	value    any
	// step is nil if the entry has variables, and so is parsed for each cluster.
	step step
}

// step applies a parsed entry to an object.
type step func(object map[string]any, ref appsapi.ObjectRef) (any, []patch.Edit, error)

// String gives the form used in messages. Names are optional and can repeat, so it has the index as well.
func (e *entry) String() string {
	if e.Name == "" {
		return fmt.Sprintf("spec.overrides[%d]", e.index)
	}
	return fmt.Sprintf("spec.overrides[%d] %q", e.index, e.Name)
}

func (e *entry) isFieldPatch() bool {
	return e.Type == appsapi.FieldJSONPatchType || e.Type == appsapi.FieldMergePatchType
}

// compile parses the entry, and returns its variables and what merely looks like one.
func (e *entry) compile() (variables, unknown []variable, err error) {
	if e.value, err = yamljson.Parse([]byte(e.Value)); err != nil {
		return nil, nil, fmt.Errorf("value is not valid JSON or YAML: %w", err)
	}
	if e.value == nil {
		return nil, nil, errors.New("value is empty")
	}
	// With each variable standing for itself, all but the text of strings can be checked now.
	f := filler{lookUp: func(v variable) (string, error) {
		variables = append(variables, v)
		return v.String(), nil
	}}
	value, fieldPath, err := e.fill(&f)
	if err != nil {
		return nil, nil, err
	}
	parsed, err := e.parse(value, fieldPath, len(variables) == 0)
	if len(variables) == 0 {
		e.step = parsed
	}
	return variables, f.unknown, err
}

func (e *entry) fill(f *filler) (value any, fieldPath string, err error) {
	if !e.Substitute {
		return e.value, e.FieldPath, nil
	}
	if fieldPath, err = f.text(e.FieldPath, patch.Escape); err != nil {
		return nil, "", err
	}
	if e.Type == appsapi.JSONPatchType || e.Type == appsapi.FieldJSONPatchType {
		value, err = f.operations(e.value)
	} else {
		value, err = f.value(e.value)
	}
	return value, fieldPath, err
}

// stepFor returns the entry as one cluster gets it.
func (e *entry) stepFor(cluster fleet.Cluster) (step, error) {
	if e.step != nil {
		return e.step, nil
	}
	value, fieldPath, err := e.fill(fillerFor(cluster))
	if err != nil {
		return nil, err
	}
	return e.parse(value, fieldPath, true)
}

// parse makes the step. Final tells whether the variables have their values.
func (e *entry) parse(value any, fieldPath string, final bool) (step, error) {
	switch e.Type {
	case appsapi.JSONPatchType, appsapi.FieldJSONPatchType:
		operations, err := patch.ParseJSON(value)
		if err != nil {
			return nil, fmt.Errorf("value: %w", err)
		}
		if e.isFieldPatch() {
			return fieldStep(fieldPath, e.FieldFormat, func(document any) (any, []patch.Edit, error) { return operations.Apply(document, nil) })
		}
		return jsonStep(operations), nil
	case appsapi.MergePatchType, appsapi.FieldMergePatchType, appsapi.StrategicMergePatchType:
		changes, ok := value.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("value: a %s must be a map, not %s", e.Type, patch.TypeName(value))
		}
		if e.Type == appsapi.StrategicMergePatchType {
			return strategicStep(changes), nil
		}
		merge := mergeFunc(changes)
		if e.isFieldPatch() {
			return fieldStep(fieldPath, e.FieldFormat, merge)
		}
		return func(object map[string]any, _ appsapi.ObjectRef) (any, []patch.Edit, error) { return merge(object) }, nil
	case appsapi.HelmType:
		changes, ok := value.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("value: it must be a map, as in values.yaml, not %s", patch.TypeName(value))
		}
		return helmStep(changes, e.OverrideChart)
	case appsapi.ImageType:
		image, err := patch.ParseImage(value)
		if err == nil && final {
			err = image.Check()
		}
		if err != nil {
			return nil, fmt.Errorf("value: %w", err)
		}
		return imageStep(image), nil
	default:
		return nil, fmt.Errorf("type %q is unknown to this release", e.Type)
	}
}

func apiVersionOf(object map[string]any) string {
	apiVersion, _ := object["apiVersion"].(string)
	return apiVersion
}

func jsonStep(operations patch.JSON) step {
	return func(object map[string]any, ref appsapi.ObjectRef) (any, []patch.Edit, error) {
		return operations.Apply(object, func(path patch.Pointer) bool { return kinds.HasField(apiVersionOf(object), ref.Kind, path) })
	}
}

func mergeFunc(changes map[string]any) patch.Func {
	return func(document any) (any, []patch.Edit, error) {
		merged, edits := patch.Merge(document, changes)
		return merged, edits, nil
	}
}

func strategicStep(changes map[string]any) step {
	return func(object map[string]any, ref appsapi.ObjectRef) (any, []patch.Edit, error) {
		goType, known := kinds.GoType(apiVersionOf(object), ref.Kind)
		if !known {
			return nil, nil, fmt.Errorf("%s %s has no known merge keys, which StrategicMergePatch needs; use MergePatch", apiVersionOf(object), ref.Kind)
		}
		merged, edits, err := patch.Strategic(object, changes, goType)
		if err != nil && fleet.IsSecret(ref) {
			err = errors.New("the value is not a valid strategic merge patch for a Secret; check its $patch directives, or use MergePatch")
		}
		return merged, edits, err
	}
}

func imageStep(image *patch.Image) step {
	return func(object map[string]any, ref appsapi.ObjectRef) (any, []patch.Edit, error) {
		podSpec, hasPods := kinds.PodSpecPath(ref.Group, ref.Kind)
		if !hasPods {
			return object, nil, nil
		}
		changed, edits := image.Apply(object, podSpec)
		return changed, edits, nil
	}
}

func fieldStep(fieldPath string, format appsapi.FieldFormat, inner patch.Func) (step, error) {
	if fieldPath == "" {
		return nil, errors.New("fieldPath is required, such as /data/app.yaml")
	}
	path, err := patch.ParsePointer(fieldPath)
	if err != nil {
		return nil, fmt.Errorf("fieldPath %w", err)
	}
	plain := func(text string, change func(any) (any, error)) (string, error) {
		return textedit.Edit(text, format, change)
	}
	return func(object map[string]any, ref appsapi.ObjectRef) (any, []patch.Edit, error) {
		codec := patch.Codec(plain)
		if fleet.IsSecret(ref) {
			codec = discreet(codec)
		}
		if ref.Group == "" && slices.Contains([]string{"Secret/data", "ConfigMap/binaryData"}, ref.Kind+"/"+path[0]) {
			codec = inBase64(codec)
		}
		changed, edits, err := patch.Text(object, path, codec, inner)
		if err != nil {
			return nil, nil, fmt.Errorf("fieldPath %s: %w", path, err)
		}
		return changed, edits, nil
	}, nil
}

// discreet hides a parser's errors, which may quote the text. Those of the patch never do.
func discreet(codec patch.Codec) patch.Codec {
	return func(text string, change func(any) (any, error)) (string, error) {
		var patchErr error
		text, err := codec(text, func(document any) (any, error) {
			document, patchErr = change(document)
			return document, patchErr
		})
		if err != nil && patchErr == nil {
			return "", errors.New("the text cannot be edited as JSON or YAML (the cause is not shown for a Secret); check it and fieldFormat")
		}
		return text, patchErr
	}
}

func inBase64(codec patch.Codec) patch.Codec {
	return func(encoded string, change func(any) (any, error)) (string, error) {
		decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
		if err != nil {
			return "", errors.New("the text is not base64")
		}
		text, err := codec(string(decoded), change)
		if err != nil || text == string(decoded) {
			return encoded, err
		}
		return base64.StdEncoding.EncodeToString([]byte(text)), nil
	}
}
