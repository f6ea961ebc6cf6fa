package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FitQuery holds the scheduler's standing questions about room in one cluster, and its agent's answers.
// It exists while a Dynamic Subscription could use the cluster. Only the hub and the agent write it.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=clusternet;atoll
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Asked",type=integer,JSONPath=`.metadata.generation`
// +kubebuilder:printcolumn:name="Answered",type=integer,JSONPath=`.status.observedGeneration`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
type FitQuery struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec FitQuerySpec `json:"spec,omitzero"`
	// +optional
	Status FitQueryStatus `json:"status,omitzero"`
}

// FitQuerySpec is what the hub asks.
type FitQuerySpec struct {
	// Questions are JSON objects, one to a line, compressed with gzip. They are answered in order.
	// +optional
	Questions []byte `json:"questions,omitempty"`
}

// FitState says whether an agent can answer.
// +kubebuilder:validation:Enum=Warming;Ready;Stale
type FitState string

// The states.
const (
	FitWarming FitState = "Warming"
	FitReady   FitState = "Ready"
	FitStale   FitState = "Stale"
)

// FitQueryStatus is what the agent answers. It answers again whenever the cluster's nodes and pods make a difference.
type FitQueryStatus struct {
	// ObservedGeneration is the generation that is answered.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// State is Ready if there are answers.
	// +optional
	State FitState `json:"state,omitempty"`
	// Message says why there are none.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	Message string `json:"message,omitempty"`
	// Answers is a JSON array with one entry for each question.
	// +optional
	Answers string `json:"answers,omitempty"`
}

// FitQueryList is a list of FitQueries.
// +kubebuilder:object:root=true
type FitQueryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FitQuery `json:"items"`
}
