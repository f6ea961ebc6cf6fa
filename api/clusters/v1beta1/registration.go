package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterRegistrationRequest is how an agent asks to join. The hub answers it, and deletes it a minute later.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=clsrr,categories=clusternet;atoll
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Result",type=string,JSONPath=`.status.result`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.errorMessage`
type ClusterRegistrationRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterRegistrationRequestSpec `json:"spec"`
	// +optional
	Status ClusterRegistrationRequestStatus `json:"status,omitzero"`
}

// ClusterRegistrationRequestSpec says who asks. It has no labels and no namespace: those come from the token.
type ClusterRegistrationRequestSpec struct {
	// ClusterName is the name that the cluster wants.
	// +kubebuilder:validation:MaxLength=63
	ClusterName string `json:"clusterName"`
	// ClusterID is the UID of the member's kube-system namespace.
	// +kubebuilder:validation:Pattern=`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`
	ClusterID string `json:"clusterId"`
	// SyncMode is Dual if the agent offers a tunnel, and else Pull.
	SyncMode SyncMode `json:"syncMode"`
	// Simulated says that no container runs in the cluster.
	// +optional
	Simulated bool `json:"simulated,omitempty"`
	// Token is the ID of the bootstrap token, which is no secret.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]{1,32}$`
	Token string `json:"token"`
	// PublicKey is the agent's X25519 key, to which the credential is sealed.
	// +kubebuilder:validation:MaxLength=64
	PublicKey []byte `json:"publicKey"`
	// Proof is an HMAC of the other fields, which only a holder of the token can make.
	// +kubebuilder:validation:MaxLength=64
	Proof []byte `json:"proof"`
}

// RegistrationResult is the hub's verdict.
// +kubebuilder:validation:Enum=Approved;Denied
type RegistrationResult string

// The verdicts.
const (
	Approved RegistrationResult = "Approved"
	Denied   RegistrationResult = "Denied"
)

// ClusterRegistrationRequestStatus is the hub's answer.
type ClusterRegistrationRequestStatus struct {
	// Result is empty until the hub has answered.
	// +optional
	Result RegistrationResult `json:"result,omitempty"`
	// ErrorMessage says why the request was denied, and what to do.
	// +optional
	ErrorMessage string `json:"errorMessage,omitempty"`
	// DedicatedNamespace is the cluster's namespace on the hub.
	// +optional
	DedicatedNamespace string `json:"dedicatedNamespace,omitempty"`
	// Credential is the agent's first token, which only the holder of the private key can read.
	// +optional
	Credential []byte `json:"credential,omitempty"`
	// Time is when the hub answered.
	// +optional
	Time *metav1.Time `json:"time,omitempty"`
}

// ClusterRegistrationRequestList is a list of ClusterRegistrationRequests.
// +kubebuilder:object:root=true
type ClusterRegistrationRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterRegistrationRequest `json:"items"`
}
