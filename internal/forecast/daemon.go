package forecast

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/workload"
)

func (f *Forecast) chooseNodes(r *run) {
	suits := workload.SuitsNode(r.admitted, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
	r.nodes = slices.DeleteFunc(slices.Sorted(maps.Keys(f.nodes)), func(name string) bool { return !suits(f.nodes[name]) })
	if r.desired = len(r.nodes); r.desired == 0 {
		f.warnings.add(r, "no node is eligible; check its nodeSelector, node affinity and tolerations")
	}
}

func (f *Forecast) controlDaemonSet(r *run) {
	r.notef("it may run on %d of %s", r.desired, phrase.Count(len(f.nodes), "node"))
	mayStay := workload.SuitsNode(r.admitted, corev1.TaintEffectNoExecute)
	existing := map[string]*livePod{}
	for _, pod := range slices.Backward(r.old) {
		if node := f.nodes[pod.node]; node != nil && mayStay(node) && existing[pod.node] == nil {
			existing[pod.node] = pod
		} else {
			f.remove(r, pod)
		}
	}
	leaving := map[string]*livePod{}
	for _, pod := range r.leaving {
		leaving[pod.node] = pod
	}
	surge, unavailable := r.Pace(r.desired)
	var missing, updates []*slot
	for _, node := range r.nodes {
		switch old := existing[node]; {
		case old == nil:
			missing = append(missing, &slot{node: node, replaces: leaving[node]})
		case !r.changed || r.Update.Strategy != workload.RollingUpdate:
		case !old.ready: // it is of no use, so it goes at once
			r.action, missing = RollingUpdate, append(missing, &slot{node: node, replaces: old})
		default:
			r.action, updates = RollingUpdate, append(updates, &slot{node: node, replaces: old, surges: surge > 0, window: max(surge, unavailable)})
		}
	}
	// A node that lacks its pod uses up maxUnavailable, but not maxSurge.
	r.slots = slices.Concat(missing, updates)
	switch {
	case len(updates) > 0 && surge > 0:
		r.slots = slices.Concat(updates, missing)
		r.notef("%s at a time, the new pod beside the old", phrase.Count(surge, "node"))
	case len(updates) > 0:
		r.notef("%s at a time, the old pod going first", phrase.Count(unavailable, "node"))
	case r.changed && r.Update.Strategy == workload.OnDelete:
		r.notef(onDeleteNote)
	}
}
