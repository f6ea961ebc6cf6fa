package place

import (
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// choose sets the clusters that get the Subscription. One whose shares have fallen to 0 keeps it,
// so that a preemption or a quiet night costs no Service its address.
func (s *scheduler) choose(c *claimant) {
	chosen := make([]bool, len(c.Candidates))
	count := 0
	for i := range chosen {
		if chosen[i] = slices.ContainsFunc(c.workloads, func(w *placing) bool { return w.shares[i] > 0 }); chosen[i] {
			count++
		}
	}
	for _, i := range c.idle() {
		if lost := c.Candidates[i].Lost; !chosen[i] && (lost || c.Rules.maxClusters == 0 || count < c.Rules.maxClusters) {
			chosen[i] = true
			if !lost {
				count++
			}
		}
	}

	s.recordChoice(c, chosen, count)
}

// recordChoice lists the chosen clusters, and says why the first few others are not. Count is what maxClusters bounds.
func (s *scheduler) recordChoice(c *claimant, chosen []bool, count int) {
	// The reasons stand until replicas are placed again.
	earlier := c.spec.NotChosen
	if c.measured() || slices.ContainsFunc(c.spec.Workloads, func(w appsapi.PlacedWorkload) bool { return w.Unplaced > 0 }) {
		earlier = nil
	}
	c.spec.Clusters, c.spec.NotChosen = nil, nil
	for i := range c.Candidates {
		name := c.Candidates[i].Name
		for len(earlier) > 0 && earlier[0].Name < name {
			earlier = earlier[1:]
		}
		switch {
		case chosen[i]:
			c.spec.Clusters = append(c.spec.Clusters, name)
		case len(c.spec.NotChosen) == appsapi.MaxListedClusters:
		case len(earlier) > 0 && earlier[0].Name == name:
			c.spec.NotChosen = append(c.spec.NotChosen, earlier[0])
		default:
			c.spec.NotChosen = append(c.spec.NotChosen, appsapi.PassedCluster{Name: name, Message: s.whyNotChosen(c, i, count)})
		}
	}
}

// idle lists the clusters that get the Subscription even without replicas, as far as maxClusters allows.
func (c *claimant) idle() (clusters []int) {
	for _, name := range c.spec.Clusters {
		if i, found := c.indexOf(name); found {
			clusters = append(clusters, i)
		}
	}
	if len(c.workloads) > 0 && c.stored != nil {
		return clusters
	}
	var others []int
	for i := range c.Candidates {
		// With nothing to divide, every cluster will do. Without a Placement, no Description is to be dropped.
		if len(c.workloads) == 0 || c.Candidates[i].Placed {
			others = append(others, i)
		}
	}
	slices.SortFunc(others, func(a, b int) int { return c.Rules.compareInGroup(&c.Candidates[a], &c.Candidates[b]) })
	return append(clusters, others...)
}

func (c *claimant) measured() bool {
	return slices.ContainsFunc(c.workloads, func(w *placing) bool { return w.room != nil })
}

func (c *claimant) short() bool {
	return slices.ContainsFunc(c.workloads, func(w *placing) bool { return w.unplaced() > 0 })
}
