package pods

import corev1 "k8s.io/api/core/v1"

// cause is the first filter that a node fails, in the scheduler's order.
type cause uint8

const (
	fits cause = iota
	cordoned
	tainted
	notSelected
	portTaken
	noRoom
	tooSmall // no room even if it were empty
	noTopologyLabel
	skewed
	noPartner
	hasRival
	repelled
)

// evictionMayHelp tells the causes that preemption tries to remove from those that it takes as final.
func (c cause) evictionMayHelp() bool {
	return c == portTaken || c == noRoom || c == skewed || c == hasRival || c == repelled
}

// attempt is one pod on its way through the scheduler.
type attempt struct {
	*suitability
	cluster     *Cluster
	pod         *corev1.Pod
	options     Options
	priority    int32
	labels      labelSet
	requests    resources
	ports       []hostPort
	hardSpreads []spread
	affinity    affinity
	constrained bool // by more than the node itself and its room

	change change // zero between trials
}

// change is how the node under trial would differ with some of its pods gone, or its nominated pods there.
type change struct {
	pods     int64
	requests resources
	clashes  int64
	peers    []int64 // for each hard spread
	affinity affinityChange
}

func (c *Cluster) newAttempt(pod *corev1.Pod, options Options) *attempt {
	c.sortNodes()
	c.scratch.used = 0
	if len(c.tallies) > maxTallies {
		c.forgetTallies()
	}
	a := &attempt{
		suitability: c.suitabilityFor(pod), cluster: c, pod: pod, options: options, priority: priorityOf(pod),
		labels: labelSetOf(pod.Labels), requests: requestsOf(pod), ports: hostPortsOf(pod),
	}
	a.prepareSpread()
	a.prepareAffinity()
	a.change.peers = c.scratch.take(len(a.hardSpreads))
	a.constrained = len(a.ports) > 0 || len(a.hardSpreads) > 0 || a.affinity.enforced
	return a
}

// suppose counts a pod onto its node (+1) or off it (-1). Callers undo this before they try another node.
func (a *attempt) suppose(p *pod, sign int64) {
	a.change.pods += sign
	a.change.requests.compute.add(p.requests.compute, sign)
	for _, wanted := range a.requests.others {
		a.change.requests.addAmount(wanted.name, sign*p.requests.other(wanted.name))
	}
	if !a.constrained {
		return
	}
	if portsClash(a.ports, p.ports) {
		a.change.clashes += sign
	}
	a.notePeer(a.change.peers, p, sign)
	if a.affinity.enforced {
		a.affinity.note(&a.change.affinity, p, sign)
	}
}

// filter tells whether the pod fits a node, and adds any failure to the report, which may be nil. It has to fit
// both with the pods that the node is held for and without them, since they may never arrive.
func (a *attempt) filter(n *node, r *report) cause {
	if len(n.nominated) > 0 {
		a.supposeNominated(n, 1)
		cause := a.check(n)
		r.add(a, n, cause)
		a.supposeNominated(n, -1)
		if cause != fits {
			return cause
		}
	}
	cause := a.check(n)
	if r != nil {
		r.add(a, n, cause)
	}
	return cause
}

func (a *attempt) supposeNominated(n *node, sign int64) {
	for _, p := range n.nominated {
		if p.priority >= a.priority && p.key() != (podKey{a.pod.Namespace, a.pod.Name}) {
			a.suppose(p, sign)
		}
	}
}

func (a *attempt) check(n *node) cause {
	if cause := a.verdicts[n.index].cause; cause != fits {
		return cause
	}
	if !a.constrained {
		return a.checkRoom(n)
	}
	if a.portTaken(n) {
		return portTaken
	}
	if cause := a.checkRoom(n); cause != fits {
		return cause
	}
	for i := range a.hardSpreads {
		if cause := a.hardSpreads[i].check(n, a.change.peers[i]); cause != fits {
			return cause
		}
	}
	return a.affinity.check(n, a.change.affinity)
}

func (a *attempt) portTaken(n *node) bool {
	if len(a.ports) == 0 {
		return false
	}
	clashes := a.change.clashes
	for _, p := range n.withPorts {
		if portsClash(a.ports, p.ports) {
			clashes++
		}
	}
	return clashes > 0
}

func (a *attempt) checkRoom(n *node) cause {
	if a.requests.cpu > n.allocatable.cpu || a.requests.memory > n.allocatable.memory {
		return tooSmall
	}
	cause := fits
	if a.slotsShort(n) > 0 || a.cpuShort(n) > 0 || a.memoryShort(n) > 0 {
		cause = noRoom
	}
	for _, wanted := range a.requests.others {
		if wanted.value > n.allocatable.other(wanted.name) {
			return tooSmall
		}
		if a.otherShort(n, wanted) > 0 {
			cause = noRoom
		}
	}
	return cause
}

func (a *attempt) slotsShort(n *node) int64 {
	return shortfall(1, int64(len(n.pods))+a.change.pods, n.slots)
}

func (a *attempt) cpuShort(n *node) int64 {
	return shortfall(a.requests.cpu, n.requested.cpu+a.change.requests.cpu, n.allocatable.cpu)
}

func (a *attempt) memoryShort(n *node) int64 {
	return shortfall(a.requests.memory, n.requested.memory+a.change.requests.memory, n.allocatable.memory)
}

func (a *attempt) otherShort(n *node, wanted amount) int64 {
	return shortfall(wanted.value, n.requested.other(wanted.name)+a.change.requests.other(wanted.name), n.allocatable.other(wanted.name))
}

// shortfall is positive when a request does not fit. Asking for nothing fits even an overcommitted node.
func shortfall(wanted, taken, allocatable int64) int64 {
	if wanted == 0 {
		return 0
	}
	return wanted + taken - allocatable
}

func (a *attempt) feasibleNodes() []*node {
	nodes := a.cluster.scratch.nodes[:0]
	for _, n := range a.cluster.listed {
		if a.filter(n, nil) == fits {
			nodes = append(nodes, n)
		}
	}
	a.cluster.scratch.nodes = nodes
	return nodes
}
