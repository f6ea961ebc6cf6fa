package store

import (
	"context"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/payload"
)

// annotationReused changes on a payload Secret that is about to be used again. The hub sweeps only unchanged ones.
const annotationReused = "apps.clusternet.io/reused"

// storeTemplate writes a template's Manifests, each after its payload and before its former payload goes.
func storeTemplate(ctx context.Context, hub client.Client, step *change.Step, mode change.Mode) error {
	for i, name := range step.ManifestNames() {
		wanted, secrets, err := content.WrapTemplate(step.Template, name)
		if err != nil {
			return err
		}
		change.MarkGiven(wanted, step.Parent)
		for _, secret := range secrets {
			if err := storePayload(ctx, hub, secret); err != nil {
				return err
			}
		}
		live := &appsapi.Manifest{}
		if len(step.Holders) > 0 {
			live = step.Holders[i].DeepCopy()
		}
		replaced, err := storeManifest(ctx, hub, live, wanted, mode)
		if err != nil {
			return err
		}
		if err := deletePayload(ctx, hub, replaced, wanted.Payload); err != nil {
			return err
		}
	}
	return nil
}

// storeManifest returns the payload that it replaced. Live is empty if there was no Manifest when the hub was read.
func storeManifest(ctx context.Context, hub client.Client, live, wanted *appsapi.Manifest, mode change.Mode) (replaced *appsapi.Payload, err error) {
	generation, uid, first := live.Generation, live.UID, true
	stale := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && live.UID != ""
	}
	err = retry.OnError(conflictBackoff, stale, func() error {
		if !first {
			live = &appsapi.Manifest{}
			if err := hub.Get(ctx, client.ObjectKeyFromObject(wanted), live); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
		first, replaced = false, live.Payload
		if mode == change.Edit && (live.UID != uid || live.Generation != generation) {
			return change.ErrConflict
		}
		if live.UID == "" {
			return hub.Create(ctx, wanted.DeepCopy(), client.FieldOwner(change.ApplyManager))
		}
		live.Template, live.Payload = wanted.Template, wanted.Payload.DeepCopy()
		change.MarkGiven(live, change.ParentOf(wanted))
		return hub.Update(ctx, live, client.FieldOwner(change.ApplyManager))
	})
	return replaced, err
}

func storePayload(ctx context.Context, hub client.Client, secret *corev1.Secret) error {
	if err := hub.Create(ctx, secret.DeepCopy()); !apierrors.IsAlreadyExists(err) {
		return err
	}
	live := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: secret.Namespace, Name: secret.Name}}
	err := patchMetadata(ctx, hub, live, map[string]any{"annotations": map[string]string{annotationReused: time.Now().UTC().Format(time.RFC3339Nano)}})
	if client.IgnoreNotFound(err) != nil || err == nil && reflect.DeepEqual(live.Data, secret.Data) {
		return err
	}
	// It was swept just now, or is damaged and cannot be changed.
	if err == nil {
		if err := hub.Delete(ctx, live, client.Preconditions{UID: &live.UID}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return client.IgnoreAlreadyExists(hub.Create(ctx, secret.DeepCopy()))
}

func deleteTemplate(ctx context.Context, hub client.Client, step *change.Step) error {
	for _, manifest := range step.Holders {
		if err := hub.Delete(ctx, manifest, client.Preconditions{UID: &manifest.UID}); client.IgnoreNotFound(err) != nil {
			return err
		}
		if err := deletePayload(ctx, hub, manifest.Payload, nil); err != nil {
			return err
		}
	}
	return nil
}

// deletePayload deletes the Secrets of one payload that another does not use.
func deletePayload(ctx context.Context, hub client.Client, old, kept *appsapi.Payload) error {
	if old == nil {
		return nil
	}
	for _, name := range old.Secrets {
		if kept != nil && slices.Contains(kept.Secrets, name) {
			continue
		}
		secret, err := SecretReader(ctx, hub, appsapi.TemplateNamespace)(name)
		// A Manifest that somebody wrote by hand may name any Secret.
		if err == nil && secret.Type == payload.SecretType {
			err = hub.Delete(ctx, secret, client.Preconditions{UID: &secret.UID})
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
