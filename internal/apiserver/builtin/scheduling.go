package builtin

import (
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

func priorityClasses() apiserver.Resource {
	type class = schedulingv1.PriorityClass
	return rules[class]{
		defaults: func(p *class) { fillPointer(&p.PreemptionPolicy, corev1.PreemptLowerPriority) },
		validate: validatePriorityClass,
		columns: []column[class]{
			number("Value", func(p *class) int32 { return p.Value }),
			flag("Global-Default", func(p *class) bool { return p.GlobalDefault }),
			age[class](),
			text("PreemptionPolicy", func(p *class) string { return printed(p.PreemptionPolicy, "") }),
		},
	}.of(apiserver.Resource{
		Plural: "priorityclasses", ShortNames: []string{"pc"}, Generation: true,
		Initial: each(admit.SystemClasses(), func(p *class) runtime.Object { return p }),
	})
}

func validatePriorityClass(c *check, class, old *schedulingv1.PriorityClass) {
	if old != nil {
		c.frozen(path("value"), class.Value, old.Value, "it cannot change; use a new name, or delete the class first")
		c.immutable(path("preemptionPolicy"), class.PreemptionPolicy, old.PreemptionPolicy)
		return
	}
	oneOf(c, path("preemptionPolicy"), *class.PreemptionPolicy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	if err := admit.CheckClass(class); err != nil && len(c.errs) == 0 {
		at := path("metadata", "name")
		if admit.CheckClass(&schedulingv1.PriorityClass{ObjectMeta: class.ObjectMeta}) == nil {
			at = path("value")
		}
		c.add(field.Forbidden(at, err.Error()))
	}
}

func runtimeClasses() apiserver.Resource {
	return rules[nodev1.RuntimeClass]{
		validate: func(c *check, class, old *nodev1.RuntimeClass) {
			c.format(path("handler"), class.Handler, validation.IsDNS1123Label)
			if old != nil {
				c.immutable(path("handler"), class.Handler, old.Handler)
			}
		},
		columns: []column[nodev1.RuntimeClass]{
			text("Handler", func(r *nodev1.RuntimeClass) string { return r.Handler }),
			age[nodev1.RuntimeClass](),
		},
	}.of(apiserver.Resource{Plural: "runtimeclasses", CreateOnUpdate: true})
}

func disruptionBudgets() apiserver.Resource {
	type budget = policyv1.PodDisruptionBudget
	return rules[budget]{
		validate: func(c *check, b, _ *budget) {
			at := path("spec")
			c.invalidIf(b.Spec.MinAvailable != nil && b.Spec.MaxUnavailable != nil, at, field.OmitValueType{}, "give minAvailable or maxUnavailable, not both")
			c.share(at.Child("minAvailable"), b.Spec.MinAvailable)
			c.share(at.Child("maxUnavailable"), b.Spec.MaxUnavailable)
			c.selector(at.Child("selector"), b.Spec.Selector)
			if policy := b.Spec.UnhealthyPodEvictionPolicy; policy != nil {
				oneOf(c, at.Child("unhealthyPodEvictionPolicy"), *policy, policyv1.AlwaysAllow, policyv1.IfHealthyBudget)
			}
		},
		columns: []column[budget]{
			text("Min Available", func(b *budget) string { return printed(b.Spec.MinAvailable, "N/A") }),
			text("Max Unavailable", func(b *budget) string { return printed(b.Spec.MaxUnavailable, "N/A") }),
			number("Allowed Disruptions", func(b *budget) int32 { return b.Status.DisruptionsAllowed }),
			age[budget](),
		},
	}.of(apiserver.Resource{Plural: "poddisruptionbudgets", Namespaced: true, ShortNames: []string{"pdb"}, HasStatus: true, Generation: true})
}
