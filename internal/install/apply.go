package install

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/store"
)

// Apply makes the cluster hold the wanted objects, and deletes those installed earlier that are not among them.
// The server judges the component's objects before anything is written. Outcomes are valid beside an error.
func Apply(ctx context.Context, cluster client.Client, wanted, installed []*unstructured.Unstructured) ([]change.Outcome, error) {
	var shared, own []*unstructured.Unstructured
	for _, object := range wanted {
		if object.GetLabels()[manifests.LabelInstalledAs] == "" {
			shared = append(shared, object)
		} else {
			own = append(own, object)
		}
	}
	// Kubernetes has this version since 1.29. An older hub runs without queues of its own.
	if _, err := cluster.RESTMapper().RESTMapping(flowSchemaKind.GroupKind(), flowSchemaKind.Version); meta.IsNoMatchError(err) {
		own = slices.DeleteFunc(own, func(object *unstructured.Unstructured) bool {
			return object.GroupVersionKind().Group == flowSchemaKind.Group
		})
	}
	before, err := rehearse(ctx, cluster, own)
	if err != nil {
		return nil, fmt.Errorf("nothing was changed: %w", err)
	}
	outcomes, err := store.Install(ctx, cluster, shared)
	if err != nil {
		return outcomes, err
	}
	for i, object := range own {
		after, err := apply(ctx, cluster, object)
		if err != nil {
			return outcomes, fmt.Errorf("install %s: %w; run the command again to finish", change.RefOf(object), err)
		}
		outcomes = append(outcomes, change.Outcome{Ref: change.RefOf(object), Verb: verbFor(before[i], after)})
	}
	for _, object := range without(installed, own) {
		if err := remove(ctx, cluster, object); err != nil {
			return outcomes, fmt.Errorf("%w; run the command again to finish", err)
		}
		outcomes = append(outcomes, deleted(object))
	}
	return outcomes, nil
}

// rehearse returns each object as the cluster has it now, or nil.
func rehearse(ctx context.Context, cluster client.Client, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	before := make([]*unstructured.Unstructured, len(objects))
	for i, object := range objects {
		ref := change.RefOf(object)
		live, err := get(ctx, cluster, object)
		if meta.IsNoMatchError(err) {
			return nil, errors.New("this server has no kind " + ref.Kind + ", so it cannot run pods; the hub of 'atoll up' needs no installation, and any other takes --crds-only and 'atoll hub'")
		}
		if err != nil {
			return nil, err
		}
		before[i] = live
		if live != nil && live.GetLabels()[manifests.LabelInstalledAs] == "" {
			return nil, fmt.Errorf("%s exists, and 'atoll install' did not make it; delete it, or let it be taken over with the label %s=%s",
				ref, manifests.LabelInstalledAs, object.GetLabels()[manifests.LabelInstalledAs])
		}
		if err := checkRole(ctx, cluster, object, objects); err != nil {
			return nil, err
		}
		_, err = apply(ctx, cluster, object, client.DryRunAll)
		if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil, fmt.Errorf("namespace %[1]s is still being deleted; run the command again once 'kubectl get namespace %[1]s' no longer finds it", ref.Namespace)
		}
		if client.IgnoreNotFound(err) != nil { // a dry run makes no namespace and no role
			return nil, fmt.Errorf("install %s: %w", ref, err)
		}
	}
	return before, nil
}

// checkRole catches a mistyped role, which Kubernetes binds without complaint.
func checkRole(ctx context.Context, cluster client.Reader, object *unstructured.Unstructured, among []*unstructured.Unstructured) error {
	if object.GetKind() != "ClusterRoleBinding" {
		return nil
	}
	name, _, _ := unstructured.NestedString(object.Object, "roleRef", "name")
	role := named(clusterRoleKind, "", name)
	if holds(among, role) {
		return nil
	}
	if live, err := get(ctx, cluster, role); live != nil || err != nil {
		return err
	}
	return fmt.Errorf("the cluster has no ClusterRole %s; create it, or name another with --cluster-role", name)
}

func apply(ctx context.Context, cluster client.Client, object *unstructured.Unstructured, options ...client.ApplyOption) (*unstructured.Unstructured, error) {
	result := object.DeepCopy()
	options = append(options, client.FieldOwner(change.ApplyManager), client.ForceOwnership)
	return result, cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(result), options...)
}

// verbFor compares content, since roles have no generation and controllers move a Deployment's version.
func verbFor(before, after *unstructured.Unstructured) change.Verb {
	if before == nil {
		return change.Created
	}
	content := func(object *unstructured.Unstructured) map[string]any {
		fields := object.DeepCopy().Object
		fields["metadata"], fields["status"] = object.GetLabels(), nil
		return fields
	}
	if reflect.DeepEqual(content(before), content(after)) {
		return change.Unchanged
	}
	return change.Configured
}

func without(objects, others []*unstructured.Unstructured) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objects), func(object *unstructured.Unstructured) bool { return holds(others, object) })
}

func holds(objects []*unstructured.Unstructured, like *unstructured.Unstructured) bool {
	return slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool { return change.RefOf(object) == change.RefOf(like) })
}

// remove deletes the very object that was read, and not a later one of its name.
func remove(ctx context.Context, cluster client.Writer, object *unstructured.Unstructured) error {
	uid := object.GetUID()
	err := cluster.Delete(ctx, object, client.Preconditions{UID: &uid}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete %s: %w", change.RefOf(object), err)
	}
	return nil
}

func deleted(object *unstructured.Unstructured) change.Outcome {
	return change.Outcome{Ref: change.RefOf(object), Verb: change.Deleted}
}
