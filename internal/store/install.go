package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/crds"
)

const establishTimeout = time.Minute

var (
	namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")
	crdKind       = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
)

// Installation returns what a cluster needs to be a hub.
func Installation() ([]*unstructured.Unstructured, error) {
	definitions, err := crds.All()
	if err != nil {
		return nil, err
	}
	access, err := accessObjects()
	return slices.Concat(definitions, []*unstructured.Unstructured{change.HubNamespace(appsapi.TemplateNamespace), change.HubNamespace(clustersapi.AgentsNamespace)}, access), err
}

// Install applies an installation, and waits until its kinds can be used.
func Install(ctx context.Context, hub client.Client, objects []*unstructured.Unstructured) ([]change.Outcome, error) {
	before := make([]*unstructured.Unstructured, len(objects))
	err := forEach(objects, func(i int, object *unstructured.Unstructured) (err error) {
		before[i], err = find(ctx, hub, object)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, live := range before {
		if live != nil && live.GroupVersionKind() == crdKind && !crds.IsAtolls(live) {
			return nil, fmt.Errorf("the CustomResourceDefinition %s is not Atoll's, so Clusternet seems to be installed here; "+
				"nothing was changed, as the two cannot share a hub. To move over, run 'atoll import clusternet --output-dir DIR' here, "+
				"install Atoll in another cluster, and apply the files there; docs/clusternet.md has the steps", live.GetName())
		}
	}
	outcomes := make([]change.Outcome, len(objects))
	install := func(i int, object *unstructured.Unstructured) error {
		ref := change.RefOf(object)
		after, err := serverApply(ctx, hub, object)
		if err != nil {
			return fmt.Errorf("install %s: %w", ref, err)
		}
		outcomes[i] = change.Outcome{Ref: ref, Verb: change.Configured}
		if before[i] == nil {
			outcomes[i].Verb = change.Created
		} else if unchanged(before[i], after) {
			outcomes[i].Verb = change.Unchanged
		}
		if object.GroupVersionKind() != crdKind {
			return nil
		}
		return awaitEstablished(ctx, hub, object)
	}
	for stage := 0; stage < installStages && err == nil; stage++ {
		err = forEach(objects, func(i int, object *unstructured.Unstructured) error {
			if installStage(object) != stage {
				return nil
			}
			return install(i, object)
		})
	}
	return slices.DeleteFunc(outcomes, func(o change.Outcome) bool { return o.Verb == "" }), err
}

const installStages = 3

// installStage puts namespaces before their content, and workloads after all that they need.
func installStage(object *unstructured.Unstructured) int {
	switch {
	case object.GetKind() == "Deployment":
		return 2
	case object.GetNamespace() != "":
		return 1
	}
	return 0
}

// unchanged goes by the generation where a kind has one, since a status may change at any time.
func unchanged(before, after *unstructured.Unstructured) bool {
	if after.GetGeneration() == 0 {
		return before.GetResourceVersion() == after.GetResourceVersion()
	}
	return before.GetGeneration() == after.GetGeneration()
}

func awaitEstablished(ctx context.Context, hub client.Client, crd *unstructured.Unstructured) error {
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, establishTimeout, true, func(ctx context.Context) (bool, error) {
		live, err := find(ctx, hub, crd)
		if live == nil {
			return false, err
		}
		conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
		return slices.ContainsFunc(conditions, func(item any) bool {
			condition, _ := item.(map[string]any)
			return condition["type"] == "Established" && condition["status"] == "True"
		}), nil
	})
	if err != nil {
		return fmt.Errorf("wait for %[1]s to be established (see 'kubectl describe crd %[1]s'): %[2]w", crd.GetName(), err)
	}
	return nil
}
