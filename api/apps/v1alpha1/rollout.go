package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rollout sends each Revision through stages.
type Rollout struct {
	// Stages run in order. A cluster belongs to the first that selects it, and the rest form a last stage.
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, b.name == a.name))",message="give each stage its own name"
	// +listType=atomic
	// +optional
	Stages []Stage `json:"stages,omitempty"`
	// ProgressDeadline is how long a cluster may stay unhealthy or unreachable before the rollout fails. The default is 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]{1,9})?h)?([0-9]{1,6}(\.[0-9]{1,9})?m)?([0-9]{1,9}(\.[0-9]{1,9})?m?s)?$`
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be more than 0; give a time such as 10m"
	// +optional
	ProgressDeadline *metav1.Duration `json:"progressDeadline,omitempty"`
	// MaxUnreachable is how many of a stage's clusters it may pass without: a number, or a percentage
	// that is rounded down. The default is 0.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([1-9]?[0-9]|100)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == string || (self >= 0 && self <= 1000000)",message="must be from 0 to 1000000, or a percentage"
	// +optional
	MaxUnreachable *intstr.IntOrString `json:"maxUnreachable,omitempty"`
	// OnFailure says what happens when a stage fails.
	// +kubebuilder:default=Pause
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`
}

// FailurePolicy says what a rollout does when a stage fails.
// +kubebuilder:validation:Enum=Pause;Rollback
type FailurePolicy string

// The failure policies.
const (
	PauseOnFailure    FailurePolicy = "Pause"
	RollbackOnFailure FailurePolicy = "Rollback"
)

// Approval says whether a stage waits for 'atoll promote' before it starts.
// +kubebuilder:validation:Enum=Automatic;Manual
type Approval string

// The kinds of approval.
const (
	AutomaticApproval Approval = "Automatic"
	ManualApproval    Approval = "Manual"
)

// RestStage is the name of the last stage, which has the clusters that no other selects.
const RestStage = "(rest)"

// Stage is a set of clusters that get a Revision together.
type Stage struct {
	// Name is unique among the stages.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`
	// ClusterAffinity selects the stage's clusters by label; {} selects all that are left.
	ClusterAffinity *metav1.LabelSelector `json:"clusterAffinity"`
	// MaxConcurrent is how many clusters may be on their way to health at once: a number, or a percentage
	// that is rounded up. The default is all.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([1-9][0-9]?|100)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == string || (self >= 1 && self <= 1000000)",message="must be from 1 to 1000000, or a percentage"
	// +optional
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`
	// Soak is how long all of the stage must stay healthy before the next starts.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]{1,9})?h)?([0-9]{1,6}(\.[0-9]{1,9})?m)?([0-9]{1,9}(\.[0-9]{1,9})?m?s)?$`
	// +optional
	Soak *metav1.Duration `json:"soak,omitempty"`
	// Approval set to Manual makes the stage wait for 'atoll promote' before it starts.
	// +kubebuilder:default=Automatic
	// +optional
	Approval Approval `json:"approval,omitempty"`
}

// RolloutPhase sums up a rollout. Later releases may add phases.
type RolloutPhase string

const (
	// RolloutProgressing means that a stage is running, soaking or waiting for approval.
	RolloutProgressing RolloutPhase = "Progressing"
	// RolloutPaused means that a stage failed, and that its clusters stay as they are.
	RolloutPaused RolloutPhase = "Paused"
	// RolloutRolledBack means that it failed or was aborted, and that its clusters return to what they had.
	RolloutRolledBack RolloutPhase = "RolledBack"
	// RolloutCompleted means that every stage passed.
	RolloutCompleted RolloutPhase = "Completed"
)

// RolloutStatus is the latest rollout. The hub writes it before it acts on it.
type RolloutStatus struct {
	// ID names this rollout. An approval or an abort is good for no other.
	ID string `json:"id"`
	// Series is the ID of the first rollout after the last completed one. A rollback undoes the whole series.
	Series string `json:"series"`
	// Revision is the one that is rolled out.
	Revision int64        `json:"revision"`
	Phase    RolloutPhase `json:"phase"`
	// Message says why the rollout stopped.
	// +optional
	Message string `json:"message,omitempty"`
	// CompletedRevision is the last that passed every stage. Clusters that join get it.
	// +optional
	CompletedRevision int64 `json:"completedRevision,omitempty"`
	// AbandonedRevisions are the last ten that were replaced before they completed.
	// +listType=atomic
	// +optional
	AbandonedRevisions []int64 `json:"abandonedRevisions,omitempty"`
	// Stages has the progress of each stage, in order.
	// +listType=atomic
	// +optional
	Stages []StageStatus `json:"stages,omitempty"`
	// Observed is what the rollout has taken account of.
	Observed RolloutRequests `json:"observed"`
}

// RolloutRequests are the versions of what users may ask of a rollout, besides a change of content.
// +structType=atomic
type RolloutRequests struct {
	// Generation is the Subscription's.
	Generation int64 `json:"generation"`
	// Sync is the last sync request for all clusters.
	// +optional
	Sync string `json:"sync,omitempty"`
	// ClusterSyncs is a digest of the sync requests for single clusters.
	// +optional
	ClusterSyncs string `json:"clusterSyncs,omitempty"`
	// Resume is the last request to resume.
	// +optional
	Resume string `json:"resume,omitempty"`
}

// StageState sums up a stage. Later releases may add states.
type StageState string

// The states of a stage. It is Skipped when the rollout changes none of its clusters.
const (
	StagePending          StageState = "Pending"
	StageAwaitingApproval StageState = "AwaitingApproval"
	StageProgressing      StageState = "Progressing"
	StageSoaking          StageState = "Soaking"
	StagePassed           StageState = "Passed"
	StageSkipped          StageState = "Skipped"
	StageFailed           StageState = "Failed"
)

// StageStatus is one stage's progress.
type StageStatus struct {
	// Name of the stage.
	Name  string     `json:"name"`
	State StageState `json:"state"`
	// Clusters counts those of the stage that the rollout changes.
	// +optional
	Clusters int32 `json:"clusters"`
	// Updated counts those that were given the Revision.
	// +optional
	Updated int32 `json:"updated"`
	// Healthy counts those that are healthy on it.
	// +optional
	Healthy int32 `json:"healthy"`
	// Unreachable counts those that cannot be reached.
	// +optional
	Unreachable int32 `json:"unreachable,omitempty"`
	// Since is when the stage started, or was last given a new deadline.
	// +optional
	Since *metav1.MicroTime `json:"since,omitempty"`
	// HealthySince is when its soak began.
	// +optional
	HealthySince *metav1.MicroTime `json:"healthySince,omitempty"`
	// Message says what the stage waits for, or why it failed or was skipped.
	// +optional
	Message string `json:"message,omitempty"`
}
