package release

import (
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/place"
)

// stake is one cluster's part in the move of one workload.
type stake struct {
	*Step
	present, goal int32
	// surplus counts its ready replicas beyond the goal, which can stand in for those that are starting elsewhere.
	surplus int32
	// missing counts what it was given in this move and does not run yet.
	missing int32
	victims []string
}

// move takes a workload's shares towards their goals. Growth is immediate. Shrinking waits only for
// growth of the same move, so replicas that are unready for other reasons do not hold up a scale-down.
func (in *Input) move(plan *Plan, w place.Workload) {
	stakes := make([]stake, len(plan.Steps))
	var surplus, missing int64
	for i := range stakes {
		stakes[i] = in.stake(plan, &plan.Steps[i], w)
		surplus, missing = surplus+int64(stakes[i].surplus), missing+int64(stakes[i].missing)
	}
	missing += int64(underWay(plan.Division.Placement, w.Ref))

	// Clusters that leave go together and unchanged, since an approval is for their Descriptions as they were.
	if missing > 0 && slices.ContainsFunc(stakes, func(s stake) bool { return !s.Eligible && s.surplus > 0 }) {
		for _, s := range stakes {
			if !s.Eligible && s.Placed() && len(s.victims) == 0 && !plan.stays(s.Step) {
				s.lingers, missing = true, missing-int64(s.surplus)
			}
		}
	}
	for _, s := range stakes {
		share := shareOf(s.Shares, w.Ref)
		if !s.Eligible || share == nil || !s.Placed() && s.Action != Move {
			continue
		}
		kept := int32(max(0, min(int64(s.surplus), missing)))
		missing -= int64(kept)
		s.lingers = s.lingers || kept > 0
		share.Awaited = surplus > 0 && (share.Awaited || s.goal > s.present)
		share.Replicas, share.Victims = s.goal+kept, s.victims
	}
}

// underWay counts the unplaced replicas whose move is not over: they are nominated, or a destination could not schedule them.
func underWay(placement *appsapi.PlacementSpec, workload appsapi.ObjectRef) (replicas int32) {
	if placement == nil {
		return 0
	}
	for _, placed := range placement.Workloads {
		if placed.ObjectRef == workload && len(placed.Avoided) > 0 {
			return placed.Unplaced
		}
	}
	for _, nomination := range placement.Nominations {
		if nomination.Workload == workload {
			replicas += nomination.Replicas
		}
	}
	return replicas
}

func (in *Input) stake(plan *Plan, step *Step, w place.Workload) stake {
	s := stake{Step: step, present: in.present(step, w)}
	s.goal, _ = plan.Division.Goal(step.Cluster.Name, w.Ref)
	if placement := plan.Division.Placement; placement != nil {
		for _, loss := range placement.Losses {
			if loss.Workload == w.Ref && loss.Cluster == step.Cluster.Name {
				s.victims = append(s.victims, loss.Pods...)
			}
		}
	}
	ready, awaited := in.ready(step, w), false
	if step.Placed() {
		share := shareOf(step.Description.Spec.Shares, w.Ref)
		awaited = share != nil && share.Awaited
	}
	if step.Cluster.NotReady == "" && len(s.victims) == 0 {
		s.surplus = max(0, ready-s.goal)
	}
	if step.Eligible && (awaited || s.goal > s.present) {
		// Only a report on the present spec proves that the replicas run.
		if !step.Placed() || currentReport(step.Description) == nil || step.Cluster.NotReady != "" {
			ready = 0
		}
		s.missing = max(0, s.goal-ready)
	}
	return s
}

// ready counts the replicas of a cluster's share that it last reported as ready.
func (in *Input) ready(step *Step, w place.Workload) int32 {
	if !step.Placed() {
		return 0
	}
	for _, report := range step.Description.Status.Shares {
		if report.ObjectRef == w.Ref {
			return min(report.ReadyReplicas, in.present(step, w))
		}
	}
	return 0
}
