package place

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
)

// claimant is a Subscription for the length of one round.
type claimant struct {
	*Demand
	// stored is nil without a Placement. Spec starts as a copy of it, and gets its shares in the end.
	stored    *appsapi.PlacementSpec
	spec      appsapi.PlacementSpec
	afresh    bool
	workloads []*placing
	members   []*member
	tiers     []int64
}

// placing is one workload of a claimant. Its slices and maps go by the index of the candidate.
type placing struct {
	*Wanted
	owner  *claimant
	shares []int32
	notes  map[int]*note
	// room is what the members last answered. It is nil if they were not asked in this round.
	room []int32
	// exhausted is set if some cluster had no more room than it was given.
	exhausted bool
	avoided   []appsapi.AvoidedCluster
	shortfall string
}

// note holds what few shares have.
type note struct {
	// yielding counts the replicas that are nominated as victims and still part of the share, and lost those that no longer are.
	yielding, lost int32
	doomed         []string
	// yielded is set while a preemptor waits for room that this share gave up.
	yielded bool
	// picked is set once it is made a victim in this round.
	picked bool
	seats  []string
	stuck  fit.Stuck
	// why says what keeps the next replica out.
	why string
}

func (s *scheduler) newClaimant(d *Demand) *claimant {
	c := &claimant{Demand: d, members: make([]*member, len(d.Candidates))}
	if stored := s.Placements[d.Ref]; stored != nil && stored.SubscriptionUID == d.UID {
		c.stored, c.spec = stored, *stored
		c.spec.Nominations, c.spec.Losses, c.spec.LastPreemption = slices.Clone(stored.Nominations), slices.Clone(stored.Losses), stored.LastPreemption.DeepCopy()
		c.afresh = !d.Frozen && d.Rules.Outdates(stored.Rules)
	}
	for i := range d.Candidates {
		c.members[i] = s.member(d.Candidates[i].Name)
	}
	for n := range d.Workloads {
		c.workloads = append(c.workloads, c.newPlacing(&d.Workloads[n]))
	}
	return c
}

func (c *claimant) newPlacing(wanted *Wanted) *placing {
	w := &placing{Wanted: wanted, owner: c, shares: make([]int32, len(c.Candidates))}
	if c.stored == nil {
		copy(w.shares, wanted.Running)
	}
	for _, placed := range c.spec.Workloads {
		if placed.ObjectRef != wanted.Ref {
			continue
		}
		w.avoided = slices.Clone(placed.Avoided)
		for _, share := range placed.Shares {
			if i, found := c.indexOf(share.Cluster); found {
				w.shares[i] = share.Replicas
			}
		}
	}
	for i := range c.Candidates {
		if c.Candidates[i].Lost {
			w.shares[i] = 0
		}
	}
	return w
}

func (c *claimant) indexOf(cluster string) (int, bool) {
	return slices.BinarySearchFunc(c.Candidates, cluster, func(c Candidate, name string) int { return cmp.Compare(c.Name, name) })
}

func (c *claimant) find(workload appsapi.ObjectRef, cluster string) (*placing, int) {
	i, found := c.indexOf(cluster)
	for _, w := range c.workloads {
		if found && w.Ref == workload {
			return w, i
		}
	}
	return nil, 0
}

func (w *placing) key() fit.Key { return fit.Key{Subscription: w.owner.Ref, Workload: w.Ref} }

func (w *placing) unplaced() int32 { return max(0, w.Replicas-sum(w.shares)) }

func (w *placing) note(i int) *note {
	if w.notes[i] == nil {
		if w.notes == nil {
			w.notes = map[int]*note{}
		}
		w.notes[i] = &note{}
	}
	return w.notes[i]
}

// claim lets a member know, with its next question, what the workload now has there.
func (w *placing) claim(i int) {
	c, m := w.owner, w.owner.members[i]
	if w.Shapes[i] == nil {
		return
	}
	claim := fit.Claim{Key: w.key(), Shape: w.Shapes[i], Replicas: w.shares[i], Priority: c.Priority, Preemptible: c.Preemptible && !c.Frozen}
	if n := w.notes[i]; n != nil {
		claim.Replicas, claim.Lost, claim.Doomed, claim.Seats = max(0, claim.Replicas-n.yielding), n.lost+n.yielding, slices.Clone(n.doomed), n.seats
	}
	if claim.Preemptible && claim.Replicas > 0 {
		m.levels[c.Priority] = true
	}
	m.unsent = append(m.unsent, claim)
}

func (w *placing) setShares(shares []int32) {
	for i, share := range shares {
		if share > w.shares[i] {
			w.owner.members[i].take(w.owner.Priority)
		}
		if share != w.shares[i] {
			w.shares[i] = share
			w.claim(i)
		}
	}
}

// division returns one that adds to the given shares, beside what the Subscription's other workloads have or await.
func (w *placing) division(start, room []int32) *division {
	c := w.owner
	if c.tiers == nil {
		c.tiers = make([]int64, len(c.Candidates))
		for i := range c.Candidates {
			c.tiers[i] = c.Rules.tier(&c.Candidates[i])
		}
	}
	used := make([]bool, len(c.Candidates))
	for _, other := range c.workloads {
		for i, share := range other.shares {
			used[i] = used[i] || other != w && (share > 0 || other.notes[i] != nil && len(other.notes[i].seats) > 0)
		}
	}
	return &division{Rules: c.Rules, candidates: c.Candidates, tiers: c.tiers, total: w.Replicas, start: start, room: room, used: used}
}

// conclusion returns the Placement to store, or nil if the stored one stands.
func (c *claimant) conclusion() *appsapi.PlacementSpec {
	spec := &c.spec
	if c.Frozen {
		if c.stored == nil || len(spec.Nominations) == len(c.stored.Nominations) {
			return nil
		}
		return spec.DeepCopy()
	}
	spec.SubscriptionUID, spec.Demand, spec.Rules, spec.Priority, spec.Workloads = c.UID, c.Digest, c.Rules.Digest, c.Priority, nil
	for _, w := range c.workloads {
		placed := appsapi.PlacedWorkload{
			WorkloadStatus: appsapi.WorkloadStatus{ObjectRef: w.Ref, Replicas: w.Replicas, Unplaced: w.unplaced(), Shortfall: w.shortfall}, Avoided: w.avoided,
		}
		for i, share := range w.shares {
			if share > 0 {
				placed.Shares = append(placed.Shares, appsapi.ClusterShare{Cluster: c.Candidates[i].Name, Replicas: share})
			}
		}
		spec.Workloads = append(spec.Workloads, placed)
	}
	if c.stored != nil && sameSpec(spec, c.stored) {
		return nil
	}
	return new(*spec)
}

// sameSpec spares the long lists a comparison by reflection, which would take most of a quiet round.
func sameSpec(a, b *appsapi.PlacementSpec) bool {
	if !slices.Equal(a.Clusters, b.Clusters) || !slices.Equal(a.NotChosen, b.NotChosen) {
		return false
	}
	x, y := *a, *b
	x.Clusters, x.NotChosen, y.Clusters, y.NotChosen = nil, nil, nil, nil
	return equality.Semantic.DeepEqual(&x, &y)
}
