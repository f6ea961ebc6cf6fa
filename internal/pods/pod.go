package pods

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

type podKey struct{ namespace, name string }

func (k podKey) String() string { return k.namespace + "/" + k.name }

// pod is what the scheduler needs to know of a pod that is bound or nominated to a node.
type pod struct {
	priority  int32
	nominated bool
	preempted bool // terminating because the scheduler preempted it
	yields    bool // see Occupant.SetYield
	level     int32
	started   int64
	group     *group
	requests  resources
	ports     []hostPort
	terms     []*heldTerm

	name       string
	controller string
	node       *node
	scored     compute
}

// notStarted stands for "now", which is later than any recorded start.
const notStarted = math.MaxInt64

func (p *pod) key() podKey { return podKey{p.group.namespace, p.name} }

// byImportance orders pods as preemption spares them.
func byImportance(a, b *pod) int {
	if order := cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.started, b.started)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.group.namespace, b.group.namespace), cmp.Compare(a.name, b.name))
}

func priorityOf(pod *corev1.Pod) int32 { return ptr.Deref(pod.Spec.Priority, 0) }

// SortQueue puts admitted pods in the order in which the scheduler takes them: higher priority first, and
// otherwise as they came.
func SortQueue(queue []*corev1.Pod) {
	slices.SortStableFunc(queue, func(a, b *corev1.Pod) int { return cmp.Compare(priorityOf(b), priorityOf(a)) })
}

// SetPod adds or replaces a pod. One that has finished, or is pending with no nominated node, holds no room.
func (c *Cluster) SetPod(pod *corev1.Pod) {
	c.RemovePod(pod.Namespace, pod.Name)
	switch {
	case admit.Finished(pod):
	case pod.Spec.NodeName != "":
		c.addPod(pod, pod.Spec.NodeName, false)
	case pod.Status.NominatedNodeName != "":
		c.addPod(pod, pod.Status.NominatedNodeName, true)
	}
}

func (c *Cluster) addPod(from *corev1.Pod, nodeName string, nominated bool) {
	n := c.node(nodeName)
	p := &pod{
		name: from.Name, node: n, nominated: nominated, priority: priorityOf(from), started: notStarted,
		requests: requestsOf(from), scored: scoredRequests(from, false), ports: hostPortsOf(from),
		group: c.holdGroup(from.Namespace, groupKeyOf(from)), terms: c.holdTerms(from),
	}
	p.preempted = p.group.terminating && conditionReason(from, corev1.DisruptionTarget) == corev1.PodReasonPreemptionByScheduler
	if from.Status.StartTime != nil {
		p.started = from.Status.StartTime.Unix()
	}
	if owner := metav1.GetControllerOfNoCopy(from); owner != nil {
		p.controller = intern(owner.Kind)
	}
	c.pods[p.key()] = p
	if nominated {
		n.nominated = append(n.nominated, p)
		return
	}
	c.bind(p)
}

func (c *Cluster) bind(p *pod) {
	n := p.node
	at, _ := slices.BinarySearchFunc(n.pods, p, byImportance)
	n.pods = slices.Insert(n.pods, at, p)
	n.largest.raise(p.requests.compute)
	if len(p.ports) > 0 {
		n.withPorts = append(n.withPorts, p)
	}
	p.group.nodes = append(p.group.nodes, n)
	for _, t := range p.terms {
		t.nodes = append(t.nodes, n)
	}
	p.charge(1)
	c.journal.note(n)
}

// RemovePod forgets a pod, if it is known.
func (c *Cluster) RemovePod(namespace, name string) {
	p := c.pods[podKey{namespace, name}]
	if p == nil {
		return
	}
	delete(c.pods, p.key())
	c.releaseGroup(p.group)
	c.releaseTerms(p.terms)
	if p.nominated {
		p.node.nominated = without(p.node.nominated, p)
	} else {
		c.unbind(p)
	}
	c.dropIfUnused(p.node)
}

func (c *Cluster) unbind(p *pod) {
	n := p.node
	n.pods, n.withPorts = without(n.pods, p), without(n.withPorts, p)
	p.group.nodes = without(p.group.nodes, n)
	for _, t := range p.terms {
		t.nodes = without(t.nodes, n)
	}
	p.charge(-1)
	c.journal.note(n)
}

// charge adds a bound pod to the totals of its node, or takes it off them.
func (p *pod) charge(sign int64) {
	p.node.requested.add(&p.requests, sign)
	p.node.scored.add(p.scored, sign)
	p.node.lastScore, p.node.yield = resourceScore{}, yield{}
	for _, t := range p.group.tallies {
		t.count(p.group, p.node, sign)
	}
}

// without removes the first occurrence of item.
func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

type hostPort struct {
	ip       string // "" for every address
	protocol corev1.Protocol
	port     int32
}

func hostPortsOf(pod *corev1.Pod) []hostPort {
	var ports []hostPort
	add := func(container *corev1.Container) {
		for _, p := range container.Ports {
			if p.HostPort <= 0 {
				continue
			}
			if p.HostIP == "0.0.0.0" {
				p.HostIP = ""
			}
			ports = append(ports, hostPort{p.HostIP, cmp.Or(p.Protocol, corev1.ProtocolTCP), p.HostPort})
		}
	}
	for i := range pod.Spec.InitContainers {
		if container := &pod.Spec.InitContainers[i]; admit.IsSidecar(container) {
			add(container)
		}
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i])
	}
	return ports
}

func portsClash(wanted, held []hostPort) bool {
	for _, w := range wanted {
		for _, h := range held {
			if w.port == h.port && w.protocol == h.protocol && (w.ip == h.ip || w.ip == "" || h.ip == "") {
				return true
			}
		}
	}
	return false
}
