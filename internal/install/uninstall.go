package install

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/store"
)

const parallelism = 16

// Progress hears of a removal as it happens, from one goroutine at a time.
type Progress struct {
	Deleted func(change.Outcome)
	Left    func(cluster string, warnings []string)
}

// Run carries the removal out, and can be repeated after an interruption. The timeout bounds the wait for each kind.
//
// Members lose nothing. The component's rights go first. A hub that still runs elsewhere lets a Subscription
// go without removing its objects when it goes with its CRD, and once none is left, nothing is delivered or removed.
func (r *Removal) Run(ctx context.Context, cluster client.Client, timeout time.Duration, progress Progress) error {
	removeAll := func(objects []*unstructured.Unstructured) error {
		for _, object := range objects {
			if err := remove(ctx, cluster, object); err != nil {
				return err
			}
			progress.Deleted(deleted(object))
		}
		return nil
	}
	if err := removeAll(r.program); err != nil {
		return err
	}
	if r.Data != nil {
		if err := r.Data.remove(ctx, cluster, timeout, progress); err != nil {
			return err
		}
	}
	// Namespaces are not awaited: any broken API service of the cluster holds them for ever.
	return removeAll(r.last)
}

func (d *Data) remove(ctx context.Context, hub client.Client, timeout time.Duration, progress Progress) error {
	rest := d.definitions
	if len(rest) > 0 && kindOf(rest[0]).Kind == appsapi.KindSubscription {
		if err := removeDefinitions(ctx, hub, rest[:1], timeout, progress); err != nil {
			return err
		}
		rest = rest[1:]
	}
	if err := d.dismissMembers(ctx, hub, progress); err != nil {
		return err
	}
	if err := removeDefinitions(ctx, hub, rest, timeout, progress); err != nil {
		return err
	}
	secrets, err := payloadSecrets(ctx, hub)
	if err != nil {
		return err
	}
	return inParallel(secrets, func(secret *metav1.PartialObjectMetadata) error {
		if err := hub.Delete(ctx, secret); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete Secret %s/%s: %w", secret.Namespace, secret.Name, err)
		}
		return nil
	})
}

// dismissMembers ends the credentials on both sides, which deleting the ManagedClusters alone would leave valid.
func (d *Data) dismissMembers(ctx context.Context, hub client.Client, progress Progress) error {
	if len(d.Members) == 0 {
		return nil
	}
	exit, err := membership.OpenExit(ctx, hub)
	if err != nil {
		return err
	}
	var telling sync.Mutex
	return inParallel(d.Members, func(member client.ObjectKey) error {
		left, err := exit.Leave(ctx, membership.LeaveRequest{Name: member.Name, Namespace: member.Namespace})
		if errors.Is(err, membership.ErrNotMember) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("remove cluster %s: %w", member.Name, err)
		}
		telling.Lock()
		defer telling.Unlock()
		progress.Left(member.Name, left.Warnings)
		return nil
	})
}

func removeDefinitions(ctx context.Context, hub client.Client, definitions []*unstructured.Unstructured, timeout time.Duration, progress Progress) error {
	for _, definition := range definitions {
		if err := remove(ctx, hub, definition); err != nil {
			return err
		}
	}
	for _, definition := range definitions {
		err := await(ctx, timeout, func() (string, error) {
			if live, err := get(ctx, hub, definition); live == nil {
				return "", err
			}
			return release(ctx, hub, kindOf(definition))
		})
		if err != nil {
			return fmt.Errorf("delete %s: %w", change.RefOf(definition), err)
		}
		progress.Deleted(deleted(definition))
	}
	return nil
}

// release removes Atoll's finalizers, which no hub is left to remove, and says what the kind still waits for.
func release(ctx context.Context, hub client.Client, kind schema.GroupVersionKind) (awaited string, err error) {
	awaited = "the API server has not finished deleting its objects"
	objects, err := store.ListMetadata(ctx, hub, kind)
	if isGone(err) {
		return awaited, nil
	}
	if err != nil {
		return "", err
	}
	for _, object := range objects {
		if others := othersFinalizers(object.Finalizers); len(others) > 0 {
			awaited = fmt.Sprintf("%s %s waits for the finalizer %s, which is not Atoll's; let its controller finish, or remove it with 'kubectl edit'",
				kind.Kind, path.Join(object.Namespace, object.Name), others[0])
			break
		}
	}
	return awaited, inParallel(objects, func(object *metav1.PartialObjectMetadata) error {
		released := object.DeepCopy()
		// Before its deletion has begun, a hub could put the finalizer back.
		if released.Finalizers = othersFinalizers(object.Finalizers); len(released.Finalizers) == len(object.Finalizers) || object.DeletionTimestamp == nil {
			return nil
		}
		err := hub.Patch(ctx, released, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}))
		if err == nil || isGone(err) || apierrors.IsConflict(err) { // the next round sees the new version
			return nil
		}
		return fmt.Errorf("remove the finalizer of %s %s: %w", kind.Kind, path.Join(object.Namespace, object.Name), err)
	})
}

func isGone(err error) bool {
	return apierrors.IsNotFound(err) || errors.Is(err, store.ErrNotInstalled)
}

func othersFinalizers(finalizers []string) []string {
	return slices.DeleteFunc(slices.Clone(finalizers), func(finalizer string) bool {
		domain, _, _ := strings.Cut(finalizer, "/")
		return kindname.IsAtollGroup(domain)
	})
}

func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
