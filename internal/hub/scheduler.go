package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/metrics"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	// gatherTime lets Subscriptions that are written together be decided together, and so by priority.
	gatherTime = 25 * time.Millisecond
	// newcomerWait bounds the wait for a new Subscription's demand, and restartWait for those that hold room already.
	newcomerWait = 500 * time.Millisecond
	restartWait  = time.Minute
	// roundInterval bounds the time between rounds, since a replica becomes stuck without any event.
	roundInterval = 5 * time.Second
)

// scheduler decides for all Dynamic Subscriptions in one loop, so that no room is promised twice. It alone writes Placements.
type scheduler struct {
	client  client.Client
	cache   cache.Cache
	live    client.Reader
	events  events.EventRecorder
	desk    *desk
	members *members
	options Options

	awake time.Time
	// waitingSince is when a round was first put off for a demand. It is zero if the last was not.
	waitingSince time.Time
	// cacheIsCurrent is set while the cache is known to show every write of a Placement.
	cacheIsCurrent bool
}

func addScheduler(mgr manager.Manager, desk *desk, members *members, options Options) error {
	options.UnschedulableAfter = cmp.Or(options.UnschedulableAfter, place.DefaultPatience)
	members.patience = options.UnschedulableAfter
	return mgr.Add(&scheduler{
		client: mgr.GetClient(), cache: mgr.GetCache(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder(eventReporter),
		desk: desk, members: members, options: options,
	})
}

// NeedLeaderElection keeps two hubs from promising the same room.
func (s *scheduler) NeedLeaderElection() bool { return true }

// Start runs rounds until the context ends.
func (s *scheduler) Start(ctx context.Context) error {
	informer, err := s.cache.GetInformer(ctx, &appsapi.Placement{})
	if err == nil {
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(any) { s.desk.changed.Raise() }})
	}
	if err != nil && ctx.Err() == nil {
		return err
	}
	s.awake = time.Now()
	for ctx.Err() == nil {
		began := time.Now()
		next, err := s.round(ctx)
		took := time.Since(began)
		if err != nil && ctx.Err() == nil {
			if next = time.Now().Add(overtakenRetry); !overtaken(err) {
				next = time.Now().Add(time.Second)
				s.options.Log.Error(err, "Cannot store placements; will retry")
			}
		}
		next = place.Earliest(next, time.Now().Add(min(roundInterval, s.options.UnschedulableAfter/4+gatherTime)))
		pause := gatherTime
		select {
		case <-ctx.Done():
		case <-s.desk.changed:
		case <-time.After(time.Until(next)):
		case <-s.members.Changes():
			pause = max(4*gatherTime, 2*took) // pods in a large fleet never rest
		}
		wake.Sleep(ctx, min(pause, time.Second))
	}
	return nil
}

// round returns when the next one is due, or zero.
func (s *scheduler) round(ctx context.Context) (next time.Time, err error) {
	var subscriptions []*appsapi.Subscription
	if err := listCached(ctx, s.cache, &subscriptions, &appsapi.SubscriptionList{}); err != nil {
		return next, err
	}
	stored, err := s.placements(ctx)
	if err != nil {
		return next, err
	}
	now := time.Now()
	round := place.Round{
		Placements: make(map[appsapi.SubscriptionRef]*appsapi.PlacementSpec, len(stored)), Member: s.members.get,
		Now: now, Awake: s.awake, Patience: s.options.UnschedulableAfter, DisablePreemption: s.options.DisablePreemption,
	}
	var wait time.Duration
	demands, dynamic := s.desk.all(), map[appsapi.SubscriptionRef]*appsapi.Subscription{}
	for _, sub := range subscriptions {
		ref := fleet.RefTo(sub)
		if sub.DeletionTimestamp != nil || fleet.DividingOf(&sub.Spec) != appsapi.DynamicDividing {
			continue
		}
		demand := demands[ref]
		if demand == nil || demand.UID != sub.UID {
			if demand, wait = (&place.Demand{Ref: ref, UID: sub.UID, Frozen: true}), max(wait, newcomerWait); stored[ref] != nil {
				wait = restartWait
			}
		}
		if dynamic[ref], round.Demands = sub, append(round.Demands, demand); stored[ref] != nil {
			round.Placements[ref] = &stored[ref].Spec
		}
	}
	warming := s.members.watch(ctx, round.Demands, now)
	if s.waitingSince.IsZero() {
		s.waitingSince = now
	}
	if warming || now.Sub(s.waitingSince) < wait {
		return now.Add(gatherTime), nil
	}
	s.waitingSince = time.Time{}

	outcome := place.Schedule(ctx, round)
	if len(round.Demands) > 0 {
		metrics.RoundEnded(time.Since(now))
	}
	return outcome.Recheck, errors.Join(s.write(ctx, outcome.Decisions, stored, dynamic), s.deleteOrphans(ctx, stored, dynamic))
}

