package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

const parallelWrites = 16

// writer carries out the steps of one plan.
type writer struct {
	*subscriptions
	*evaluation
	// revision is the one that clusters move to.
	revision int64
	// packed lets clusters with the same objects share one compression.
	packed map[string]payload.Packed
}

// prepare cuts a Revision if a cluster moves and the newest one holds something else.
func (w *writer) prepare(ctx context.Context, steps []*release.Step) error {
	if !slices.ContainsFunc(steps, func(step *release.Step) bool { return step.Action == release.Move }) {
		return nil
	}
	frozen, err := content.EncodeRevision(w.input.Freeze())
	if err != nil {
		return err
	}
	w.revision = w.input.NewestRevision()
	if newest := w.input.Revisions[w.revision]; newest != nil && newest.Spec.Payload.Digest == fleet.Digest(frozen) {
		return nil
	}
	w.revision++
	packed, err := payload.Pack(frozen, w.input.HasSecrets())
	if err != nil {
		return err
	}
	ref := w.view.ref
	revision := &appsapi.Revision{
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: fleet.RevisionName(ref.Name, w.revision), Labels: labelled(ref)},
		Spec:       appsapi.RevisionSpec{Subscription: ref.Name, Number: w.revision, Objects: w.input.Objects()},
	}
	var secrets []*corev1.Secret
	revision.Spec.Payload, secrets = packed.For(ownerOf(appsapi.KindRevision, revision))
	if err = w.createSecrets(ctx, secrets); err == nil {
		err = w.client.Create(ctx, revision)
	}
	if err != nil {
		return fmt.Errorf("the hub cannot store Revision %s: %w", revision.Name, err)
	}
	awaitCache(ctx, w.cache, []client.Object{revision}, nil)
	return nil
}

func ownerOf(kind string, object client.Object) payload.Owner {
	return payload.Owner{
		Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(),
		Labels: map[string]string{appsapi.LabelSubscription: object.GetLabels()[appsapi.LabelSubscription]},
	}
}

func (w *writer) createSecrets(ctx context.Context, secrets []*corev1.Secret) error {
	for _, secret := range secrets {
		// A name stands for its content, so a Secret that exists is the right one.
		if err := client.IgnoreAlreadyExists(w.client.Create(ctx, secret)); err != nil {
			return err
		}
	}
	return nil
}

// write carries out the steps, several at a time. One cluster's failure holds back no other.
func (w *writer) write(ctx context.Context, steps []*release.Step) (refused map[string]string, err error) {
	var (
		mu               sync.Mutex
		done             []*release.Step
		written, deleted []client.Object
		group            errgroup.Group
	)
	refused = map[string]string{}
	group.SetLimit(parallelWrites)
	for _, step := range steps {
		d, secrets, stepErr := w.describe(step) // the renderer is for one goroutine
		group.Go(func() error {
			if stepErr == nil {
				stepErr = w.store(ctx, step, d, secrets)
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case stepErr == nil && step.Action == release.Forget:
				done, deleted = append(done, step), append(deleted, d)
			case stepErr == nil:
				done, written = append(done, step), append(written, d)
			case !overtaken(stepErr):
				stepErr = fmt.Errorf("the hub cannot write Description %s/%s: %w", d.Namespace, d.Name, stepErr)
				refused[d.Namespace] = stepErr.Error()
				if err == nil || overtaken(err) || refusedOutright(err) { // the least certain failure is the one returned
					err = stepErr
				}
			case err == nil:
				err = errOvertaken
			}
			return nil
		})
	}
	_ = group.Wait() // errors are gathered above
	announceSteps(w.events, w.view.subscription, w.revision, done)
	awaitCache(ctx, w.cache, written, deleted)
	return refused, err
}

// refusedOutright tells whether a write that failed has certainly not taken effect.
func refusedOutright(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err)
}

// describe returns the Description as the step leaves it, and the Secrets that it needs.
func (w *writer) describe(step *release.Step) (*appsapi.Description, []*corev1.Secret, error) {
	d := step.Description.DeepCopy()
	if d == nil {
		d = &appsapi.Description{ObjectMeta: metav1.ObjectMeta{Namespace: step.Cluster.Namespace, Name: fleet.DescriptionName(w.view.ref)}}
	}
	metav1.SetMetaDataLabel(&d.ObjectMeta, appsapi.LabelSubscription, fleet.SubscriptionLabel(w.view.ref))
	d.Spec.DeliveryPolicy, d.Spec.Retain = step.Policy, step.Retain
	if step.Action != release.Move {
		d.Spec.Remove = d.Spec.Remove || step.Action == release.Remove
		return d, nil, nil
	}
	objects, err := w.packObjects(w.input.Renderer.Render(step.Cluster))
	if err != nil {
		return d, nil, err
	}
	encoded, err := content.EncodeSources(w.input.Sources(step.Cluster))
	if err != nil {
		return d, nil, err
	}
	sources, err := payload.Pack(encoded, false)
	if err != nil {
		return d, nil, err
	}
	d.Spec.Subscription, d.Spec.Revision, d.Spec.Inputs, d.Spec.Remove = w.view.ref, w.revision, step.Inputs, false
	var forObjects, forSources []*corev1.Secret
	d.Spec.Payload, forObjects = objects.For(ownerOf(appsapi.KindDescription, d))
	d.Spec.Sources, forSources = sources.For(ownerOf(appsapi.KindDescription, d))
	return d, append(forObjects, forSources...), nil
}

func (w *writer) packObjects(rendered render.Result) (payload.Packed, error) {
	if len(rendered.Failures) > 0 { // the plan rules this out, but no objects must never pass for an empty application
		return payload.Packed{}, errors.New(rendered.Failures[0].Message)
	}
	objects := make([][]byte, len(rendered.Objects))
	for i, object := range rendered.Objects {
		objects[i] = object.JSON()
	}
	encoded := content.EncodeObjects(objects)
	if packed, known := w.packed[fleet.Digest(encoded)]; known {
		return packed, nil
	}
	packed, err := payload.Pack(encoded, w.input.HasSecrets())
	if err != nil {
		return packed, err
	}
	if w.packed == nil || len(w.packed) >= maxSharedPayloads {
		w.packed = map[string]payload.Packed{}
	}
	w.packed[packed.Digest] = packed
	return packed, nil
}

// maxSharedPayloads bounds memory in a fleet where no two clusters are alike.
const maxSharedPayloads = 64

func (w *writer) store(ctx context.Context, step *release.Step, d *appsapi.Description, secrets []*corev1.Secret) error {
	if err := w.createSecrets(ctx, secrets); err != nil {
		return err
	}
	switch {
	case step.Action == release.Forget:
		return deleteExactly(ctx, w.client, d)
	case step.Description == nil:
		return w.client.Create(ctx, d)
	default:
		return goneIsOvertaken(w.client.Update(ctx, d))
	}
}

// deleteExactly deletes an object only if it is still as it was read.
func deleteExactly(ctx context.Context, c client.Writer, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	uid, version := object.GetUID(), object.GetResourceVersion()
	return client.IgnoreNotFound(c.Delete(ctx, object.DeepCopyObject().(client.Object), client.Preconditions{UID: &uid, ResourceVersion: &version}))
}
