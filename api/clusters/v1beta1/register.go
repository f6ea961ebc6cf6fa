// Package v1beta1 holds the kind that describes a member cluster.
//
// +kubebuilder:object:generate=true
// +groupName=clusters.clusternet.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is Clusternet's, so that its YAML applies unchanged.
var GroupVersion = schema.GroupVersion{Group: "clusters.clusternet.io", Version: "v1beta1"}

// KindManagedCluster is the kind of a member.
const KindManagedCluster = "ManagedCluster"

// AddToScheme registers the kinds of this group.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &ManagedCluster{}, &ManagedClusterList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
