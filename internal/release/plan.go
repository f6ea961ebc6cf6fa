package release

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Input is all that a plan is made from.
type Input struct {
	*Subject
	// Descriptions holds the Subscription's, by namespace.
	Descriptions map[string]*appsapi.Description
	// Revisions holds the Subscription's, by number.
	Revisions map[int64]*appsapi.Revision
	// Placement is the scheduler's last decision, or nil.
	Placement *appsapi.PlacementSpec
	// Scheduled is set when a scheduler answers the plan's Demand, and nothing is to move before it has.
	// A preview leaves it off, and sees the clusters of the last decision or, without one, all that are eligible.
	Scheduled bool
	// Shapes carries pod shapes from one plan to the next. It may be nil.
	Shapes *ShapeCache
	// Unreadable says why one of the templates cannot be read, if that is so.
	Unreadable string
	// Findings returns what rendering a Subject for a cluster finds. The objects are not needed.
	Findings func(*Subject, fleet.Cluster) *render.Result
	// Thaw and Unpack read what is stored. Only rollouts and rollbacks need them.
	Thaw   func(*appsapi.Revision) (*Frozen, error)
	Unpack Unpacker
	// AwaitedBy names a Subscription that wants the object in the cluster and has not delivered it yet, or returns "".
	AwaitedBy func(fleet.Cluster, appsapi.ObjectRef) string
	// SettledRemoval is the token of a removal that has stayed the same for SettleTime.
	SettledRemoval string
	Confirmed      Confirmation
	// Awake is when this hub began to act.
	Now, Awake time.Time

	thawed     map[int64]*thawed
	readFailed bool
	// dividedPaths holds the path of each workload that some Description has a share of.
	dividedPaths map[appsapi.ObjectRef]string
	// packed lets clusters with the same objects share one compression.
	packed map[string]payload.Packed
}

// Action is what to do with a cluster's Description.
type Action int

const (
	// Stay writes nothing.
	Stay Action = iota
	// Move renders the step's Target.
	Move
	// Restamp records the Target's inputs, which give the content that is there.
	Restamp
	// Amend changes the policy, the shares or the retained objects, and leaves the content alone.
	Amend
	// Remove marks the Description for removal.
	Remove
	// Forget deletes the Description, which touches no member.
	Forget
)

// Step is the decision for one cluster that is eligible, has a Description, or both.
type Step struct {
	// Cluster has only its namespace when its ManagedCluster is gone.
	Cluster fleet.Cluster
	// Description is nil when there is none yet.
	Description *appsapi.Description
	// Eligible is set when the cluster is to have the Subscription: it is selected, tolerated and chosen.
	Eligible bool
	// Barred says why a selected cluster is not.
	Barred string
	Action Action
	// Cause says why the cluster is due, whether or not it can move.
	Cause string
	// Obstacle says why what it is due for cannot be rendered.
	Obstacle string
	// Target is where it moves now, and Next where it will when a rollout gives it its turn.
	Target, Next *Target
	Stage        string
	Hold         *Hold
	// Changes are those that the cluster has not got yet.
	Changes []Change
	// Findings are about the overrides as they are now, pending ones included. They are nil if nothing can be rendered.
	Findings *render.Result

	// Inputs are those of what users have written now.
	Inputs appsapi.Inputs
	// Policy and Retain are what a write puts into the Description.
	Policy appsapi.DeliveryPolicy
	Retain []appsapi.ObjectRef
	// RetainedFor names a Subscription that the retained objects wait for.
	RetainedFor string
	// Drops is set when objects leave the Description, or may.
	Drops bool
	// Shares and FailedOver are what a write puts into the Description.
	Shares     []appsapi.Share
	FailedOver string

	verdict place.Verdict
	// lost is set while it is unreachable and failed over, and lingers while it keeps replicas that have not started elsewhere.
	lost, lingers bool
}

// Plan is the decision for a Subscription.
type Plan struct {
	Block Block
	// Steps are sorted by cluster name; those of clusters that are gone come last.
	Steps []Step
	// Barred describes the selected clusters whose taints or departure keep the Subscription away.
	Barred []string
	// NotChosen describes those, and the ones that subgroups or the scheduler left out.
	NotChosen []appsapi.PassedCluster
	Removal   Removal
	Division  Division
	// Rollout goes into the status. It is nil without spec.rollout, and until the first one begins.
	Rollout *appsapi.RolloutStatus
	Trigger Trigger
	// Recheck is when time alone changes the plan. It is zero if it never does.
	Recheck time.Time
}

// Decide makes the plan.
func Decide(in *Input) *Plan {
	plan := &Plan{Block: in.block()}
	strays := maps.Clone(in.Descriptions)
	for _, cluster := range in.Clusters {
		step := Step{Cluster: cluster, Description: in.Descriptions[cluster.Namespace]}
		delete(strays, cluster.Namespace)
		verdict := in.judge(step)
		step.Eligible, step.Barred, step.verdict = verdict.Eligible, verdict.Barred, verdict
		plan.Recheck = place.Earliest(plan.Recheck, verdict.Until)
		if verdict.Barred != "" {
			plan.Barred = append(plan.Barred, cluster.Name+" "+verdict.Barred)
			plan.NotChosen = append(plan.NotChosen, appsapi.PassedCluster{Name: cluster.Name, Message: verdict.Barred})
		}
		if step.Eligible || step.Description != nil {
			plan.Steps = append(plan.Steps, step)
		}
	}
	plan.Removal = in.guardRemoval(plan)
	in.awaitCharts(plan)
	in.choose(plan)
	in.decideMoves(plan)
	in.decideShares(plan)
	for i := range plan.Steps {
		in.decideRest(plan, &plan.Steps[i])
	}
	for _, namespace := range slices.Sorted(maps.Keys(strays)) {
		plan.Steps = append(plan.Steps, Step{Cluster: fleet.Cluster{Namespace: namespace}, Description: strays[namespace], Action: Forget})
	}
	return plan
}

