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

// OpenChartsWith gives each chart the means to read its archives.
func (s State) OpenChartsWith(open func(digest string) ([]byte, error)) {
	for _, t := range s.Templates {
		if t.Chart != nil {
			t.Chart.Open = open
		}
	}
}

// RefTo names a Subscription.
func RefTo(sub *appsapi.Subscription) appsapi.SubscriptionRef {
	return appsapi.SubscriptionRef{Namespace: sub.Namespace, Name: sub.Name}
}
