package scheduler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// arrivals has the resourceVersion at which each waiting pod was first seen. It orders the pods that were created
// in the same second, and is all that a restart loses.
type arrivals map[types.UID]string

// queue returns the pods that wait for this scheduler, in the order in which it takes them, and their arrivals.
func (a arrivals) queue(all []*corev1.Pod) ([]*corev1.Pod, arrivals) {
	var queue []*corev1.Pod
	waiting := arrivals{}
	for _, pod := range all {
		ours := cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName) == corev1.DefaultSchedulerName
		if ours && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && !admit.Finished(pod) {
			queue, waiting[pod.UID] = append(queue, pod), cmp.Or(a[pod.UID], pod.ResourceVersion)
		}
	}
	slices.SortFunc(queue, func(x, y *corev1.Pod) int {
		seen, _ := resourceversion.CompareResourceVersion(waiting[x.UID], waiting[y.UID]) // malformed ones tie
		return cmp.Or(x.CreationTimestamp.Compare(y.CreationTimestamp.Time), seen, cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
	})
	pods.SortQueue(queue)
	return queue, waiting
}
