package v1alpha1

// TemplateNamespace is the hub namespace that holds every Manifest.
const TemplateNamespace = "clusternet-reserved"

// Finalizer keeps a Subscription until its members have confirmed the removal of its objects.
const Finalizer = "apps.clusternet.io/finalizer"

// Annotations that users put on templates.
const (
	// AnnotationPrune set to "true" lets Atoll delete a kind that it keeps by default; "false" keeps any object.
	AnnotationPrune = "apps.clusternet.io/prune"
	// AnnotationRecreate set to "true" lets Atoll delete and recreate an object to change an immutable field.
	AnnotationRecreate = "apps.clusternet.io/recreate"
	// AnnotationReplicasPath holds the JSON pointer to the replica count of a custom resource whose CRD is not
	// among the templates, and so lets it be divided.
	AnnotationReplicasPath = "apps.clusternet.io/replicas-path"
)

// Annotations that commands put on a Subscription. None of them is a change of spec.
const (
	// AnnotationSync makes every cluster due whenever it gets a new, non-empty value.
	AnnotationSync = "apps.clusternet.io/sync"
	// AnnotationSyncClusters is a JSON map of cluster names to values that work like AnnotationSync's.
	AnnotationSyncClusters = "apps.clusternet.io/sync-clusters"
	// AnnotationApprovedRemoval approves the removal whose status.awaitingRemoval.token it holds.
	AnnotationApprovedRemoval = "apps.clusternet.io/approved-removal"
	// AnnotationApprovedStage holds ID/STAGE, and lets that stage of the rollout with that status.rollout.id start.
	AnnotationApprovedStage = "apps.clusternet.io/approved-stage"
	// AnnotationAbort rolls back the rollout whose status.rollout.id it holds.
	AnnotationAbort = "apps.clusternet.io/abort"
	// AnnotationResume lets a rollout that stopped go on, whenever it gets a new, non-empty value.
	AnnotationResume = "apps.clusternet.io/resume"
	// AnnotationHold is JSON that says which clusters a rollback holds, and on what.
	AnnotationHold = "apps.clusternet.io/hold"
	// AnnotationRebalance has the replicas divided afresh whenever it gets a new, non-empty value.
	AnnotationRebalance = "apps.clusternet.io/rebalance"
	// AnnotationApplyingPrefix starts one key for each unfinished apply. While there is any, no cluster moves.
	AnnotationApplyingPrefix = "applying.apps.clusternet.io/"
)

// Labels on what the hub writes.
const (
	// LabelSubscription holds a hash of the namespace and name of the Subscription behind a Revision,
	// a Description or one of their payload Secrets. Names can be too long for a label.
	LabelSubscription = "apps.clusternet.io/subscription"
	// LabelPayloadOf marks a payload Secret with the kind of its owner.
	LabelPayloadOf = "apps.clusternet.io/payload-of"
	// LabelHubNamespace set to "true" marks a Namespace that is for the hub itself, and so is no template.
	LabelHubNamespace = "apps.clusternet.io/hub-namespace"
)

// Marks on every object that Atoll delivers to a member.
const (
	// LabelManagedBy has the value "atoll".
	LabelManagedBy = "apps.clusternet.io/managed-by"
	// AnnotationOwner holds NAMESPACE/NAME of the Subscription that the object belongs to.
	AnnotationOwner = "apps.clusternet.io/owner"
)

// Condition types.
const (
	// ConditionReady is on every kind with a status. When it is not True, its message says what to do.
	ConditionReady = "Ready"
	// ConditionReconciling is True while a Subscription is expected to become Ready by itself.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is True while a Subscription cannot become Ready until somebody acts.
	ConditionStalled = "Stalled"
	// ConditionUnsupported is True when the spec sets a field that this release does not act on.
	ConditionUnsupported = "Unsupported"
	// ConditionConflict is True on two overrides of one kind and priority that disagree on a field.
	ConditionConflict = "Conflict"
	// ConditionIneffective is True on an override of which nothing is left in any cluster that it reaches.
	ConditionIneffective = "Ineffective"
	// ConditionPreempting is True while a Subscription waits for the room that it takes from others.
	ConditionPreempting = "Preempting"
	// ConditionPreempted is True while a Subscription lacks replicas that it gave up to another.
	ConditionPreempted = "Preempted"
)

// Reasons of conditions and Events.
const (
	ReasonReady            = "Ready"
	ReasonInvalid          = "Invalid"
	ReasonUnsupported      = "Unsupported"
	ReasonSuspended        = "Suspended"
	ReasonApplyUnfinished  = "ApplyUnfinished"
	ReasonFeedNotFound     = "FeedNotFound"
	ReasonNoClusters       = "NoClusters"
	ReasonRenderFailed     = "RenderFailed"
	ReasonDeliveryFailed   = "DeliveryFailed"
	ReasonUnhealthy        = "Unhealthy"
	ReasonUnreachable      = "Unreachable"
	ReasonProgressing      = "Progressing"
	ReasonAwaitingApproval = "AwaitingApproval"
	ReasonHeld             = "Held"
	ReasonRolloutPaused    = "RolloutPaused"
	ReasonRolledBack       = "RolledBack"
	ReasonRemoving         = "Removing"
	ReasonRemoved          = "Removed"
	ReasonKept             = "Kept"
	ReasonPending          = "Pending"
	ReasonNoMatch          = "NoMatch"
	ReasonUnknownCluster   = "UnknownCluster"
	ReasonConflict         = "Conflict"
	ReasonIneffective      = "Ineffective"
	ReasonDuplicate        = "Duplicate"
	ReasonFetchingChart    = "FetchingChart"
	ReasonFetchFailed      = "FetchFailed"
	ReasonScheduling       = "Scheduling"
	ReasonUnplaced         = "Unplaced"
	ReasonUnschedulable    = "Unschedulable"
	ReasonPreempting       = "Preempting"
	ReasonPreempted        = "Preempted"
	ReasonBackOff          = "BackOff"
	ReasonPlaced           = "Placed"
	ReasonFailedOver       = "FailedOver"
)
