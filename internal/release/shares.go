package release

import (
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
)

// decideShares gives every divided workload in every Description a share, so that no member ever gets the full count.
func (in *Input) decideShares(plan *Plan) {
	d := &plan.Division
	in.listShares(plan)
	if d.goals == nil {
		return
	}
	for _, w := range d.workloads {
		in.move(plan, w)
	}
	for i := range plan.Steps {
		switch step := &plan.Steps[i]; {
		case !step.Eligible:
		case step.lost:
			step.FailedOver = in.rules.Digest
		case d.Demand != nil || in.rules.Outdates(step.FailedOver) || in.Subscription.Spec.Failover == nil || slices.ContainsFunc(d.goals[step.Cluster.Name], positive):
			step.FailedOver = ""
		}
	}
}

// listShares says which workloads each step has a share of. It changes no count.
func (in *Input) listShares(plan *Plan) {
	d := &plan.Division
	targets := map[*Subject][]place.Workload{}
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if step.Description != nil {
			step.Shares, step.FailedOver = step.Description.Spec.Shares, step.Description.Spec.FailedOver
		}
		if fleet.DividingOf(&in.Subscription.Spec) == "" {
			// Old objects keep their shares until the cluster's turn comes.
			if !step.Placed() && step.Action == Move || step.Eligible && !step.behind() {
				step.Shares, step.FailedOver = nil, ""
			}
			continue
		}
		switch {
		case step.Action == Move:
			subject := step.Target.Subject
			if _, known := targets[subject]; !known {
				targets[subject], _, _ = in.workloadsOf(subject) // a fault in the counted ones has blocked the plan
			}
			in.list(plan, step, targets[subject])
		case step.Eligible && step.Placed() && d.goals != nil:
			in.list(plan, step, in.delivered(step, d.workloads))
		}
	}
}

func positive(n int32) bool { return n > 0 }

// delivered lists the divided workloads in a cluster's present Description.
func (in *Input) delivered(step *Step, counted []place.Workload) (workloads []place.Workload) {
	for _, share := range step.Description.Spec.Shares {
		workloads = append(workloads, place.Workload{Ref: share.ObjectRef, Path: share.Path})
	}
	for _, w := range counted {
		if shareOf(step.Description.Spec.Shares, w.Ref) == nil && in.has(step, w.Ref) {
			workloads = append(workloads, w)
		}
	}
	return workloads
}

// has errs towards yes, since a share of an object that is not there does nothing.
func (in *Input) has(step *Step, ref appsapi.ObjectRef) bool {
	revision := in.Revisions[step.Description.Spec.Revision]
	return revision == nil || slices.Contains(revision.Spec.Objects, ref)
}

// list gives a step one share for each workload, as large as it is now.
func (in *Input) list(plan *Plan, step *Step, workloads []place.Workload) {
	earlier := step.Shares
	step.Shares = nil
	for _, w := range workloads {
		share := appsapi.Share{ObjectRef: w.Ref}
		if old := shareOf(earlier, w.Ref); old != nil && step.Placed() {
			share = *old
		} else if _, known := plan.Division.Goal(step.Cluster.Name, w.Ref); !known && step.Placed() && in.has(step, w.Ref) {
			continue // it runs undivided, and must not be stopped for want of a decision
		}
		share.Path = w.Path
		step.Shares = append(step.Shares, share)
	}
}

// present returns the replicas that a cluster has been given. Without a share, that is all of them.
func (in *Input) present(step *Step, w place.Workload) int32 {
	if !step.Placed() {
		return 0
	}
	if share := shareOf(step.Description.Spec.Shares, w.Ref); share != nil {
		return share.Replicas
	}
	if in.has(step, w.Ref) {
		return w.Replicas
	}
	return 0
}

func shareOf(shares []appsapi.Share, ref appsapi.ObjectRef) *appsapi.Share {
	if i := slices.IndexFunc(shares, func(s appsapi.Share) bool { return s.ObjectRef == ref }); i >= 0 {
		return &shares[i]
	}
	return nil
}

func sameShare(a, b appsapi.Share) bool {
	return a.ObjectRef == b.ObjectRef && a.Replicas == b.Replicas && a.Path == b.Path && a.Awaited == b.Awaited && slices.Equal(a.Victims, b.Victims)
}
