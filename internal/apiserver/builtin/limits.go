package builtin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

func limitRanges() apiserver.Resource {
	return rules[corev1.LimitRange]{
		defaults: func(r *corev1.LimitRange) {
			for i := range r.Spec.Limits {
				admit.DefaultLimits(&r.Spec.Limits[i])
			}
		},
		validate: validateLimitRange,
		columns:  createdAt[corev1.LimitRange](),
	}.of(apiserver.Resource{Plural: "limitranges", Namespaced: true, ShortNames: []string{"limits"}, CreateOnUpdate: true})
}

func validateLimitRange(c *check, limitRange, _ *corev1.LimitRange) {
	types := sets.New[string]()
	for i, item := range limitRange.Spec.Limits {
		at := path("spec", "limits").Index(i)
		known := item.Type == corev1.LimitTypeContainer || item.Type == corev1.LimitTypePod || item.Type == corev1.LimitTypePersistentVolumeClaim
		c.invalidIf(!known && !strings.Contains(string(item.Type), "/"), at.Child("type"), item.Type, "use Container, Pod or PersistentVolumeClaim")
		c.unique(at.Child("type"), string(item.Type), types)
		c.forbiddenIf(item.Type == corev1.LimitTypePod && len(item.Default) > 0, at.Child("default"), "only containers get defaults")
		c.forbiddenIf(item.Type == corev1.LimitTypePod && len(item.DefaultRequest) > 0, at.Child("defaultRequest"), "only containers get defaults")
		notAbove := func(blamed string, lower, upper corev1.ResourceList) {
			for _, name := range slices.Sorted(maps.Keys(lower)) {
				low := lower[name]
				high, bounded := upper[name]
				c.invalidIf(bounded && low.Cmp(high) > 0, at.Child(blamed).Key(string(name)), low.String(),
					fmt.Sprintf("it is above %s; min, defaultRequest, default and max must rise in that order", &high))
			}
		}
		notAbove("min", item.Min, item.Max)
		notAbove("defaultRequest", item.Min, item.DefaultRequest)
		notAbove("defaultRequest", item.DefaultRequest, item.Default)
		notAbove("default", item.Min, item.Default)
		notAbove("default", item.Default, item.Max)
	}
}

func resourceQuotas() apiserver.Resource {
	return rules[corev1.ResourceQuota]{
		defaults: func(q *corev1.ResourceQuota) { admit.RoundUp(q.Spec.Hard) },
		validate: func(c *check, q, old *corev1.ResourceQuota) {
			checkAmounts(c, path("spec", "hard"), q.Spec.Hard)
			if old != nil {
				c.immutable(path("spec", "scopes"), slices.Sorted(slices.Values(q.Spec.Scopes)), slices.Sorted(slices.Values(old.Spec.Scopes)))
			}
		},
		columns: []column[corev1.ResourceQuota]{
			text("Request", func(q *corev1.ResourceQuota) string { return quotaUse(q, false) }),
			text("Limit", func(q *corev1.ResourceQuota) string { return quotaUse(q, true) }),
			age[corev1.ResourceQuota](),
		},
	}.of(apiserver.Resource{Plural: "resourcequotas", Namespaced: true, ShortNames: []string{"quota"}, HasStatus: true})
}

func quotaUse(quota *corev1.ResourceQuota, ofLimits bool) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		if strings.HasPrefix(string(name), "limits.") == ofLimits {
			used, hard := quota.Status.Used[name], quota.Status.Hard[name]
			parts = append(parts, fmt.Sprintf("%s: %s/%s", name, &used, &hard))
		}
	}
	return strings.Join(parts, ", ")
}
