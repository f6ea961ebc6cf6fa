package fleetplan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/forecast"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
)

// Report is what would happen. Its JSON is the output of 'atoll plan --fleet', and no list in it is null.
type Report struct {
	Summary       Summary        `json:"summary"`
	Subscriptions []Subscription `json:"subscriptions"`
	Victims       []Victim       `json:"victims"`
	Members       []Member       `json:"members"`
	Warnings      []string       `json:"warnings"`
}

// Summary counts over the whole Report.
type Summary struct {
	// Unplaced and Victims count replicas that the hub does not place, and those that it takes away.
	Unplaced int32 `json:"unplaced"`
	Victims  int32 `json:"victims"`
	// Members sums what the members' own schedulers do.
	Members forecast.Tally `json:"members"`
}

// Subscription is where one goes.
type Subscription struct {
	Subscription string `json:"subscription"`
	// Strategy is Replication, Static or Dynamic.
	Strategy string `json:"strategy"`
	Priority *int32 `json:"priority,omitempty"`
	// Blocked says why nothing of it moves.
	Blocked string `json:"blocked,omitempty"`
	// Clusters have it afterwards. Added are those that do not have it now, and Removed lose it.
	Clusters  []string                `json:"clusters"`
	Added     []string                `json:"added"`
	Removed   []string                `json:"removed"`
	Workloads []Workload              `json:"workloads"`
	NotChosen []appsapi.PassedCluster `json:"notChosen"`
}

// Workload is one that is divided or, where its pods change, one that goes whole to each cluster.
type Workload struct {
	// WorkloadStatus has, for one that is not divided, the sum over Shares as its replicas.
	appsapi.WorkloadStatus
	Divided bool    `json:"divided"`
	Shares  []Share `json:"shares"`
}

// Share is a workload's replicas in one cluster, now and once all moves are over.
type Share struct {
	Cluster string `json:"cluster"`
	Before  int32  `json:"before"`
	After   int32  `json:"after"`
}

// Victim is what one workload gives up in one cluster.
type Victim struct {
	Subscription string            `json:"subscription"`
	Workload     appsapi.ObjectRef `json:"workload"`
	Cluster      string            `json:"cluster"`
	Replicas     int32             `json:"replicas"`
	// Pods names those of the replicas that exist.
	Pods []string `json:"pods"`
	// To is the Subscription that gets the room.
	To string `json:"to"`
	// MovesTo and Unplaced are about the whole workload: where it grows, and what it lacks in the end.
	MovesTo  []appsapi.ClusterShare `json:"movesTo"`
	Unplaced int32                  `json:"unplaced"`
}

// Member is what a cluster's own scheduler does with its new pods.
type Member struct {
	Cluster string `json:"cluster"`
	*forecast.Plan
}

func (p *Planner) report(ctx context.Context) *Report {
	r := &Report{Subscriptions: []Subscription{}, Members: []Member{}}
	for _, t := range p.tenants {
		p.noteLosses(t, false)
		s := t.report()
		var unplaced int32
		for _, w := range s.Workloads {
			unplaced += w.Unplaced
		}
		if len(t.cargo)+len(s.Added)+len(s.Removed) > 0 || p.Concerned == nil && unplaced > 0 || p.Concerned != nil && p.Concerned(t.ref) {
			r.Subscriptions, r.Summary.Unplaced = append(r.Subscriptions, s), r.Summary.Unplaced+unplaced
			p.noteObstacles(t)
		}
	}
	r.Victims = append([]Victim{}, p.victims...)
	slices.SortStableFunc(r.Victims, func(a, b Victim) int {
		return cmp.Or(cmp.Compare(a.Subscription, b.Subscription), cmp.Compare(a.Cluster, b.Cluster))
	})
	traceVictims(r.Victims, r.Subscriptions)
	for _, victim := range r.Victims {
		r.Summary.Victims += victim.Replicas
	}
	for _, cluster := range slices.Sorted(maps.Keys(p.members)) {
		plan, err := p.forecast(ctx, cluster)
		if err != nil {
			p.warnf("cluster %s: its pods are not planned: %v", cluster, err)
		}
		if plan == nil {
			continue
		}
		for _, warning := range plan.Warnings {
			p.warnf("cluster %s: %s", cluster, warning)
		}
		if plan.Summary.Pods > 0 {
			r.Members = append(r.Members, Member{cluster, plan})
			r.Summary.Members.Merge(plan.Summary)
		}
	}
	r.Warnings = append([]string{}, slices.Sorted(maps.Keys(p.warnings))...)
	return r
}

