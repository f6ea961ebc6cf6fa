package place

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// domains counts a workload's replicas under one topology spread constraint.
type domains struct {
	corev1.TopologySpreadConstraint
	// of gives each candidate's domain, or -1 if it lacks the label.
	of     []int
	counts []int32
	least  int32
}

func newDomains(constraint corev1.TopologySpreadConstraint, candidates []Candidate, shares []int32) *domains {
	d := &domains{TopologySpreadConstraint: constraint, of: make([]int, len(candidates))}
	known := map[string]int{}
	for i := range candidates {
		value, labelled := candidates[i].Labels[constraint.TopologyKey]
		// A domain that failed over must not hold back the very replicas that it lost.
		d.of[i] = -1
		if !labelled || candidates[i].Lost {
			continue
		}
		if _, seen := known[value]; !seen {
			known[value], d.counts = len(d.counts), append(d.counts, 0)
		}
		d.of[i] = known[value]
		d.counts[d.of[i]] += shares[i]
	}
	d.recount()
	return d
}

func (d *domains) recount() {
	if len(d.counts) >= int(ptr.Deref(d.MinDomains, 1)) {
		d.least = slices.Min(d.counts)
	}
}

func (d *domains) admits(i int) bool { return d.of[i] >= 0 && d.counts[d.of[i]]-d.least < d.MaxSkew }

// fillByTopology places one replica at a time, as the scheduler does pods.
func (a *attempt) fillByTopology(order []int, tiered bool) {
	var all []*domains
	for _, constraint := range a.topology {
		all = append(all, newDomains(constraint, a.candidates, a.shares))
	}
	for a.left > 0 {
		best, bestStrain := -1, 0
		for _, i := range order {
			if strain, allowed := a.strain(all, i); allowed && (best < 0 || cmp.Or(cmp.Compare(strain, bestStrain), a.compareNext(i, best, tiered)) < 0) {
				best, bestStrain = i, strain
			}
		}
		if best < 0 {
			return
		}
		a.add(best, 1)
		for _, d := range all {
			if d.of[best] >= 0 {
				d.counts[d.of[best]]++
				d.recount()
			}
		}
	}
}

// strain counts the ScheduleAnyway constraints that one more replica in a cluster would break.
func (a *attempt) strain(all []*domains, i int) (broken int, allowed bool) {
	if a.shares[i] >= a.limit(i) || a.shares[i] > 0 && a.spare() == 0 || !a.isUsed(i) && a.maxClusters > 0 && a.inUse >= a.maxClusters {
		return 0, false
	}
	for _, d := range all {
		if d.admits(i) {
			continue
		}
		if d.WhenUnsatisfiable == corev1.DoNotSchedule {
			return 0, false
		}
		broken++
	}
	return broken, true
}

// compareNext is negative if cluster i should get the next replica rather than j, which comes earlier in the order.
func (a *attempt) compareNext(i, j int, tiered bool) int {
	if order := trueFirst(a.shares[i] == 0, a.shares[j] == 0); order != 0 && a.lacking() > 0 {
		return order
	}
	if a.binpack {
		return trueFirst(a.isUsed(i), a.isUsed(j))
	}
	if tiered && a.tiers[i] != a.tiers[j] {
		return cmp.Compare(a.tiers[j], a.tiers[i])
	}
	p, q := a.party(i), a.party(j)
	return trueFirst(p.ahead(&q), false)
}
