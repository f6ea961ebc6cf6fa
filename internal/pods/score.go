package pods

import "math"

const maxScore = 100

// The default profile's weights. LeastAllocated and BalancedAllocation weigh 1.
const (
	taintWeight        = 3
	nodeAffinityWeight = 2
	spreadWeight       = 2
	podAffinityWeight  = 2
	imageWeight        = 1
)

// scores returns the total of each feasible node, less whatever all of them would get alike.
func (a *attempt) scores(nodes []*node) []int64 {
	totals := a.cluster.scratch.take(len(nodes))
	asked := resourceAsk{scored: scoredRequests(a.pod, true), requested: a.requests.compute}
	for i, n := range nodes {
		if !n.lastScore.valid || n.lastScore.asked != asked {
			n.lastScore = resourceScore{true, asked, leastAllocated(n, asked.scored) + balanced(n, asked.requested)}
		}
		totals[i] = n.lastScore.score
	}
	add := func(weight int64, scores []int64) {
		for i, score := range scores {
			totals[i] += weight * score
		}
	}
	add(-taintWeight, normalised(a.gather(a.softTaints, nodes)))
	add(nodeAffinityWeight, normalised(a.gather(a.preference, nodes)))
	add(spreadWeight, a.spreadScores(nodes))
	add(podAffinityWeight, a.affinityScores(nodes))
	add(imageWeight, a.gather(a.images, nodes))
	return totals
}

func (a *attempt) bestOf(nodes []*node) *node {
	totals, best := a.scores(nodes), 0
	for i, total := range totals {
		if total > totals[best] {
			best = i
		}
	}
	return nodes[best]
}

func (a *attempt) gather(byNode []int64, nodes []*node) []int64 {
	if byNode == nil {
		return nil
	}
	scores := a.cluster.scratch.take(len(nodes))
	for i, n := range nodes {
		scores[i] = byNode[n.index]
	}
	return scores
}

// normalised scales scores so that the highest is maxScore.
func normalised(scores []int64) []int64 {
	var highest int64
	for _, score := range scores {
		highest = max(highest, score)
	}
	if highest == 0 {
		return nil
	}
	for i, score := range scores {
		scores[i] = maxScore * score / highest
	}
	return scores
}

// resourceScore remembers a node's two resource scores: placing a replica changes them for one node only.
type resourceScore struct {
	valid bool
	asked resourceAsk
	score int64
}

type resourceAsk struct{ scored, requested compute }

func leastAllocated(n *node, asked compute) int64 {
	var sum, count int64
	add := func(requested, allocatable int64) {
		if allocatable > 0 {
			sum += max(0, allocatable-requested) * maxScore / allocatable
			count++
		}
	}
	add(n.scored.cpu+asked.cpu, n.allocatable.cpu)
	add(n.scored.memory+asked.memory, n.allocatable.memory)
	if count == 2 {
		return sum / 2
	}
	return sum
}

func balanced(n *node, asked compute) int64 {
	switch {
	case asked == compute{}:
		return 0
	case n.allocatable.cpu == 0 || n.allocatable.memory == 0:
		return maxScore
	}
	cpu := min(1, float64(n.requested.cpu+asked.cpu)/float64(n.allocatable.cpu))
	memory := min(1, float64(n.requested.memory+asked.memory)/float64(n.allocatable.memory))
	return int64((1 - math.Abs((cpu-memory)/2)) * maxScore)
}
