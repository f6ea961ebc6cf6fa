package workloads

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

func replicas(stated *int32) int32 { return ptr.Deref(stated, 1) }

func seconds[N int32 | int64](n N) time.Duration {
	const century = 100 * 365 * 24 * 3600 // a Duration overflows at three
	return time.Duration(min(int64(n), century)) * time.Second
}

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func count[T any](items []T, counts func(T) bool) (n int32) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

func active(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !admit.Finished(pod) }

func terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil && !admit.Finished(pod) }

func readySince(pod *corev1.Pod) (time.Time, bool) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && active(pod) {
			return c.LastTransitionTime.Time, true
		}
	}
	return time.Time{}, false
}

func ready(pod *corev1.Pod) bool {
	_, is := readySince(pod)
	return is
}

// availability returns a test of whether a pod has been ready for long enough. It wakes the plan for one that will have been.
func (p *plan) availability(minReadySeconds int32, now time.Time) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		since, is := readySince(pod)
		if from := since.Add(seconds(minReadySeconds)); is && minReadySeconds > 0 && from.After(now) {
			p.wakeAt(from)
			return false
		}
		return is
	}
}

func restarts(pod *corev1.Pod) (n int32) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		n += status.RestartCount
	}
	return n
}

// cheapestFirst orders pods by how little is lost in deleting them.
func cheapestFirst(pods []*corev1.Pod, available func(*corev1.Pod) bool) []*corev1.Pod {
	crowd := map[string]int{}
	for _, pod := range pods {
		crowd[pod.Spec.NodeName]++
	}
	progress := func(pod *corev1.Pod) int {
		return slices.Index([]bool{pod.Spec.NodeName == "", pod.Status.Phase != corev1.PodRunning, !ready(pod), !available(pod), true}, true)
	}
	cost := func(pod *corev1.Pod) int {
		n, _ := strconv.Atoi(pod.Annotations[corev1.PodDeletionCost]) // none is 0
		return n
	}
	return slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int {
		aReady, _ := readySince(a)
		bReady, _ := readySince(b)
		return cmp.Or(
			cmp.Compare(progress(a), progress(b)),
			cmp.Compare(cost(a), cost(b)),
			cmp.Compare(crowd[b.Spec.NodeName], crowd[a.Spec.NodeName]),
			bReady.Compare(aReady),
			cmp.Compare(restarts(b), restarts(a)),
			b.CreationTimestamp.Compare(a.CreationTimestamp.Time),
			cmp.Compare(a.Name, b.Name),
		)
	})
}

func newPod(owner object, template *corev1.PodTemplateSpec, moreLabels labels.Set) *corev1.Pod {
	template = template.DeepCopy()
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), GenerateName: owner.GetName() + "-",
			Labels: labels.Merge(template.Labels, moreLabels), Annotations: template.Annotations, Finalizers: template.Finalizers,
			OwnerReferences: []metav1.OwnerReference{controllerRef(owner)},
		},
		Spec: template.Spec,
	}
}

// createPods posts one event for them all.
func (p *plan) createPods(pods ...*corev1.Pod) {
	for _, pod := range pods {
		p.add(create, pod)
	}
	p.summarize("SuccessfulCreate", "Created", pods)
}

func (p *plan) deletePods(pods ...*corev1.Pod) {
	for _, pod := range pods {
		p.add(remove, pod)
	}
	p.summarize("SuccessfulDelete", "Deleted", pods)
}

func (p *plan) summarize(reason, done string, pods []*corev1.Pod) {
	switch last := len(p.writes) - 1; len(pods) {
	case 0:
	case 1:
		p.writes[last].event = normal(reason, "%s pod %s", done, cmp.Or(pods[0].Name, pods[0].GenerateName+"*"))
	default:
		p.writes[last].event = normal(reason, "%s %d pods", done, len(pods))
	}
}
