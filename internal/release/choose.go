package release

import (
	"cmp"
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
)

// Division says how a Subscription's replicas are divided. It is zero for Replication.
type Division struct {
	// Workloads counts each divided workload's replicas. It is empty while they cannot be divided.
	Workloads []appsapi.WorkloadStatus
	// Demand is what a Dynamic Subscription asks of the scheduler, and Placement the last answer, or nil.
	Demand    *place.Demand
	Placement *appsapi.PlacementSpec

	workloads []place.Workload
	// goals holds each cluster's shares of the workloads, once all moves are over. While it is nil, shares stay as they are.
	goals   map[string][]int32
	remarks []fleet.Unsupported
	// waits is set for the moment until the goals are known, and nowhere when no cluster is eligible.
	waits, nowhere bool
}

// Goal returns a cluster's share of a workload once all moves are over, if that is known.
func (d *Division) Goal(cluster string, workload appsapi.ObjectRef) (replicas int32, known bool) {
	n := slices.IndexFunc(d.workloads, func(w place.Workload) bool { return w.Ref == workload })
	if n < 0 || d.goals == nil {
		return 0, false
	}
	if goals := d.goals[cluster]; goals != nil {
		return goals[n], true
	}
	return 0, true
}

// choose narrows the eligible clusters to those that get the Subscription, and sets the goals of their shares.
func (in *Input) choose(plan *Plan) {
	sub := in.Subscription
	if sub.DeletionTimestamp != nil {
		return
	}
	if fleet.DividingOf(&sub.Spec) == appsapi.DynamicDividing {
		plan.Division.Demand, plan.Division.Placement = &place.Demand{Ref: fleet.RefTo(sub), UID: sub.UID, Frozen: true}, in.Placement
	}
	if in.rules == nil || in.rules.Dividing == "" && !in.rules.Chooses() {
		return
	}
	candidates, passed := in.rules.Keep(in.candidates(plan))
	plan.pass(func(name string) string { return passed[name] })
	if in.rules.Dividing == "" {
		return
	}
	plan.Division.nowhere = len(candidates) == 0
	mayDivide := in.findWorkloads(plan)
	// A removal that is settling may yet grow into one that needs approval, and must move no replica before that is known.
	if mayDivide && in.Scheduled && plan.Removal.Settling != "" && !plan.Removal.allowed {
		mayDivide, plan.Division.waits = false, true
	}
	if in.rules.Dividing == appsapi.DynamicDividing {
		in.divideByRoom(plan, candidates, mayDivide)
	} else if mayDivide {
		in.divideByWeight(plan, candidates)
	}
}

func (in *Input) candidates(plan *Plan) (candidates []place.Candidate) {
	var inTouchSince time.Time
	mayFailOver := in.Subscription.Spec.Failover != nil && in.rules.Dividing != ""
	if mayFailOver {
		inTouchSince, mayFailOver = place.InTouchSince(in.Clusters)
		// With nowhere to go, failing over would only stop the replicas when their cluster returns.
		mayFailOver = mayFailOver && slices.ContainsFunc(plan.Steps, func(s Step) bool { return s.Eligible && s.Cluster.NotReady == "" && s.verdict.Closed == "" })
	}
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if !step.Eligible {
			continue
		}
		failedOver := step.Placed() && in.Subscription.Spec.Failover != nil && step.Description.Spec.FailedOver != "" && !in.rules.Outdates(step.Description.Spec.FailedOver)
		step.lost = failedOver && step.Cluster.NotReady != ""
		// A hub that has just started has not yet tried the cluster itself.
		if at := in.rules.FailsOver(step.Cluster, latest(inTouchSince, in.Awake)); mayFailOver && !at.IsZero() && !step.lost {
			if step.lost = !in.Now.Before(at); !step.lost {
				plan.Recheck = place.Earliest(plan.Recheck, at)
			}
		}
		candidates = append(candidates, place.Candidate{
			Name: step.Cluster.Name, Labels: step.Cluster.Labels, Placed: step.Placed(), Closed: step.verdict.Closed, Shunned: step.verdict.Shunned,
			Lost: step.lost, Returned: failedOver && !step.lost,
		})
	}
	return candidates
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// pass takes the Subscription off the eligible clusters for which why gives a reason.
func (p *Plan) pass(why func(cluster string) string) {
	for i := range p.Steps {
		if step := &p.Steps[i]; step.Eligible {
			if reason := why(step.Cluster.Name); reason != "" {
				step.Eligible, step.Barred = false, reason
				p.NotChosen = append(p.NotChosen, appsapi.PassedCluster{Name: step.Cluster.Name, Message: reason})
			}
		}
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(step Step) bool { return !step.Eligible && step.Description == nil })
	slices.SortStableFunc(p.NotChosen, func(a, b appsapi.PassedCluster) int { return cmp.Compare(a.Name, b.Name) })
}

