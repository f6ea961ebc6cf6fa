package lifecycle

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// inParallel tries every item, and returns the first error.
func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

// list reads from the server, in one namespace or, given none, everywhere. With an error it still returns what it found.
func (c *controller) list(ctx context.Context, kinds []kind, namespace string, keep func(*object) bool) (found []*object, err error) {
	var mu sync.Mutex
	err = inParallel(kinds, func(k kind) error {
		if namespace != "" && !k.namespaced {
			return nil
		}
		for options := (metav1.ListOptions{Limit: 500}); ; {
			page, err := c.client.Resource(k.resource).Namespace(namespace).List(ctx, options)
			if err != nil {
				return fmt.Errorf("list %s: %w", k, err)
			}
			mu.Lock()
			for i := range page.Items {
				if o := objectOf(&k, &page.Items[i]); keep(o) {
					found = append(found, o)
				}
			}
			mu.Unlock()
			if options.Continue = page.Continue; page.Continue == "" {
				return nil
			}
		}
	})
	return found, err
}

// delete never touches another object of the same name and, given a version, only that version.
func (c *controller) delete(ctx context.Context, o *object, policy metav1.DeletionPropagation, version *string) error {
	return ignoreNotFound(c.client.Resource(o.kind.resource).Namespace(o.namespace).Delete(ctx, o.name, metav1.DeleteOptions{
		PropagationPolicy: &policy, Preconditions: &metav1.Preconditions{UID: &o.uid, ResourceVersion: version},
	}))
}

// setMetadata fails with a conflict if the object has changed since it was read.
func (c *controller) setMetadata(ctx context.Context, o *object, field string, value any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": o.version, field: value}})
	if err != nil {
		return err
	}
	_, err = c.client.Resource(o.kind.resource).Namespace(o.namespace).Patch(ctx, o.name, types.MergePatchType, patch, metav1.PatchOptions{})
	return ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
