package nodes

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/pods/qos"
	"github.com/atoll-fleet/atoll/internal/sandbox/sim"
)

// outcome is how a node and its pods should stand now.
type outcome struct {
	// node is nil if there is no such node.
	node   *corev1.Node
	events []event
	// lives has the pods to write: the evicted ones in the order of their eviction, and then the others.
	lives []*life
	// problems has what is wrong with the annotations of the node and of its pods.
	problems map[object][]error
	// next is when more falls due, if ever.
	next time.Time

	evicted      []*life
	recoverAfter time.Duration
}

// decide works out one node from stored state alone. It is given all nodes and pods, for their addresses, and changes none.
func decide(name string, nodes []*corev1.Node, all []*corev1.Pod, clock time.Time) *outcome {
	now := metav1.NewTime(clock.Truncate(time.Second)) // as it is stored
	o := &outcome{problems: map[object][]error{}}
	var capacity int64
	if i := slices.IndexFunc(nodes, func(n *corev1.Node) bool { return n.Name == name }); i >= 0 {
		o.node = adopted(nodes[i], now)
		o.recoverAfter, o.problems[nodes[i]] = sim.OfNode(nodes[i])
		capacity = qos.AmountsOf(o.node.Status.Capacity).Memory
	}
	var lives []*life
	for _, pod := range all {
		if pod.Spec.NodeName == name {
			l := &life{pod: pod, now: now, status: pod.Status.DeepCopy()}
			if !l.finished() {
				l.behaviour, o.problems[pod] = sim.OfPod(pod)
				l.overLimit = overLimit(pod, &l.behaviour, capacity)
			}
			lives = append(lives, l)
		}
	}
	slices.SortFunc(lives, byArrival)
	if o.node == nil {
		for _, l := range lives {
			l.abandon()
		}
	} else {
		o.operate(lives, nodes, all, now)
	}
	o.lives = o.evicted
	for _, l := range lives {
		o.next = earliest(o.next, l.next)
		if (l.remove != keep || l.changed()) && !slices.Contains(o.evicted, l) {
			o.lives = append(o.lives, l)
		}
	}
	return o
}

func (l *life) changed() bool { return !equality.Semantic.DeepEqual(l.status, &l.pod.Status) }

// byArrival puts the scheduler's pods before those bound by hand, which it may not have known of.
func byArrival(a, b *life) int {
	scheduled := func(l *life) corev1.ConditionStatus { return pods.Condition(l.status, corev1.PodScheduled).Status }
	return cmp.Or(
		cmp.Compare(scheduled(b), scheduled(a)), a.pod.CreationTimestamp.Compare(b.pod.CreationTimestamp.Time),
		cmp.Compare(a.pod.Namespace, b.pod.Namespace), cmp.Compare(a.pod.Name, b.pod.Name))
}

func (o *outcome) operate(lives []*life, nodes []*corev1.Node, all []*corev1.Pod, now metav1.Time) {
	if internalIP(o.node) == "" {
		o.node.Status.Addresses = append(o.node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: nodeAddresses(nodes).take()})
	}
	setTaint(o.node, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}, o.node.Spec.Unschedulable)
	for i := range o.node.Spec.Taints {
		// A toleration's seconds count from this time, which kubectl leaves out.
		if taint := &o.node.Spec.Taints[i]; taint.Effect == corev1.TaintEffectNoExecute && taint.TimeAdded == nil {
			taint.TimeAdded = &now
		}
	}
	for _, l := range lives {
		if l.pod.DeletionTimestamp != nil {
			l.terminate()
		} else if l.started() && !l.finished() {
			l.run()
			l.enforceDeadline()
			l.obeyTaints(o.node)
		}
	}
	o.relieve(lives, now)
	o.admit(lives, all)
	prune(lives)
}
