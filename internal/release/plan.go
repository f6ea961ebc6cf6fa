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
	// Unreadable says why one of the templates cannot be read, if that is so.
	Unreadable string
	// Findings returns what rendering a cluster finds. The objects are not needed.
	Findings func(fleet.Cluster) *render.Result
	// AwaitedBy names a Subscription that wants the object in the cluster and has not delivered it yet, or returns "".
	AwaitedBy func(fleet.Cluster, appsapi.ObjectRef) string
	// SettledRemoval is the token of a removal that has stayed the same for SettleTime.
	SettledRemoval string
	Now            time.Time
}

// Action is what to do with a cluster's Description.
type Action int

const (
	// Stay writes nothing.
	Stay Action = iota
	// Move renders the newest Revision with the cluster's current Localizations.
	Move
	// Amend changes the policy or the retained objects, and leaves the content alone.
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
	Eligible    bool
	// Barred says why a selected cluster is not eligible.
	Barred string
	Action Action
	// Cause says why the cluster is due, whether or not it can move.
	Cause string
	// Changes are those that the cluster has not got yet.
	Changes []Change
	// Findings are about the overrides as they are now, pending ones included. They are nil if nothing can be rendered.
	Findings *render.Result

	// Inputs, Policy and Retain are what a write puts into the Description.
	Inputs appsapi.Inputs
	Policy appsapi.DeliveryPolicy
	Retain []appsapi.ObjectRef
	// RetainedFor names a Subscription that the retained objects wait for.
	RetainedFor string
	// Drops is set when objects leave the Description, or may.
	Drops bool
}

// Plan is the decision for a Subscription.
type Plan struct {
	Block Block
	// Steps are sorted by cluster name; those of clusters that are gone come last.
	Steps []Step
	// Barred describes the selected clusters that are not eligible.
	Barred  []string
	Removal Removal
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
		step.Eligible, step.Barred = verdict.Eligible, verdict.Barred
		plan.Recheck = place.Earliest(plan.Recheck, verdict.Until)
		if verdict.Barred != "" {
			plan.Barred = append(plan.Barred, cluster.Name+" "+verdict.Barred)
		}
		if step.Eligible || step.Description != nil {
			plan.Steps = append(plan.Steps, step)
		}
	}
	plan.Removal = in.guardRemoval(plan)
	for i := range plan.Steps {
		in.decideStep(plan, &plan.Steps[i])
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
		return place.Verdict{Eligible: step.placed() && !step.Cluster.Evacuating}
	default:
		return in.selector.Judge(step.Cluster, step.placed(), in.Now)
	}
}

func (s *Step) placed() bool { return s.Description != nil && !s.Description.Spec.Remove }

// Failure returns the first reason why the cluster cannot be rendered, or "".
func (s *Step) Failure() string {
	if s.Findings == nil || len(s.Findings.Failures) == 0 {
		return ""
	}
	return s.Findings.Failures[0].Message + andMore(len(s.Findings.Failures)-1, "error")
}

func (in *Input) decideStep(plan *Plan, step *Step) {
	if step.Eligible {
		in.compare(step)
	}
	switch {
	case step.Cause != "" && plan.Block == Block{} && step.Failure() == "" && (step.placed() || !plan.Removal.unrecorded):
		step.Action = Move
	case step.Description == nil:
		return
	case !step.Eligible && step.placed() && in.mayRemove(plan, step):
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
	if step.Action == Stay && (!equality.Semantic.DeepEqual(step.Policy, spec.DeliveryPolicy) || !slices.Equal(step.Retain, spec.Retain)) {
		step.Action = Amend
	}
}

// compare finds what separates an eligible cluster from what users wrote.
func (in *Input) compare(step *Step) {
	step.Inputs = in.Inputs(step.Cluster)
	var recorded *appsapi.Inputs
	var recordedOverrides []appsapi.AppliedOverride
	if step.placed() {
		recorded = &step.Description.Spec.Inputs
		recordedOverrides = recorded.Overrides
	}
	step.Cause, step.Changes = cause(recorded, step.Inputs), Changes(recordedOverrides, step.Inputs.Overrides)
	if in.Unreadable == "" {
		step.Findings = in.Findings(step.Cluster)
	}
}

func (in *Input) mayRemove(plan *Plan, step *Step) bool {
	if in.Subscription.DeletionTimestamp != nil || step.Cluster.Evacuating {
		return !plan.Block.stopsRemoval()
	}
	return plan.Block == Block{} && (step.Barred != "" || plan.Removal.allowed)
}

func (in *Input) policy(plan *Plan, step *Step) appsapi.DeliveryPolicy {
	spec := &in.Subscription.Spec
	if plan.Block.Reason == appsapi.ReasonApplyUnfinished {
		// No part of an unfinished change gets through, but stopping is always safe.
		policy := step.Description.Spec.DeliveryPolicy
		policy.Suspend = policy.Suspend || spec.Suspend
		return policy
	}
	policy := appsapi.DeliveryPolicy{Suspend: spec.Suspend, Adopt: spec.Adopt, IgnoreFields: spec.IgnoreFields, PreserveOnDeletion: spec.PreserveOnDeletion}
	if step.Action == Stay && step.placed() {
		return cautious(step.Description.Spec.DeliveryPolicy, policy)
	}
	return policy
}

// cautious is the policy of a cluster that keeps its old objects. A new policy was not written for
// those, so it may protect more of them, and may not overwrite, take over or delete more.
func cautious(old, next appsapi.DeliveryPolicy) appsapi.DeliveryPolicy {
	policy := appsapi.DeliveryPolicy{
		Suspend: next.Suspend, Adopt: old.Adopt && next.Adopt,
		IgnoreFields: slices.Clip(old.IgnoreFields), PreserveOnDeletion: old.PreserveOnDeletion || next.PreserveOnDeletion,
	}
	for _, pointer := range next.IgnoreFields {
		if !slices.Contains(policy.IgnoreFields, pointer) {
			policy.IgnoreFields = append(policy.IgnoreFields, pointer)
		}
	}
	return policy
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
	return a.Action == b.Action && a.Drops == b.Drops && (a.Action != Move || cause(&a.Inputs, b.Inputs) == "")
}
