package metrics

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

var (
	leader             = prometheus.NewDesc("atoll_hub_leader", "1 while this replica leads and has read the hub. Only then does it report on the fleet.", nil, nil)
	credentialLifeLeft = prometheus.NewDesc("atoll_credential_life_left_ratio",
		"The least share of its life that the token of a member in Push mode has left. Tokens are renewed at two thirds.", nil, nil)
	roundDuration = durations("atoll_scheduling_round_duration_seconds", "How long the hub takes to divide the replicas of all Dynamic Subscriptions.")

	// fleets has one entry during a term as the leader, and else none.
	fleets      sources[*fleet]
	credentials sources[func(now time.Time) float64]
)

// Hub returns the metrics of a process that runs the hub's controllers. A standby reports no gauge of the fleet,
// and its counters stand still, so a sum over all replicas is right.
func Hub() []prometheus.Collector {
	return append(Delivery(), leadership{}, roundDuration, deliveryDelay, driftReports, rolloutTransitions, preemptions, preemptedReplicas)
}

type leadership struct{}

// Describe names nothing, since what is collected depends on who leads.
func (leadership) Describe(chan<- *prometheus.Desc) {}

func (leadership) Collect(out chan<- prometheus.Metric) {
	for f := range fleets.each {
		now, least := time.Now(), 1.0
		for lifeLeft := range credentials.each {
			least = min(least, lifeLeft(now))
		}
		out <- gauge(leader, 1)
		out <- gauge(credentialLifeLeft, max(0, least))
		f.collect(out, now)
		return
	}
	out <- gauge(leader, 0)
}

// FollowCredential reports on a member's token until stop is called.
func FollowCredential(life func() (issued, expires time.Time)) (stop func()) {
	return credentials.add(func(now time.Time) float64 {
		issued, expires := life()
		return expires.Sub(now).Seconds() / max(expires.Sub(issued).Seconds(), 1)
	})
}

// RoundEnded records a round of the hub's scheduler.
func RoundEnded(took time.Duration) { roundDuration.Observe(took.Seconds()) }

// FollowFleet reports on the fleet in a leader's cache until ctx ends.
func FollowFleet(ctx context.Context, informers cache.Informers) error {
	f := newFleet(time.Now)
	var synced []toolscache.InformerSynced
	for kind, handler := range map[client.Object]toolscache.ResourceEventHandler{
		&clustersapi.ManagedCluster{}: onChange(f.cluster),
		&appsapi.Subscription{}:       onChange(f.subscription),
		&appsapi.Description{}:        onChange(f.description),
		&appsapi.Placement{}:          onChange(countPreemptions),
	} {
		var registration toolscache.ResourceEventHandlerRegistration
		informer, err := informers.GetInformer(ctx, kind)
		if err == nil {
			registration, err = informer.AddEventHandler(handler)
		}
		if ctx.Err() != nil {
			return nil // being told to stop is no failure
		} else if err != nil {
			return fmt.Errorf("watch %T: %w", kind, err)
		}
		synced = append(synced, registration.HasSynced)
	}
	if toolscache.WaitForCacheSync(ctx.Done(), synced...) { // half a count would look like an outage
		defer fleets.add(f)()
		<-ctx.Done()
	}
	return nil
}

// change is one event. Before is nil for a new object, and after for a deleted one.
type change[T any] struct {
	before, after *T
	// old is set for an object that was there when the term began. What it has been through was counted by an earlier leader.
	old bool
}

func onChange[T any](handle func(change[T])) toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, old bool) { handle(change[T]{after: object.(*T), old: old}) },
		UpdateFunc: func(before, after any) {
			if before.(client.Object).GetUID() != after.(client.Object).GetUID() { // the watch missed a deletion
				handle(change[T]{before: before.(*T)})
				handle(change[T]{after: after.(*T)})
				return
			}
			handle(change[T]{before: before.(*T), after: after.(*T)})
		},
		DeleteFunc: func(object any) {
			if missed, is := object.(toolscache.DeletedFinalStateUnknown); is {
				object = missed.Obj
			}
			if last, known := object.(*T); known {
				handle(change[T]{before: last})
			}
		},
	}
}
