package clusternet

import (
	"slices"
	"time"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/preview"
)

// Preview renders the loaded files of an import without their charts, which would have to be fetched.
func Preview(state fleet.State, now time.Time) *preview.Preview {
	state.Overrides = slices.DeleteFunc(slices.Clone(state.Overrides), func(o fleet.Override) bool { return fleet.IsChartFeed(*o.Spec.Feed) })
	subscriptions := state.Subscriptions
	state.Subscriptions = nil
	for _, subscription := range subscriptions {
		subscription = subscription.DeepCopy()
		subscription.Spec.Feeds = slices.DeleteFunc(subscription.Spec.Feeds, fleet.IsChartFeed)
		if len(subscription.Spec.Feeds) > 0 {
			state.Subscriptions = append(state.Subscriptions, subscription)
		}
	}
	return preview.Render(state, preview.Options{Now: now})
}
