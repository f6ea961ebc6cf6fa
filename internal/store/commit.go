package store

import (
	"context"
	"fmt"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
)

// Commit writes the change: first the charts' archives, the holds and the Subscriptions, then the rest, and last it lifts the holds.
// It returns the steps that are done, in the input's order, even when it fails.
func (c *Change) Commit(ctx context.Context) ([]*change.Step, error) {
	done := make([]bool, len(c.Steps))
	unheld := map[appsapi.SubscriptionRef]bool{}
	for _, ref := range c.Held {
		unheld[ref] = true
	}
	var archives, subscriptions, others []func() error
	for i, step := range c.Steps {
		if step.Archive != nil { // even if nothing changes, since the hub may have lost it
			archives = append(archives, func() error { return storeArchiveOf(ctx, c.hub, step) })
		}
		if !step.Changes() {
			done[i] = true
			continue
		}
		var hold change.Holds
		run := func() error {
			err := write(ctx, c.hub, step, step.ModeOf(c.Mode), hold)
			done[i] = err == nil
			return err
		}
		if !step.IsSubscription() {
			others = append(others, run)
			continue
		}
		subscriptions = append(subscriptions, run)
		if ref := step.Subscription(); unheld[ref] && step.ModeOf(c.Mode) == change.Apply {
			hold = c.Hold
			delete(unheld, ref)
		}
	}
	var holds, lifts []func() error
	for ref := range unheld {
		holds = append(holds, func() error { return about(ref, placeHold(ctx, c.hub, ref, c.Hold)) })
	}
	for ref, lifted := range c.Lift {
		lifts = append(lifts, func() error { return about(ref, liftHolds(ctx, c.hub, ref, lifted)) })
	}

	err := createNamespaces(ctx, c.hub, c.Namespaces)
	for _, phase := range [][]func() error{archives, holds, subscriptions, others, lifts} {
		if err == nil {
			err = forEach(phase, func(_ int, run func() error) error { return run() })
		}
	}
	var steps []*change.Step
	for i, step := range c.Steps {
		if done[i] {
			steps = append(steps, step)
		}
	}
	return steps, err
}

func storeArchiveOf(ctx context.Context, hub client.Client, step *change.Step) error {
	if _, err := StoreArchive(ctx, hub, step.Archive.Archive); err != nil {
		return fmt.Errorf("%s: store its archive: %w", step.Item, err)
	}
	return nil
}

func about(ref appsapi.SubscriptionRef, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", change.SubscriptionObject(ref), err)
	}
	return nil
}

func write(ctx context.Context, hub client.Client, step *change.Step, mode change.Mode, hold change.Holds) (err error) {
	switch {
	case !step.Own && mode == change.Delete:
		err = deleteTemplate(ctx, hub, step)
	case !step.Own:
		err = storeTemplate(ctx, hub, step, mode)
	case mode == change.Delete:
		err = client.IgnoreNotFound(hub.Delete(ctx, step.Live.DeepCopy(), client.Preconditions{UID: ptr.To(step.Live.GetUID())}))
	case mode == change.Edit:
		before, _, failed := editObject(ctx, hub, step)
		if err = failed; err == nil {
			err = keepApplied(ctx, hub, before)
		}
	default:
		err = applyObject(ctx, hub, step, hold)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", step.Item, err)
	}
	return nil
}

func createNamespaces(ctx context.Context, hub client.Client, names []string) error {
	return forEach(names, func(_ int, name string) error {
		if err := client.IgnoreAlreadyExists(hub.Create(ctx, change.HubNamespace(name))); err != nil {
			return fmt.Errorf("create namespace %s on the hub: %w", name, err)
		}
		return nil
	})
}
