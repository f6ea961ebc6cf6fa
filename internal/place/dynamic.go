package place

import (
	"cmp"
	"slices"
)

// division adds replicas of one workload to its shares, within room and the rules. It never lowers a share.
// Its slices have one entry for each candidate.
type division struct {
	*Rules
	candidates  []Candidate
	tiers       []int64
	total       int32
	start, room []int32
	// used marks the clusters where the Subscription's other workloads have replicas.
	used []bool
}

// attempt is a division on its way.
type attempt struct {
	*division
	shares []int32
	// left counts the replicas still to place, spread the clusters that have this workload, and inUse those that have any.
	left          int32
	spread, inUse int
}

func (d *division) fill() []int32 {
	var order []int
	for i, room := range d.room {
		if room > 0 {
			order = append(order, i)
		}
	}
	if d.binpack || d.minClusters > 0 || d.maxClusters > 0 || len(d.topology) > 0 {
		slices.SortFunc(order, d.compare)
	} else { // within a tier, Webster's method needs no order
		slices.SortFunc(order, func(a, b int) int { return cmp.Compare(d.tiers[b], d.tiers[a]) })
	}
	best := d.try(order, true)
	if best.left > 0 && d.maxClusters > 0 {
		// A preference must not spend the few clusters allowed on ones that are too small.
		slices.SortFunc(order, d.compareRoom)
		if other := d.try(order, false); other.left < best.left {
			best = other
		}
	}
	return best.shares
}

func (d *division) wasUsed(i int) bool { return d.used[i] || d.start[i] > 0 }

func (d *division) limit(i int) int32 { return saturate(d.start[i], d.room[i]) }

// compare puts the cluster first that the rules would fill first.
func (d *division) compare(a, b int) int {
	if d.binpack && d.wasUsed(a) != d.wasUsed(b) {
		return trueFirst(d.wasUsed(a), d.wasUsed(b))
	}
	if d.tiers[a] != d.tiers[b] {
		return cmp.Compare(d.tiers[b], d.tiers[a])
	}
	return d.compareRoom(a, b)
}

func (d *division) compareRoom(a, b int) int {
	if d.room[a] != d.room[b] {
		return cmp.Compare(d.room[b], d.room[a])
	}
	return cmp.Or(cmp.Compare(d.tie(d.candidates[a].Name), d.tie(d.candidates[b].Name)), cmp.Compare(a, b))
}

func (d *division) try(order []int, tiered bool) *attempt {
	a := &attempt{division: d, shares: slices.Clone(d.start), left: d.total - sum(d.start)}
	for i, share := range a.shares {
		if share > 0 {
			a.spread++
		}
		if d.wasUsed(i) {
			a.inUse++
		}
	}
	if len(d.topology) > 0 {
		a.fillByTopology(order, tiered)
		return a
	}
	order = a.withinMax(order)
	for _, i := range order {
		if a.shares[i] == 0 && a.left > 0 && a.lacking() > 0 {
			a.add(i, 1)
		}
	}
	if d.binpack {
		for _, i := range order {
			a.add(i, min(a.spare(), d.limit(i)-a.shares[i]))
		}
		return a
	}
	for len(order) > 0 && a.spare() > 0 {
		end := 1
		for end < len(order) && (!tiered || d.tiers[order[end]] == d.tiers[order[0]]) {
			end++
		}
		a.spreadOver(order[:end])
		order = order[end:]
	}
	return a
}

// lacking counts the clusters that minClusters still asks for. One replica is held back for each.
func (a *attempt) lacking() int32 { return max(0, min(int32(a.minClusters), a.total)-int32(a.spread)) }

func (a *attempt) spare() int32 { return max(0, a.left-a.lacking()) }

func (a *attempt) isUsed(i int) bool { return a.used[i] || a.shares[i] > 0 }

func (a *attempt) add(i int, replicas int32) {
	if replicas == 0 {
		return
	}
	if !a.isUsed(i) {
		a.inUse++
	}
	if a.shares[i] == 0 {
		a.spread++
	}
	a.shares[i] += replicas
	a.left -= replicas
}

// withinMax keeps the clusters in use, and as many more as maxClusters allows.
func (a *attempt) withinMax(order []int) []int {
	if a.maxClusters == 0 {
		return order
	}
	var allowed []int
	more := a.maxClusters - a.inUse
	for _, i := range order {
		if a.isUsed(i) {
			allowed = append(allowed, i)
		} else if more > 0 {
			allowed, more = append(allowed, i), more-1
		}
	}
	return allowed
}

// party weighs a cluster by all that it could hold, so that growth evens out what is there.
func (a *attempt) party(i int) party {
	return party{weight: a.limit(i), seats: a.shares[i], limit: a.limit(i), tie: a.tie(a.candidates[i].Name), index: i}
}

func (a *attempt) spreadOver(clusters []int) {
	parties := make([]party, len(clusters))
	for n, i := range clusters {
		parties[n] = a.party(i)
	}
	apportion(parties, a.spare())
	for _, p := range parties {
		a.add(p.index, p.seats-a.shares[p.index])
	}
}
