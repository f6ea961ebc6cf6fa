package store

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
)

const (
	holdManager = "atoll-hold"
	// No object has this version, and the server ignores it on creation. So an apply that carries it can only create.
	createOnly = "1"
)

// The hub writes status all the time, so a write that names a version may need several tries.
var conflictBackoff = wait.Backoff{Steps: 12, Duration: 5 * time.Millisecond, Factor: 1.6, Jitter: 1}

// find returns the hub's version of an object, or nil.
func find(ctx context.Context, hub client.Reader, like *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(like.GroupVersionKind())
	if err := hub.Get(ctx, client.ObjectKeyFromObject(like), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

// withCurrent calls write with the hub's version of an object, or nil, until the server finds that version current.
func withCurrent(ctx context.Context, hub client.Reader, like *unstructured.Unstructured, write func(live *unstructured.Unstructured) error) error {
	return retry.OnError(conflictBackoff, apierrors.IsConflict, func() error {
		live, err := find(ctx, hub, like)
		if err != nil {
			return err
		}
		return write(live)
	})
}

// serverApply returns the object as the server stored it.
func serverApply(ctx context.Context, hub client.Client, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	result := object.DeepCopy()
	return result, hub.Apply(ctx, client.ApplyConfigurationFromUnstructured(result), client.FieldOwner(change.ApplyManager), client.ForceOwnership)
}

// applyObject writes an own object from its file, and with it a hold.
func applyObject(ctx context.Context, hub client.Client, step *change.Step, hold change.Holds) error {
	takeOver := len(change.DroppedSinceKubectl(step.Live, step.Content)) > 0
	if !step.IsSubscription() && !takeOver {
		_, err := serverApply(ctx, hub, step.Content)
		return err
	}
	return withCurrent(ctx, hub, step.Content, func(live *unstructured.Unstructured) error {
		holds, version := change.Holds{}, createOnly
		if live != nil {
			if takeOver {
				if err := takeOverFromKubectl(ctx, hub, live); err != nil {
					return err
				}
			}
			// Every apply has the same field manager, so leaving out another's hold would lift it.
			maps.Copy(holds, change.HoldsOn(live))
			version = live.GetResourceVersion()
		}
		maps.Copy(holds, hold)
		object := change.WithRequestsOf(change.WithHolds(step.Content, holds), live)
		object.SetResourceVersion(version)
		_, err := serverApply(ctx, hub, object)
		return err
	})
}

// takeOverFromKubectl makes what 'kubectl apply' set count as applied by Atoll.
func takeOverFromKubectl(ctx context.Context, hub client.Client, live *unstructured.Unstructured) error {
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, sets.New(change.KubectlManager), change.ApplyManager)
	if patch == nil {
		return err
	}
	return hub.Patch(ctx, live, client.RawPatch(types.JSONPatchType, patch))
}

// editObject replaces an own object that nobody else has changed, and returns it as it was and as it is.
func editObject(ctx context.Context, hub client.Client, step *change.Step) (before, after *unstructured.Unstructured, err error) {
	err = withCurrent(ctx, hub, step.Content, func(live *unstructured.Unstructured) error {
		if live == nil || live.GetUID() != step.Live.GetUID() || !change.Same(live, step.Live) {
			return change.ErrConflict
		}
		before, after = live, change.WithHolds(change.Editable(step.Content), change.HoldsOn(live))
		after.SetResourceVersion(live.GetResourceVersion())
		return hub.Update(ctx, after, client.FieldOwner(change.EditManager), client.FieldValidation("Strict"))
	})
	return before, after, err
}

func keepApplied(ctx context.Context, hub client.Client, before *unstructured.Unstructured) error {
	return withCurrent(ctx, hub, before, func(live *unstructured.Unstructured) error {
		if live == nil {
			return nil // the edit removed the last finalizer
		}
		entries, err := change.KeepApplied(before.GetManagedFields(), live.GetManagedFields())
		if entries == nil {
			return err
		}
		return patchMetadata(ctx, hub, live, map[string]any{"resourceVersion": live.GetResourceVersion(), "managedFields": entries})
	})
}

func subscription(ref appsapi.SubscriptionRef) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(appsapi.GroupVersion.WithKind(appsapi.KindSubscription))
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	return object
}

func placeHold(ctx context.Context, hub client.Client, ref appsapi.SubscriptionRef, hold change.Holds) error {
	return client.IgnoreNotFound(patchMetadata(ctx, hub, subscription(ref), map[string]any{"annotations": hold}))
}

// liftHolds removes those of the holds that no later run has renewed.
func liftHolds(ctx context.Context, hub client.Client, ref appsapi.SubscriptionRef, holds change.Holds) error {
	return withCurrent(ctx, hub, subscription(ref), func(live *unstructured.Unstructured) error {
		if live == nil {
			return nil
		}
		lifted := map[string]any{}
		for key, value := range change.HoldsOn(live) {
			if holds[key] == value {
				lifted[key] = nil
			}
		}
		if len(lifted) == 0 {
			return nil
		}
		return client.IgnoreNotFound(patchMetadata(ctx, hub, live, map[string]any{"resourceVersion": live.GetResourceVersion(), "annotations": lifted}))
	})
}

func patchMetadata(ctx context.Context, hub client.Client, object client.Object, metadata map[string]any) error {
	patch, err := json.Marshal(map[string]any{"metadata": metadata})
	if err != nil {
		return err
	}
	return hub.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(holdManager))
}
