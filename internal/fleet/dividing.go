package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// DividingOf returns how a Subscription's replicas are divided, or "" if they are not.
func DividingOf(spec *appsapi.SubscriptionSpec) appsapi.DividingType {
	if spec.SchedulingStrategy != appsapi.Dividing {
		return ""
	}
	return cmp.Or(ptr.Deref(spec.DividingScheduling, appsapi.DividingScheduling{}).Type, appsapi.StaticDividing)
}

// idleFields describes the fields that a Subscription sets and its strategy does not read, each with its remedy.
func idleFields(spec *appsapi.SubscriptionSpec) (idle []string) {
	dividing, strategy := DividingOf(spec), "the Replication strategy"
	if dividing != "" {
		strategy = string(dividing) + " dividing"
	}
	scheduling := ptr.Deref(spec.DividingScheduling, appsapi.DividingScheduling{})
	// Who sets such a field has more likely forgotten the strategy than meant nothing by it.
	add := func(applies bool, field string, needs appsapi.DividingType) {
		if !applies {
			return
		}
		var settings []string
		if dividing == "" {
			settings = append(settings, "spec.schedulingStrategy to Dividing")
		}
		if needs != "" && needs != cmp.Or(scheduling.Type, appsapi.StaticDividing) {
			settings = append(settings, "spec.dividingScheduling.type to "+string(needs))
		}
		idle = append(idle, fmt.Sprintf("%s has no effect with %s; set %s, or remove it", field, strategy, strings.Join(settings, " and ")))
	}
	dynamic, options := dividing == appsapi.DynamicDividing, scheduling.DynamicDividing
	add(dividing == "" && spec.DividingScheduling != nil, "spec.dividingScheduling", "")
	add(dividing == "" && spec.Failover != nil, "spec.failover", "")
	add(dividing == appsapi.StaticDividing && options != nil, "spec.dividingScheduling.dynamicDividing", appsapi.DynamicDividing)
	add(!dynamic && spec.Priority != nil, "spec.priority", appsapi.DynamicDividing)
	add(!dynamic && spec.PriorityClassName != "", "spec.priorityClassName", appsapi.DynamicDividing)
	add(!dynamic && ptr.Deref(spec.Preemptible, false), "spec.preemptible", appsapi.DynamicDividing)
	weighted := slices.ContainsFunc(spec.Subscribers, func(s appsapi.Subscriber) bool { return s.Weight != nil })
	add(dividing != appsapi.StaticDividing && weighted, "a subscriber's weight", appsapi.StaticDividing)
	if !dynamic {
		return idle
	}
	if spec.Priority != nil && spec.PriorityClassName != "" {
		idle = append(idle, "spec.priorityClassName has no effect beside spec.priority; remove it")
	}
	for i, c := range ptr.Deref(options, appsapi.DynamicDividingSpec{}).TopologySpreadConstraints {
		if c.LabelSelector != nil || len(c.MatchLabelKeys) > 0 || c.NodeAffinityPolicy != nil || c.NodeTaintsPolicy != nil {
			idle = append(idle, fmt.Sprintf("topologySpreadConstraints[%d] counts each workload's own replicas in the eligible clusters, so a selector or policy in it has no effect; remove it", i))
		}
	}
	return idle
}
