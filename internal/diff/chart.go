package diff

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
)

// lineUp makes objects of a rendering that may have charts: sorted, without what a chart generates, and with an
// object for each release, so that a new version shows even if it changes nothing else. Values may be secret, and are left out.
func (w *world) lineUp(rendered []*render.Object) objects {
	if !slices.ContainsFunc(rendered, func(o *render.Object) bool { return o.Release != nil }) {
		return rendered
	}
	var all objects
	for i, object := range rendered {
		all = append(all, object.Steady())
		if object.Release != nil && (i == 0 || rendered[i-1].Release != object.Release) {
			all = append(all, w.releaseObject(object.Release))
		}
	}
	slices.SortFunc(all, func(a, b *render.Object) int { return fleet.CompareRefs(a.Ref, b.Ref) })
	return all
}

func (w *world) releaseObject(r *fleet.Release) *render.Object {
	if w.releases[r] == nil {
		metadata := map[string]any{"name": r.Chart.Name, "namespace": r.Chart.Namespace}
		if prune := r.Annotations[appsapi.AnnotationPrune]; prune != "" {
			metadata["annotations"] = map[string]any{appsapi.AnnotationPrune: prune}
		}
		w.releases[r] = &render.Object{Ref: r.Chart, Content: map[string]any{
			"apiVersion": appsapi.GroupVersion.String(), "kind": appsapi.KindHelmChart, "metadata": metadata,
			"spec": map[string]any{"chart": r.Spec.Chart, "version": r.Spec.Version, "digest": r.Digest, "targetNamespace": r.Spec.TargetNamespace},
		}}
	}
	return w.releases[r]
}

// whyHelmKeeps says why an object that leaves with its release, or from it, is not deleted, or returns "".
func whyHelmKeeps(object *render.Object, staying objects) string {
	if object.Release == nil {
		return ""
	}
	annotation := func(key string) string {
		value, _, _ := unstructured.NestedString(object.Content, "metadata", "annotations", key)
		return value
	}
	switch prune := object.Release.Annotations[appsapi.AnnotationPrune]; {
	case annotation("helm.sh/hook") != "":
		return "it is a hook, which only its own policy deletes"
	case annotation("helm.sh/resource-policy") == "keep":
		return "it has the annotation helm.sh/resource-policy"
	case prune != "" && prune != "true" && staying.find(object.Release.Chart) == nil:
		return "its HelmChart has the annotation " + appsapi.AnnotationPrune
	}
	return ""
}
