package pods

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/phrase"
)

// Outcome is what becomes of a pod.
type Outcome string

// The outcomes.
const (
	Scheduled     Outcome = "scheduled"
	Preempts      Outcome = "preempts"
	Unschedulable Outcome = "unschedulable"
)

// Options adjust one decision.
type Options struct {
	DisablePreemption bool
	// DefaultSpread is the selector of the pod's ReplicaSet or StatefulSet and of its Services. The scheduler
	// prefers to spread such pods over nodes and zones when they have no constraints of their own.
	DefaultSpread labels.Selector
}

// Decision is what the scheduler would do with a pod.
type Decision struct {
	Outcome Outcome
	Node    string   // "" if unschedulable
	Victims []Victim // in order of namespace/name
	Reason  string   // complete in itself: it includes the failures

	// For an unschedulable pod: why it fits no node and, if preemption was tried, why that does not help.
	Failures           []Failure
	PreemptionFailures []Failure

	// ClearedNominations are the pods, as namespace/name, that lose their nominated node: lower ones on the
	// node where this pod preempts, or this pod itself when it can no longer preempt anywhere.
	ClearedNominations []string
	// Waiting is set for a pod that is unschedulable until the victims on its nominated node have terminated.
	Waiting bool
	// Rejection is the status.reason, such as OutOfcpu, that the kubelet gives a pod which names its node and does not fit.
	Rejection string
}

// Victim is a pod that is preempted.
type Victim struct {
	Namespace, Name string
	Priority        int32
	Controller      string   // its kind, or "" if there is none
	BrokenBudgets   []string // names of the budgets in its namespace that do not allow for its loss
	Terminating     bool     // it was already on its way out
}

// String returns namespace/name.
func (v Victim) String() string { return podKey{v.Namespace, v.Name}.String() }

// Decide returns what would become of an admitted pod. It leaves the cluster as it is.
func (c *Cluster) Decide(pod *corev1.Pod, options Options) Decision {
	switch {
	case len(pod.Spec.SchedulingGates) > 0:
		return gated(pod)
	case len(c.listed) == 0:
		return Decision{Outcome: Unschedulable, Reason: "the cluster has no nodes"}
	}
	a := c.newAttempt(pod, options)
	if pod.Spec.NodeName != "" {
		return a.askKubelet()
	}
	nominated := c.listedNode(pod.Status.NominatedNodeName)
	if nominated != nil && a.filter(nominated, nil) == fits {
		return Decision{Outcome: Scheduled, Node: nominated.name, Reason: "its nominated node has room"}
	}
	switch nodes := a.feasibleNodes(); len(nodes) {
	case 0:
		return a.preempt(nominated)
	case 1:
		return Decision{Outcome: Scheduled, Node: nodes[0].name, Reason: "the only node that fits"}
	default:
		return Decision{Outcome: Scheduled, Node: a.bestOf(nodes).name, Reason: fmt.Sprintf("best score of %d nodes that fit", len(nodes))}
	}
}

func (c *Cluster) listedNode(name string) *node {
	if n := c.nodes[name]; n != nil && n.listed {
		return n
	}
	return nil
}

func gated(pod *corev1.Pod) Decision {
	names := make([]string, len(pod.Spec.SchedulingGates))
	for i, gate := range pod.Spec.SchedulingGates {
		names[i] = gate.Name
	}
	return Decision{Outcome: Unschedulable, Reason: "it waits until its scheduling gates are removed: " + strings.Join(names, ", ")}
}

