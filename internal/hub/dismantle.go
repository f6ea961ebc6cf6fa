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
	"github.com/atoll-fleet/atoll/internal/fleet"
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

// containersOf lists those whose deletion could be why a step takes something away.
func containersOf(step *release.Step) []container {
	if step.Action != release.Move {
		return nil
	}
	lost := func(kind string) bool {
		return slices.ContainsFunc(step.Changes, func(c release.Change) bool { return c.Verb == release.Removed && c.Kind == kind })
	}
	// Without a Description there is no telling what the member has, and so what it would lose.
	unknown := step.Description == nil
	var containers []container
	if unknown && step.Inputs.Templates != fleet.Hash() || step.Drops { // feeds: [] needs no namespace of templates
		containers = append(containers, definitionOf("manifests"), namespaceNamed(appsapi.TemplateNamespace))
	}
	if unknown || lost(appsapi.KindGlobalization) {
		containers = append(containers, definitionOf("globalizations"))
	}
	if unknown || lost(appsapi.KindLocalization) {
		containers = append(containers, definitionOf("localizations"))
	}
	if lost(appsapi.KindLocalization) { // a namespace that is going admits no new Description anyway
		containers = append(containers, namespaceNamed(step.Cluster.Namespace))
	}
	return containers
}

// checkNotDismantled refuses, by namespace, the steps that take away something which may only be gone because its container is going.
func checkNotDismantled(ctx context.Context, live client.Reader, steps []*release.Step) map[string]error {
	checks := map[container]*error{}
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for _, step := range steps {
		for _, c := range containersOf(step) {
			if checks[c] != nil {
				continue
			}
			outcome := new(error)
			checks[c] = outcome
			group.Go(func() error {
				var going bool
				if going, *outcome = c.going(ctx, live); going {
					*outcome = fmt.Errorf("nothing changes while the hub's %s %s is being deleted", c.kind.Kind, c.name)
				}
				return nil
			})
		}
	}
	_ = group.Wait() // each check keeps its own error
	refusals := map[string]error{}
	for _, step := range steps {
		for _, c := range containersOf(step) {
			if err := *checks[c]; err != nil {
				refusals[step.Cluster.Namespace] = err
			}
		}
	}
	return refusals
}
