package apiserver

import (
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdinformers "k8s.io/apiextensions-apiserver/pkg/client/informers/externalversions/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/client-go/tools/cache"
)

// apiGroup describes a group, preferring its newest stable version.
func apiGroup(name string, versions []string) metav1.APIGroup {
	versions = slices.SortedFunc(slices.Values(versions), func(a, b string) int { return apiversion.CompareKubeAwareVersionStrings(b, a) })
	group := metav1.APIGroup{Name: name}
	for _, version := range slices.Compact(versions) {
		group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{
			GroupVersion: schema.GroupVersion{Group: name, Version: version}.String(), Version: version,
		})
	}
	group.PreferredVersion = group.Versions[0]
	return group
}

// listCustomGroups keeps the groups of custom resources in the plain /apis. The library adds them only to the aggregated one.
func listCustomGroups(listing discovery.GroupManager, crds crdinformers.CustomResourceDefinitionInformer, builtin map[string][]string) error {
	update := func(obj any) {
		if gone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = gone.Obj
		}
		changed, ok := obj.(*extensionsv1.CustomResourceDefinition)
		if !ok || changed.Spec.Group == extensionsv1.GroupName {
			return
		}
		group := changed.Spec.Group
		versions := slices.Clone(builtin[group])
		all, _ := crds.Lister().List(labels.Everything()) // a cache does not fail
		for _, crd := range all {
			for _, version := range crd.Spec.Versions {
				if crd.Spec.Group == group && version.Served && apihelpers.IsCRDConditionTrue(crd, extensionsv1.Established) {
					versions = append(versions, version.Name)
				}
			}
		}
		if len(versions) == 0 {
			listing.RemoveGroup(group)
		} else {
			listing.AddGroup(apiGroup(group, versions))
		}
	}
	_, err := crds.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: update, UpdateFunc: func(_, obj any) { update(obj) }, DeleteFunc: update,
	})
	return err
}
