package pods

// topology numbers the values of one node label, so that counting by domain needs no maps.
type topology struct {
	domainOf []int32 // by node; noDomain without the label
	domains  int
}

const (
	noDomain    = -1
	emptyDomain = 0 // the label's value is ""
)

func (c *Cluster) topology(key string) *topology {
	if t := c.topologies[key]; t != nil {
		return t
	}
	t := &topology{domainOf: make([]int32, len(c.nodes))}
	numbers := map[string]int32{"": emptyDomain}
	for _, n := range c.nodes {
		value, ok := n.labels[key]
		if !ok {
			t.domainOf[n.index] = noDomain
			continue
		}
		if _, seen := numbers[value]; !seen {
			numbers[value] = int32(len(numbers))
		}
		t.domainOf[n.index] = numbers[value]
	}
	t.domains = len(numbers)
	c.topologies[key] = t
	return t
}

func (t *topology) has(n *node) bool { return t.domainOf[n.index] != noDomain }

// domainCounts holds a number for each domain of a topology.
type domainCounts struct {
	*topology
	counts []int64
}

func (c *Cluster) newCounts(t *topology) domainCounts {
	return domainCounts{t, c.scratch.take(t.domains)}
}

// add reports whether the node is in any domain.
func (d domainCounts) add(n *node, value int64) bool {
	domain := d.domainOf[n.index]
	if domain != noDomain {
		d.counts[domain] += value
	}
	return domain != noDomain
}

// addTally adds weight for each pod of the tally, and reports how many of them are in a domain.
func (d domainCounts) addTally(t *tally, weight int64) (pods int64) {
	for index, count := range t.onNode {
		if domain := d.domainOf[index]; count != 0 && domain != noDomain {
			d.counts[domain] += weight * count
			pods += count
		}
	}
	return pods
}

func (d domainCounts) at(n *node) int64 {
	if domain := d.domainOf[n.index]; domain != noDomain {
		return d.counts[domain]
	}
	return 0
}

// domainSums adds up numbers over several topologies.
type domainSums []domainCounts

func (s *domainSums) in(c *Cluster, topologyKey string) domainCounts {
	t := c.topology(topologyKey)
	for _, d := range *s {
		if d.topology == t {
			return d
		}
	}
	d := c.newCounts(t)
	*s = append(*s, d)
	return d
}

func (s domainSums) at(n *node) (sum int64) {
	for _, d := range s {
		sum += d.at(n)
	}
	return sum
}
