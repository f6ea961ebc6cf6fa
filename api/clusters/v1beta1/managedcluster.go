package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// NamespacePrefix and a cluster's name make its namespace on the hub, unless another was chosen.
	NamespacePrefix = "clusternet-"
	// LabelClusterName is on every cluster.
	LabelClusterName = "clusters.clusternet.io/cluster-name"
	// LabelClusterID is on every cluster.
	LabelClusterID = "clusters.clusternet.io/cluster-id"
	// LabelSimulated is "true" on a cluster in which no container runs. Joining copies it from the cluster's kube-system namespace.
	LabelSimulated = "sandbox.clusternet.io/simulated"
	// AnnotationEvacuate set to "true" makes every Subscription remove its objects from the cluster.
	AnnotationEvacuate = "clusters.clusternet.io/evacuate"
)

// The keys of the taints that 'atoll cordon' and 'atoll drain' set, and 'atoll uncordon' removes.
const (
	// TaintCordoned has the effect NoSchedule.
	TaintCordoned = "clusters.clusternet.io/cordoned"
	// TaintDrained has the effect NoExecute.
	TaintDrained = "clusters.clusternet.io/drained"
)

// ConditionReady is True while Atoll can deliver to the cluster.
const ConditionReady = "Ready"

// Reasons of the Ready condition that only a cluster has. It shares Ready, Unreachable, Duplicate and Unsupported with other kinds.
const (
	ReasonNoCredential = "NoCredential"
	ReasonUnauthorized = "Unauthorized"
	ReasonWrongCluster = "WrongCluster"
)

// ManagedCluster is a member of the fleet. It lies in a namespace of its own, beside its Localizations and Descriptions.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=mcls,categories=clusternet;atoll
// +kubebuilder:printcolumn:name="Sync-Mode",type=string,JSONPath=`.spec.syncMode`
// +kubebuilder:printcolumn:name="Kubernetes",type=string,JSONPath=`.status.k8sVersion`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Cluster-ID",type=string,priority=1,JSONPath=`.spec.clusterId`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="a cluster's name becomes a label value, so it can have at most 63 characters"
type ManagedCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ManagedClusterSpec `json:"spec"`
	// +optional
	Status ManagedClusterStatus `json:"status,omitzero"`
}

// SyncMode says who opens the connection between hub and member.
// +kubebuilder:validation:Enum=Push;Pull;Dual
type SyncMode string

// The sync modes.
const (
	Push SyncMode = "Push"
	Pull SyncMode = "Pull"
	Dual SyncMode = "Dual"
)

// ManagedClusterSpec describes a member.
// +kubebuilder:validation:XValidation:rule="(has(self.hub) && self.hub) == (has(oldSelf.hub) && oldSelf.hub)",message="spec.hub cannot be changed; run 'atoll leave', and join again"
type ManagedClusterSpec struct {
	// SyncMode says who opens the connection between hub and member.
	SyncMode SyncMode `json:"syncMode"`
	// ClusterID is a UUID. 'atoll join' takes the UID of the member's kube-system namespace.
	// +kubebuilder:validation:Pattern=`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`
	// +optional
	ClusterID string `json:"clusterId,omitempty"`
	// Hub marks a member that is itself a hub. It stores what it is given as 'atoll apply' would, and passes it on.
	// +optional
	Hub bool `json:"hub,omitempty"`
	// ClusterType is a description for people, such as EdgeCluster.
	// +optional
	ClusterType string `json:"clusterType,omitempty"`
	// ClusterInitBaseName is accepted for Clusternet's sake, and reported as unsupported.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	ClusterInitBaseName string `json:"clusterInitBaseName,omitempty"`
	// Taints keep away the Subscriptions that do not tolerate them.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule="self.all(t, t.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute'])",message="a taint's effect must be NoSchedule, PreferNoSchedule or NoExecute"
	// +listType=atomic
	// +optional
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// ManagedClusterStatus is what was last learned of a member.
type ManagedClusterStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions say whether the member is Ready and, if not, why.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// KubernetesVersion is the version of the member's API server.
	// +optional
	KubernetesVersion string `json:"k8sVersion,omitempty"`
	// Platform is the operating system and architecture of the member's API server.
	// +optional
	Platform string `json:"platform,omitempty"`
	// APIServerURL is where the hub reaches a member in Push mode.
	// +optional
	APIServerURL string `json:"apiserverURL,omitempty"`
	// Capacity is reported by the member's agent. In Push mode it is set while the hub watches the member's nodes and pods, which it does for Dynamic Subscriptions.
	// +optional
	Capacity *Capacity `json:"capacity,omitempty"`
	// Below is what a member that is a hub last said of its own fleet.
	// +optional
	Below *Census `json:"below,omitempty"`
}

// Capacity sums up the resources of a member's nodes, leaving out those that are cordoned or not ready.
type Capacity struct {
	// Nodes counts all nodes.
	Nodes int32 `json:"nodes"`
	// ReadyNodes counts those that are ready.
	ReadyNodes int32 `json:"readyNodes"`
	// Allocatable is what the nodes offer to pods.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// Requested sums the requests of their pods.
	// +optional
	Requested corev1.ResourceList `json:"requested,omitempty"`
	// Limits sums the limits of their pods, as far as those have any.
	// +optional
	Limits corev1.ResourceList `json:"limits,omitempty"`
	// LargestFree is the most that any one node has free, for each resource by itself.
	// +optional
	LargestFree corev1.ResourceList `json:"largestFree,omitempty"`
	// Time is when these figures were first measured.
	Time metav1.Time `json:"time"`
}

// ManagedClusterList is a list of ManagedClusters.
// +kubebuilder:object:root=true
type ManagedClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ManagedCluster `json:"items"`
}
