package nest

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/nest/parcel"
)

// gift is what is remembered about one Description. All of it can be worked out again from the two hubs.
type gift struct {
	description *appsapi.Description
	// parcel is that of the payload with the digest.
	parcel *parcel.Parcel
	digest string

	// stale is set while the child has to be compared with the parcel, and stirred while its Subscriptions have to be read.
	stale, stirred bool
	// settled is set once the child was found to hold this generation, and observed once its status is known to be about it.
	settled, observed bool
	// notBefore puts the next visit off, after setbacks in a row.
	notBefore, lastSetback time.Time
	setbacks               int

	// recheck is when to look again whether the status is about this generation, if no event comes first.
	recheck time.Time

	decision parcel.Decision
	followed []appsapi.SubscriptionRef
	// result and below are nil until there is something to say about this generation.
	result *plan.Report
	below  *appsapi.Tally
	kept   []appsapi.ObjectRef
	drift  *appsapi.Drift

	// written is ahead of the parent's cache. Unsure says that the parent may have it or not.
	written       appsapi.DescriptionStatus
	unsure        bool
	writtenAt     time.Time
	writeFailures int
}

func (g *gift) owner() string { return g.description.Spec.Subscription.String() }

// hear takes the current Description and the news, and tells whether the spec is new.
func (g *gift) hear(d *appsapi.Description, n news) (changed bool) {
	if changed = g.description == nil || g.description.Generation != d.Generation; changed {
		g.settled, g.observed, g.result, g.below, g.kept = false, false, nil, nil, nil
		if g.written.ObservedGeneration == d.Generation { // what was kept bears no mark any more, so only the status knows
			g.kept = slices.Clone(g.written.Kept)
		}
	}
	if changed || n.resync {
		g.stale, g.notBefore, g.setbacks = true, time.Time{}, 0
	}
	g.description = d
	g.unsure = g.unsure || n.resync && !equality.Semantic.DeepEqual(g.written, d.Status)
	g.stale = g.stale || n.altered.Has(g.owner())
	g.stirred = g.stirred || n.stirred.HasAny(g.followed...) || !g.recheck.IsZero() && time.Now().After(g.recheck)
	return changed
}

// due is when the gift needs a visit without further news, or zero.
func (g *gift) due() time.Time {
	switch {
	case !g.stale && !g.stirred:
		return g.recheck
	case g.notBefore.IsZero():
		return time.Now()
	}
	return g.notBefore
}

// backOff slows down failures, and the repair of what keeps being changed.
func (g *gift) backOff() {
	now := time.Now()
	if now.Sub(g.lastSetback) > 4*longestRetry {
		g.setbacks = 0
	}
	g.notBefore, g.lastSetback = now.Add(retryDelay(g.setbacks)), now
	g.setbacks++
}

// current returns the parcel once it is open. That of a removal is empty.
func (g *gift) current() *parcel.Parcel {
	if g.description.Spec.Remove {
		return &parcel.Parcel{}
	}
	return g.parcel
}
