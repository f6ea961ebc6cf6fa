package place

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fit"
)

// explained bounds the clusters that are asked why they have no room, which costs them a look at every node.
const explained = 4

// NoneEligible is the shortfall of a workload that has no candidates.
const NoneEligible = "no cluster is eligible"

// explain sets a workload's shortfall. Preemption is what preempt returned.
func (s *scheduler) explain(w *placing, preemption string) {
	if w.room == nil {
		return
	}
	c, asked := w.owner, 0
	for i, m := range c.members {
		// A nominee's own seats would be part of the reason.
		if asked < explained && w.room[i] == 0 && (w.shares[i] == 0 || w.unplaced() > 0) && len(w.nominated()) == 0 && s.closed(w, i) == "" {
			w.note(i).why = m.ask(s.ctx, fit.Question{Ask: &fit.Ask{Key: w.key(), Shape: w.Shapes[i], Want: 1, Explain: true}}).Why
			asked++
		}
	}
	if w.unplaced() == 0 {
		return
	}
	var parts []string
	switch bounds := c.Rules.describeBounds(); {
	case len(c.Candidates) == 0:
		parts = []string{NoneEligible}
	case len(w.nominated()) > 0:
		parts = []string{w.describeNeed(), preemption}
	case bounds != "" && !w.exhausted: // neither more nodes nor a higher priority would help
		parts = []string{fmt.Sprintf("every eligible cluster (%d) has room, but it must keep to %s", len(c.Candidates), bounds)}
	default:
		parts = slices.Concat([]string{w.describeNeed()}, s.obstacles(w), []string{preemption})
	}
	w.shortfall = condition.Clip(strings.Join(parts, "; "))
}

func (s *scheduler) obstacles(w *placing) (obstacles []string) {
	c := w.owner
	if bounds := c.Rules.describeBounds(); bounds != "" {
		obstacles = append(obstacles, "it must keep to "+bounds)
	}
	var reasons []string
	clusters, named, more := map[string][]string{}, 0, 0
	for i := range c.Candidates {
		if why := s.whyNoRoom(w, i); why != "" && named < explained {
			if clusters[why] == nil {
				reasons = append(reasons, why)
			}
			clusters[why], named = append(clusters[why], c.Candidates[i].Name), named+1
		} else if why != "" {
			more++
		}
	}
	for _, why := range reasons {
		obstacles = append(obstacles, clusters[why][0]+" "+why)
		if others := clusters[why][1:]; len(others) > 0 {
			obstacles = append(obstacles, "likewise "+strings.Join(others, ", "))
		}
	}
	if more > 0 {
		obstacles = append(obstacles, fmt.Sprintf("%d more have no room", more))
	}
	if len(obstacles) == 0 {
		return []string{"all free room has been taken"}
	}
	return obstacles
}

// whyNoRoom returns "" for a cluster that had room.
func (s *scheduler) whyNoRoom(w *placing, i int) string {
	if why := s.closed(w, i); why != "" {
		return why
	}
	switch err, n := w.owner.members[i].err, w.notes[i]; {
	case err != nil:
		return "gives no answer: " + err.Error()
	case n != nil && n.why != "":
		return "has no room: " + strings.TrimSuffix(n.why, ".")
	case w.room != nil && w.room[i] == 0:
		return "has no room"
	}
	return ""
}

func (s *scheduler) whyNotChosen(c *claimant, i, chosen int) string {
	for _, w := range c.workloads {
		if why := s.whyNoRoom(w, i); why != "" && c.short() {
			return condition.Clip(why)
		} else if why != "" {
			return condition.Clip("was passed over when replicas were last placed (" + why + ")") // it is not asked again
		}
	}
	candidate := &c.Candidates[i]
	for _, constraint := range c.Rules.topology {
		if _, labelled := candidate.Labels[constraint.TopologyKey]; !labelled && constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			return "lacks the label " + constraint.TopologyKey + ", over which replicas are spread"
		}
	}
	switch {
	case c.Rules.maxClusters > 0 && chosen >= c.Rules.maxClusters:
		return "is not needed: maxClusters is reached"
	case !c.measured():
		return "is not needed: every replica has a place, and running replicas move only with 'atoll rebalance'"
	case c.short():
		return "has room, but the replicas must keep to " + cmp.Or(c.Rules.describeBounds(), "the rules")
	case candidate.Shunned:
		return "is not needed, and has a PreferNoSchedule taint"
	case c.tiers != nil && c.tiers[i] < slices.Max(c.tiers):
		return "is not needed: preferred clusters have room"
	case c.Rules.binpack:
		return "is not needed: Binpack uses as few clusters as it can"
	default:
		return "is not needed: its part of the room is too small for a replica"
	}
}

func (r *Rules) describeBounds() string {
	var bounds []string
	if r.minClusters > 1 {
		bounds = append(bounds, fmt.Sprintf("minClusters %d", r.minClusters))
	}
	if r.maxClusters > 0 {
		bounds = append(bounds, fmt.Sprintf("maxClusters %d", r.maxClusters))
	}
	for _, constraint := range r.topology {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			bounds = append(bounds, fmt.Sprintf("maxSkew %d over %s", constraint.MaxSkew, constraint.TopologyKey))
		}
	}
	return strings.Join(bounds, " and ")
}

// describeNeed sums the unplaced replicas' requests.
func (w *placing) describeNeed() string {
	requests := w.requests()
	var amounts []string
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if amount := requests[name].DeepCopy(); !amount.IsZero() {
			amount.Mul(int64(w.unplaced()))
			amounts = append(amounts, fmt.Sprintf("%s %s", amount.String(), name))
		}
	}
	if len(amounts) == 0 {
		return "short of room"
	}
	return "short of " + strings.Join(amounts, " and ")
}

func (w *placing) describeNominations() string {
	var clusters []string
	for _, n := range w.nominated() {
		clusters = append(clusters, n.Cluster)
	}
	return "room is being freed in " + strings.Join(clusters, ", ")
}