// placements reads past a cache that may lack a write, since a decision on old shares would promise their room again.
func (s *scheduler) placements(ctx context.Context) (map[appsapi.SubscriptionRef]*appsapi.Placement, error) {
	var all []*appsapi.Placement
	err := listCached(ctx, s.cache, &all, &appsapi.PlacementList{})
	if err == nil && !s.cacheIsCurrent {
		all, err = store.List[*appsapi.Placement](ctx, s.live, &appsapi.PlacementList{})
		objects := make([]client.Object, len(all))
		for i, placement := range all {
			objects[i] = placement
		}
		s.cacheIsCurrent = err == nil && awaitCache(ctx, s.cache, objects, nil)
	}
	byRef := make(map[appsapi.SubscriptionRef]*appsapi.Placement, len(all))
	for _, placement := range all {
		byRef[appsapi.SubscriptionRef{Namespace: placement.Namespace, Name: placement.Name}] = placement
	}
	return byRef, err
}

func (s *scheduler) write(ctx context.Context, decisions []place.Decision, stored map[appsapi.SubscriptionRef]*appsapi.Placement, subscriptions map[appsapi.SubscriptionRef]*appsapi.Subscription) error {
	var (
		mu      sync.Mutex
		written []client.Object
		group   errgroup.Group
	)
	group.SetLimit(parallelWrites)
	for _, decision := range decisions {
		group.Go(func() error {
			placement, err := s.store(ctx, decision, stored[decision.Ref])
			if refusedOutright(err) {
				s.events.Eventf(subscriptions[decision.Ref], nil, corev1.EventTypeWarning, appsapi.ReasonScheduling, "Schedule", "%s", condition.Clip(err.Error()))
			}
			if err == nil {
				announceWithdrawals(s.events, subscriptions[decision.Ref], stored[decision.Ref], placement)
				mu.Lock()
				defer mu.Unlock()
				written = append(written, placement)
			}
			return err
		})
	}
	err := group.Wait()
	s.cacheIsCurrent = s.cacheIsCurrent && err == nil && awaitCache(ctx, s.cache, written, nil)
	return err
}

func (s *scheduler) store(ctx context.Context, decision place.Decision, stored *appsapi.Placement) (*appsapi.Placement, error) {
	placement := &appsapi.Placement{Spec: *decision.Spec.DeepCopy()}
	var err error
	if stored == nil {
		placement.ObjectMeta = metav1.ObjectMeta{Namespace: decision.Ref.Namespace, Name: decision.Ref.Name, Labels: labelled(decision.Ref)}
		err = s.client.Create(ctx, placement)
	} else {
		stored.ObjectMeta.DeepCopyInto(&placement.ObjectMeta)
		err = goneIsOvertaken(s.client.Update(ctx, placement))
	}
	if err != nil {
		return nil, fmt.Errorf("the hub cannot write Placement %s: %w", decision.Ref, err)
	}
	return placement, nil
}

func (s *scheduler) deleteOrphans(ctx context.Context, stored map[appsapi.SubscriptionRef]*appsapi.Placement, dynamic map[appsapi.SubscriptionRef]*appsapi.Subscription) error {
	for ref, placement := range stored {
		if dynamic[ref] == nil {
			if err := deleteExactly(ctx, s.client, placement); err != nil {
				return err
			}
		}
	}
	return nil
}
