package release

import (
	"cmp"
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/place"
)

// divideByRoom states the Demand, and follows the Placement once that answers it.
func (in *Input) divideByRoom(plan *Plan, candidates []place.Candidate, mayDivide bool) {
	d := &plan.Division
	var unrenderable map[string]bool
	if mayDivide {
		var err error
		if unrenderable, err = in.demand(plan, candidates); err != nil {
			plan.Block = Block{appsapi.ReasonInvalid, err.Error()}
		}
	}
	placement := cmp.Or(in.Placement, &appsapi.PlacementSpec{})
	decided := !d.Demand.Frozen && placement.Demand == d.Demand.Digest
	if decided {
		d.follow(placement)
	} else if !d.Demand.Frozen {
		d.waits = in.Scheduled
	}
	if in.Placement == nil && !in.Scheduled {
		return
	}
	plan.pass(func(name string) string {
		// A cluster that cannot be rendered stays in view, so that the fault is reported as everywhere else.
		if _, chosen := slices.BinarySearch(placement.Clusters, name); chosen || unrenderable[name] || !decided && plan.step(name).Placed() {
			return ""
		}
		if i, listed := slices.BinarySearchFunc(placement.NotChosen, name, func(c appsapi.PassedCluster, name string) int { return cmp.Compare(c.Name, name) }); listed {
			return placement.NotChosen[i].Message
		}
		if !decided {
			return "has not been considered yet"
		}
		return "was not chosen"
	})
}

func (d *Division) follow(placement *appsapi.PlacementSpec) {
	d.goals = make(map[string][]int32, len(placement.Clusters))
	for _, placed := range placement.Workloads {
		n := slices.IndexFunc(d.workloads, func(w place.Workload) bool { return w.Ref == placed.ObjectRef })
		if n < 0 {
			continue
		}
		d.Workloads = append(d.Workloads, placed.WorkloadStatus)
		for _, share := range placed.Shares {
			if d.goals[share.Cluster] == nil {
				d.goals[share.Cluster] = make([]int32, len(d.workloads))
			}
			d.goals[share.Cluster][n] = share.Replicas
		}
	}
}

// demand sets the plan's Demand, and returns the clusters for which nothing can be rendered.
func (in *Input) demand(plan *Plan, candidates []place.Candidate) (unrenderable map[string]bool, err error) {
	sub, d := in.Subscription, &plan.Division
	demand := &place.Demand{Ref: d.Demand.Ref, UID: sub.UID, Created: sub.CreationTimestamp.Time, Rules: in.rules}
	if demand.Rank, err = place.RankOf(&sub.Spec, in.Definitions); err != nil {
		return nil, err
	}
	for _, nominated := range sub.Status.NominatedClusters {
		demand.Recorded = append(demand.Recorded, nominated.ID)
	}
	for i := range plan.Steps {
		if step := &plan.Steps[i]; plan.stays(step) {
			candidates = append(candidates, place.Candidate{Name: step.Cluster.Name, Labels: step.Cluster.Labels, Placed: true, Closed: "is no longer selected"})
			demand.Preemptible = false // lowering its share there would void the approval
		}
	}
	slices.SortFunc(candidates, func(a, b place.Candidate) int { return cmp.Compare(a.Name, b.Name) })
	for _, w := range d.workloads {
		if w.Replicas > place.MaxDynamicReplicas {
			return nil, fmt.Errorf("%s has %d replicas, and at most %d can be divided by room; use type Static", w.Ref, w.Replicas, place.MaxDynamicReplicas)
		}
		n := len(candidates)
		demand.Workloads = append(demand.Workloads, place.Wanted{Workload: w, Shapes: make([]*fit.Shape, n), Running: make([]int32, n), Ready: make([]int32, n)})
	}

	counted, err := in.counted()
	if err != nil {
		return nil, err
	}
	if in.Shapes == nil {
		in.Shapes = &ShapeCache{}
	}
	in.Shapes.turn()
	unrenderable = map[string]bool{}
	for i := range candidates {
		candidate, step := &candidates[i], plan.step(candidates[i].Name)
		shapes, failure, err := in.shapesFor(step, counted, d.workloads)
		if err != nil {
			return nil, err
		}
		if failure != "" {
			candidate.Closed, unrenderable[candidate.Name] = "cannot be rendered for: "+failure, true
		} else if step.Cluster.NotReady != "" {
			candidate.Closed = "is not ready"
		}
		for n, w := range demand.Workloads {
			w.Shapes[i], w.Running[i], w.Ready[i] = shapes[n], in.present(step, w.Workload), in.ready(step, w.Workload)
		}
	}
	demand.Candidates = candidates
	d.Demand = demand.Seal()
	return unrenderable, nil
}
