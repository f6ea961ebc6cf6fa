package fleet

import (
	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// State is all that users wrote, in files or on a hub.
type State struct {
	Templates     []*Template
	Subscriptions []*appsapi.Subscription
	// Clusters are sorted by name.
	Clusters  []Cluster
	Overrides []Override
}

// RefTo names a Subscription.
func RefTo(sub *appsapi.Subscription) appsapi.SubscriptionRef {
	return appsapi.SubscriptionRef{Namespace: sub.Namespace, Name: sub.Name}
}
