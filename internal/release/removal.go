package release

import (
	"strconv"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// SettleTime is how long the set of deselected clusters must stay the same before they lose a Subscription.
// 'kubectl label --all' changes clusters one by one, and would otherwise pass for many small removals.
const SettleTime = 2 * time.Second

// A removal from this many clusters needs no approval, however small the fleet.
const smallRemoval = 3

// Removal is about the clusters that a change of selectors or labels takes a Subscription off.
type Removal struct {
	// Settling is the token of a removal that waits for SettleTime to pass.
	Settling string
	// Awaiting is set while it waits for approval.
	Awaiting *appsapi.AwaitingRemoval

	allowed bool
	// unrecorded is set until Awaiting is in the status. No new cluster is placed until
	// then, since it would make the removal look like a smaller part of the whole.
	unrecorded bool
}

func (in *Input) guardRemoval(plan *Plan) Removal {
	sub := in.Subscription
	if sub.DeletionTimestamp != nil || sub.Spec.ConfirmRemovals != nil && !*sub.Spec.ConfirmRemovals {
		return Removal{allowed: true}
	}
	var placed int
	var names, versions []string
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if !step.Placed() {
			continue
		}
		placed++
		if !step.Eligible && step.Barred == "" && !step.Cluster.Evacuating {
			// With UIDs and generations in the token, an approval fits no later removal, even if this one is called off halfway.
			names, versions = append(names, step.Cluster.Name), append(versions, string(step.Description.UID), strconv.FormatInt(step.Description.Generation, 10))
		}
	}
	token, recorded := fleet.Hash(versions...), sub.Status.AwaitingRemoval != nil
	switch {
	case len(names) == 0 || placed <= smallRemoval || sub.Annotations[appsapi.AnnotationApprovedRemoval] == token:
		return Removal{allowed: true}
	case len(names) > smallRemoval && (2*len(names) > placed || recorded):
		listed := names[:min(len(names), appsapi.MaxListedClusters)]
		return Removal{Awaiting: &appsapi.AwaitingRemoval{Token: token, Count: int32(len(names)), Clusters: listed}, unrecorded: !recorded}
	default:
		return Removal{Settling: token, allowed: in.SettledRemoval == token}
	}
}
