package clusternet

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kindname"
)

const (
	labelCreatedBy = "clusternet.io/created-by"
	// sharePriority is that of the Localizations by which Clusternet divides replicas.
	sharePriority = 1000
)

// Import is a Clusternet hub in Atoll's terms.
type Import struct {
	Templates []*unstructured.Unstructured
	// Own holds the Subscriptions, HelmCharts and overrides.
	Own []*unstructured.Unstructured
	// Clusters are for previews. On a hub, joining makes them.
	Clusters []*unstructured.Unstructured
	// Warnings say what was left out or changed in a way that its author should know of.
	Warnings []string
	// members are keyed by their namespace on the Clusternet hub, and byID by their ID there.
	members, byID map[string]member
}

// Convert is pure. With adopt, Subscriptions take over the objects that Clusternet delivered.
func Convert(hub Hub, adopt bool) *Import {
	i := &Import{}
	i.addClusters(hub[clustersapi.KindManagedCluster])
	for _, kind := range []string{appsapi.KindSubscription, appsapi.KindGlobalization, appsapi.KindLocalization} {
		for _, stored := range hub[kind] {
			switch {
			case stored.GetDeletionTimestamp() != nil:
				i.warn(stored, "it is being deleted, so it is left out")
			case kind == appsapi.KindSubscription:
				i.addSubscription(stored, adopt)
			default:
				i.addOverride(stored)
			}
		}
	}
	for _, stored := range hub[appsapi.KindHelmChart] {
		if i.isWanted(stored, stored) {
			i.addChart(stored)
		}
	}
	for _, manifest := range hub[appsapi.KindManifest] {
		i.addTemplate(manifest)
	}
	return i
}

func (i *Import) warn(object *unstructured.Unstructured, format string, args ...any) {
	i.Warnings = append(i.Warnings, change.RefOf(object).String()+": "+fmt.Sprintf(format, args...))
}

func (i *Import) addSubscription(stored *unstructured.Unstructured, adopt bool) {
	subscription, spec := asWritten(stored)
	if adopt {
		spec["adopt"] = true
	}
	for _, subscriber := range mapsIn(spec["subscribers"]) {
		i.selectByName(stored, subscriber["clusterAffinity"])
	}
	i.Own = append(i.Own, subscription)
}

func (i *Import) addOverride(stored *unstructured.Unstructured) {
	override, spec := asWritten(stored)
	if isShare(stored) {
		return
	}
	// Here a feed without a name matches every object of its kind.
	if name, _, _ := unstructured.NestedString(spec, "feed", "name"); name == "" {
		i.warn(stored, "spec.feed names no object, so it has no effect in Clusternet, and is left out")
		return
	}
	if stored.GetKind() == appsapi.KindLocalization {
		cluster, found := i.members[stored.GetNamespace()]
		if !found {
			i.warn(stored, "no cluster has its namespace, so it has no effect in Clusternet, and is left out")
			return
		}
		override.SetNamespace(cluster.namespace)
	}
	i.selectByName(stored, spec["clusterAffinity"])
	i.Own = append(i.Own, override)
}

// isShare tells whether Clusternet made a Localization, to give a cluster its replicas. Atoll divides them itself.
func isShare(override *unstructured.Unstructured) bool {
	priority, _, _ := unstructured.NestedInt64(override.Object, "spec", "priority")
	labels := override.GetLabels()
	return priority == sharePriority && (strings.HasPrefix(labels[labelCreatedBy], "clusternet-") || labels["apps.clusternet.io/subs.uid"] != "" ||
		slices.ContainsFunc(override.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.APIVersion == appsapi.GroupVersion.String() }))
}

func (i *Import) addChart(stored *unstructured.Unstructured) {
	chart, spec := asWritten(stored)
	secret, _ := spec["chartPullSecret"].(map[string]any)
	if name, _ := secret["name"].(string); name == "" {
		delete(spec, "chartPullSecret")
	} else {
		from, _ := secret["namespace"].(string)
		delete(secret, "namespace")
		i.warn(stored, "its chartPullSecret %s is not in the files; create it with kubectl in the new hub's namespace %s", path.Join(from, name), chart.GetNamespace())
	}
	i.Own = append(i.Own, chart)
}

