package diff

import (
	"maps"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/render"
)

// masked returns two versions of an object with a Secret's values hidden. They differ at just the keys where they did.
func masked(before, after map[string]any) (_, _ map[string]any) {
	return mask(before, after, " (before)"), mask(after, before, " (after)")
}

// mask errs on the side of hiding: only what is known to be harmless is shown of a Secret.
func mask(object, other map[string]any, side string) map[string]any {
	if template := mapAt(object, "template"); template != nil && object["kind"] == appsapi.KindManifest { // on its way to a nested hub
		object = maps.Clone(object)
		object["template"] = mask(template, mapAt(other, "template"), side)
		return object
	}
	if version, _ := object["apiVersion"].(string); object["kind"] != "Secret" || strings.Contains(version, "/") {
		return object
	}
	hidden := maps.Clone(object)
	for key := range object {
		switch key {
		case "apiVersion", "kind", "type", "immutable":
		case "metadata":
			hidden[key] = maskMetadata(mapAt(object, key), mapAt(other, key), side)
		default:
			hidden[key] = hide(object, other, key, side)
			if values := mapAt(object, key); values != nil {
				keys := make(map[string]any, len(values))
				for name := range values {
					keys[name] = hide(values, mapAt(other, key), name, side)
				}
				hidden[key] = keys
			}
		}
	}
	return hidden
}

// maskMetadata hides the annotations in which kubectl and other tools keep a copy of the whole object.
func maskMetadata(metadata, other map[string]any, side string) map[string]any {
	annotations := mapAt(metadata, "annotations")
	if annotations == nil {
		return metadata
	}
	hidden := maps.Clone(annotations)
	for key, value := range annotations {
		if text, is := value.(string); !is || strings.Contains(key, "last-applied") || strings.HasPrefix(strings.TrimSpace(text), "{") {
			hidden[key] = hide(annotations, mapAt(other, "annotations"), key, side)
		}
	}
	metadata = maps.Clone(metadata)
	metadata["annotations"] = hidden
	return metadata
}

func hide(values, others map[string]any, key, side string) string {
	if other, has := others[key]; has && !same(values[key], other) {
		return render.Masked + side
	}
	return render.Masked
}

func mapAt(object map[string]any, key string) map[string]any {
	value, _ := object[key].(map[string]any)
	return value
}
