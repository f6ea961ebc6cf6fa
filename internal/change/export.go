package change

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
)

// Export returns what applying items to an empty hub would store, in an order that 'kubectl apply' can follow and
// that does not depend on the items' own. Subscriptions come last, so that a new one finds all that it needs.
func Export(items []Item) ([]*unstructured.Unstructured, error) {
	items = slices.SortedFunc(slices.Values(items), func(a, b Item) int { return fleet.CompareRefs(a.Ref, b.Ref) })
	namespaces, archives := map[string]bool{}, map[string]bool{}
	var secrets, manifests, own []*unstructured.Unstructured
	var problems []error
	add := func(to *[]*unstructured.Unstructured, typed any) {
		object, err := asUnstructured(typed)
		*to, problems = append(*to, object), append(problems, err)
	}
	for _, item := range items {
		if local := item.Archive; local != nil && !archives[local.Digest] {
			namespaces[appsapi.TemplateNamespace], archives[local.Digest] = true, true
			_, parts := payload.PackArchive(local.Archive)
			for _, part := range parts {
				add(&secrets, part)
			}
		}
		if item.Own {
			namespaces[item.Ref.Namespace] = true
			own = append(own, WithRequestsOf(WithHolds(item.Content, nil), nil)) // "Subscription" sorts after Atoll's other kinds
			continue
		}
		namespaces[appsapi.TemplateNamespace] = true
		manifest, parts, err := content.WrapTemplate(item.Template, item.newManifestName())
		if err != nil {
			return nil, err
		}
		add(&manifests, manifest)
		for _, part := range parts {
			add(&secrets, part)
		}
	}
	var objects []*unstructured.Unstructured
	for _, name := range slices.Sorted(maps.Keys(namespaces)) {
		// Git should not come to own, and so to prune, a namespace that every cluster has.
		if name != "" && name != "default" && name != "kube-system" {
			objects = append(objects, HubNamespace(name))
		}
	}
	return slices.Concat(objects, secrets, manifests, own), errors.Join(problems...)
}

// asUnstructured converts a typed object through its JSON, which keeps a Manifest's template.
func asUnstructured(typed any) (*unstructured.Unstructured, error) {
	text, err := json.Marshal(typed)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	return object, utiljson.Unmarshal(text, &object.Object)
}