func (in *Input) judge(step Step) place.Verdict {
	switch {
	case in.Subscription.DeletionTimestamp != nil:
		return place.Verdict{}
	case in.selector == nil:
		return place.Verdict{Eligible: step.Placed() && !step.Cluster.Evacuating}
	default:
		return in.selector.Judge(step.Cluster, step.Placed(), in.Now)
	}
}

// Placed tells whether the cluster has a Description that is not marked for removal.
func (s *Step) Placed() bool { return s.Description != nil && !s.Description.Spec.Remove }

// Failure returns the first reason why what users have written cannot be rendered for the cluster, or "".
func (s *Step) Failure() string { return firstFailure(s.Findings) }

func (p *Plan) mayMove(step *Step) bool {
	return p.Block == Block{} && !p.Division.waits && (step.Placed() || !p.Removal.unrecorded)
}

func (in *Input) decideMoves(plan *Plan) {
	var eligible []*Step
	for i := range plan.Steps {
		if step := &plan.Steps[i]; step.Eligible {
			in.compare(step)
			eligible = append(eligible, step)
		}
	}
	if in.strategy != nil {
		in.decideStaged(plan, eligible)
		return
	}
	if plan.Block != (Block{}) { // a faulty or half-applied spec must not cost a rollout its progress
		plan.Rollout = in.Subscription.Status.Rollout
	}
	for _, step := range eligible {
		if step.Hold != nil {
			in.hold(plan, step)
		} else if step.Cause != "" && plan.mayMove(step) {
			in.try(step, in.target(0, step.Cluster, step.Cause), nil)
		}
	}
}

func (in *Input) decideRest(plan *Plan, step *Step) {
	switch {
	case step.Action != Stay:
	case step.Description == nil:
		return
	case !step.Eligible && step.Placed() && in.mayRemove(plan, step):
		step.Action = Remove
	case RemovalConfirmed(step.Description):
		step.Action = Forget
		return
	}
	step.Policy = in.policy(plan, step)
	if step.Description == nil {
		return
	}
	in.retain(step)
	spec := &step.Description.Spec
	if step.Action == Stay && (!equality.Semantic.DeepEqual(step.Policy, spec.DeliveryPolicy) || !slices.Equal(step.Retain, spec.Retain) ||
		!slices.EqualFunc(step.Shares, spec.Shares, sameShare) || step.FailedOver != spec.FailedOver) {
		step.Action = Amend
	}
}

// compare finds what separates an eligible cluster from what users wrote.
func (in *Input) compare(step *Step) {
	step.Inputs, step.Hold = in.Inputs(step.Cluster), in.holds.Of(step.Cluster.Name)
	var recorded *appsapi.Inputs
	var recordedOverrides []appsapi.AppliedOverride
	if step.Placed() {
		recorded = &step.Description.Spec.Inputs
		recordedOverrides = recorded.Overrides
	}
	step.Cause, step.Changes = cause(recorded, step.Inputs), Changes(recordedOverrides, step.Inputs.Overrides)
	if recorded != nil && len(step.Changes) == 0 && recorded.Templates == step.Inputs.Templates {
		step.Changes = repinned(recorded.Charts, step.Inputs.Charts)
	}
	if in.Unreadable == "" {
		step.Findings = in.Findings(in.Subject, step.Cluster)
	}
}

func (in *Input) mayRemove(plan *Plan, step *Step) bool {
	if step.lingers || plan.Division.waits {
		return false
	}
	if in.Subscription.DeletionTimestamp != nil || step.Cluster.Evacuating {
		return !plan.Block.stopsRemoval()
	}
	return plan.Block == Block{} && (step.Barred != "" || plan.Removal.allowed)
}

// RemovalConfirmed tells whether the member has reported that a Description's objects are gone.
func RemovalConfirmed(d *appsapi.Description) bool {
	ready := currentReport(d)
	return d.Spec.Remove && len(d.Spec.Retain) == 0 && ready != nil && ready.Reason == appsapi.ReasonRemoved
}

// currentReport returns the member's Ready condition, unless it is about an earlier spec.
func currentReport(d *appsapi.Description) *metav1.Condition {
	if d.Status.ObservedGeneration != d.Generation {
		return nil
	}
	return meta.FindStatusCondition(d.Status.Conditions, appsapi.ConditionReady)
}

// SameTrigger tells whether two readings of the hub ask for the same write for the same reason.
// They may differ in ApplyLater overrides, which never are the reason.
func SameTrigger(a, b *Step) bool {
	if a.Action != b.Action || a.Drops != b.Drops {
		return false
	}
	return a.Target == nil || a.Target.Revision == b.Target.Revision && a.Target.Restores == b.Target.Restores && cause(&a.Target.Record, b.Target.Record) == ""
}
