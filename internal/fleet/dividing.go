package fleet

import (
	"cmp"
	"fmt"
	"slices"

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

// idleFields describes the fields that a Subscription sets and its strategy does not read.
func idleFields(spec *appsapi.SubscriptionSpec) (idle []string) {
	dividing, strategy := DividingOf(spec), "the Replication strategy"
	if dividing != "" {
		strategy = string(dividing) + " dividing"
	}
	add := func(applies bool, field string) {
		if applies {
			idle = append(idle, field+" has no effect with "+strategy)
		}
	}
	dynamic, options := dividing == appsapi.DynamicDividing, ptr.Deref(spec.DividingScheduling, appsapi.DividingScheduling{}).DynamicDividing
	add(dividing == "" && spec.DividingScheduling != nil, "spec.dividingScheduling")
	add(dividing == "" && spec.Failover != nil, "spec.failover")
	add(dividing == appsapi.StaticDividing && options != nil, "spec.dividingScheduling.dynamicDividing")
	add(!dynamic && spec.Priority != nil, "spec.priority")
	add(!dynamic && spec.PriorityClassName != "", "spec.priorityClassName")
	add(!dynamic && ptr.Deref(spec.Preemptible, false), "spec.preemptible")
	add(dividing != appsapi.StaticDividing && slices.ContainsFunc(spec.Subscribers, func(s appsapi.Subscriber) bool { return s.Weight != nil }), "a subscriber's weight")
	if !dynamic {
		return idle
	}
	if spec.Priority != nil && spec.PriorityClassName != "" {
		idle = append(idle, "spec.priorityClassName has no effect beside spec.priority")
	}
	for i, c := range ptr.Deref(options, appsapi.DynamicDividingSpec{}).TopologySpreadConstraints {
		if c.LabelSelector != nil || len(c.MatchLabelKeys) > 0 || c.NodeAffinityPolicy != nil || c.NodeTaintsPolicy != nil {
			idle = append(idle, fmt.Sprintf("topologySpreadConstraints[%d] counts each workload's own replicas in the eligible clusters, so a selector or policy in it has no effect", i))
		}
	}
	return idle
}
