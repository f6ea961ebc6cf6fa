package pods

import (
	"fmt"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// Model is an admitted pod, prepared for placing many copies of it. It never changes, so clusters may share it.
type Model struct {
	pod      *corev1.Pod
	group    groupKey
	requests resources
	asked    resourceAsk
	scored   compute // once it is on a node
	ports    []hostPort
	// related is set when its own rules make a node's room depend on other nodes, or it bypasses the scheduler.
	related bool
	// Models that differ only in names, labels or images have the same keys.
	rulesKey, gaugeKey modelKey
}

type modelKey = unique.Handle[string]

// NewModel keeps the pod, which must not change afterwards. Copies count as if their scheduling gates were removed.
func NewModel(admitted *corev1.Pod) *Model {
	pod := *admitted
	pod.Spec.SchedulingGates = nil
	m := &Model{pod: &pod, group: groupKeyOf(&pod), requests: requestsOf(&pod), scored: scoredRequests(&pod, false), ports: hostPortsOf(&pod)}
	m.asked = resourceAsk{scored: scoredRequests(&pod, true), requested: m.requests.compute}
	m.related = pod.Spec.NodeName != "" || slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == corev1.DoNotSchedule
	})
	for _, effect := range termsOf(&pod) {
		m.related = m.related || effect.required
	}
	rules := nodeRulesOf(&pod)
	m.rulesKey, m.gaugeKey = unique.Make(rules), unique.Make(fmt.Sprint(m.asked, m.requests.others, m.ports, rules))
	return m
}

// Independent tells whether the room for a model on each node depends on that node alone.
func (c *Cluster) Independent(m *Model) bool {
	return !m.related && !slices.ContainsFunc(c.repellents, func(t *heldTerm) bool {
		return t.selector.labels.matches(&m.group.labels) && len(t.nodes) > 0 && t.selector.covers(c, m.pod.Namespace)
	})
}

// Occupant is a pod on a node that is known by this handle, and not by name.
type Occupant struct{ pod pod }

// Node names the occupant's node.
func (o *Occupant) Node() string { return o.pod.node.name }

// Occupy puts a pod on a node, whether or not it fits.
func (c *Cluster) Occupy(from *corev1.Pod, node string) *Occupant {
	return c.occupy(from, node, groupKeyOf(from), pod{requests: requestsOf(from), scored: scoredRequests(from, false), ports: hostPortsOf(from)})
}

// OccupyAs puts a copy of a model on a node, whether or not it fits.
func (c *Cluster) OccupyAs(m *Model, node string) *Occupant {
	return c.occupy(m.pod, node, m.group, pod{requests: m.requests, scored: m.scored, ports: m.ports})
}

func (c *Cluster) occupy(from *corev1.Pod, node string, key groupKey, p pod) *Occupant {
	p.node, p.priority, p.started = c.node(node), priorityOf(from), notStarted
	p.group, p.terms = c.holdGroup(from.Namespace, key), c.holdTerms(from)
	o := &Occupant{p}
	c.bind(&o.pod)
	return o
}

// Vacate removes occupants for good.
func (c *Cluster) Vacate(occupants ...*Occupant) {
	for _, o := range occupants {
		c.unbind(&o.pod)
		c.releaseGroup(o.pod.group)
		c.releaseTerms(o.pod.terms)
		c.dropIfUnused(o.pod.node)
	}
}

// Lift takes an occupant off its node until Restore, which must come before any node is set or removed.
func (c *Cluster) Lift(o *Occupant) { c.unbind(&o.pod) }

// Restore undoes Lift.
func (c *Cluster) Restore(o *Occupant) { c.bind(&o.pod) }

// Best returns the node for one more copy of a model, or "" if none has room. For an independent model it weighs
// resources, taints and node affinity, and leaves out images and preferences about other pods.
func (c *Cluster) Best(m *Model) string {
	switch {
	case c.Independent(m):
		return c.gauge(m).best(c.listed)
	case m.pod.Spec.NodeName == "" && c.gauge(m).total == 0:
		return ""
	}
	return c.Decide(m.pod, Options{DisablePreemption: true}).Node
}

// Fill places copies of a model one by one, until there are that many or no more fit.
func (c *Cluster) Fill(m *Model, most int) (placed []*Occupant) {
	for len(placed) < most {
		node := c.Best(m)
		if node == "" {
			break
		}
		placed = append(placed, c.OccupyAs(m, node))
	}
	return placed
}

// Room counts the copies of a model that fit without preemption. Unless the model is independent, it stops at enough.
func (c *Cluster) Room(m *Model, enough int) int {
	if c.Independent(m) {
		return c.gauge(m).total
	}
	placed := c.Fill(m, enough)
	c.Vacate(placed...)
	return len(placed)
}

// Fits tells whether that many copies of a model fit. It often knows that they do not without placing any.
func (c *Cluster) Fits(m *Model, copies int) bool {
	return (m.pod.Spec.NodeName != "" || c.gauge(m).total >= copies) && c.Room(m, copies) >= copies
}

// Failures says why the nodes refuse one more copy of a model.
func (c *Cluster) Failures(m *Model) []Failure {
	return c.Decide(m.pod, Options{DisablePreemption: true}).Failures
}
