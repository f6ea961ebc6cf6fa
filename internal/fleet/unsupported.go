package fleet

import (
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// Unsupported is a field that the API accepts and this release does not act on.
type Unsupported struct {
	Message string
	// Blocks is set when going on without the field would deliver the wrong thing, so nothing is delivered.
	Blocks bool
}

// UnsupportedInSubscription lists what a Subscription asks for in vain.
func UnsupportedInSubscription(spec *appsapi.SubscriptionSpec) []Unsupported {
	var found []Unsupported
	add := func(applies, blocks bool, message string) {
		if applies {
			found = append(found, Unsupported{message, blocks})
		}
	}
	add(spec.SchedulerName != "" && spec.SchedulerName != appsapi.DefaultSchedulerName, true,
		fmt.Sprintf("spec.schedulerName: there is no scheduler %q, so nothing is delivered; remove the field", spec.SchedulerName))
	for _, message := range idleFields(spec) {
		add(true, false, message)
	}
	add(!spec.SchedulingBySubGroup && slices.ContainsFunc(spec.Subscribers, func(s appsapi.Subscriber) bool { return s.SubGroupStrategy != nil }), false,
		"a subscriber's subGroupStrategy has no effect without spec.schedulingBySubGroup; set that to true, or remove it")
	return found
}

// UnsupportedInOverride lists what an override asks for in vain.
func UnsupportedInOverride(spec *appsapi.OverrideSpec) []Unsupported {
	var found []Unsupported
	for i, entry := range spec.Overrides {
		add := func(applies bool, message string) {
			if applies {
				found = append(found, Unsupported{Message: fmt.Sprintf("spec.overrides[%d]: %s", i, message)})
			}
		}
		fieldPatch := entry.Type == appsapi.FieldJSONPatchType || entry.Type == appsapi.FieldMergePatchType
		add(entry.Type != appsapi.HelmType && entry.OverrideChart, "overrideChart has no effect unless the type is Helm; remove it")
		add(!fieldPatch && (entry.FieldPath != "" || entry.FieldFormat != ""), "fieldPath and fieldFormat have no effect unless the type is FieldJSONPatch or FieldMergePatch")
	}
	return found
}

// UnsupportedInCluster lists what a ManagedCluster asks for in vain.
func UnsupportedInCluster(spec *clustersapi.ManagedClusterSpec) []Unsupported {
	var found []Unsupported
	if spec.ClusterInitBaseName != "" {
		found = append(found, Unsupported{Message: "spec.clusterInitBaseName is not supported; give new clusters their first objects with a Subscription that selects all"})
	}
	return found
}
