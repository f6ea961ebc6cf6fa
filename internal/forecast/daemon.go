package forecast

import (
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// daemonTolerations are those that the controller gives every pod of a DaemonSet.
func daemonTolerations(hostNetwork bool) []corev1.Toleration {
	var tolerations []corev1.Toleration
	add := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			tolerations = append(tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
		}
	}
	add(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	add(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if hostNetwork {
		add(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return tolerations
}

// suitsNode returns a test of whether a node is for the pod, minding only taints with the given effects.
func suitsNode(pod *corev1.Pod, effects ...corev1.TaintEffect) func(*corev1.Node) bool {
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	minded := func(taint *corev1.Taint) bool { return slices.Contains(effects, taint.Effect) }
	return func(node *corev1.Node) bool {
		matches, _ := required.Match(node) // as in the controller, a malformed term matches nothing
		_, repelled := schedulinghelpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, minded, false)
		return matches && !repelled && (pod.Spec.NodeName == "" || pod.Spec.NodeName == node.Name)
	}
}

func (f *Forecast) chooseNodes(r *run) {
	suits := suitsNode(r.admitted, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
	r.nodes = slices.DeleteFunc(slices.Sorted(maps.Keys(f.nodes)), func(name string) bool { return !suits(f.nodes[name]) })
	if r.desired = len(r.nodes); r.desired == 0 {
		f.warnings.add(r, "no node is eligible; check its nodeSelector, node affinity and tolerations")
	}
}

func (f *Forecast) controlDaemonSet(r *run) {
	r.notef("it may run on %d of %s", r.desired, release.Count(len(f.nodes), "node"))
	mayStay := suitsNode(r.admitted, corev1.TaintEffectNoExecute)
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
		r.notef("%s at a time, the new pod beside the old", release.Count(surge, "node"))
	case len(updates) > 0:
		r.notef("%s at a time, the old pod going first", release.Count(unavailable, "node"))
	case r.changed && r.Update.Strategy == workload.OnDelete:
		r.notef(onDeleteNote)
	}
}

// pinnedTo returns an affinity whose required terms are replaced by one node, as the DaemonSet controller does.
func pinnedTo(node string, affinity *corev1.Affinity) *corev1.Affinity {
	var pinned corev1.Affinity
	if affinity != nil {
		pinned = *affinity
	}
	pinned.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}}},
	}}
	return &pinned
}

// pinnedNode undoes pinnedTo.
func pinnedNode(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}
