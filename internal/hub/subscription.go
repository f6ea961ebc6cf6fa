package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/release"
)

// subscriptions keeps each Subscription's Revisions, Descriptions and status. It is their only
// writer and makes one pass at a time for a Subscription, express passes apart, so nothing races with its clean-ups.
type subscriptions struct {
	client      client.Client
	cache, live client.Reader
	events      events.EventRecorder
	parsed      *parsed
	ledger      *ledger
	desk        *desk
	// awake gives the time of the first pass.
	awake    func() time.Time
	memories sync.Map // appsapi.SubscriptionRef to *memory
}

func (r *subscriptions) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ref := refOf(request)
	recheck, err := r.pass(ctx, ref)
	if stored, known := r.memories.Load(ref); known {
		// Each try reads past the cache, and a cache that has stalled is a sign of a server in trouble.
		m := stored.(*memory)
		if overtaken(err) {
			m.overtakenWait = min(max(2*m.overtakenWait, overtakenRetry), maxOvertakenRetry)
			return reconcile.Result{RequeueAfter: m.overtakenWait}, nil
		}
		m.overtakenWait = 0
	}
	return result(ctx, recheck, err)
}

const (
	overtakenRetry    = 25 * time.Millisecond
	maxOvertakenRetry = 5 * time.Second
)

// result keeps lost races and shutdowns out of the log.
func result(ctx context.Context, recheck time.Duration, err error) (reconcile.Result, error) {
	switch {
	case err == nil:
		return reconcile.Result{RequeueAfter: recheck}, nil
	case overtaken(err) || ctx.Err() != nil:
		return reconcile.Result{RequeueAfter: overtakenRetry}, nil //nolint:nilerr // the pass is made again
	default:
		return reconcile.Result{}, err
	}
}

func (r *subscriptions) pass(ctx context.Context, ref appsapi.SubscriptionRef) (recheck time.Duration, err error) {
	began := time.Now()
	v, err := readView(ctx, r.cache, ref)
	if err != nil {
		return 0, err
	}
	if v.subscription == nil {
		r.memories.Delete(ref)
		r.ledger.publish(ref, nil)
		r.desk.publish(ref, nil)
		return 0, r.cleanUpAfter(ctx, v)
	}
	stored, known := r.memories.Load(ref)
	if !known {
		stored = &memory{tempo: newTempo()}
		r.memories.Store(ref, stored)
	}
	m := stored.(*memory)
	e := r.evaluate(ctx, v, m, release.Confirmation{})
	m.tempo.cost.Store(int64(time.Since(began)))
	m.tempo.divisible.Store(len(v.clusters) >= expressFrom && e.input.DecidesByCluster())
	defer func() {
		if !overtaken(err) { // or every override would be reported as due, for a moment
			r.ledger.publish(ref, newReport(e))
		}
	}()
	r.desk.publish(ref, e.plan.Division.Demand)

	if v.subscription.DeletionTimestamp != nil {
		if done, err := r.finishDeletion(ctx, v); done || err != nil {
			return 0, err
		}
	} else if err := r.setFinalizer(ctx, v.subscription, controllerutil.AddFinalizer); err != nil {
		return 0, err
	}

	var refused map[string]string
	var actErr error
	if slices.ContainsFunc(e.plan.Steps, writes) {
		m.tempo.placing.Store(slices.ContainsFunc(e.plan.Steps, func(step release.Step) bool { return step.Action == release.Move && !step.Placed() }))
		refused, actErr = r.act(ctx, e, m)
		if m.tempo.placing.Store(false); overtaken(actErr) {
			return 0, actErr
		}
		if v, err = readView(ctx, r.cache, ref); err != nil || v.subscription == nil {
			return 0, err
		}
		e = r.evaluate(ctx, v, m, release.Confirmation{})
	}
	if e.plan.Trigger.Token != "" {
		if begun, err := r.beginRollout(ctx, e, m); overtaken(err) {
			return 0, err
		} else if err != nil {
			e.plan.Block, actErr = release.Block{Reason: appsapi.ReasonDeliveryFailed, Message: err.Error()}, cmp.Or(actErr, err)
		} else {
			e = begun
		}
	}
	// A write with no clear answer may yet take effect, and then needs its Secrets.
	if err := r.writeStatus(ctx, e, refused); err != nil || actErr != nil && !refusedOutright(actErr) {
		return 0, errors.Join(err, actErr)
	}
	return e.recheckIn(m), errors.Join(actErr, r.sweep(ctx, e))
}

