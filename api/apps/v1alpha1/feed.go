package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AnyKind in a feed matches templates of every kind.
const AnyKind = "*"

// Feed picks templates. What it leaves out matches anything.
// +kubebuilder:validation:XValidation:rule="self.kind == '*' || has(self.apiVersion)",message="apiVersion is required unless kind is \"*\""
type Feed struct {
	// APIVersion gives the API group. The version takes no part in matching.
	// +kubebuilder:validation:MinLength=1
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind of the template, or "*" for every kind.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Namespace of the template.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name of the template. It may be left out but not empty, so that an unset variable cannot widen a feed.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Name string `json:"name,omitempty"`
	// LabelSelector narrows the match by the template's own labels.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// ObjectRef identifies a template, and the object that it becomes in a member.
type ObjectRef struct {
	// Group is empty for the core API group.
	// +optional
	Group string `json:"group,omitempty"`
	// Kind of the object.
	Kind string `json:"kind"`
	// Namespace is empty for a cluster-scoped object.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name of the object.
	Name string `json:"name"`
}

// String gives the form used in messages, such as "Deployment shop/web".
func (r ObjectRef) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}
