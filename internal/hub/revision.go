package hub

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/release"
)

// cut returns the Revision that holds what users have written now: the newest, or else a new one.
func (r *subscriptions) cut(ctx context.Context, e *evaluation) (*appsapi.Revision, error) {
	revision, secrets, err := e.input.Cut(func(stored *appsapi.Revision) bool { return r.hasSecrets(ctx, stored) })
	if err != nil {
		return nil, err
	}
	if e.input.Revisions[revision.Spec.Number] != nil {
		return revision, r.createSecrets(ctx, secrets)
	}
	if err = r.createSecrets(ctx, secrets); err == nil {
		err = r.client.Create(ctx, revision)
	}
	if err != nil {
		return nil, fmt.Errorf("the hub cannot store Revision %s: %w", revision.Name, err)
	}
	awaitCache(ctx, r.cache, []client.Object{revision}, nil)
	return revision, nil
}

func (r *subscriptions) hasSecrets(ctx context.Context, revision *appsapi.Revision) bool {
	return !slices.ContainsFunc(revision.Spec.Payload.Secrets, func(name string) bool {
		return r.cache.Get(ctx, client.ObjectKey{Namespace: revision.Namespace, Name: name}, secretMetadata()) != nil
	})
}

// beginRollout confirms a trigger past the cache, as act does a write, and returns an evaluation that takes account of it.
func (r *subscriptions) beginRollout(ctx context.Context, cached *evaluation, m *memory) (*evaluation, error) {
	v, err := r.freshView(ctx, cached.view, []string{metav1.NamespaceAll}, false)
	if err != nil {
		return nil, fmt.Errorf("the hub cannot confirm its inputs: %w", err)
	}
	fresh := r.evaluate(ctx, v, m, release.Confirmation{})
	trigger := fresh.plan.Trigger
	if trigger != cached.plan.Trigger || v.subscription.UID != cached.view.subscription.UID {
		return nil, errOvertaken
	}
	// Later passes read the cache, and would skip a stage whose Localizations it lacks.
	if !awaitCache(ctx, r.cache, without(v.localizations, cached.view.localizations, client.Object.GetResourceVersion), without(cached.view.localizations, v.localizations, uidOf)) {
		return nil, errOvertaken
	}
	if !trigger.Cuts {
		return r.evaluate(ctx, v, m, release.Confirmation{Token: trigger.Token, Revision: v.subscription.Status.Rollout.Revision}), nil
	}
	revision, err := r.cut(ctx, fresh)
	if err != nil {
		return nil, err
	}
	v.revisions = append(v.revisions, revision)
	return r.evaluate(ctx, v, m, release.Confirmation{Token: trigger.Token, Revision: revision.Spec.Number}), nil
}

// without returns the Localizations whose keys none of the others has.
func without(all, others []*appsapi.Localization, key func(client.Object) string) (rest []client.Object) {
	known := make(map[string]bool, len(others))
	for _, other := range others {
		known[key(other)] = true
	}
	for _, localization := range all {
		if !known[key(localization)] {
			rest = append(rest, localization)
		}
	}
	return rest
}

func uidOf(object client.Object) string { return string(object.GetUID()) }
