package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Revision is a Subscription's templates and Globalizations, frozen and numbered. The hub writes it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=rev,categories=clusternet;atoll
// +kubebuilder:printcolumn:name="Subscription",type=string,JSONPath=`.spec.subscription`
// +kubebuilder:printcolumn:name="Number",type=integer,JSONPath=`.spec.number`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Revision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RevisionSpec `json:"spec"`
}

// RevisionSpec cannot be changed.
// +kubebuilder:validation:XValidation:rule="self.subscription == oldSelf.subscription && self.number == oldSelf.number && self.payload.digest == oldSelf.payload.digest",message="a Revision cannot be changed"
type RevisionSpec struct {
	// Subscription is the name of the Subscription, which is in the same namespace.
	Subscription string `json:"subscription"`
	// Number counts up from 1.
	// +kubebuilder:validation:Minimum=1
	Number int64 `json:"number"`
	// Objects lists the templates in the payload.
	// +listType=atomic
	// +optional
	Objects []ObjectRef `json:"objects,omitempty"`
	// Charts lists the digests of the chart archives that it is pinned to, which the hub keeps.
	// +listType=atomic
	// +optional
	Charts []string `json:"charts,omitempty"`
	// Payload holds the templates and HelmCharts, and every Globalization whose feed matches one of them or may match inside a chart.
	Payload Payload `json:"payload"`
}

// RevisionList is a list of Revisions.
// +kubebuilder:object:root=true
type RevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Revision `json:"items"`
}
