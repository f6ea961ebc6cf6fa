// Package v1beta1 holds the kinds that describe a member cluster, and those by which its agent speaks to the hub.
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

// The kinds of this group.
const (
	KindManagedCluster             = "ManagedCluster"
	KindClusterRegistrationRequest = "ClusterRegistrationRequest"
	KindFitQuery                   = "FitQuery"
)

// AddToScheme registers the kinds of this group.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &ManagedCluster{}, &ManagedClusterList{}, &ClusterRegistrationRequest{}, &ClusterRegistrationRequestList{}, &FitQuery{}, &FitQueryList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
