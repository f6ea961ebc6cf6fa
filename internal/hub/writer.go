package hub

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/release"
)

const (
	parallelWrites = 16
	// checkEvery is how many clusters a fan-out reaches between two looks at whether it is still wanted.
	checkEvery = 100
)

// writer carries out the steps of one plan.
type writer struct {
	*subscriptions
	*evaluation
}

// prepare gives a Revision to the clusters that move to what users have written now.
func (w *writer) prepare(ctx context.Context, steps []*release.Step) error {
	var revision *appsapi.Revision
	for _, step := range steps {
		if step.Action != release.Move || step.Target.Revision != 0 {
			continue
		}
		if revision == nil {
			var err error
			if revision, err = w.cut(ctx, w.evaluation); err != nil {
				return err
			}
		}
		step.Target.Revision = revision.Spec.Number
	}
	return nil
}

func (r *subscriptions) createSecrets(ctx context.Context, secrets []*corev1.Secret) error {
	for _, secret := range secrets {
		// A name stands for its content, so a Secret that exists is the right one.
		if err := client.IgnoreAlreadyExists(r.client.Create(ctx, secret)); err != nil {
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
	superseded := false
	for i, step := range steps {
		if superseded = i%checkEvery == checkEvery-1 && w.superseded(ctx); superseded {
			break
		}
		d, secrets, stepErr := w.input.Describe(step) // the renderer is for one goroutine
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
	if superseded && err == nil {
		err = errOvertaken
	}
	announceSteps(w.events, w.view.subscription, done)
	awaitCache(ctx, w.cache, written, deleted)
	return refused, err
}

// superseded tells whether the Subscription has been suspended, rolled back or changed in any other way since the plan was made.
func (w *writer) superseded(ctx context.Context) bool {
	planned, cached := w.view.subscription, &appsapi.Subscription{}
	if err := w.cache.Get(ctx, client.ObjectKeyFromObject(planned), cached, client.UnsafeDisableDeepCopy); err != nil {
		return true
	}
	order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, planned.ResourceVersion)
	return err == nil && order > 0
}

// refusedOutright tells whether a write that failed has certainly not taken effect.
func refusedOutright(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err)
}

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
		// One empty entry ends the server's tracking of who wrote which field, a tenth of the cost of each later write.
		d.ManagedFields, d.Status = []metav1.ManagedFieldsEntry{{}}, appsapi.DescriptionStatus{}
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
