// Package v1alpha1 holds the kinds that say what is distributed, where, and with which differences.
//
// +kubebuilder:object:generate=true
// +groupName=apps.clusternet.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is Clusternet's, so that its YAML applies unchanged.
var GroupVersion = schema.GroupVersion{Group: "apps.clusternet.io", Version: "v1alpha1"}

// The kinds of this group.
const (
	KindManifest      = "Manifest"
	KindHelmChart     = "HelmChart"
	KindSubscription  = "Subscription"
	KindGlobalization = "Globalization"
	KindLocalization  = "Localization"
	KindRevision      = "Revision"
	KindDescription   = "Description"
	KindPlacement     = "Placement"
)

// AddToScheme registers the kinds of this group.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Manifest{}, &ManifestList{},
		&HelmChart{}, &HelmChartList{},
		&Subscription{}, &SubscriptionList{},
		&Globalization{}, &GlobalizationList{},
		&Localization{}, &LocalizationList{},
		&Revision{}, &RevisionList{},
		&Description{}, &DescriptionList{},
		&Placement{}, &PlacementList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
