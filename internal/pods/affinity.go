package pods

// affinity is the state of inter-pod affinity for one pod: its own terms, and those of other pods that select it.
type affinity struct {
	enforced bool

	partners      *tally // pods that match all of its required affinity terms
	partnerCounts []domainCounts
	anyPartners   int64
	ownPartner    bool

	rivalTerms []rivalTerm
	rivals     domainSums // pods that its required anti-affinity selects
	repellers  domainSums // pods whose required anti-affinity selects it

	preferences []preference
	attraction  domainSums // scores from the terms of other pods
}

type rivalTerm struct {
	pods     *tally
	topology *topology
}

type preference struct {
	selector    podSelector
	topologyKey string
	weight      int64
}

func (a *attempt) prepareAffinity() {
	c, f := a.cluster, &a.affinity
	var partnerSelectors []podSelector
	for term, effect := range termsOf(a.pod) {
		selector := selectorOfTerm(a.pod.Namespace, term)
		switch {
		case !effect.required:
			f.preferences = append(f.preferences, preference{selector, term.TopologyKey, effect.weight})
		case effect.anti:
			rivals, counts := c.tally(false, selector), f.rivals.in(c, term.TopologyKey)
			counts.addTally(rivals, 1)
			f.rivalTerms = append(f.rivalTerms, rivalTerm{rivals, counts.topology})
		default:
			partnerSelectors = append(partnerSelectors, selector)
			f.partnerCounts = append(f.partnerCounts, c.newCounts(c.topology(term.TopologyKey)))
		}
	}
	if len(partnerSelectors) > 0 {
		f.partners = c.tally(false, partnerSelectors...)
		f.ownPartner = f.partners.covers(c, a.pod.Namespace) && f.partners.matches(&a.labels)
		for _, counts := range f.partnerCounts {
			f.anyPartners += counts.addTally(f.partners, 1)
		}
	}
	// The scheduler drops this filter when no bound pod calls for it, even if a nominated pod would.
	f.enforced = f.partners != nil || len(f.rivalTerms) > 0
	for _, t := range c.terms {
		selected := t.selector.labels.matches(&a.labels) && t.selector.covers(c, a.pod.Namespace)
		t.repels = selected && t.required && t.anti
		switch {
		case t.repels:
			counts := f.repellers.in(c, t.topologyKey)
			for _, n := range t.nodes {
				f.enforced = counts.add(n, 1) || f.enforced
			}
		case selected:
			counts := f.attraction.in(c, t.topologyKey)
			for _, n := range t.nodes {
				counts.add(n, t.weight)
			}
		}
	}
}

// affinityChange is how a trial alters the counts in the domains of its node.
type affinityChange struct{ partners, rivals, repellers int64 }

func (f *affinity) note(change *affinityChange, p *pod, sign int64) {
	if f.partners != nil && f.partners.selects(p) {
		change.partners += sign
	}
	for _, t := range f.rivalTerms {
		if t.pods.selects(p) && t.topology.has(p.node) {
			change.rivals += sign
		}
	}
	for _, t := range p.terms {
		if t.repels {
			if _, ok := p.node.labels[t.topologyKey]; ok {
				change.repellers += sign
			}
		}
	}
}

func (f *affinity) check(n *node, change affinityChange) cause {
	for _, counts := range f.partnerCounts {
		if !counts.has(n) {
			return noPartner
		}
		// The first of a set of pods that require each other has to be let in.
		first := f.ownPartner && f.anyPartners+change.partners*int64(len(f.partnerCounts)) == 0
		if counts.at(n)+change.partners <= 0 && !first {
			return noPartner
		}
	}
	switch {
	case f.rivals.at(n)+change.rivals > 0:
		return hasRival
	case f.repellers.at(n)+change.repellers > 0:
		return repelled
	}
	return fits
}

func (a *attempt) affinityScores(nodes []*node) []int64 {
	c, sums := a.cluster, a.affinity.attraction
	for _, p := range a.affinity.preferences {
		sums.in(c, p.topologyKey).addTally(c.tally(false, p.selector), p.weight)
	}
	if len(sums) == 0 {
		return nil
	}
	scores := c.scratch.take(len(nodes))
	lowest, highest := sums.at(nodes[0]), sums.at(nodes[0])
	for i, n := range nodes {
		scores[i] = sums.at(n)
		lowest, highest = min(lowest, scores[i]), max(highest, scores[i])
	}
	if lowest == highest {
		return nil
	}
	for i, score := range scores {
		scores[i] = int64(maxScore * (float64(score-lowest) / float64(highest-lowest)))
	}
	return scores
}
