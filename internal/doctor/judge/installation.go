package judge

import (
	"bytes"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-fleet/atoll/internal/crds"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

const (
	kindDefinition = "CustomResourceDefinition"
	installCRDs    = "atoll install --crds-only"
	// upgradeBinary shows which build this is. How another is fetched depends on how this one came.
	upgradeBinary = "atoll version"
	namesShown    = 3
)

func (i Installed) isDefinition() bool { return i.Wanted.GetKind() == kindDefinition }

func (i Installed) isForeign() bool {
	return i.isDefinition() && i.Live != nil && !crds.IsAtolls(i.Live)
}

// IsHub is false for a cluster that is known to have none of Atoll's kinds, or to have Clusternet's.
func (f *Facts) IsHub() bool {
	hasOne := slices.ContainsFunc(f.Installation, func(i Installed) bool { return i.isDefinition() && i.Live != nil })
	return !slices.ContainsFunc(f.Installation, Installed.isForeign) && (hasOne || f.hasGap(CheckInstallation))
}

func (h *hearing) installation() string {
	var foreign []string
	for _, object := range h.Installation {
		if object.isForeign() {
			foreign = append(foreign, object.Live.GetName())
		}
	}
	switch {
	case len(foreign) > 0:
		h.find(Failure, "Clusternet", "CustomResourceDefinitions", "atoll import clusternet --output-dir DIR",
			"%s: not Atoll's, so Clusternet seems to be installed here; the two cannot share a hub, so export it and apply the files to another", phrase.FirstFew(foreign, namesShown))
		return "Clusternet's kinds are here"
	case !h.IsHub():
		h.find(Failure, "NotInstalled", "CustomResourceDefinitions", installCRDs, "this cluster has none of Atoll's kinds; choose the hub with --context, or make it one")
		return "Atoll is not installed"
	}
	for _, object := range h.Installation {
		h.installed(object)
	}
	if len(h.findings) > 0 {
		return "it differs from what this binary installs"
	}
	return "the CRDs, namespaces and roles are this binary's"
}

func (h *hearing) installed(i Installed) {
	name := objectName(i.Wanted.GetKind(), i.Wanted.GetNamespace(), i.Wanted.GetName())
	switch {
	case i.Live == nil:
		h.find(Failure, "Missing", name, installCRDs, "it is missing")
	case i.Live.GetDeletionTimestamp() != nil:
		h.find(Failure, "BeingDeleted", name, installCRDs, "it is being deleted, with all that it holds; once it is gone, install it and apply your files again")
	case i.isDefinition():
		h.definition(name, i)
	case !sameField(i, "rules") || !sameField(i, "subjects"):
		h.find(Warning, "Differs", name, installCRDs, "it grants other rights than this binary's; agents may be refused")
	}
}

func (h *hearing) definition(name string, i Installed) {
	wanted, live := fieldsOf(i.Wanted), fieldsOf(i.Live)
	lacks, adds := sets.List(wanted.Difference(live)), sets.List(live.Difference(wanted))
	switch {
	case !slices.ContainsFunc(mapsAt(i.Live, "status", "conditions"), func(c map[string]any) bool { return c["type"] == "Established" && c["status"] == "True" }):
		h.find(Failure, "NotEstablished", name, "kubectl describe crd "+i.Live.GetName(), "the API server does not serve it")
	case len(lacks) > 0:
		h.find(Failure, "Outdated", name, installCRDs, "it lacks %s, and the API server drops what a schema lacks", phrase.FirstFew(lacks, namesShown))
	case len(adds) > 0:
		h.find(Warning, "Newer", name, upgradeBinary, "it has %s, which this binary does not know; upgrade the binary, and do not install with this one", phrase.FirstFew(adds, namesShown))
	case !sameField(i, "spec", "versions"):
		h.find(Warning, "Differs", name, installCRDs, "its fields are this binary's, but its rules, defaults or descriptions are another release's")
	}
}

// sameField compares JSON, in which a number is the same however it was decoded.
func sameField(i Installed, path ...string) bool {
	text := func(object *unstructured.Unstructured) []byte {
		value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
		encoded, _ := json.Marshal(value) // it came from JSON
		return encoded
	}
	return bytes.Equal(text(i.Wanted), text(i.Live))
}

// fieldsOf names each version of a definition and each field in it, as in v1alpha1.spec.rollout.
func fieldsOf(definition *unstructured.Unstructured) sets.Set[string] {
	fields := sets.New[string]()
	var walk func(path string, node any)
	walk = func(path string, node any) {
		schema, is := node.(map[string]any)
		if !is {
			return
		}
		fields.Insert(path)
		properties, _ := schema["properties"].(map[string]any)
		for name, property := range properties {
			walk(path+"."+name, property)
		}
		walk(path, schema["items"])
		walk(path, schema["additionalProperties"])
	}
	for _, version := range mapsAt(definition, "spec", "versions") {
		name, _ := version["name"].(string)
		schema, _, _ := unstructured.NestedFieldNoCopy(version, "schema", "openAPIV3Schema")
		walk(name, schema)
	}
	return fields
}

func mapsAt(object *unstructured.Unstructured, path ...string) (found []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	items, _ := value.([]any)
	for _, item := range items {
		if fields, is := item.(map[string]any); is {
			found = append(found, fields)
		}
	}
	return found
}

func objectName(kind, namespace, name string) string {
	if namespace == "" {
		return kind + " " + name
	}
	return kind + " " + namespace + "/" + name
}
