package release

import (
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func (in *Input) policy(plan *Plan, step *Step) appsapi.DeliveryPolicy {
	spec := &in.Subscription.Spec
	if plan.Block.Reason == appsapi.ReasonApplyUnfinished {
		// No part of an unfinished change gets through, but stopping is always safe.
		policy := step.Description.Spec.DeliveryPolicy
		policy.Suspend = policy.Suspend || spec.Suspend
		return policy
	}
	policy := appsapi.DeliveryPolicy{Suspend: spec.Suspend, Adopt: spec.Adopt, IgnoreFields: spec.IgnoreFields, PreserveOnDeletion: spec.PreserveOnDeletion}
	if step.Placed() && step.Action != Remove && step.behind() {
		return cautious(step.Description.Spec.DeliveryPolicy, policy)
	}
	return policy
}

// behind tells whether a cluster keeps, or goes back to, objects from before the Subscription's present spec.
func (s *Step) behind() bool {
	return s.Target == nil || s.Target.Record.SubscriptionGeneration != s.Inputs.SubscriptionGeneration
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
