package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// OverridePolicy says when a change to an override reaches members.
// +kubebuilder:validation:Enum=ApplyNow;ApplyLater
type OverridePolicy string

const (
	// ApplyNow makes the clusters that the override reaches due at once.
	ApplyNow OverridePolicy = "ApplyNow"
	// ApplyLater waits, as pending, until something else makes a cluster due.
	ApplyLater OverridePolicy = "ApplyLater"
)

// OverrideType says how an entry's value is read.
// +kubebuilder:validation:Enum=JSONPatch;MergePatch;StrategicMergePatch;FieldJSONPatch;FieldMergePatch;Image;Helm
type OverrideType string

// The override types.
const (
	JSONPatchType           OverrideType = "JSONPatch"
	MergePatchType          OverrideType = "MergePatch"
	StrategicMergePatchType OverrideType = "StrategicMergePatch"
	FieldJSONPatchType      OverrideType = "FieldJSONPatch"
	FieldMergePatchType     OverrideType = "FieldMergePatch"
	ImageType               OverrideType = "Image"
	HelmType                OverrideType = "Helm"
)

// FieldFormat is the syntax of the text that a field patch edits.
// +kubebuilder:validation:Enum=JSON;YAML
type FieldFormat string

// The field formats.
const (
	FieldFormatJSON FieldFormat = "JSON"
	FieldFormatYAML FieldFormat = "YAML"
)

// DefaultOverridePriority is the priority of an override that states none.
const DefaultOverridePriority int32 = 500

// OverrideEntry is one patch.
// +kubebuilder:validation:XValidation:rule="!(self.type in ['FieldJSONPatch', 'FieldMergePatch']) || (has(self.fieldPath) && size(self.fieldPath) > 0)",message="fieldPath is required for FieldJSONPatch and FieldMergePatch"
type OverrideEntry struct {
	// Name identifies the entry in messages. It need not be unique.
	// +optional
	Name string       `json:"name,omitempty"`
	Type OverrideType `json:"type"`
	// Value is the patch, as JSON or YAML text.
	Value string `json:"value"`
	// FieldPath is a JSON pointer to the string that a field patch edits.
	// +optional
	FieldPath string `json:"fieldPath,omitempty"`
	// FieldFormat is the syntax of that string. Left out, it is told from the text.
	// +optional
	FieldFormat FieldFormat `json:"fieldFormat,omitempty"`
	// OverrideChart makes a Helm entry patch the HelmChart itself instead of its values.
	// +optional
	OverrideChart bool `json:"overrideChart,omitempty"`
	// Optional skips the whole entry when a path is missing or a test operation fails.
	// +optional
	Optional bool `json:"optional,omitempty"`
	// Substitute fills in ${cluster.name}, ${cluster.id}, ${cluster.namespace},
	// ${cluster.labels.KEY} and ${cluster.annotations.KEY} in the value's strings.
	// +optional
	Substitute bool `json:"substitute,omitempty"`
}

// OverrideSpec is what Globalizations and Localizations have in common.
type OverrideSpec struct {
	// OverridePolicy says when a change to this override reaches members.
	// +kubebuilder:default=ApplyLater
	// +optional
	OverridePolicy OverridePolicy `json:"overridePolicy,omitempty"`
	// Priority orders overrides of one kind. The highest is applied last, and so wins.
	// +kubebuilder:default=500
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Priority *int32 `json:"priority,omitempty"`
	// Feed picks the templates to patch. Without one, the override matches nothing.
	// +optional
	Feed *Feed `json:"feed,omitempty"`
	// Overrides are applied in order.
	// +kubebuilder:validation:MaxItems=1000
	// +listType=atomic
	// +optional
	Overrides []OverrideEntry `json:"overrides,omitempty"`
}

// EffectivePriority is Priority with its default.
func (s *OverrideSpec) EffectivePriority() int32 {
	if s.Priority == nil {
		return DefaultOverridePriority
	}
	return *s.Priority
}

// EffectivePolicy is OverridePolicy with its default.
func (s *OverrideSpec) EffectivePolicy() OverridePolicy {
	if s.OverridePolicy == "" {
		return ApplyLater
	}
	return s.OverridePolicy
}

// OverrideStatus counts the clusters that an override reaches. Each is counted once, by its worst state.
type OverrideStatus struct {
	Observation `json:",inline"`
	// Applied counts the clusters whose Descriptions hold the override as it is now.
	// +optional
	Applied int32 `json:"applied"`
	// Pending counts the clusters that are yet to get it, or to lose it.
	// +optional
	Pending int32 `json:"pending"`
	// Failed counts the clusters for which it cannot be applied.
	// +optional
	Failed int32 `json:"failed"`
}

// GlobalizationSpec is an override for many clusters.
type GlobalizationSpec struct {
	OverrideSpec `json:",inline"`
	// ClusterAffinity selects clusters by label. Left out, it selects all.
	// +optional
	ClusterAffinity *metav1.LabelSelector `json:"clusterAffinity,omitempty"`
}

// Globalization patches templates for all clusters, or for those that it selects.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=glob;global,categories=clusternet;atoll
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name="Policy",type=string,JSONPath=`.spec.overridePolicy`
// +kubebuilder:printcolumn:name="Applied",type=integer,JSONPath=`.status.applied`
// +kubebuilder:printcolumn:name="Pending",type=integer,JSONPath=`.status.pending`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.failed`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Globalization struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec GlobalizationSpec `json:"spec"`
	// +optional
	Status OverrideStatus `json:"status,omitzero"`
}

// Localization patches templates for the cluster in whose namespace it lies. It beats every Globalization.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=loc;local,categories=clusternet;atoll
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name="Policy",type=string,JSONPath=`.spec.overridePolicy`
// +kubebuilder:printcolumn:name="Applied",type=integer,JSONPath=`.status.applied`
// +kubebuilder:printcolumn:name="Pending",type=integer,JSONPath=`.status.pending`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.failed`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Localization struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec OverrideSpec `json:"spec"`
	// +optional
	Status OverrideStatus `json:"status,omitzero"`
}

// GlobalizationList is a list of Globalizations.
// +kubebuilder:object:root=true
type GlobalizationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Globalization `json:"items"`
}

// LocalizationList is a list of Localizations.
// +kubebuilder:object:root=true
type LocalizationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Localization `json:"items"`
}
