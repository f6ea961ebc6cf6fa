package place

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/pods"
)

// largestFirst orders the workloads that are to be placed. Small pods fit around large ones, but once
// they are spread over every node they leave none for a large one.
func (c *claimant) largestFirst() []*placing {
	if len(c.workloads) < 2 || !c.afresh && !c.short() {
		return c.workloads
	}
	sizes := make(map[*placing]corev1.ResourceList, len(c.workloads))
	for _, w := range c.workloads {
		sizes[w] = w.requests()
	}
	return slices.SortedStableFunc(slices.Values(c.workloads), func(a, b *placing) int {
		x, y := sizes[a], sizes[b]
		return cmp.Or(y.Cpu().Cmp(*x.Cpu()), y.Memory().Cmp(*x.Memory()))
	})
}

// requests returns those of one replica, as rendered for the first cluster.
func (w *Wanted) requests() corev1.ResourceList {
	i := slices.IndexFunc(w.Shapes, func(shape *fit.Shape) bool { return shape != nil })
	if i < 0 {
		return nil
	}
	spec := w.Shapes[i].Template.Spec.DeepCopy()
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for n := range containers {
			resources := &containers[n].Resources
			if implied := maps.Clone(resources.Limits); implied != nil { // a limit alone is also the request
				maps.Copy(implied, resources.Requests)
				resources.Requests = implied
			}
		}
	}
	return pods.Requests(&corev1.Pod{Spec: *spec})
}
