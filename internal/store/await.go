package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
)

const (
	deletionPoll = 200 * time.Millisecond
	// Most removals are over sooner, and need no commentary.
	quietTime = time.Second
)

// AwaitDeletion waits until the steps' Subscriptions are gone, and tells progress what each waits for. A zero timeout is none.
func AwaitDeletion(ctx context.Context, hub client.Reader, steps []*change.Step, timeout time.Duration, progress func(string)) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	start := time.Now()
	for _, step := range steps {
		awaited, told := "it is not known for what it waits", ""
		err := wait.PollUntilContextCancel(ctx, deletionPoll, true, func(ctx context.Context) (bool, error) {
			sub := &appsapi.Subscription{}
			if err := hub.Get(ctx, client.ObjectKeyFromObject(step.Live), sub); err != nil {
				return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
			}
			if sub.UID != step.Live.GetUID() {
				return true, nil
			}
			if awaited = awaitedBy(sub); awaited != told && time.Since(start) > quietTime {
				told = awaited
				progress(fmt.Sprintf("%s: %s", step.Ref, awaited))
			}
			return false, nil
		})
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("%s is not gone after %s, and its removal goes on: %s", step.Ref, timeout, awaited)
		} else if err != nil {
			return fmt.Errorf("wait for the removal of %s, which goes on: %w", step.Ref, err)
		}
		for _, note := range kept(ctx, hub, step.Live) {
			progress(fmt.Sprintf("%s: %s", step.Ref, note))
		}
	}
	return nil
}

// kept says what members kept. With the Descriptions gone, only the hub's Events still tell, if they can be read.
func kept(ctx context.Context, hub client.Reader, sub client.Object) []string {
	events, _ := List[*corev1.Event](ctx, hub, &corev1.EventList{}, client.InNamespace(sub.GetNamespace()),
		client.MatchingFields{"involvedObject.uid": string(sub.GetUID()), "reason": appsapi.ReasonKept})
	var notes []string
	for _, event := range events {
		notes = append(notes, event.Message)
	}
	return slices.Compact(slices.Sorted(slices.Values(notes)))
}

func awaitedBy(sub *appsapi.Subscription) string {
	ready := meta.FindStatusCondition(sub.Status.Conditions, appsapi.ConditionReady)
	if ready == nil || sub.Status.ObservedGeneration < sub.Generation {
		return "the hub has not seen the deletion yet; is 'atoll hub' running?"
	}
	return ready.Message
}
