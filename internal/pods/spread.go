package pods

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// spread is one topology spread constraint, with the pod's peers counted by domain.
type spread struct {
	domainCounts
	peers          *tally
	onNode         []int64
	byHost         bool
	maxSkew        int64
	minDomains     int
	honourSelector bool
	honourTaints   bool

	// For DoNotSchedule. A trial changes one domain, so the two smallest counts are enough to know the minimum.
	self            int64
	emptiest        int32
	least, runnerUp int64
	tooFewDomains   bool
}

func (a *attempt) newSpread(constraint *corev1.TopologySpreadConstraint, selector labels.Selector) spread {
	c := a.cluster
	s := spread{
		domainCounts:   c.newCounts(c.topology(constraint.TopologyKey)),
		peers:          c.tally(true, selectorWithin(a.pod.Namespace, selector)),
		byHost:         constraint.TopologyKey == corev1.LabelHostname,
		maxSkew:        int64(constraint.MaxSkew),
		minDomains:     int(ptr.Deref(constraint.MinDomains, 1)),
		honourSelector: ptr.Deref(constraint.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor,
		honourTaints:   ptr.Deref(constraint.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor,
	}
	s.onNode = s.peers.onNode
	if selector.Empty() { // matches every pod, yet the scheduler counts none
		s.onNode = c.scratch.take(len(c.nodes))
	}
	return s
}

func (a *attempt) spreads(action corev1.UnsatisfiableConstraintAction) []spread {
	var spreads []spread
	for i := range a.pod.Spec.TopologySpreadConstraints {
		if constraint := &a.pod.Spec.TopologySpreadConstraints[i]; constraint.WhenUnsatisfiable == action {
			spreads = append(spreads, a.newSpread(constraint, compile(constraint.LabelSelector)))
		}
	}
	return spreads
}

func (s *spread) includes(v verdict) bool {
	return (v.selected || !s.honourSelector) && (v.tolerated || !s.honourTaints)
}

func hasAllKeys(spreads []spread, n *node) bool {
	for i := range spreads {
		if !spreads[i].has(n) {
			return false
		}
	}
	return true
}

func (a *attempt) prepareSpread() {
	a.hardSpreads = a.spreads(corev1.DoNotSchedule)
	for i := range a.hardSpreads {
		s := &a.hardSpreads[i]
		nodesIn := a.cluster.newCounts(s.topology)
		for _, n := range a.cluster.listed {
			if s.includes(a.verdicts[n.index]) && hasAllKeys(a.hardSpreads, n) {
				s.add(n, s.onNode[n.index])
				nodesIn.add(n, 1)
			}
		}
		s.least, s.runnerUp = math.MaxInt32, math.MaxInt32
		domains := 0
		for domain, count := range s.counts {
			if nodesIn.counts[domain] == 0 {
				continue
			}
			domains++
			if count < s.least {
				s.emptiest, s.least, s.runnerUp = int32(domain), count, s.least
			} else {
				s.runnerUp = min(s.runnerUp, count)
			}
		}
		s.tooFewDomains = domains < s.minDomains
		if s.peers.matches(&a.labels) {
			s.self = 1
		}
	}
}

// notePeer counts a pod in or out of a trial. Like the scheduler, it counts a terminating pod out although it
// was never counted in.
func (a *attempt) notePeer(change []int64, p *pod, sign int64) {
	for i := range a.hardSpreads {
		if a.hardSpreads[i].peers.selects(p) && hasAllKeys(a.hardSpreads, p.node) {
			change[i] += sign
		}
	}
}

func (s *spread) check(n *node, change int64) cause {
	if !s.has(n) {
		return noTopologyLabel
	}
	count, elsewhere := s.at(n)+change, s.least
	if s.domainOf[n.index] == s.emptiest {
		elsewhere = s.runnerUp
	}
	least := min(count, elsewhere)
	if s.tooFewDomains {
		least = 0
	}
	if count+s.self-least > s.maxSkew {
		return skewed
	}
	return fits
}

// builtInSpreads apply to a controller's pods when they have no constraints of their own.
var builtInSpreads = []corev1.TopologySpreadConstraint{
	{TopologyKey: corev1.LabelHostname, MaxSkew: 3},
	{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5},
}

func (a *attempt) spreadScores(nodes []*node) []int64 {
	spreads, builtIn := a.spreads(corev1.ScheduleAnyway), len(a.pod.Spec.TopologySpreadConstraints) == 0
	if selector := a.options.DefaultSpread; builtIn && selector != nil && !selector.Empty() {
		for i := range builtInSpreads {
			spreads = append(spreads, a.newSpread(&builtInSpreads[i], selector))
		}
	}
	if len(spreads) == 0 {
		return nil
	}
	// Under a pod's own constraints, a node that lacks one of the labels scores nothing.
	required := spreads
	if builtIn {
		required = nil
	}
	weights := make([]float64, len(spreads))
	for i := range spreads {
		weights[i] = math.Log(float64(a.countSoftSpread(&spreads[i], nodes, required) + 2))
	}
	const ignored = -1
	scores := a.cluster.scratch.take(len(nodes))
	lowest, highest := int64(math.MaxInt64), int64(0)
	for i, n := range nodes {
		if !hasAllKeys(required, n) {
			scores[i] = ignored
			continue
		}
		var crowding float64
		for j := range spreads {
			if s := &spreads[j]; s.has(n) {
				// The conversion keeps the product from being fused with the sum, which rounds differently.
				crowding += float64(float64(s.peersNear(n))*weights[j]) + float64(s.maxSkew-1)
			}
		}
		scores[i] = int64(math.Round(crowding))
		lowest, highest = min(lowest, scores[i]), max(highest, scores[i])
	}
	for i, crowding := range scores {
		switch crowding {
		case ignored:
			scores[i] = 0
		case lowest:
			scores[i] = maxScore
		default:
			scores[i] = maxScore * (highest + lowest - crowding) / highest
		}
	}
	return scores
}

// countSoftSpread counts peers by domain, and returns how many domains the feasible nodes are in. Nodes without
// the label count as one domain.
func (a *attempt) countSoftSpread(s *spread, feasible []*node, required []spread) (domains int) {
	if s.byHost && required == nil {
		return len(feasible)
	}
	seen := a.cluster.scratch.take(s.domains)
	for _, n := range feasible {
		if domain := max(s.domainOf[n.index], emptyDomain); (s.byHost || seen[domain] == 0) && hasAllKeys(required, n) {
			seen[domain] = 1
			domains++
		}
	}
	if s.byHost {
		return domains
	}
	for _, n := range a.cluster.listed {
		if peers := s.onNode[n.index]; peers != 0 && s.includes(a.verdicts[n.index]) && hasAllKeys(required, n) {
			s.counts[max(s.domainOf[n.index], emptyDomain)] += peers
		}
	}
	return domains
}

func (s *spread) peersNear(n *node) int64 {
	if s.byHost {
		return s.onNode[n.index]
	}
	return s.at(n)
}
