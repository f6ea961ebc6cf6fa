package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Placement is the scheduler's decision for the Dynamic Subscription of the same name. The hub writes it.
// Being one object, it moves replicas between clusters in one write.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=clusternet;atoll
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Placement struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PlacementSpec `json:"spec"`
}

// PlacementSpec holds the shares, and all that a preemption needs to outlive the hub.
type PlacementSpec struct {
	// SubscriptionUID tells the Subscription from an earlier one of the same name.
	SubscriptionUID types.UID `json:"subscriptionUID"`
	// Demand is a digest of what was asked for. No cluster moves until it is that of the Subscription as it is now.
	Demand string `json:"demand"`
	// Rules is a digest of the rules of dividing and the last request to rebalance. When it changes, running replicas may move.
	Rules string `json:"rules"`
	// Priority is the Subscription's.
	Priority int32 `json:"priority"`
	// Clusters are the chosen ones, by name. Each gets every feed, even if its shares have fallen to 0.
	// +listType=atomic
	// +optional
	Clusters []string `json:"clusters,omitempty"`
	// Workloads are the divided ones, each with its shares.
	// +listType=atomic
	// +optional
	Workloads []PlacedWorkload `json:"workloads,omitempty"`
	// NotChosen describes the first 100 eligible clusters that were left out.
	// +listType=atomic
	// +optional
	NotChosen []PassedCluster `json:"notChosen,omitempty"`
	// Nominations are the preemptions under way.
	// +listType=atomic
	// +optional
	Nominations []Nomination `json:"nominations,omitempty"`
	// Losses are the replicas given up to others: all that still matter, and the latest in any case.
	// +listType=atomic
	// +optional
	Losses []Loss `json:"losses,omitempty"`
	// LastPreemption is the latest that took victims.
	// +optional
	LastPreemption *Preemption `json:"lastPreemption,omitempty"`
}

// PlacedWorkload is one divided workload. Its shares and its unplaced replicas add up to Replicas.
type PlacedWorkload struct {
	WorkloadStatus `json:",inline"`
	// Shares lists the clusters that have replicas, by name.
	// +listType=atomic
	// +optional
	Shares []ClusterShare `json:"shares,omitempty"`
	// Avoided lists the clusters where replicas stayed unschedulable.
	// +listType=atomic
	// +optional
	Avoided []AvoidedCluster `json:"avoided,omitempty"`
}

// WorkloadStatus counts the replicas of one divided workload over all clusters.
type WorkloadStatus struct {
	ObjectRef `json:",inline"`
	// Replicas is how many the template asks for.
	Replicas int32 `json:"replicas"`
	// Unplaced counts the replicas that no cluster has.
	// +optional
	Unplaced int32 `json:"unplaced,omitempty"`
	// Shortfall says what they need, and why they do not get it.
	// +optional
	Shortfall string `json:"shortfall,omitempty"`
}

// ClusterShare is a cluster's part of a workload.
type ClusterShare struct {
	// Cluster is the cluster's name.
	Cluster string `json:"cluster"`
	// Replicas is how many it runs.
	Replicas int32 `json:"replicas"`
}

// AvoidedCluster gets no more replicas of a workload for a while, whatever room it seems to have.
type AvoidedCluster struct {
	// Cluster is the cluster's name.
	Cluster string `json:"cluster"`
	// Times counts how often this happened in a row. Each time the pause is longer.
	Times int32 `json:"times"`
	// Until is when the pause ends.
	Until metav1.Time `json:"until"`
	// Message says why the cluster is avoided.
	Message string `json:"message"`
}

// PassedCluster is a cluster that a subscriber selects and that does not get the Subscription.
type PassedCluster struct {
	// Name of the cluster.
	Name string `json:"name"`
	// Message says why it was left out.
	Message string `json:"message"`
}

// Nomination is room in one cluster that is being freed for one workload.
type Nomination struct {
	// ID names the nomination in its victims' losses.
	ID string `json:"id"`
	// Cluster is where the room is freed.
	Cluster string `json:"cluster"`
	// Workload is what the room is for.
	Workload ObjectRef `json:"workload"`
	// Replicas is how many the room is for.
	Replicas int32 `json:"replicas"`
	// Since is when the nomination was made.
	Since metav1.Time `json:"since"`
	// Victims is empty when the room is that of pods which are leaving anyway.
	// +listType=atomic
	// +optional
	Victims []Victim `json:"victims,omitempty"`
}

// Victim is what one workload gives up in one cluster.
type Victim struct {
	// Subscription is the one that gives way.
	Subscription SubscriptionRef `json:"subscription"`
	// Workload is the one that loses replicas.
	Workload ObjectRef `json:"workload"`
	// Replicas is how many it loses.
	Replicas int32 `json:"replicas"`
	// Pods names those replicas that exist as pods.
	// +listType=atomic
	// +optional
	Pods []string `json:"pods,omitempty"`
	// Demand is the victim's at the time. If that changes before its share is lowered, the choice is made again.
	Demand string `json:"demand"`
}

// Loss is a victim's side of a Nomination.
type Loss struct {
	// Nomination is the ID of the one that this loss meets, so that none is met twice.
	Nomination string `json:"nomination"`
	// To is the Subscription that took the room.
	To SubscriptionRef `json:"to"`
	// Cluster is where the replicas ran.
	Cluster string `json:"cluster"`
	// Workload is the one that lost replicas.
	Workload ObjectRef `json:"workload"`
	// Replicas is how many it lost.
	Replicas int32 `json:"replicas"`
	// Pods go first, and are listed until the nomination has ended.
	// +listType=atomic
	// +optional
	Pods []string `json:"pods,omitempty"`
	// Outstanding counts those of the replicas that have not been placed again.
	// +optional
	Outstanding int32 `json:"outstanding,omitempty"`
	// Time is when it lost them.
	Time metav1.Time `json:"time"`
}

// Preemption is a preemptor's memory, from which its back-off follows.
type Preemption struct {
	// Victims are the Subscriptions that were to give way.
	// +listType=atomic
	Victims []SubscriptionRef `json:"victims"`
	// Time is when they were chosen.
	Time metav1.Time `json:"time"`
	// Failures counts the preemptions in a row whose room went to somebody else.
	// +optional
	Failures int32 `json:"failures,omitempty"`
	// NotBefore is set if this one failed, and says when the Subscription may preempt again.
	// +optional
	NotBefore *metav1.Time `json:"notBefore,omitempty"`
}

// PlacementList is a list of Placements.
// +kubebuilder:object:root=true
type PlacementList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Placement `json:"items"`
}
