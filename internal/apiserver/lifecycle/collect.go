package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

type ownerState int

const (
	// ownerStays is also the state of an owner that cannot be looked up: in doubt, nothing is deleted.
	ownerStays ownerState = iota
	ownerWaits
	ownerGone
)

// verdict is what becomes of a dependent. With no policy it stays, and keeps only these owners.
type verdict struct {
	owners []metav1.OwnerReference
	policy metav1.DeletionPropagation
}

// judge takes the state of each of the object's owners, and its own dependents.
func judge(o *object, states []ownerState, dependents []*object) verdict {
	var staying []metav1.OwnerReference
	for i, state := range states {
		if state == ownerStays {
			staying = append(staying, o.owners[i])
		}
	}
	switch {
	case len(staying) > 0 || len(states) == 0:
		return verdict{owners: staying}
	case slices.Contains(o.finalizers, metav1.FinalizerOrphanDependents):
		return verdict{policy: metav1.DeletePropagationOrphan}
	case slices.ContainsFunc(dependents, (*object).waiting):
		// The owners may form a circle, in which each would wait for the next for ever.
	case slices.Contains(states, ownerWaits) && len(dependents) > 0, slices.Contains(o.finalizers, metav1.FinalizerDeleteDependents):
		return verdict{policy: metav1.DeletePropagationForeground}
	}
	return verdict{policy: metav1.DeletePropagationBackground}
}

func (c *controller) collect(ctx context.Context, uid types.UID) error {
	o := c.graph.get(uid)
	var err error
	switch {
	case o == nil:
	case o.orphaning():
		err = c.orphanDependents(ctx, o)
	case o.waiting():
		err = c.awaitDependents(ctx, o)
	case !o.deleting:
		err = c.followOwners(ctx, o)
	}
	if err != nil {
		return fmt.Errorf("collect %s %s/%s: %w", o.kind, o.namespace, o.name, err)
	}
	return nil
}

func (c *controller) followOwners(ctx context.Context, o *object) error {
	states := make([]ownerState, len(o.owners))
	for i, ref := range o.owners {
		var err error
		if states[i], err = c.stateOf(ctx, o, ref); err != nil {
			return fmt.Errorf("look up its owner, %s %s: %w", ref.Kind, ref.Name, err)
		}
	}
	switch v := judge(o, states, c.graph.dependents(o.uid)); {
	case v.policy != "":
		// The version guards against an owner that was added, or that let go of it, since it was read.
		return c.delete(ctx, o, v.policy, &o.version)
	case len(v.owners) < len(o.owners):
		return c.setMetadata(ctx, o, "ownerReferences", v.owners)
	}
	return nil
}

// stateOf believes the graph only when it says that the owner stays.
func (c *controller) stateOf(ctx context.Context, dependent *object, ref metav1.OwnerReference) (ownerState, error) {
	if owner := c.graph.get(ref.UID); owner != nil && !owner.waiting() && owner.mayOwn(dependent) {
		return ownerStays, nil
	}
	k, retired, err := c.catalog.find(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
	switch {
	case retired:
		return ownerGone, nil
	case k == nil || k.namespaced && dependent.namespace == "":
		return ownerStays, err
	}
	namespace := ""
	if k.namespaced {
		namespace = dependent.namespace
	}
	live, err := c.client.Resource(k.resource).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case isAbsent(err, ref.Name) || err == nil && live.UID != ref.UID:
		return ownerGone, nil
	case err == nil && objectOf(k, live).waiting():
		return ownerWaits, nil
	}
	return ownerStays, err
}

// isAbsent tells a missing object from a kind that this server does not serve yet.
func isAbsent(err error, name string) bool {
	var status apierrors.APIStatus
	if !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) || !errors.As(err, &status) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name == name
}

func (c *controller) orphanDependents(ctx context.Context, owner *object) error {
	dependents, err := c.liveDependents(ctx, owner)
	if err != nil {
		return err
	}
	err = inParallel(dependents, func(o *object) error {
		others := slices.DeleteFunc(slices.Clone(o.owners), func(ref metav1.OwnerReference) bool { return ref.UID == owner.uid })
		return c.setMetadata(ctx, o, "ownerReferences", others)
	})
	if err != nil {
		return err
	}
	return c.dropFinalizer(ctx, owner, metav1.FinalizerOrphanDependents)
}

func (c *controller) awaitDependents(ctx context.Context, owner *object) error {
	blocks := func(o *object) bool { return o.blocks(owner) }
	if slices.ContainsFunc(c.graph.dependents(owner.uid), blocks) {
		return nil // the graph wakes the owner as they go
	}
	dependents, err := c.liveDependents(ctx, owner)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(dependents, blocks) {
		c.objectQueue.AddAfter(owner.uid, time.Second) // the graph is behind, and a new list may skip them
		return nil
	}
	return c.dropFinalizer(ctx, owner, metav1.FinalizerDeleteDependents)
}

// liveDependents asks the server, since a dependent that the graph has yet to see would be deleted in place of being orphaned.
func (c *controller) liveDependents(ctx context.Context, owner *object) ([]*object, error) {
	kinds, err := c.catalog.refresh(ctx)
	if err != nil {
		return nil, err
	}
	kinds = slices.DeleteFunc(kinds, func(k kind) bool { return !k.watched() })
	return c.list(ctx, kinds, owner.namespace, func(o *object) bool { return o.ownedBy(owner) })
}

func (c *controller) dropFinalizer(ctx context.Context, o *object, finalizer string) error {
	return c.setMetadata(ctx, o, "finalizers", slices.DeleteFunc(slices.Clone(o.finalizers), func(f string) bool { return f == finalizer }))
}
