package hub

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/release"
)

const (
	// expressFrom is the size of fleet from which a pass over one cluster is quicker than one over all.
	expressFrom = 32
	// expressGap separates a Subscription's express passes, on average. More changes than that are cheaper in one ordinary pass.
	expressGap   = 100 * time.Millisecond
	expressBurst = 10
)

// pair is one Subscription in the cluster with a namespace.
type pair struct {
	ref       appsapi.SubscriptionRef
	namespace string
}

// addExpress takes a changed Localization to its cluster without a look at the rest of the fleet, and so past any
// fan-out in progress. It only ever does early what the ordinary pass, which follows, would do.
func addExpress(mgr manager.Manager, r *subscriptions) error {
	concerned := handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, localization client.Object) (pairs []pair) {
		for _, request := range r.concernedBy(ctx, localization) {
			if ref := refOf(request); r.tempoOf(ref).takesExpress() {
				pairs = append(pairs, pair{ref, localization.GetNamespace()})
			}
		}
		return pairs
	})
	return builder.TypedControllerManagedBy[pair](mgr).Named("express").
		Watches(&appsapi.Localization{}, concerned, specChanges).
		WithOptions(controller.TypedOptions[pair]{MaxConcurrentReconciles: 4}).
		Complete(reconcile.TypedFunc[pair](func(ctx context.Context, p pair) (reconcile.Result, error) {
			if err := r.express(ctx, p); err != nil {
				log.FromContext(ctx).V(1).Info("Left to the ordinary pass", "error", err.Error())
			}
			return reconcile.Result{}, nil
		}))
}

func (r *subscriptions) express(ctx context.Context, p pair) error {
	tempo := r.tempoOf(p.ref)
	if !tempo.express.Allow() {
		return nil
	}
	tempo.sweeping.RLock()
	defer tempo.sweeping.RUnlock()
	v, err := readPair(ctx, r.cache, p)
	if err != nil || v.subscription == nil || len(v.clusters) != 1 {
		return err
	}
	m := &memory{}
	e := r.evaluate(ctx, v, m, release.Confirmation{})
	e.plan.Steps = slices.DeleteFunc(e.plan.Steps, func(step release.Step) bool { return !e.input.StandsAlone(&step, tempo.placing.Load()) })
	if len(e.plan.Steps) > 0 {
		_, err = r.act(ctx, e, m)
	}
	return err
}
