package admit

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// checkPlacement refuses slips that would otherwise silently change where the pod is thought to go.
func checkPlacement(spec *corev1.PodSpec, found *findings) {
	for i, toleration := range spec.Tolerations {
		switch toleration.Operator {
		case corev1.TolerationOpExists:
			if toleration.Value != "" {
				found.refuse("tolerations[%d]: the operator Exists takes no value; remove it, or use Equal", i)
			}
		case corev1.TolerationOpEqual, "":
			if toleration.Key == "" {
				found.refuse("tolerations[%d]: without a key the operator must be Exists", i)
			}
		default:
			found.refuse("tolerations[%d].operator: use Equal or Exists, not %q", i, toleration.Operator)
		}
		switch toleration.Effect {
		case "", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
		default:
			found.refuse("tolerations[%d].effect: use NoSchedule, PreferNoSchedule or NoExecute, not %q", i, toleration.Effect)
		}
	}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		checkNodeAffinity(spec.Affinity.NodeAffinity, found)
	}
	for _, term := range AffinityTerms(spec.Affinity) {
		checkTopology("affinity", term.TopologyKey, found, term.LabelSelector, term.NamespaceSelector)
	}
	for i, constraint := range spec.TopologySpreadConstraints {
		checkTopology("topologySpreadConstraints", constraint.TopologyKey, found, constraint.LabelSelector)
		if constraint.MaxSkew < 1 {
			found.refuse("topologySpreadConstraints[%d].maxSkew: use 1 or more", i)
		}
		if action := constraint.WhenUnsatisfiable; action != corev1.DoNotSchedule && action != corev1.ScheduleAnyway {
			found.refuse("topologySpreadConstraints[%d].whenUnsatisfiable: use DoNotSchedule or ScheduleAnyway, not %q", i, action)
		}
	}
}

func checkTopology(field, key string, found *findings, selectors ...*metav1.LabelSelector) {
	if key == "" {
		found.refuse("%s: topologyKey is missing; name a node label, such as %s", field, corev1.LabelHostname)
	}
	for _, selector := range selectors {
		if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
			found.refuse("%s: %w", field, err)
		}
	}
}

func checkNodeAffinity(affinity *corev1.NodeAffinity, found *findings) {
	var terms []corev1.NodeSelectorTerm
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		if terms = append(terms, required.NodeSelectorTerms...); len(terms) == 0 {
			found.refuse("affinity.nodeAffinity: nodeSelectorTerms needs at least one term")
		}
	}
	for _, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, preferred.Preference)
	}
	for _, term := range terms {
		for _, requirement := range term.MatchExpressions {
			var fits bool
			switch requirement.Operator {
			case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
				fits = len(requirement.Values) > 0
			case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
				fits = len(requirement.Values) == 0
			case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
				fits = len(requirement.Values) == 1
			}
			if !fits {
				found.refuse("affinity.nodeAffinity: %s %s %q: use In or NotIn with values, Gt or Lt with one, or Exists or DoesNotExist with none",
					requirement.Key, requirement.Operator, requirement.Values)
			}
		}
	}
}
