package fit

import (
	"cmp"
	"slices"
)

// claim returns the claim whose lowering can remove the replica, if there is one.
func (r *replica) claim() *claim {
	if r.owner == nil {
		return nil
	}
	return r.owner.steered
}

// offer tells the replica's node at what priority it would give way, if at all.
func (r *replica) offer() {
	switch c := r.claim(); {
	case r.occupant == nil:
	case c != nil && c.Preemptible:
		r.occupant.SetYield(true, c.Priority)
	default:
		r.occupant.SetYield(false, 0)
	}
}

func (o *owner) offer() {
	for _, r := range o.pods {
		r.offer()
	}
	for _, c := range o.claims {
		for _, r := range c.phantoms {
			r.offer()
		}
	}
}

// notOnLadder is replica.below for a pod that is none of its claim's Replicas.
const notOnLadder = -1

// ladder returns the replicas in the order in which the workload's controller removes them, and sets each one's below:
// it can be made to go as soon as that many, from the start of the ladder, have gone.
func (c *claim) ladder() []*replica {
	if c.rungs != nil {
		return c.rungs
	}
	for _, r := range c.owner.pods {
		r.below = notOnLadder
	}
	uncreated := make([]*replica, 0, c.uncreated)
	for i := c.homeless(); i > 0; i-- {
		r := &replica{owner: c.owner, promised: c, space: c.space}
		if i <= c.admitted {
			r = c.phantom()
		}
		uncreated = append(uncreated, r)
	}
	for _, r := range slices.Backward(c.phantoms) {
		uncreated = append(uncreated, r)
	}
	if c.ordered() {
		c.rungs = c.byOrdinal(uncreated)
	} else {
		c.rungs = c.byStage(uncreated)
	}
	return c.rungs
}

func (c *claim) byOrdinal(uncreated []*replica) []*replica {
	rungs := make([]*replica, c.Replicas)
	for _, r := range c.staying {
		rungs[c.first+len(rungs)-1-r.ordinal] = r
	}
	for i := range rungs {
		if rungs[i] == nil && len(uncreated) > 0 {
			rungs[i], uncreated = uncreated[0], uncreated[1:]
		}
	}
	rungs = without(rungs, nil) // when two pods' names end in the same number
	for i, r := range rungs {
		r.below, r.rung = i, i
	}
	return rungs
}

func (c *claim) byStage(uncreated []*replica) []*replica {
	created := slices.SortedFunc(slices.Values(c.staying), func(a, b *replica) int {
		return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(a.deletionCost, b.deletionCost), b.created.Compare(a.created), cmp.Compare(a.name, b.name))
	})
	// Pods beyond Replicas, such as a rollout's surge, go anyway. Those of the last stage stay on, since any of them can be steered.
	for len(created) > int(c.Replicas) && created[0].stage < created[len(created)-1].stage {
		created = created[1:]
	}
	// Nothing steers which replicas are never created: those that remain go where the first would have gone.
	rungs := slices.Concat(uncreated, created)
	for i, r := range rungs {
		r.below, r.rung = i, i
		if i > len(uncreated) && rungs[i-1].stage == r.stage {
			r.below = rungs[i-1].below
		}
	}
	return rungs
}

// price counts the replicas that would go with this one, itself included.
func (r *replica) price(c *claim) int { return 1 + max(0, r.below-c.taken) }
