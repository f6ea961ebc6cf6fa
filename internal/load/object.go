package load

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kinds"
)

func (l *loader) readPage(p *page, value any) {
	if value != nil {
		l.readValue(p, nil, value)
		p.close(&l.report)
	}
}

// readValue reads an object, a list kind, or a bare list of those.
func (l *loader) readValue(p *page, path []string, value any) {
	e := &entry{page: p, path: path, content: mapAt(value)}
	items, isBareList := value.([]any)
	switch {
	case isBareList:
	case e.content == nil:
		p.garbled = true
		e.fail(nil, "this is not an object with apiVersion, kind and metadata; remove it, or make it a comment with #")
	case isList(e.content):
		items, path = e.listItems(), slices.Concat(path, at("items"))
	case stringAt(value, "kind") != "" && strings.HasPrefix(stringAt(value, "apiVersion"), "kustomize.config.k8s.io/"):
		e.warn(nil, "the kustomization is passed over; to build it, use -k with its folder")
	default:
		ref, _ := fleet.RefOf(e.content) // readObject reports a fault
		if object := l.readObject(e, l.AsTemplate && !staysHere(ref, e.content)); object != nil {
			l.objects = append(l.objects, object)
		}
	}
	before := len(p.remarks)
	for i, item := range items {
		if item != nil {
			l.readValue(p, slices.Concat(path, at(strconv.Itoa(i))), item)
		}
		// A list of other things, such as a JSON patch, need not be refused item by item.
		if isBareList && p.garbled && len(p.remarks) > before {
			break
		}
	}
}

// isList tells a list from a custom kind that merely has such a name, such as an AllowList.
func isList(content map[string]any) bool {
	kind := stringAt(content, "kind")
	_, hasItems := content["items"]
	return kind == "List" || strings.HasSuffix(kind, "List") && hasItems && stringAt(content, "metadata", "name") == ""
}

func (e *entry) listItems() []any {
	items, hasItems := e.content["items"]
	if _, isList := items.([]any); !hasItems || !isList && items != nil {
		e.fail(at("items"), "a %s needs a list named items%s", e.content["kind"], nearKey(e.content, "items"))
	}
	// An API server leaves the type out of a typed list's items.
	if kind := strings.TrimSuffix(stringAt(e.content, "kind"), "List"); kind != "" {
		for _, item := range listAt(items) {
			if object := mapAt(item); object != nil && object["kind"] == nil && object["apiVersion"] == nil {
				object["kind"], object["apiVersion"] = kind, e.content["apiVersion"]
			}
		}
	}
	return listAt(items)
}

// readObject returns nil for an object that is wrong, or is not one to keep.
func (l *loader) readObject(e *entry, asTemplate bool) *Object {
	if !e.checkIdentity() {
		return nil
	}
	ref, err := fleet.RefOf(e.content)
	if err != nil {
		e.fail(at("apiVersion"), "%v", err)
		return nil
	}
	object := &Object{Ref: ref, Content: e.content, Source: e.source(e.line(nil))}
	if namespace := valueAt(e.content, "metadata", "namespace"); namespace != nil && ref.Namespace == "" && namespace != "" {
		e.name = ref.String()
		e.fail(at("metadata", "namespace"), "metadata.namespace must be a string; put it in quotes")
		return nil
	}
	if namespaced, known := kinds.Namespaced(ref.Group, ref.Kind); known {
		object.setScope(namespaced, l.defaultNamespace(ref))
	}
	e.name = object.Ref.String()
	if !e.checkKind(ref, asTemplate) || !asTemplate && l.takeHubObject(e, object.Ref) {
		return nil
	}
	e.strip(ref)
	e.checkNames(object.Ref)
	switch {
	case newTyped(ref) == nil:
		e.checkTemplate()
	case asTemplate:
		e.checkOwnKind(ref, true)
	case ref.Kind == appsapi.KindManifest:
		return l.unwrap(e, object)
	default:
		object.Typed = e.checkOwnKind(ref, false)
		e.warnUnsupported(object.Typed)
	}
	if e.failures > 0 {
		return nil
	}
	return object
}

func (l *loader) defaultNamespace(ref appsapi.ObjectRef) string {
	if kinds.IsAtoll(ref.Group, ref.Kind) {
		switch ref.Kind {
		case clustersapi.KindManagedCluster:
			return fleet.DefaultClusterNamespace(ref.Name)
		case appsapi.KindManifest:
			return appsapi.TemplateNamespace
		}
	}
	return l.Namespace
}

func (e *entry) checkTemplate() {
	for _, finding := range kinds.Check(e.content) {
		report := e.warn
		switch finding.Fault {
		case kinds.WrongType:
			report = e.fail
		case kinds.NoImage:
			continue // overrides may give it, so it is for rendering to miss
		}
		report(finding.Steps, "%s %s", e.fieldName(finding.Steps), finding.Message)
	}
	// An override may yet replace a label, so a wrong one is only a warning.
	e.checkLabels(e.warn)
}

func sortedKeys(entries map[string]any) []string { return slices.Sorted(maps.Keys(entries)) }

func orList(words []string) string {
	if len(words) < 2 {
		return cmp.Or(words...)
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}
