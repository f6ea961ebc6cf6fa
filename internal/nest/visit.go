package nest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/nest/parcel"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

// visit does the least that the news calls for: nothing, reading a few Subscriptions, or comparing the whole child with the parcel.
func (c *Child) visit(ctx context.Context, g *gift) {
	if !g.stale && !g.stirred || time.Now().Before(g.notBefore) {
		return
	}
	g.recheck = time.Time{}
	if g.description.Spec.Suspend {
		g.stale, g.stirred, g.result, g.below = false, false, &plan.Report{}, nil
		return
	}
	attempt, cancel := context.WithTimeout(ctx, visitTimeout)
	defer cancel()
	var err error
	if g.stale {
		err = c.give(attempt, g)
	}
	if err == nil && !g.stale {
		err = c.judge(attempt, g)
	}
	if err == nil || ctx.Err() != nil {
		return
	}
	if errors.Is(err, store.ErrNotInstalled) {
		err = fmt.Errorf("%w; run 'atoll install' there, or let it leave and join without --hub", store.ErrNotInstalled)
	} else if _, refused := errors.AsType[store.InputError](err); refused {
		err = fmt.Errorf("the child hub refuses the change, and has no part of it: %w", err)
	}
	if g.setbacks == 0 {
		c.log.Error(err, "Delivery to the child hub will be retried", "description", g.description.Name)
	}
	g.stale, g.result, g.below = true, &plan.Report{Err: err}, nil
	g.backOff()
}

func (c *Child) read(ctx context.Context) (_ *change.Hub, err error) {
	if c.reading != nil {
		return c.reading, nil
	}
	if err := c.awaitWatches(ctx); err != nil {
		return nil, err
	}
	reading, err := store.Read(ctx, c.hub)
	if err != nil {
		return nil, fmt.Errorf("read the child hub: %w", err)
	}
	c.reading = reading
	return reading, nil
}

// judge reads the followed Subscriptions. Only a reading of the whole child shows whether their status is about
// what was given, since a new template changes no generation. Once it is, every later status is too.
func (c *Child) judge(ctx context.Context, g *gift) error {
	followed := make([]parcel.Followed, len(g.followed))
	if !g.observed && len(followed) > 0 {
		if _, err := c.read(ctx); err != nil {
			return err
		}
	}
	for i, ref := range g.followed {
		live, err := c.subscription(ctx, ref)
		if err != nil {
			return fmt.Errorf("read the child hub's Subscription %s: %w", ref, err)
		}
		followed[i] = parcel.Followed{Ref: ref, Live: live}
		g.stale = g.stale || live == nil || live.DeletionTimestamp != nil
	}
	if g.stale {
		g.backOff()
	}
	if !g.observed && len(followed) > 0 {
		state, err := c.reading.State()
		if err != nil {
			return err
		}
		state.Subscriptions = nil
		for _, f := range followed {
			if f.Live != nil {
				state.Subscriptions = append(state.Subscriptions, f.Live)
			}
		}
		g.observed = !g.stale && len(release.Unobserved(state)) == 0
	}
	wanted, below := parcel.Judge(g.current(), followed, g.observed)
	g.result, g.below = &plan.Report{Wanted: wanted, Departing: g.decision.Departing}, &below
	g.stirred = false
	// A reading is of no single moment, and may have shown a state that no status will ever be about.
	if !g.observed && len(followed) > 0 {
		g.recheck = time.Now().Add(longestRetry)
	}
	return nil
}

// subscription returns nil for one that does not exist.
func (c *Child) subscription(ctx context.Context, ref appsapi.SubscriptionRef) (*appsapi.Subscription, error) {
	sub := &appsapi.Subscription{}
	if c.reading == nil {
		if err := c.hub.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, sub); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return sub, nil
	}
	live := c.reading.Objects[change.SubscriptionObject(ref)]
	if live == nil {
		return nil, nil
	}
	return sub, runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, sub)
}