func (a *attempt) preempt(nominated *node) Decision {
	switch {
	case a.options.DisablePreemption:
		return a.unschedulable("preemption is switched off")
	case ptr.Deref(a.pod.Spec.PreemptionPolicy, corev1.PreemptLowerPriority) == corev1.PreemptNever:
		return a.unschedulable("its preemptionPolicy is Never")
	case nominated != nil && a.awaitsVictims(nominated):
		d := a.unschedulable("it waits for preempted pods to terminate on its nominated node " + nominated.name)
		d.Waiting = true
		return d
	}
	best := a.cheapestCandidate()
	if best == nil {
		failures := a.preemptionFailures()
		d := a.unschedulable("preemption does not help: " + joinFailures(failures))
		d.PreemptionFailures = failures
		if a.pod.Status.NominatedNodeName != "" {
			d.ClearedNominations = []string{podKey{a.pod.Namespace, a.pod.Name}.String()}
		}
		return d
	}
	return Decision{
		Outcome: Preempts, Node: best.node.name, Victims: a.cluster.describeVictims(best.victims),
		ClearedNominations: a.outrankedNominations(best.node),
		Reason: fmt.Sprintf("no node fits; evicting %s of lower priority from %s resolves %s",
			phrase.Count(len(best.victims), "pod"), best.node.name, Obstacles(a.failuresOn(best.node))),
	}
}

func (a *attempt) unschedulable(whyNotPreempt string) Decision {
	failures := a.failuresOn(a.cluster.listed...)
	return Decision{
		Outcome: Unschedulable, Failures: failures,
		Reason: fmt.Sprintf("0/%d nodes fit: %s; %s", len(a.cluster.listed), joinFailures(failures), whyNotPreempt),
	}
}

// Obstacles words the failures of a single node.
func Obstacles(failures []Failure) string {
	texts := make([]string, len(failures))
	for i, f := range failures {
		texts[i] = f.Reason
		if f.Resource != "" {
			texts[i] += " (short by " + f.Shortfall.String() + ")"
		}
	}
	return strings.Join(texts, " and ")
}

// askKubelet decides for a pod that names its node. The scheduler never sees such a pod, and the kubelet checks
// less: not cordons, NoSchedule taints, nominations or the pod's relations to others.
func (a *attempt) askKubelet() Decision {
	n := a.cluster.listedNode(a.pod.Spec.NodeName)
	if n == nil {
		return Decision{Outcome: Unschedulable, Reason: fmt.Sprintf("spec.nodeName is %q, and there is no such node", a.pod.Spec.NodeName)}
	}
	var r report
	var rejection string
	if cause := a.checkRoom(n); cause != fits {
		r.add(a, n, cause)
		rejection = "OutOf" + string(cmp.Or(r.failures()[0].Resource, corev1.ResourcePods))
	}
	if !a.verdicts[n.index].selected {
		r.add(a, n, notSelected)
		rejection = cmp.Or(rejection, "NodeAffinity")
	}
	if a.portTaken(n) {
		r.add(a, n, portTaken)
		rejection = cmp.Or(rejection, "NodePorts")
	}
	if taint := untolerated(a.pod, n, corev1.TaintEffectNoExecute); taint != nil {
		r.count(reasonTaint, taint.Key)
		rejection = cmp.Or(rejection, "TaintToleration")
	}
	if failures := r.failures(); len(failures) > 0 {
		return Decision{Outcome: Unschedulable, Failures: failures, Rejection: rejection, Reason: fmt.Sprintf(
			"spec.nodeName bypasses the scheduler and its preemption, and the kubelet of %s would reject it for %s", n.name, Obstacles(failures))}
	}
	return Decision{Outcome: Scheduled, Node: n.name, Reason: "spec.nodeName bypasses the scheduler"}
}

// Commit changes the cluster as if a decision had come to pass: nominations are cleared, the victims are gone
// and charged to their budgets, and the pod is bound.
func (c *Cluster) Commit(pod *corev1.Pod, d Decision) {
	for _, key := range d.ClearedNominations {
		namespace, name, _ := strings.Cut(key, "/")
		if p := c.pods[podKey{namespace, name}]; p != nil && p.nominated {
			c.RemovePod(namespace, name)
		}
	}
	for _, victim := range d.Victims {
		if p := c.pods[podKey{victim.Namespace, victim.Name}]; p != nil {
			for _, b := range c.chargedFor(p) {
				b.allowed = max(0, b.allowed-1)
			}
			c.RemovePod(victim.Namespace, victim.Name)
		}
	}
	if d.Node != "" {
		c.RemovePod(pod.Namespace, pod.Name)
		c.addPod(pod, d.Node, false)
	}
}
