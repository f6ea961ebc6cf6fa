package fleet

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func TestAnIdleFieldNamesTheSettingThatItLacks(t *testing.T) {
	for text, want := range map[string]string{
		"dividingScheduling: {type: Dynamic}": "spec.dividingScheduling has no effect with the Replication strategy; set spec.schedulingStrategy to Dividing, or remove it",
		"subscribers: [{weight: 2}]":          "a subscriber's weight has no effect with the Replication strategy; set spec.schedulingStrategy to Dividing, or remove it",
		"priority: 5":                         "spec.priority has no effect with the Replication strategy; set spec.schedulingStrategy to Dividing and spec.dividingScheduling.type to Dynamic, or remove it",
		"{schedulingStrategy: Dividing, dividingScheduling: {dynamicDividing: {}}}":                       "spec.dividingScheduling.dynamicDividing has no effect with Static dividing; set spec.dividingScheduling.type to Dynamic, or remove it",
		"{schedulingStrategy: Dividing, dividingScheduling: {type: Dynamic}, subscribers: [{weight: 2}]}": "a subscriber's weight has no effect with Dynamic dividing; set spec.dividingScheduling.type to Static, or remove it",
		"subscribers: [{subGroupStrategy: {minClusters: 1}}]":                                             "a subscriber's subGroupStrategy has no effect without spec.schedulingBySubGroup; set that to true, or remove it",
	} {
		var spec appsapi.SubscriptionSpec
		if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]Unsupported{{Message: want}}, UnsupportedInSubscription(&spec)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}
