package store

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
)

// ReadRecords returns a Subscription's Descriptions, Revisions and Placement.
func ReadRecords(ctx context.Context, hub client.Reader, ref appsapi.SubscriptionRef) (release.Records, error) {
	// In this order, no Description names a Revision that is too new for the list.
	descriptions, descriptionsErr := listDescriptions(ctx, hub, ref)
	revisions, revisionsErr := List[*appsapi.Revision](ctx, hub, &appsapi.RevisionList{}, belongingTo(ref), client.InNamespace(ref.Namespace))
	placement := &appsapi.Placement{}
	placementErr := hub.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, placement)
	if placementErr != nil {
		placement = nil
	}
	return release.Records{Descriptions: descriptions, Revisions: revisions, Placement: placement},
		errors.Join(descriptionsErr, revisionsErr, client.IgnoreNotFound(placementErr))
}

func listDescriptions(ctx context.Context, hub client.Reader, ref appsapi.SubscriptionRef) ([]*appsapi.Description, error) {
	return List[*appsapi.Description](ctx, hub, &appsapi.DescriptionList{}, belongingTo(ref))
}

func belongingTo(ref appsapi.SubscriptionRef) client.MatchingLabels {
	return client.MatchingLabels{appsapi.LabelSubscription: fleet.SubscriptionLabel(ref)}
}
