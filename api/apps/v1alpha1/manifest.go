package v1alpha1

import (
	"bytes"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Manifest stores one template: a Kubernetes object that is distributed to members and never runs on the hub.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=clusternet;atoll
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.template.kind`
// +kubebuilder:printcolumn:name="Template-Namespace",type=string,JSONPath=`.template.metadata.namespace`
// +kubebuilder:printcolumn:name="Template-Name",type=string,JSONPath=`.template.metadata.name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="self.template.apiVersion != 'v1' || self.template.kind != 'Secret' || (has(self.payload) && has(self.payload.secrets))",message="a Secret's data may only be stored in Secrets: use 'atoll apply', or apply what 'atoll apply --dry-run -o yaml' prints"
type Manifest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Template is the object as written. With a payload, it holds only the object's identity and labels.
	Template Template `json:"template"`
	// Payload holds the whole object when it is a Secret, or is too large for the template field.
	// +optional
	Payload *Payload `json:"payload,omitempty"`
	// +optional
	Status Observation `json:"status,omitzero"`
}

// Template is any Kubernetes object. The schema knows only its type and name, so the API server
// neither prunes nor defaults the rest.
// +kubebuilder:pruning:PreserveUnknownFields
// +structType=atomic
type Template struct {
	// APIVersion of the object.
	// +kubebuilder:validation:Pattern=`^([^/]+/)?[^/]+$`
	APIVersion string `json:"apiVersion"`
	// Kind of the object.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Metadata of the object, which needs at least a name.
	Metadata TemplateMetadata `json:"metadata"`
	// Raw is the whole object as JSON, apiVersion and kind included.
	Raw []byte `json:"-"`
}

// TemplateMetadata is the part of a template's metadata that the schema requires.
// +kubebuilder:pruning:PreserveUnknownFields
type TemplateMetadata struct {
	// Name of the object.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// MarshalJSON writes Raw.
func (t Template) MarshalJSON() ([]byte, error) {
	if t.Raw == nil {
		type fields Template
		return json.Marshal(fields(t))
	}
	return t.Raw, nil
}

// UnmarshalJSON keeps the whole object in Raw.
func (t *Template) UnmarshalJSON(data []byte) error {
	type fields Template
	*t = Template{Raw: bytes.Clone(data)}
	return json.Unmarshal(data, (*fields)(t))
}

// Observation is the part of a status that every kind has.
type Observation struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions say whether the object is Ready and, if not, why.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ManifestList is a list of Manifests.
// +kubebuilder:object:root=true
type ManifestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Manifest `json:"items"`
}
