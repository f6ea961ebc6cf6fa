package forecast

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// Surplus names the pods that a workload's controller removes to come down to its number of replicas.
func Surplus(w *workload.Workload, among []*corev1.Pod) (names []string) {
	r := &run{Workload: w}
	owners := newOwners([]*run{r})
	var live []*livePod
	for _, pod := range among {
		if !admit.Finished(pod) && pod.DeletionTimestamp == nil && owners.of(pod) != nil {
			live = append(live, &livePod{name: pod.Name, bound: pod.Spec.NodeName != "", ready: isReady(pod), created: pod.CreationTimestamp.Time})
		}
	}
	slices.SortFunc(live, func(a, b *livePod) int {
		if w.Ref.Kind != workload.KindStatefulSet {
			return deletionOrder(a, b)
		}
		first, _ := r.ordinalOf(a.name)
		second, _ := r.ordinalOf(b.name)
		return cmp.Compare(second, first)
	})
	for _, pod := range live[:max(0, len(live)-int(w.Replicas))] {
		names = append(names, pod.name)
	}
	return names
}
