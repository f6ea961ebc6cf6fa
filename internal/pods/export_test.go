package pods

import (
	corev1 "k8s.io/api/core/v1"
)

// ResourceScores returns LeastAllocated and BalancedAllocation for each node that fits.
func (c *Cluster) ResourceScores(pod *corev1.Pod) map[string][2]int64 {
	a, scores := c.newAttempt(pod, Options{}), map[string][2]int64{}
	for _, n := range a.feasibleNodes() {
		scores[n.name] = [2]int64{leastAllocated(n, scoredRequests(pod, true)), balanced(n, a.requests.compute)}
	}
	return scores
}

// Candidates returns the victims on each node where preemption would work, in the order of choosing.
func (c *Cluster) Candidates(incoming *corev1.Pod) map[string][]string {
	a, candidates := c.newAttempt(incoming, Options{}), map[string][]string{}
	for _, n := range c.listed {
		var found candidate
		if a.filter(n, nil).evictionMayHelp() && a.chooseVictims(n, &found, new([]*pod)) {
			for _, p := range found.victims {
				candidates[n.name] = append(candidates[n.name], p.key().String())
			}
		}
	}
	return candidates
}

// CheapestByTrial tries every node, and returns the one where preemption costs least.
func (c *Cluster) CheapestByTrial(incoming *corev1.Pod) string {
	a, best := c.newAttempt(incoming, Options{}), candidate{node: &node{}}
	for _, n := range c.listed {
		var next candidate
		if a.filter(n, nil).evictionMayHelp() && a.chooseVictims(n, &next, new([]*pod)) && (best.victims == nil || next.cost.below(&best.cost)) {
			best = next
		}
	}
	return best.node.name
}

// Remembered counts the entries that are kept for pods.
func (c *Cluster) Remembered() int { return len(c.pods) + len(c.groups) + len(c.terms) }
