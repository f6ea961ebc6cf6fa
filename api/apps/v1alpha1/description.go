package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Description is what one Subscription gives one cluster. The hub writes its spec, and delivery its status.
// Deleting a Description leaves its objects running; only spec.remove removes them.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=desc,categories=clusternet;atoll
// +kubebuilder:printcolumn:name="Revision",type=integer,JSONPath=`.spec.revision`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Description struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec DescriptionSpec `json:"spec"`
	// +optional
	Status DescriptionStatus `json:"status,omitzero"`
}

// SubscriptionRef names a Subscription.
type SubscriptionRef struct {
	// Namespace of the Subscription.
	Namespace string `json:"namespace"`
	// Name of the Subscription.
	Name string `json:"name"`
}

// String gives NAMESPACE/NAME.
func (r SubscriptionRef) String() string { return r.Namespace + "/" + r.Name }

// DescriptionSpec is self-contained: delivery reads nothing outside the Description's namespace.
type DescriptionSpec struct {
	Subscription SubscriptionRef `json:"subscription"`
	// Revision is the number of the Revision that was rendered.
	Revision int64 `json:"revision"`
	// Payload holds the rendered objects.
	Payload Payload `json:"payload"`
	// Sources holds the Localizations and the cluster's facts with which the Revision was rendered.
	Sources Payload `json:"sources"`
	// Inputs is what the hub compares to tell whether the cluster is due.
	Inputs Inputs `json:"inputs"`
	// Change is the latest change of content.
	// +optional
	Change Change `json:"change,omitzero"`
	// History holds the changes before it, each with its Revision's number and its sources.
	// +optional
	History *Payload `json:"history,omitempty"`

	// EarlierCharts lists the digests of the chart archives that rolling back to the history needs beside those of Revisions.
	// +listType=atomic
	// +optional
	EarlierCharts []string `json:"earlierCharts,omitempty"`

	// Shares replace the replica counts of the divided workloads in the payload. They are no change of content.
	// +listType=atomic
	// +optional
	Shares []Share `json:"shares,omitempty"`
	// FailedOver is set when the cluster lost its static shares by being unreachable.
	// It holds a digest of the rules of dividing, and counts until they change.
	// +optional
	FailedOver string `json:"failedOver,omitempty"`

	DeliveryPolicy `json:",inline"`

	// Hub is set when the cluster is a child hub, which stores the objects as 'atoll apply' would and runs none.
	// +optional
	Hub bool `json:"hub,omitempty"`

	// Remove tells the member to remove the objects. The Description stays until the member confirms.
	// +optional
	Remove bool `json:"remove,omitempty"`
	// Retain lists objects that left this Description for a Subscription which has not delivered them yet.
	// The member does not delete them meanwhile.
	// +listType=atomic
	// +optional
	Retain []ObjectRef `json:"retain,omitempty"`
}

// Share is a cluster's part of a divided workload.
type Share struct {
	ObjectRef `json:",inline"`
	// Replicas is how many the cluster runs.
	Replicas int32 `json:"replicas"`
	// Path is the JSON pointer to the replica count.
	Path string `json:"path"`
	// Awaited is set while another cluster keeps replicas until these are ready.
	// +optional
	Awaited bool `json:"awaited,omitempty"`
	// Victims names the pods that are to go first when the share falls.
	// +listType=atomic
	// +optional
	Victims []string `json:"victims,omitempty"`
}

// ShareStatus is the member's report on a Share.
type ShareStatus struct {
	ObjectRef `json:",inline"`
	// ReadyReplicas never exceeds the share that was delivered.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`
}

// Change says when and why a Description got its content.
// +structType=atomic
type Change struct {
	// Number counts up from 1.
	Number int64 `json:"number"`
	// Time is when the hub made the change.
	Time metav1.MicroTime `json:"time"`
	// Cause says what made the cluster due, as 'atoll history' shows it.
	Cause string `json:"cause"`
	// Restores is the number of the earlier change that a rollback brought back.
	// +optional
	Restores int64 `json:"restores,omitempty"`
	// Series is that of the rollout which made the change, or made one before it and had not completed yet.
	// +optional
	Series string `json:"series,omitempty"`
	// Keeps lists the Revisions that undoing this change, or its series, needs.
	// +listType=atomic
	// +optional
	Keeps []int64 `json:"keeps,omitempty"`
}

