package nodes

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-fleet/atoll/internal/pods/qos"
	"github.com/atoll-fleet/atoll/internal/sandbox/sim"
)

const reasonEvicted = "Evicted"

func bytes(amount int64) *resource.Quantity { return resource.NewQuantity(amount, resource.BinarySI) }

// overLimit returns the containers that the kernel kills at a limit of their own or of their pod.
func overLimit(pod *corev1.Pod, b *sim.Behaviour, capacity int64) map[string]*qos.OOMKill {
	if len(b.Memory) == 0 {
		return nil
	}
	kills := map[string]*qos.OOMKill{}
	for {
		p := qos.NewPod(pod)
		var kill *qos.OOMKill
		for i := 0; i < len(p.Containers) && kill == nil; i++ {
			if c := &p.Containers[i]; !c.Init && kills[c.Name] == nil {
				kill = p.AddMemory(c, b.Use(c).Memory, capacity)
			}
		}
		if kill == nil || kills[kill.Container] != nil {
			return kills
		}
		kills[kill.Container] = kill
	}
}

func describeKill(kill *qos.OOMKill) string {
	who := "it"
	if kill.PodLimit {
		who = "its pod"
	}
	return fmt.Sprintf("Simulated container %s was killed: %s uses %s of memory, and is limited to %s", kill.Container, who, bytes(kill.Wanted), bytes(kill.Limit))
}

// Measure returns a pod with the use of each container that its status shows running. The others are left out.
func Measure(pod *corev1.Pod) *qos.Pod {
	b, _ := sim.OfPod(pod)
	return measure(pod, &b, nil)
}

func measure(pod *corev1.Pod, b *sim.Behaviour, killed map[string]*qos.OOMKill) *qos.Pod {
	p := qos.NewPod(pod)
	statuses := slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
	p.Containers = slices.DeleteFunc(p.Containers, func(c qos.Container) bool {
		return statusOf(statuses, c.Name).State.Running == nil || killed[c.Name] != nil
	})
	for i := range p.Containers {
		p.Containers[i].Usage = b.Use(&p.Containers[i])
	}
	return p
}

// relieve evicts pods in the kubelet's order until the node has its threshold free. It goes by their stored
// status, so a pod is seen to run before it is evicted.
func (o *outcome) relieve(lives []*life, now metav1.Time) {
	node := qos.Node{Capacity: qos.AmountsOf(o.node.Status.Capacity), Allocatable: qos.AmountsOf(o.node.Status.Allocatable)}
	// A node that states no more capacity than it allots would otherwise be under pressure as soon as it is full.
	node.Capacity.Memory = node.Allocatable.Memory + qos.DefaultMemoryThreshold.Bytes
	lifeOf := map[*qos.Pod]*life{}
	for _, l := range lives {
		if l.started() && !l.finished() {
			p := measure(l.pod, &l.behaviour, l.overLimit)
			node.Pods, lifeOf[p] = append(node.Pods, p), l
		}
	}
	pressure := node.MemoryPressure(qos.DefaultMemoryThreshold)
	used := node.Overcommit().Usage.Memory
	for _, candidate := range pressure.Order[:pressure.Evictions] {
		message := fmt.Sprintf("The simulated node was low on memory: its pods used %s of %s. This one used %s and requested %s.",
			bytes(used), bytes(node.Allocatable.Memory), bytes(candidate.Usage), bytes(candidate.Request))
		used -= candidate.Usage
		l := lifeOf[candidate.Pod]
		l.disrupt(corev1.PodReasonTerminationByKubelet, message)
		l.fail(exitKilled, reasonEvicted, message)
		o.evicted = append(o.evicted, l)
	}
	o.reportPressure(pressure.Available < pressure.Threshold, pressure.Evictions > 0, now)
}

// reportPressure sets the node's condition and taint. The condition's heartbeat is the time of the last eviction.
func (o *outcome) reportPressure(short, evicting bool, now metav1.Time) {
	condition := nodeCondition(o.node, corev1.NodeMemoryPressure)
	was := condition.Status == corev1.ConditionTrue
	if evicting || short && !was {
		condition.LastHeartbeatTime = now
	}
	recovery := condition.LastHeartbeatTime.Add(o.recoverAfter)
	pressed := short || was && now.Time.Before(recovery)
	if pressed && !short {
		o.next = earliest(o.next, recovery)
	}
	if pressed != was {
		*condition = memoryCondition(pressed, now)
		reason := "NodeHasSufficientMemory"
		if pressed {
			reason = "NodeHasInsufficientMemory"
		}
		o.events = append(o.events, event{corev1.EventTypeNormal, reason, condition.Message})
	}
	taint := corev1.Taint{Key: corev1.TaintNodeMemoryPressure, Effect: corev1.TaintEffectNoSchedule}
	setTaint(o.node, taint, pressed)
}

func memoryCondition(pressed bool, now metav1.Time) corev1.NodeCondition {
	condition := corev1.NodeCondition{
		Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, LastHeartbeatTime: now, LastTransitionTime: now,
		Reason: "KubeletHasSufficientMemory", Message: "the simulated node has enough memory",
	}
	if pressed {
		condition.Status, condition.Reason, condition.Message = corev1.ConditionTrue, "KubeletHasInsufficientMemory", "the simulated node has run short of memory"
	}
	return condition
}

func setTaint(node *corev1.Node, taint corev1.Taint, wanted bool) {
	same := func(t corev1.Taint) bool { return t.MatchTaint(&taint) }
	if !wanted {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, same)
	} else if !slices.ContainsFunc(node.Spec.Taints, same) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}
