package chart

import (
	"encoding/json"
	"regexp"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

var knownDraft = regexp.MustCompile(`^https?://json-schema\.org/(draft-0[467]/|draft/(2019-09|2020-12)/)?schema#?$`)

// confineSchemas drops what a values schema refers to outside itself, so those values go unchecked. Helm would read the
// hub's files and the network for it, and a rollback would then depend on somebody's server.
func confineSchemas(c *helmchart.Chart) {
	var schema any
	if len(c.Schema) > 0 && utiljson.Unmarshal(c.Schema, &schema) == nil && dropReferences(schema) {
		c.Schema, _ = json.Marshal(schema) // a decoded value can be encoded
	}
	for _, dependency := range c.Dependencies() {
		confineSchemas(dependency)
	}
}

func dropReferences(schema any) (dropped bool) {
	switch schema := schema.(type) {
	case []any:
		for _, item := range schema {
			dropped = dropReferences(item) || dropped
		}
	case map[string]any:
		for key, value := range schema {
			target, isText := value.(string)
			refers := key == "$ref" || key == "$dynamicRef" || key == "$recursiveRef"
			if isText && (refers && !strings.HasPrefix(target, "#") || key == "$schema" && !knownDraft.MatchString(target)) {
				delete(schema, key)
				dropped = true
			}
			dropped = dropReferences(value) || dropped
		}
	}
	return dropped
}