// DeliveryPolicy repeats the Subscription's fields of the same names.
type DeliveryPolicy struct {
	// Suspend repeats the Subscription's spec.suspend.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// Adopt repeats the Subscription's spec.adopt.
	// +optional
	Adopt bool `json:"adopt,omitempty"`
	// IgnoreFields repeats the Subscription's spec.ignoreFields.
	// +listType=atomic
	// +optional
	IgnoreFields []string `json:"ignoreFields,omitempty"`
	// PreserveOnDeletion repeats the Subscription's spec.preserveOnDeletion.
	// +optional
	PreserveOnDeletion bool `json:"preserveOnDeletion,omitempty"`
}

// Inputs records what a Description was rendered from.
// +structType=atomic
type Inputs struct {
	// SubscriptionUID tells the Subscription from an earlier one of the same name.
	SubscriptionUID types.UID `json:"subscriptionUID"`
	// SubscriptionGeneration is the generation that was rendered.
	SubscriptionGeneration int64 `json:"subscriptionGeneration"`
	// Templates is a digest of the templates' content.
	Templates string `json:"templates"`
	// Sync is the last sync request for all clusters that was honoured.
	// +optional
	Sync string `json:"sync,omitempty"`
	// ClusterSync is the last sync request for this cluster alone that was honoured.
	// +optional
	ClusterSync string `json:"clusterSync,omitempty"`
	// Overrides lists those that reached the cluster, in the order of their application.
	// +listType=atomic
	// +optional
	Overrides []AppliedOverride `json:"overrides,omitempty"`
	// Charts lists what each HelmChart was pinned to. A new pin alone makes no cluster due.
	// +listType=atomic
	// +optional
	Charts []AppliedChart `json:"charts,omitempty"`
}

// AppliedChart is the archive that one cluster got for a HelmChart.
type AppliedChart struct {
	// Name is the HelmChart's NAMESPACE/NAME.
	Name string `json:"name"`
	// Version is the chart's exact version.
	// +optional
	Version string `json:"version,omitempty"`
	// Digest is the SHA-256 of the archive.
	// +optional
	Digest string `json:"digest,omitempty"`
}

// AppliedOverride is one version of an override, as one cluster got it.
type AppliedOverride struct {
	// Kind is Globalization or Localization.
	Kind string `json:"kind"`
	// Name of the override.
	Name   string         `json:"name"`
	Policy OverridePolicy `json:"policy"`
	// Digest covers the override's priority, feed and entries, and the values substituted for the cluster.
	Digest string `json:"digest"`
	// Idle marks an ApplyNow override that matched none of a chart's objects. It is recorded since other values can make
	// it match, and that is then part of their change and not a reason of its own.
	// +optional
	Idle bool `json:"idle,omitempty"`
}

// MaxListedObjects bounds every per-object list in a Description's status.
const MaxListedObjects = 20

// DescriptionStatus is the member's report. The reason of its Ready condition is one of Ready,
// Progressing, Unhealthy, DeliveryFailed, Suspended, Removing and Removed.
type DescriptionStatus struct {
	Observation `json:",inline"`
	// Objects counts the objects in the payload.
	// +optional
	Objects int32 `json:"objects,omitempty"`
	// ReadyObjects counts those that are applied and healthy.
	// +optional
	ReadyObjects int32 `json:"readyObjects,omitempty"`
	// Replicas sums what the delivered workloads ask for.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`
	// ReadyReplicas sums the delivered workloads' ready replicas.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`
	// Shares reports on each of spec.shares.
	// +listType=atomic
	// +optional
	Shares []ShareStatus `json:"shares,omitempty"`
	// Unready describes the first objects that are not applied and healthy, failures first.
	// +listType=atomic
	// +optional
	Unready []ObjectStatus `json:"unready,omitempty"`
	// Kept lists the first objects that left the Description and were not deleted.
	// +listType=atomic
	// +optional
	Kept []ObjectRef `json:"kept,omitempty"`
	// KeptObjects counts all such objects.
	// +optional
	KeptObjects int32 `json:"keptObjects,omitempty"`
	// LastDrift is the most recent change in the member that was undone.
	// +optional
	LastDrift *Drift `json:"lastDrift,omitempty"`
	// Below is a child hub's count of the clusters that it passes the objects on to.
	// +optional
	Below *Tally `json:"below,omitempty"`
}

// ObjectStatus says why one object is not ready.
type ObjectStatus struct {
	ObjectRef `json:",inline"`
	// Reason is one word, such as InProgress, Failed, NotOwned, Clash, Immutable or Rejected.
	Reason string `json:"reason"`
	// Message gives the details.
	Message string `json:"message"`
}

// Drift records a repair.
type Drift struct {
	ObjectRef `json:",inline"`
	// Time is when the object was repaired.
	Time metav1.Time `json:"time"`
}

// DescriptionList is a list of Descriptions.
// +kubebuilder:object:root=true
type DescriptionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Description `json:"items"`
}
