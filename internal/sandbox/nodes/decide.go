package nodes

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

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
	pruneEvicted(lives)
}

// admit starts the pods that are new to the node, if they fit.
func (o *outcome) admit(lives []*life, all []*corev1.Pod) {
	arriving := slices.DeleteFunc(slices.Clone(lives), func(l *life) bool { return l.started() || l.finished() || l.pod.DeletionTimestamp != nil })
	if len(arriving) == 0 {
		return
	}
	room, free := pods.NewCluster(), podAddresses(all)
	room.SetNode(o.node)
	for _, l := range lives {
		if l.started() && !l.finished() {
			room.SetPod(l.pod)
		}
	}
	for _, l := range arriving {
		if decision := room.Decide(l.pod, pods.Options{}); decision.Rejection != "" {
			l.fail(0, decision.Rejection, "The simulated node rejected the pod: "+pods.Obstacles(decision.Failures))
			continue
		}
		room.SetPod(l.pod)
		l.begin(internalIP(o.node), free)
		l.run()
	}
}

// terminate lets a deleted pod go once it has had its time. Its containers stay as they are until then.
func (l *life) terminate() {
	grace := time.Duration(ptr.Deref(l.pod.DeletionGracePeriodSeconds, 0)) * time.Second
	takes := l.behaviour.TerminateAfter
	if l.started() && !l.finished() && !l.due(l.pod.DeletionTimestamp.Add(min(takes, grace)-grace)) {
		return
	}
	// Only a finalizer, such as a Job's, gives anybody time to read a last status.
	if len(l.pod.Finalizers) > 0 && !l.finished() {
		code := int32(exitTerminated)
		if takes > grace {
			code = exitKilled
		}
		l.end(corev1.PodFailed, code)
	}
	if grace > 0 {
		l.remove = atOnce
	}
}

// abandon removes a pod whose node does not exist.
func (l *life) abandon() {
	if !l.finished() {
		message := "Its node " + l.pod.Spec.NodeName + " does not exist, so the pod is deleted."
		l.disrupt("DeletionByPodGC", message)
		l.fail(exitKilled, "NodeLost", message)
	}
	if l.pod.DeletionTimestamp == nil || ptr.Deref(l.pod.DeletionGracePeriodSeconds, 0) > 0 {
		l.remove = atOnce
	}
}

func (l *life) enforceDeadline() {
	if limit := l.pod.Spec.ActiveDeadlineSeconds; limit != nil && !l.finished() && l.due(after(l.status.StartTime, *limit)) {
		l.fail(exitTerminated, "DeadlineExceeded", "The pod ran for longer than its activeDeadlineSeconds.")
	}
}

// after adds seconds to a time, but no more than a Duration holds.
func after(start *metav1.Time, seconds int64) time.Time {
	return start.Add(time.Duration(min(max(seconds, 0), 1<<32)) * time.Second)
}

// obeyTaints deletes a pod that does not tolerate a NoExecute taint, or has done so for as long as it will.
func (l *life) obeyTaints(node *corev1.Node) {
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		if taint.Effect != corev1.TaintEffectNoExecute || l.finished() {
			continue
		}
		tolerated := slices.ContainsFunc(l.pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			if !t.ToleratesTaint(klog.Logger{}, taint, false) {
				return false
			}
			since := l.status.StartTime
			if since.Before(taint.TimeAdded) {
				since = taint.TimeAdded
			}
			return t.TolerationSeconds == nil || !l.due(after(since, *t.TolerationSeconds))
		})
		if !tolerated {
			message := "The pod is deleted for the NoExecute taint " + taint.Key + " of its simulated node."
			l.disrupt("DeletionByTaintManager", message)
			l.events, l.remove = append(l.events, event{corev1.EventTypeNormal, "TaintManagerEviction", message}), gracefully
			return
		}
	}
}
