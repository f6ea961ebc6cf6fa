package store

import (
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
)

// maxSelected is the most Subscriptions that one selector names.
const maxSelected = 50

// ReadRecords returns a Subscription's Descriptions, Revisions and Placement.
func ReadRecords(ctx context.Context, hub client.Reader, ref appsapi.SubscriptionRef) (release.Records, error) {
	records, err := ReadAllRecords(ctx, hub, ref)
	return records[ref], err
}

// ReadAllRecords is ReadRecords for any number of Subscriptions.
func ReadAllRecords(ctx context.Context, hub client.Reader, refs ...appsapi.SubscriptionRef) (map[appsapi.SubscriptionRef]release.Records, error) {
	// In this order, no Description names a Revision that is too new for the list.
	descriptions, err := listDescriptions(ctx, hub, refs)
	if err != nil {
		return nil, err
	}
	records := make([]release.Records, len(refs))
	err = forEach(refs, func(i int, ref appsapi.SubscriptionRef) (err error) {
		records[i], err = completeRecords(ctx, hub, ref, descriptions[ref])
		return err
	})
	all := make(map[appsapi.SubscriptionRef]release.Records, len(refs))
	for i, ref := range refs {
		all[ref] = records[i]
	}
	return all, err
}

func completeRecords(ctx context.Context, hub client.Reader, ref appsapi.SubscriptionRef, descriptions []*appsapi.Description) (release.Records, error) {
	revisions, revisionsErr := List[*appsapi.Revision](ctx, hub, &appsapi.RevisionList{}, belongingTo(ref), client.InNamespace(ref.Namespace))
	placement := &appsapi.Placement{}
	placementErr := hub.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, placement)
	if placementErr != nil {
		placement = nil
	}
	return release.Records{Descriptions: descriptions, Revisions: revisions, Placement: placement}, errors.Join(revisionsErr, client.IgnoreNotFound(placementErr))
}

// listDescriptions makes one list for all, since the server goes through every Description for each.
func listDescriptions(ctx context.Context, hub client.Reader, refs []appsapi.SubscriptionRef) (map[appsapi.SubscriptionRef][]*appsapi.Description, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	owners := map[string]appsapi.SubscriptionRef{}
	for _, ref := range refs {
		owners[fleet.SubscriptionLabel(ref)] = ref
	}
	var options []client.ListOption
	if len(owners) <= maxSelected {
		owned, err := labels.NewRequirement(appsapi.LabelSubscription, selection.In, slices.Sorted(maps.Keys(owners)))
		if err != nil {
			return nil, err
		}
		options = append(options, client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*owned)})
	}
	listed, err := List[*appsapi.Description](ctx, hub, &appsapi.DescriptionList{}, options...)
	descriptions := map[appsapi.SubscriptionRef][]*appsapi.Description{}
	for _, d := range listed {
		if ref, wanted := owners[d.Labels[appsapi.LabelSubscription]]; wanted {
			descriptions[ref] = append(descriptions[ref], d)
		}
	}
	return descriptions, err
}

func belongingTo(ref appsapi.SubscriptionRef) client.MatchingLabels {
	return client.MatchingLabels{appsapi.LabelSubscription: fleet.SubscriptionLabel(ref)}
}
