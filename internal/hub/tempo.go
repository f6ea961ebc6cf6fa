package hub

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

const (
	// restFactor keeps the passes that only gather news to a small part of one core.
	restFactor = 8
	maxRest    = 5 * time.Second
)

// tempo is what a Subscription's passes share with its event handlers and its express passes.
type tempo struct {
	// cost is how long the last evaluation took.
	cost atomic.Int64
	// divisible is set while the fleet is large, and each cluster's content can be decided without the others.
	divisible atomic.Bool
	// placing is set while a pass gives the Subscription to new clusters.
	placing atomic.Bool
	express *rate.Limiter
	// sweeping keeps what an express pass has just created from being deleted as unused.
	sweeping sync.RWMutex
}

// idleTempo is that of a Subscription which has had no pass yet.
var idleTempo = &tempo{express: rate.NewLimiter(0, 0)}

func newTempo() *tempo { return &tempo{express: rate.NewLimiter(rate.Every(expressGap), expressBurst)} }

func (r *subscriptions) tempoOf(ref appsapi.SubscriptionRef) *tempo {
	if stored, known := r.memories.Load(ref); known {
		return stored.(*memory).tempo
	}
	return idleTempo
}

// rest is how long news may wait for company.
func (t *tempo) rest() time.Duration { return min(restFactor*time.Duration(t.cost.Load()), maxRest) }

func (t *tempo) takesExpress() bool { return t.divisible.Load() }

// excludeExpress waits for the express passes under way, and holds others back until it is released.
func (r *subscriptions) excludeExpress(ref appsapi.SubscriptionRef) (release func()) {
	t := r.tempoOf(ref)
	t.sweeping.Lock()
	return t.sweeping.Unlock
}
