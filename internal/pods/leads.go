package pods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Leads returns how far each node that fits scores above the worst of them. It is all that Decide chooses from,
// in a form that can be held against the log of a real scheduler.
func (c *Cluster) Leads(pod *corev1.Pod, options Options) map[string]int64 {
	a, leads := c.newAttempt(pod, options), map[string]int64{}
	if nodes := a.feasibleNodes(); len(nodes) > 0 {
		totals := a.scores(nodes)
		for i, n := range nodes {
			leads[n.name] = totals[i] - slices.Min(totals)
		}
	}
	return leads
}
