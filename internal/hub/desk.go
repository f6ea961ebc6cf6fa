package hub

import (
	"maps"
	"slices"
	"sync"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/wake"
)

// desk carries demands from the Subscriptions' controller to the scheduler. A restart rebuilds it.
type desk struct {
	mu      sync.Mutex
	demands map[appsapi.SubscriptionRef]*place.Demand
	changed wake.Signal
}

func newDesk() *desk {
	return &desk{demands: map[appsapi.SubscriptionRef]*place.Demand{}, changed: wake.New()}
}

// publish replaces a Subscription's demand. Nil withdraws it.
func (d *desk) publish(ref appsapi.SubscriptionRef, latest *place.Demand) {
	d.mu.Lock()
	defer d.mu.Unlock()
	earlier := d.demands[ref]
	if latest != nil && latest.Frozen && earlier != nil && earlier.UID == latest.UID {
		// What it was promised stays promised while it waits.
		latest = new(*earlier)
		latest.Frozen = true
	}
	if delete(d.demands, ref); latest != nil {
		d.demands[ref] = latest
	}
	if !sameDemand(earlier, latest) {
		d.changed.Raise()
	}
}

func (d *desk) all() map[appsapi.SubscriptionRef]*place.Demand {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.demands)
}

// sameDemand may overlook what the scheduler's next regular round will see.
func sameDemand(a, b *place.Demand) bool {
	if a == nil || b == nil {
		return a == b
	}
	sameShape := func(a, b *fit.Shape) bool { return a == b || a != nil && b != nil && a.Digest == b.Digest }
	return a.Digest == b.Digest && a.Frozen == b.Frozen && slices.Equal(a.Recorded, b.Recorded) &&
		slices.EqualFunc(a.Candidates, b.Candidates, func(a, b place.Candidate) bool { return a.Closed == b.Closed }) &&
		slices.EqualFunc(a.Workloads, b.Workloads, func(a, b place.Wanted) bool { return slices.EqualFunc(a.Shapes, b.Shapes, sameShape) })
}