func writes(step release.Step) bool { return step.Action != release.Stay }

// act writes what the cache and then the API server both ask for. Since the reason for a write was
// seen before the second reading began, that reading holds everything written before the reason.
func (r *subscriptions) act(ctx context.Context, cached *evaluation, m *memory) (refused map[string]string, err error) {
	planned := map[string]*release.Step{}
	var namespaces []string
	var drops bool
	for i := range cached.plan.Steps {
		if step := &cached.plan.Steps[i]; writes(*step) {
			planned[step.Cluster.Namespace], namespaces, drops = step, append(namespaces, step.Cluster.Namespace), drops || step.Drops
		}
	}
	refuseAll := func(err error) (map[string]string, error) {
		refused := map[string]string{}
		for _, namespace := range namespaces {
			refused[namespace] = err.Error()
		}
		return refused, err
	}

	v, err := r.freshView(ctx, cached.view, namespaces, drops)
	if err != nil {
		return refuseAll(fmt.Errorf("the hub cannot confirm its inputs: %w", err))
	}
	if v.subscription.UID != cached.view.subscription.UID {
		return nil, errOvertaken
	}
	fresh := r.evaluate(ctx, v, m, release.Confirmation{})
	var steps []*release.Step
	for i := range fresh.plan.Steps {
		step := &fresh.plan.Steps[i]
		if earlier := planned[step.Cluster.Namespace]; earlier != nil && release.SameTrigger(earlier, step) {
			steps = append(steps, step)
		}
	}
	if len(steps) == 0 {
		return nil, errOvertaken
	}
	dismantled := checkNotDismantled(ctx, r.live, steps)
	steps = slices.DeleteFunc(steps, func(step *release.Step) bool { return dismantled[step.Cluster.Namespace] != nil })
	w := &writer{subscriptions: r, evaluation: fresh}
	if err := w.prepare(ctx, steps); err != nil {
		return refuseAll(err)
	}
	refused, err = w.write(ctx, steps)
	for namespace, refusal := range dismantled {
		refused[namespace], err = refusal.Error(), cmp.Or(err, refusal)
	}
	return refused, err
}

// setFinalizer patches, since writing the whole object back could respell the spec and so make every cluster due.
func (r *subscriptions) setFinalizer(ctx context.Context, sub *appsapi.Subscription, change func(client.Object, string) bool) error {
	changed := sub.DeepCopy()
	if !change(changed, appsapi.Finalizer) {
		return nil
	}
	if err := r.client.Patch(ctx, changed, client.MergeFromWithOptions(sub, client.MergeFromWithOptimisticLock{})); err != nil {
		return goneIsOvertaken(err)
	}
	awaitCache(ctx, r.cache, []client.Object{changed}, nil)
	return nil
}

func (r *subscriptions) writeStatus(ctx context.Context, e *evaluation, refused map[string]string) error {
	sub := e.view.subscription
	status := release.Summarize(e.input, e.plan, refused)
	if equality.Semantic.DeepEqual(status, sub.Status) {
		return nil
	}
	updated := sub.DeepCopy()
	updated.Status = status
	if err := writeObservation(ctx, r.client, r.events, updated, sub.Status.Observation, status.Observation); err != nil {
		return err
	}
	announceRollout(r.events, updated, sub.Status.Rollout)
	announcePlacement(r.events, updated, &sub.Status)
	return nil
}
