package v1alpha1

// MaxListedClusters bounds every per-cluster list in a Subscription's status.
const MaxListedClusters = 100

// SubscriptionStatus has a bounded size, whatever the size of the fleet.
type SubscriptionStatus struct {
	Observation `json:",inline"`
	// ObservedInputs is a digest of the versions of everything that this status was worked out from.
	// Clients compare it to learn whether the hub has seen a change to a template, override or cluster.
	// +optional
	ObservedInputs string `json:"observedInputs,omitempty"`
	// Revision is the number of the newest Revision.
	// +optional
	Revision int64 `json:"revision,omitempty"`
	// DesiredReleases counts the selected clusters.
	// +optional
	DesiredReleases int32 `json:"desiredReleases"`
	// CompletedReleases counts the selected clusters that are current and healthy.
	// +optional
	CompletedReleases int32 `json:"completedReleases"`
	// FailedClusters counts the clusters where rendering or delivery failed, or an object reports failure.
	// +optional
	FailedClusters int32 `json:"failedClusters"`
	// PendingClusters counts the clusters with a change to an override that is yet to be released.
	// +optional
	PendingClusters int32 `json:"pendingClusters"`
	// HeldClusters counts the clusters that a rollback holds until 'atoll resume'.
	// +optional
	HeldClusters int32 `json:"heldClusters,omitempty"`
	// UnreachableClusters counts the selected clusters that are unreachable, whether or not they have failed over.
	// +optional
	UnreachableClusters int32 `json:"unreachableClusters,omitempty"`
	// Fleet is set when a selected cluster is a hub. It counts the clusters below each hub in that hub's place.
	// +optional
	Fleet *Tally `json:"fleet,omitempty"`
	// BindingClusters lists the first 100 selected clusters as NAMESPACE/NAME.
	// +listType=atomic
	// +optional
	BindingClusters []string `json:"bindingClusters,omitempty"`
	// Clusters describes up to 100 clusters, by name. Those that need attention are chosen first.
	// +listType=atomic
	// +optional
	Clusters []ClusterStatus `json:"clusters,omitempty"`
	// OmittedClusters counts the clusters that did not fit into the list.
	// +optional
	OmittedClusters int32 `json:"omittedClusters,omitempty"`
	// AwaitingRemoval is a large removal that waits for 'atoll promote'.
	// +optional
	AwaitingRemoval *AwaitingRemoval `json:"awaitingRemoval,omitempty"`
	// Rollout is set while spec.rollout is.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`
	// Priority is the one in effect, for a Subscription that is divided dynamically.
	// +optional
	Priority *int32 `json:"priority,omitempty"`
	// Workloads describes the first 100 divided workloads.
	// +listType=atomic
	// +optional
	Workloads []WorkloadStatus `json:"workloads,omitempty"`
	// UnplacedReplicas counts the replicas of divided workloads that no cluster has.
	// +optional
	UnplacedReplicas int32 `json:"unplacedReplicas,omitempty"`
	// NotChosen describes the first 100 clusters that a subscriber selects and that do not get the Subscription.
	// +listType=atomic
	// +optional
	NotChosen []PassedCluster `json:"notChosen,omitempty"`
	// NominatedClusters lists the first 100 clusters where room is being freed. No victim gives way before it is here.
	// +listType=atomic
	// +optional
	NominatedClusters []NominatedCluster `json:"nominatedClusters,omitempty"`
}

// NominatedCluster sums up a Nomination.
type NominatedCluster struct {
	// Name of the cluster.
	Name string `json:"name"`
	// ID of the nomination in the Placement.
	ID string `json:"id"`
	// Workload is what the room is for.
	Workload ObjectRef `json:"workload"`
	// Replicas is how many the room is for.
	Replicas int32 `json:"replicas"`
	// Victims names the Subscriptions that give way, as NAMESPACE/NAME.
	// +listType=atomic
	// +optional
	Victims []string `json:"victims,omitempty"`
}

// ClusterState sums up a Subscription in one cluster. Later releases may add states.
type ClusterState string

const (
	// StateReady means current and healthy.
	StateReady ClusterState = "Ready"
	// StateProgressing means that a change is on its way, or that objects are not healthy yet.
	StateProgressing ClusterState = "Progressing"
	// StateWaiting means that the cluster is due, and waits for its stage or for the Subscription as a whole.
	StateWaiting ClusterState = "Waiting"
	// StateHeld means that the cluster is healthy on what a rollback gave it.
	StateHeld ClusterState = "Held"
	// StateFailed means that rendering or delivery failed, or that an object reports failure.
	StateFailed ClusterState = "Failed"
	// StateUnreachable means that the cluster is not Ready, so what it runs is not known.
	StateUnreachable ClusterState = "Unreachable"
	// StateFailedOver means that the cluster is unreachable, and that its replicas have moved elsewhere.
	StateFailedOver ClusterState = "FailedOver"
	// StateSuspended means that the Subscription is suspended.
	StateSuspended ClusterState = "Suspended"
	// StateDeselected means that the cluster is no longer selected, and that its removal has not begun.
	StateDeselected ClusterState = "Deselected"
	// StateRemoving means that the hub awaits the member's confirmation of a removal.
	StateRemoving ClusterState = "Removing"
)

// ClusterStatus describes a Subscription in one cluster.
type ClusterStatus struct {
	// Name of the cluster.
	Name  string       `json:"name"`
	State ClusterState `json:"state"`
	// Revision is the one in the cluster's Description.
	// +optional
	Revision int64 `json:"revision,omitempty"`
	// Stage is the cluster's in spec.rollout.
	// +optional
	Stage string `json:"stage,omitempty"`
	// Held is set while a rollback holds the cluster.
	// +optional
	Held bool `json:"held,omitempty"`
	// Share sums the cluster's shares of the divided workloads.
	// +optional
	Share *int32 `json:"share,omitempty"`
	// Replicas sums what the delivered workloads ask for.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`
	// ReadyReplicas sums the delivered workloads' ready replicas.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`
	// Below counts the clusters below a child hub.
	// +optional
	Below *Tally `json:"below,omitempty"`
	// Pending names the first overrides whose creation, change or deletion is yet to be released.
	// +listType=atomic
	// +optional
	Pending []string `json:"pending,omitempty"`
	// Message says what is wrong or awaited, or what was kept.
	// +optional
	Message string `json:"message,omitempty"`
}

// AwaitingRemoval describes a removal that needs approval.
type AwaitingRemoval struct {
	// Token identifies exactly this removal. An approval is good for no other.
	Token string `json:"token"`
	// Count is the number of clusters that would lose the Subscription.
	Count int32 `json:"count"`
	// Clusters names the first 100 of them.
	// +listType=atomic
	Clusters []string `json:"clusters"`
}