func (i *Import) addTemplate(manifest *unstructured.Unstructured) {
	content, _, _ := unstructured.NestedMap(manifest.Object, "template")
	template := &unstructured.Unstructured{Object: content}
	if template.GetKind() == "" || template.GetName() == "" {
		i.warn(manifest, "its template has no kind or no name, so it is left out")
		return
	}
	if !i.isWanted(manifest, template) {
		return
	}
	tidy(template)
	// Unwrapped, it would be applied to the hub instead of being distributed.
	if kindname.IsAtollGroup(template.GroupVersionKind().Group) {
		wrapper := &unstructured.Unstructured{Object: map[string]any{"template": content}}
		wrapper.SetGroupVersionKind(manifest.GroupVersionKind())
		wrapper.SetNamespace(appsapi.TemplateNamespace)
		wrapper.SetName(fleet.ManifestName(change.RefOf(template)))
		template = wrapper
	}
	i.Templates = append(i.Templates, template)
}

// isWanted keeps a deleted template that a Subscription still lists, since Clusternet goes on delivering it.
func (i *Import) isWanted(stored, template *unstructured.Unstructured) bool {
	if stored.GetDeletionTimestamp() == nil {
		return true
	}
	for _, subscription := range i.Own {
		feeds, _, _ := unstructured.NestedFieldNoCopy(subscription.Object, "spec", "feeds")
		for _, feed := range mapsIn(feeds) {
			if namespace, _ := feed["namespace"].(string); feed["kind"] == template.GetKind() && feed["name"] == template.GetName() && namespace == template.GetNamespace() {
				i.warn(template, "it is being deleted, but is kept since %s lists it", change.RefOf(subscription))
				return true
			}
		}
	}
	i.warn(template, "it is being deleted, so it is left out")
	return false
}

// asWritten returns a copy of one of Clusternet's own objects as its author gave it, and that copy's spec.
func asWritten(stored *unstructured.Unstructured) (object *unstructured.Unstructured, spec map[string]any) {
	object = stored.DeepCopy()
	tidy(object)
	object.SetFinalizers(nil)
	object.SetOwnerReferences(nil)
	if spec, _ = object.Object["spec"].(map[string]any); spec == nil {
		spec = map[string]any{}
		object.Object["spec"] = spec
	}
	return object, spec
}

// tidy removes what a server and Clusternet's controllers put on an object.
func tidy(object *unstructured.Unstructured) {
	delete(object.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	labels := object.GetLabels()
	maps.DeleteFunc(labels, func(key, _ string) bool {
		// Clusternet links its objects by labels whose keys are UIDs.
		return key == labelCreatedBy || strings.HasPrefix(key, "apps.clusternet.io/config.") || strings.HasPrefix(key, "apps.clusternet.io/subs.") ||
			len(key) == len(uuid.Nil.String()) && uuid.Validate(key) == nil
	})
	object.SetLabels(nilIfEmpty(labels))
	annotations := object.GetAnnotations()
	for _, key := range []string{corev1.LastAppliedConfigAnnotation, "clusternet.io/last-applied-configuration", "apps.clusternet.io/owned-by-description", "apps.clusternet.io/feed-protection"} {
		delete(annotations, key)
	}
	object.SetAnnotations(nilIfEmpty(annotations))
}

func nilIfEmpty(entries map[string]string) map[string]string {
	if len(entries) == 0 {
		return nil
	}
	return entries
}

// mapsIn returns the maps in a list themselves, and not copies.
func mapsIn(list any) []map[string]any {
	items, _ := list.([]any)
	var found []map[string]any
	for _, item := range items {
		if entries, isMap := item.(map[string]any); isMap {
			found = append(found, entries)
		}
	}
	return found
}