func (p *Planner) noteObstacles(t *tenant) {
	for i := range t.plan.Steps {
		step := &t.plan.Steps[i]
		if failure := cmp.Or(step.Obstacle, step.Failure()); failure != "" {
			p.warnf("Subscription %s cannot change in cluster %s: %s", t.ref, step.Cluster.Name, failure)
		}
	}
	if awaiting := t.plan.Removal.Awaiting; awaiting != nil {
		p.warnf("Subscription %s stays in %s until %s approves its removal", t.ref, phrase.Count(awaiting.Count, "cluster"), release.Command("promote", t.ref))
	}
	if t.in.Subscription.Spec.Rollout != nil && slices.ContainsFunc(t.plan.Steps, func(s release.Step) bool { return s.Next != nil }) {
		p.warnf("Subscription %s is planned as if all its stages had passed", t.ref)
	}
}

func (t *tenant) report() Subscription {
	division := &t.plan.Division
	s := Subscription{
		Subscription: t.ref.String(), Strategy: cmp.Or(string(fleet.DividingOf(&t.in.Subscription.Spec)), string(appsapi.Replication)), Blocked: t.plan.Block.Message,
		Clusters: []string{}, Added: []string{}, Removed: []string{}, Workloads: []Workload{}, NotChosen: append([]appsapi.PassedCluster{}, t.plan.NotChosen...),
	}
	if division.Demand != nil && !division.Demand.Frozen {
		s.Priority = new(division.Demand.Priority)
	}
	for _, status := range division.Workloads {
		s.Workloads = append(s.Workloads, Workload{WorkloadStatus: status, Divided: true, Shares: []Share{}})
	}
	for i := range t.plan.Steps {
		step := &t.plan.Steps[i]
		switch name := step.Cluster.Name; {
		case name == "" || !step.Placed() && t.target(step) == nil:
			continue
		case t.leaves(step):
			s.Removed = append(s.Removed, name)
		case !step.Placed():
			s.Added = append(s.Added, name)
			fallthrough
		default:
			s.Clusters = append(s.Clusters, name)
		}
		t.addShares(&s, step)
	}
	slices.SortFunc(s.Workloads, func(a, b Workload) int { return fleet.CompareRefs(a.ObjectRef, b.ObjectRef) })
	return s
}

func (t *tenant) addShares(s *Subscription, step *release.Step) {
	before, after := map[appsapi.ObjectRef]int32{}, map[appsapi.ObjectRef]int32{}
	if c := t.cargo[step.Cluster.Name]; c != nil {
		before, after = maps.Clone(c.before), maps.Clone(c.after)
	}
	sharesBefore, sharesAfter := t.shares(step)
	for _, share := range sharesBefore {
		before[share.ObjectRef] = share.Replicas
	}
	for _, share := range sharesAfter {
		after[share.ObjectRef] = share.Replicas
	}
	all := maps.Clone(before)
	maps.Copy(all, after)
	for ref := range all {
		n := slices.IndexFunc(s.Workloads, func(w Workload) bool { return w.ObjectRef == ref })
		if n < 0 {
			divided := slices.ContainsFunc(sharesAfter, func(share appsapi.Share) bool { return share.ObjectRef == ref })
			n, s.Workloads = len(s.Workloads), append(s.Workloads, Workload{WorkloadStatus: appsapi.WorkloadStatus{ObjectRef: ref}, Divided: divided})
		}
		w := &s.Workloads[n]
		w.Shares = append(w.Shares, Share{step.Cluster.Name, before[ref], after[ref]})
		if n >= len(t.plan.Division.Workloads) {
			w.Replicas += after[ref]
		}
	}
}
