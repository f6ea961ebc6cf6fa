package workloads

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-fleet/atoll/internal/workload"
)

// post is a node that should run a DaemonSet's pod, and the pods that it has.
type post struct {
	node         string
	old, current *corev1.Pod
	// occupied is set while a pod there has ended or is terminating.
	occupied bool
}

func planDaemonSet(set *appsv1.DaemonSet, pods []*corev1.Pod, revisions []*appsv1.ControllerRevision, nodes []*corev1.Node, now time.Time) plan {
	var p plan
	hash := p.recordRevision(set, &set.Spec.Template, revisions, set.Spec.RevisionHistoryLimit, func(r *appsv1.ControllerRevision) bool {
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return revisionLabel(pod) == r.Labels[appsv1.ControllerRevisionHashLabelKey]
		})
	})
	model := newPod(set, &set.Spec.Template, labels.Set{appsv1.ControllerRevisionHashLabelKey: hash})
	for _, toleration := range workload.DaemonTolerations(model.Spec.HostNetwork) {
		model.Spec.Tolerations = slices.DeleteFunc(model.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) })
		model.Spec.Tolerations = append(model.Spec.Tolerations, toleration)
	}
	posts, unwanted, misplaced := p.assignPosts(model, pods, nodes, now)
	available := p.availability(set.Spec.MinReadySeconds, now)
	lacking, replaced := staff(posts, workload.DaemonSetUpdate(set.Spec.UpdateStrategy), available)
	p.deletePods(append(unwanted, replaced...)...)
	var made []*corev1.Pod
	for _, node := range lacking[:min(len(lacking), burst)] {
		pod := model.DeepCopy()
		pod.Spec.Affinity = workload.PinnedTo(node, pod.Spec.Affinity)
		made = append(made, pod)
	}
	p.createPods(made...)

	nodesWith := func(holds func(*corev1.Pod) bool) int32 {
		return count(posts, func(at post) bool { return cmp.Or(at.old, at.current) != nil && holds(cmp.Or(at.old, at.current)) })
	}
	next := set.DeepCopy()
	next.Status = appsv1.DaemonSetStatus{
		ObservedGeneration: set.Generation, DesiredNumberScheduled: int32(len(posts)), NumberMisscheduled: misplaced,
		CurrentNumberScheduled: nodesWith(active), NumberReady: nodesWith(ready), NumberAvailable: nodesWith(available),
		UpdatedNumberScheduled: nodesWith(func(pod *corev1.Pod) bool { return revisionLabel(pod) == hash }),
	}
	next.Status.NumberUnavailable = next.Status.DesiredNumberScheduled - next.Status.NumberAvailable
	p.status = next
	return p
}

// assignPosts also returns the pods to delete, and the number of nodes that may keep a pod but would not be given one.
func (p *plan) assignPosts(model *corev1.Pod, pods []*corev1.Pod, nodes []*corev1.Node, now time.Time) (posts []post, unwanted []*corev1.Pod, misplaced int32) {
	onNode := map[string][]*corev1.Pod{}
	for _, pod := range slices.Backward(cheapestFirst(pods, ready)) {
		node := cmp.Or(pod.Spec.NodeName, workload.PinnedNode(pod))
		onNode[node] = append(onNode[node], pod)
	}
	eligible := workload.SuitsNode(model, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
	mayStay := workload.SuitsNode(model, corev1.TaintEffectNoExecute)
	for _, node := range where(nodes, mayStay) {
		at := post{node: node.Name}
		for _, pod := range onNode[node.Name] {
			switch isCurrent := revisionLabel(pod) == revisionLabel(model); {
			case !active(pod):
				at.occupied = true
				if p.clearAway(pod, now) {
					unwanted = append(unwanted, pod)
				}
			case isCurrent && at.current == nil:
				at.current = pod
			case !isCurrent && at.old == nil:
				at.old = pod
			default:
				unwanted = append(unwanted, pod)
			}
		}
		delete(onNode, node.Name)
		if eligible(node) {
			posts = append(posts, at)
		} else if at.old != nil || at.current != nil {
			misplaced++
		}
	}
	for _, node := range slices.Sorted(maps.Keys(onNode)) {
		unwanted = append(unwanted, where(onNode[node], func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })...)
	}
	return posts, unwanted, misplaced
}

// staff returns the nodes to make a pod for, and the old pods to delete.
func staff(posts []post, update workload.Update, available func(*corev1.Pod) bool) (lacking []string, replaced []*corev1.Pod) {
	surge, unavailable := update.Pace(len(posts))
	rolling := update.Strategy == workload.RollingUpdate
	surging := rolling && surge > 0
	replace := func(at post) {
		if !surging {
			replaced = append(replaced, at.old)
		} else if !at.occupied {
			lacking = append(lacking, at.node)
		}
	}
	var waiting []post
	for _, at := range posts {
		switch {
		case at.old == nil:
			if at.current == nil && !at.occupied {
				lacking = append(lacking, at.node)
			}
			if at.current == nil || !available(at.current) {
				unavailable--
			}
		case at.current != nil:
			surge--
			if !surging || available(at.current) || !ready(at.old) {
				replaced = append(replaced, at.old)
			}
			if !available(at.current) {
				unavailable--
			}
		case !rolling:
		case !available(at.old): // it is of no use, so it need not wait its turn
			replace(at)
			surge, unavailable = surge-1, unavailable-1
		default:
			waiting = append(waiting, at)
		}
	}
	allowed := unavailable
	if surging {
		allowed = surge
	}
	for _, at := range waiting[:max(0, min(allowed, len(waiting)))] {
		replace(at)
	}
	return lacking, replaced
}
