package admit

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// Rank gives a pod that exists already the priority of the class that it names, or of the default one.
// It refuses nothing, and reports whether the class is known.
func (c *Classes) Rank(spec *corev1.PodSpec) bool {
	chosen, known := c.byName[spec.PriorityClassName]
	if spec.PriorityClassName == "" {
		chosen, known = c.globalDefault(), true
	}
	if known {
		spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = chosen.name, &chosen.value, cmp.Or(spec.PreemptionPolicy, &chosen.policy)
	}
	return known
}
