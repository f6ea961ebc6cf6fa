package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Subscription says which templates go to which clusters.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=sub;subs,categories=clusternet;atoll
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.desiredReleases`
// +kubebuilder:printcolumn:name="Healthy",type=integer,JSONPath=`.status.completedReleases`
// +kubebuilder:printcolumn:name="Pending",type=integer,JSONPath=`.status.pendingClusters`
// +kubebuilder:printcolumn:name="Revision",type=integer,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Unplaced",type=integer,priority=1,JSONPath=`.status.unplacedReplicas`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Subscription struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SubscriptionSpec `json:"spec"`
	// +optional
	Status SubscriptionStatus `json:"status,omitzero"`
}

// SchedulingStrategy says whether each cluster gets all replicas or a share of them.
// +kubebuilder:validation:Enum=Replication;Dividing
type SchedulingStrategy string

// The scheduling strategies.
const (
	Replication SchedulingStrategy = "Replication"
	Dividing    SchedulingStrategy = "Dividing"
)

// PreemptionPolicy says whether a Subscription may take room from those of lower priority.
// +kubebuilder:validation:Enum=PreemptLowerPriority;Never;PreemptNever
type PreemptionPolicy string

// The preemption policies. Never and PreemptNever mean the same.
const (
	PreemptLowerPriority PreemptionPolicy = "PreemptLowerPriority"
	Never                PreemptionPolicy = "Never"
	PreemptNever         PreemptionPolicy = "PreemptNever"
)

// DefaultSchedulerName is the only scheduler that Atoll has.
const DefaultSchedulerName = "default"

// SubscriptionSpec says what goes where, and how it is looked after.
type SubscriptionSpec struct {
	// Feeds pick the templates to distribute. An empty list removes everything.
	// +kubebuilder:validation:MaxItems=10000
	// +listType=atomic
	Feeds []Feed `json:"feeds"`
	// Subscribers select clusters. One match is enough.
	// +listType=atomic
	Subscribers []Subscriber `json:"subscribers"`
	// ClusterTolerations admit clusters that have taints.
	// +listType=atomic
	// +optional
	ClusterTolerations []corev1.Toleration `json:"clusterTolerations,omitempty"`

	// Suspend stops all delivery, removal and drift repair.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// Adopt takes over objects that already exist in a member and are not Atoll's.
	// +optional
	Adopt bool `json:"adopt,omitempty"`
	// IgnoreFields are JSON pointers to fields that Atoll sets when it creates an object and then leaves alone.
	// +kubebuilder:validation:items:Pattern=`^/`
	// +listType=atomic
	// +optional
	IgnoreFields []string `json:"ignoreFields,omitempty"`
	// PreserveOnDeletion keeps every object in the members when it would otherwise be deleted.
	// +optional
	PreserveOnDeletion bool `json:"preserveOnDeletion,omitempty"`
	// ConfirmRemovals makes a change of selectors or labels wait for 'atoll promote' when it would take
	// the Subscription off more than three clusters, and over half of them.
	// +kubebuilder:default=true
	// +optional
	ConfirmRemovals *bool `json:"confirmRemovals,omitempty"`
	// Rollout sends changes through stages. Without it, all clusters that are due move at once.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`

	// SchedulerName must be "default".
	// +kubebuilder:default=default
	// +optional
	SchedulerName string `json:"schedulerName,omitempty"`
	// SchedulingStrategy says whether each cluster gets all replicas or a share of them.
	// +kubebuilder:default=Replication
	// +optional
	SchedulingStrategy SchedulingStrategy `json:"schedulingStrategy,omitempty"`
	// SchedulingBySubGroup treats each subscriber's clusters as a group from which some are chosen.
	// +optional
	SchedulingBySubGroup bool `json:"schedulingBySubGroup,omitempty"`
	// DividingScheduling says how the Dividing strategy splits replicas.
	// +optional
	DividingScheduling *DividingScheduling `json:"dividingScheduling,omitempty"`
	// Priority ranks Subscriptions that are divided dynamically.
	// +optional
	Priority *int32 `json:"priority,omitempty"`
	// PriorityClassName names the PriorityClass template whose value counts when priority is not set.
	// +optional
	PriorityClassName string `json:"priorityClassName,omitempty"`
	// PreemptionPolicy says whether this Subscription may take room from those of lower priority.
	// +kubebuilder:default=PreemptLowerPriority
	// +optional
	PreemptionPolicy PreemptionPolicy `json:"preemptionPolicy,omitempty"`
	// Preemptible set to false keeps other Subscriptions from taking this one's room.
	// +optional
	Preemptible *bool `json:"preemptible,omitempty"`
	// Failover moves divided replicas off a cluster that stays unreachable. Without it they stay.
	// +optional
	Failover *Failover `json:"failover,omitempty"`
}

