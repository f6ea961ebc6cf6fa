package plan

import (
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func TestWhatADescriptionUnderRemovalWouldKeep(t *testing.T) {
	for name, tc := range map[string]struct {
		kind, prune    string
		preserve, want bool
	}{
		"an ordinary object":   {kind: "ConfigMap"},
		"one that opts out":    {kind: "ConfigMap", prune: "false", want: true},
		"a preserved one":      {kind: "ConfigMap", preserve: true, want: true},
		"a claim":              {kind: "PersistentVolumeClaim", want: true},
		"a claim with consent": {kind: "PersistentVolumeClaim", prune: "true"},
	} {
		t.Run(name, func(t *testing.T) {
			ref := appsapi.ObjectRef{Kind: tc.kind, Namespace: "shop", Name: "a"}
			claim := Claim{
				Spec:      &appsapi.DescriptionSpec{Remove: true, DeliveryPolicy: appsapi.DeliveryPolicy{PreserveOnDeletion: tc.preserve}},
				Inventory: Inventory{ref: {ObjectRef: ref, UID: "1", Prune: tc.prune}},
			}
			if got := claim.WouldKeep(func(r appsapi.ObjectRef) bool { return r == ref }); got != tc.want {
				t.Errorf("WouldKeep = %v, want %v", got, tc.want)
			}
		})
	}
}
