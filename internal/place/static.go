package place

import (
	"math"
	"slices"
	"strconv"
)

// Divide splits replicas by weight among what Keep returned. Present holds the shares of now, which only closed clusters need.
func (r *Rules) Divide(replicas int32, candidates []Candidate, present []int32) (shares []int32, unplaced int32) {
	shares, unplaced = r.divide(replicas, candidates, present, false)
	if unplaced > 0 && slices.ContainsFunc(candidates, func(c Candidate) bool { return c.Returned }) {
		return r.divide(replicas, candidates, present, true) // better there than nowhere
	}
	return shares, unplaced
}

func (r *Rules) divide(replicas int32, candidates []Candidate, present []int32, withReturned bool) (shares []int32, unplaced int32) {
	parties := make([]party, len(candidates))
	for i := range candidates {
		c := &candidates[i]
		parties[i] = party{weight: r.weights[c.group], limit: math.MaxInt32, tie: r.tie(c.Name), index: i}
		if c.Lost || c.Returned && !withReturned {
			parties[i].limit = 0
		} else if c.Closed != "" {
			parties[i].limit = present[i]
		}
	}
	if r.grouped {
		parties, unplaced = r.apportionByGroup(parties, candidates, replicas)
	} else {
		unplaced = apportion(parties, replicas)
	}
	shares = make([]int32, len(candidates))
	for _, p := range parties {
		shares[p.index] = p.seats
	}
	return shares, unplaced
}

// apportionByGroup splits among the groups by weight, and within each equally.
func (r *Rules) apportionByGroup(parties []party, candidates []Candidate, replicas int32) (_ []party, unplaced int32) {
	groups, members := make([]party, len(r.weights)), make([][]party, len(r.weights))
	for g, weight := range r.weights {
		groups[g] = party{weight: weight, tie: r.tie(strconv.Itoa(g)), index: g}
	}
	for i, p := range parties {
		g := candidates[i].group
		p.weight = 1
		members[g], groups[g].limit = append(members[g], p), saturate(groups[g].limit, p.limit)
	}
	unplaced = apportion(groups, replicas)
	for g := range groups {
		apportion(members[g], groups[g].seats)
	}
	return slices.Concat(members...), unplaced
}

func saturate(a, b int32) int32 { return int32(min(int64(a)+int64(b), math.MaxInt32)) }

func sum(counts []int32) (total int32) {
	for _, count := range counts {
		total = saturate(total, count)
	}
	return total
}
