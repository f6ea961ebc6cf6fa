// Package kinds holds what Atoll knows of Kubernetes' built-in kinds without asking a server.
package kinds

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

type registry struct {
	types map[metav1.TypeMeta]reflect.Type
	kinds map[schema.GroupKind]bool
}

var builtIn = sync.OnceValue(func() registry {
	r := registry{map[metav1.TypeMeta]reflect.Type{}, map[schema.GroupKind]bool{
		// Every server has this kind, but its Go type is in a module of its own.
		{Group: "apiregistration.k8s.io", Kind: "APIService"}: true,
	}}
	add := func(gvk schema.GroupVersionKind, t reflect.Type) {
		// The scheme also holds lists, options and watch events. Other packages may add their own kinds to it.
		if _, isObject := t.FieldByName("ObjectMeta"); isObject && strings.HasPrefix(t.PkgPath(), "k8s.io/") {
			r.types[metav1.TypeMeta{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}] = t
			r.kinds[gvk.GroupKind()] = true
		}
	}
	for gvk, t := range clientgoscheme.Scheme.AllKnownTypes() {
		add(gvk, t)
	}
	add(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]())
	return r
})

// GoType returns the struct type of a built-in kind.
func GoType(apiVersion, kind string) (reflect.Type, bool) {
	t, found := builtIn().types[metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}]
	return t, found
}

// BuiltIn returns the built-in kinds, in no order.
func BuiltIn() []schema.GroupKind { return slices.Collect(maps.Keys(builtIn().kinds)) }

// InGroup returns the built-in kinds of an API group, sorted.
func InGroup(group string) []string {
	var names []string
	for gk := range builtIn().kinds {
		if gk.Group == group {
			names = append(names, gk.Kind)
		}
	}
	slices.Sort(names)
	return names
}

// APIVersions returns every apiVersion in which a built-in kind has a Go type, sorted.
func APIVersions(kind string) []string {
	var versions []string
	for typeMeta := range builtIn().types {
		if typeMeta.Kind == kind {
			versions = append(versions, typeMeta.APIVersion)
		}
	}
	slices.Sort(versions)
	return versions
}

// Namespaced tells the scope of a kind that is built in or Atoll's.
func Namespaced(group, kind string) (namespaced, known bool) {
	if IsAtoll(group, kind) {
		return kind != appsapi.KindGlobalization && kind != clustersapi.KindClusterRegistrationRequest, true
	}
	if !builtIn().kinds[schema.GroupKind{Group: group, Kind: kind}] {
		return false, false
	}
	return !slices.Contains(clusterScoped[group], kind), true
}

// IsAtoll tells whether a hub serves the kind.
func IsAtoll(group, kind string) bool { return slices.Contains(AtollKinds(group), kind) }

// AtollKinds returns the kinds that a hub serves in an API group.
func AtollKinds(group string) []string {
	switch group {
	case appsapi.GroupVersion.Group:
		return []string{"Description", "Globalization", "HelmChart", "Localization", "Manifest", "Placement", "Revision", "Subscription"}
	case clustersapi.GroupVersion.Group:
		return []string{"ClusterRegistrationRequest", "FitQuery", "ManagedCluster"}
	}
	return nil
}

// PodSpecPath returns where a built-in kind keeps its pods' spec.
func PodSpecPath(group, kind string) ([]string, bool) {
	switch group + "/" + kind {
	case "/Pod":
		return []string{"spec"}, true
	case "/PodTemplate":
		return []string{"template", "spec"}, true
	case "/ReplicationController", "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet", "batch/Job",
		"extensions/Deployment", "extensions/DaemonSet", "extensions/ReplicaSet":
		return []string{"spec", "template", "spec"}, true
	case "batch/CronJob":
		return []string{"spec", "jobTemplate", "spec", "template", "spec"}, true
	}
	return nil, false
}

// clusterScoped lists, by group, the built-in kinds that have no namespace.
var clusterScoped = map[string][]string{
	"": {"ComponentStatus", "Namespace", "Node", "PersistentVolume"},
	"admissionregistration.k8s.io": {
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	},
	"apiextensions.k8s.io":         {"CustomResourceDefinition"},
	"apiregistration.k8s.io":       {"APIService"},
	"authentication.k8s.io":        {"SelfSubjectReview", "TokenReview"},
	"authorization.k8s.io":         {"SelfSubjectAccessReview", "SelfSubjectRulesReview", "SubjectAccessReview"},
	"certificates.k8s.io":          {"CertificateSigningRequest", "ClusterTrustBundle"},
	"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
	"internal.apiserver.k8s.io":    {"StorageVersion"},
	"networking.k8s.io":            {"IPAddress", "IngressClass", "ServiceCIDR"},
	"node.k8s.io":                  {"RuntimeClass"},
	"rbac.authorization.k8s.io":    {"ClusterRole", "ClusterRoleBinding"},
	"resource.k8s.io":              {"DeviceClass", "DeviceTaintRule", "ResourcePoolStatusRequest", "ResourceSlice"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"storage.k8s.io":               {"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
	"storagemigration.k8s.io":      {"StorageVersionMigration"},
}