// step returns that of a cluster, or nil.
func (p *Plan) step(cluster string) *Step {
	i, found := slices.BinarySearchFunc(p.Steps, cluster, func(s Step, name string) int { return cmp.Compare(s.Cluster.Name, name) })
	if !found {
		return nil
	}
	return &p.Steps[i]
}

// counted returns the Subject whose replica counts are divided: what users have written, unless all clusters were rolled back.
func (in *Input) counted() (*Subject, error) {
	if in.holds.All != nil {
		return in.withCurrent(in.holds.All.Revision)
	}
	if status := in.Subscription.Status.Rollout; in.strategy != nil && status != nil && status.Phase == appsapi.RolloutRolledBack && status.CompletedRevision > 0 {
		return in.withCurrent(status.CompletedRevision)
	}
	return in.Subject, nil
}

// findWorkloads tells whether they can be divided now.
func (in *Input) findWorkloads(plan *Plan) bool {
	counted, err := in.counted()
	// A rollback needs no template, so a missing one does not stop it.
	if plan.Block != (Block{}) && (counted == in.Subject || plan.Block.Reason != appsapi.ReasonFeedNotFound) {
		return false
	}
	if err == nil {
		var remarks []string
		plan.Division.workloads, remarks, err = in.workloadsOf(counted)
		for _, remark := range remarks {
			plan.Division.remarks = append(plan.Division.remarks, fleet.Unsupported{Message: remark})
		}
	}
	if err != nil {
		plan.Block = Block{appsapi.ReasonInvalid, err.Error()}
	}
	return err == nil
}

// workloadsOf keeps dividing what is divided, so that deleting a CRD's template cannot give every cluster the full count.
func (in *Input) workloadsOf(s *Subject) ([]place.Workload, []string, error) {
	if in.dividedPaths == nil {
		in.dividedPaths = map[appsapi.ObjectRef]string{}
		for _, d := range in.Descriptions {
			for _, share := range d.Spec.Shares {
				in.dividedPaths[share.ObjectRef] = max(in.dividedPaths[share.ObjectRef], share.Path)
			}
		}
	}
	return place.Workloads(s.Templates, in.Definitions, in.dividedPaths)
}

// stays tells whether a cluster that is no longer selected keeps its shares, because its removal awaits approval.
func (p *Plan) stays(step *Step) bool {
	return p.Removal.Awaiting != nil && step.Placed() && !step.Eligible && step.Barred == "" && !step.Cluster.Evacuating
}

func (in *Input) divideByWeight(plan *Plan, candidates []place.Candidate) {
	d := &plan.Division
	d.goals = make(map[string][]int32, len(plan.Steps))
	for i := range plan.Steps {
		d.goals[plan.Steps[i].Cluster.Name] = make([]int32, len(d.workloads))
	}
	present := make([]int32, len(candidates))
	for n, w := range d.workloads {
		replicas := w.Replicas
		for i := range plan.Steps {
			if step := &plan.Steps[i]; plan.stays(step) {
				kept := min(replicas, in.present(step, w))
				d.goals[step.Cluster.Name][n], replicas = kept, replicas-kept
			}
		}
		for i := range candidates {
			if candidates[i].Closed != "" {
				present[i] = in.present(plan.step(candidates[i].Name), w)
			}
		}
		shares, unplaced := in.rules.Divide(replicas, candidates, present)
		for i, share := range shares {
			d.goals[candidates[i].Name][n] = share
		}
		status := appsapi.WorkloadStatus{ObjectRef: w.Ref, Replicas: w.Replicas, Unplaced: unplaced}
		if unplaced > 0 && len(candidates) == 0 {
			status.Shortfall = place.NoneEligible
		} else if unplaced > 0 {
			status.Shortfall = "no eligible cluster that has a weight may take more; give one a weight, or uncordon one"
		}
		d.Workloads = append(d.Workloads, status)
	}
}