// Failover says when a cluster is given up.
type Failover struct {
	// After is how long the cluster must have been unreachable, such as 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]{1,9})?h)?([0-9]{1,6}(\.[0-9]{1,9})?m)?([0-9]{1,9}(\.[0-9]{1,9})?m?s)?$`
	After metav1.Duration `json:"after"`
}

// Subscriber selects clusters.
type Subscriber struct {
	// ClusterAffinity selects clusters by label; {} selects all.
	ClusterAffinity *metav1.LabelSelector `json:"clusterAffinity"`
	// Weight is the clusters' weight in static dividing.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Weight *int32 `json:"weight,omitempty"`
	// SubGroupStrategy applies with schedulingBySubGroup.
	// +optional
	SubGroupStrategy *SubGroupStrategy `json:"subGroupStrategy,omitempty"`
}

// SubGroupStrategy says how many of a subscriber's clusters are used.
type SubGroupStrategy struct {
	// MinClusters is how many of its clusters the subscriber keeps, or all if it has fewer.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MinClusters int32 `json:"minClusters,omitempty"`
}

// DividingType says what replicas are split by.
// +kubebuilder:validation:Enum=Static;Dynamic
type DividingType string

// The dividing types: by weight, or by room.
const (
	StaticDividing  DividingType = "Static"
	DynamicDividing DividingType = "Dynamic"
)

// DividingScheduling says how replicas are split.
type DividingScheduling struct {
	// +kubebuilder:default=Static
	// +optional
	Type DividingType `json:"type,omitempty"`
	// +optional
	DynamicDividing *DynamicDividingSpec `json:"dynamicDividing,omitempty"`
}

// DynamicStrategy says whether dynamic dividing uses many clusters or few.
// +kubebuilder:validation:Enum=Spread;Binpack
type DynamicStrategy string

// The dynamic strategies.
const (
	Spread  DynamicStrategy = "Spread"
	Binpack DynamicStrategy = "Binpack"
)

// DynamicDividingSpec bounds and steers dividing by room.
type DynamicDividingSpec struct {
	// +kubebuilder:default=Spread
	// +optional
	Strategy DynamicStrategy `json:"strategy,omitempty"`
	// MinClusters is the fewest clusters to use. One replica stays unplaced for each that cannot be found.
	// +optional
	MinClusters *int32 `json:"minClusters,omitempty"`
	// MaxClusters is the most clusters to use, for all workloads of the Subscription together.
	// +optional
	MaxClusters *int32 `json:"maxClusters,omitempty"`
	// PreferredClusters are matched against cluster labels.
	// +listType=atomic
	// +optional
	PreferredClusters []corev1.PreferredSchedulingTerm `json:"preferredClusters,omitempty"`
	// TopologySpreadConstraints take their domains from cluster labels.
	// +listType=atomic
	// +optional
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
}

// SubscriptionList is a list of Subscriptions.
// +kubebuilder:object:root=true
type SubscriptionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Subscription `json:"items"`
}
