package hub

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/release"
)

// Deleting a CRD or a namespace deletes its objects one by one, which looks just like
// users withdrawing them. Members must lose nothing when the hub is taken apart.

// container is a CRD or a namespace.
type container struct {
	kind schema.GroupVersionKind
	name string
}

func definitionOf(plural string) container {
	return container{schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}, plural + "." + appsapi.GroupVersion.Group}
}

func namespaceNamed(name string) container {
	return container{corev1.SchemeGroupVersion.WithKind("Namespace"), name}
}

func (c container) going(ctx context.Context, live client.Reader) (bool, error) {
	object := metadataOf(c.kind)
	err := live.Get(ctx, client.ObjectKey{Name: c.name}, object)
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return object.DeletionTimestamp != nil, err
}

// checkNotDismantled refuses steps that take away something which may only be gone because its container is going.
func checkNotDismantled(ctx context.Context, live client.Reader, steps []*release.Step) error {
	containers := map[container]bool{}
	for _, step := range steps {
		if step.Action != release.Move {
			continue
		}
		if step.Drops {
			containers[definitionOf("manifests")], containers[namespaceNamed(appsapi.TemplateNamespace)] = true, true
		}
		lost := func(kind string) bool {
			return slices.ContainsFunc(step.Changes, func(c release.Change) bool { return c.Verb == release.Removed && c.Kind == kind })
		}
		if lost(appsapi.KindGlobalization) {
			containers[definitionOf("globalizations")] = true
		}
		if lost(appsapi.KindLocalization) {
			containers[definitionOf("localizations")], containers[namespaceNamed(step.Cluster.Namespace)] = true, true
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelWrites)
	for c := range containers {
		group.Go(func() error {
			going, err := c.going(ctx, live)
			if going {
				return fmt.Errorf("nothing changes while the hub's %s %s is being deleted", c.kind.Kind, c.name)
			}
			return err
		})
	}
	return group.Wait()
}
