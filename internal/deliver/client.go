package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/tenure"
)

const (
	// requestTimeout outlasts the slowest admission webhook, so that the server can name it.
	requestTimeout = 35 * time.Second
	pageSize       = 100
	// No object has this resourceVersion, so an apply that carries it can create but never update.
	createOnly = "1"
)

// client makes requests to the member.
type client struct {
	config *rest.Config
	// objects and core give up after requestTimeout, and streams does not.
	objects, streams dynamic.Interface
	core             corev1client.CoreV1Interface
}

func newClient(config *rest.Config) (*client, error) {
	config = rest.CopyConfig(config)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	// Warnings may quote a Secret.
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}
	if config.QPS == 0 {
		config.QPS = -1 // parallelism is bounded here, and the server does its own flow control
	}
	config.Timeout = 0
	config.Wrap(tenure.Guard)
	unbounded, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	bounded := *unbounded
	bounded.Timeout = requestTimeout
	streams, streamsErr := dynamic.NewForConfigAndClient(config, unbounded)
	objects, objectsErr := dynamic.NewForConfigAndClient(config, &bounded)
	core, coreErr := corev1client.NewForConfigAndClient(config, &bounded)
	return &client{config: config, objects: objects, streams: streams, core: core}, errors.Join(streamsErr, objectsErr, coreErr)
}

func (c *client) resource(k kind, namespace string) dynamic.ResourceInterface {
	return c.objects.Resource(k.resource).Namespace(namespace)
}

// get returns nil for an object that does not exist, and errNotServed if its kind does not.
func (c *client) get(ctx context.Context, k kind, ref appsapi.ObjectRef) (*unstructured.Unstructured, error) {
	object, err := c.resource(k, ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case !apierrors.IsNotFound(err):
		return object, err
	case missing(err).Name == "":
		return nil, errNotServed
	}
	return nil, nil
}

// missing returns what the server says it did not find. That is nothing when it does not know the path at all.
func missing(err error) metav1.StatusDetails {
	var refusal apierrors.APIStatus
	if !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) || !errors.As(err, &refusal) {
		return metav1.StatusDetails{}
	}
	return ptr.Deref(refusal.Status().Details, metav1.StatusDetails{})
}

func lacksNamespace(err error) bool { return missing(err).Kind == "namespaces" }

// apply fails with a conflict unless the object is still as it was read: absent, if current is nil.
func (c *client) apply(ctx context.Context, k kind, body, current *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	body.SetResourceVersion(createOnly)
	if current != nil {
		body.SetUID(current.GetUID())
		body.SetResourceVersion(current.GetResourceVersion())
	}
	return c.resource(k, body.GetNamespace()).Apply(ctx, body.GetName(), body, metav1.ApplyOptions{FieldManager: plan.FieldManager, Force: true})
}

// replace fails with a conflict unless the object is still as it was read.
func (c *client) replace(ctx context.Context, k kind, body, current *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	body.SetResourceVersion(current.GetResourceVersion())
	return c.resource(k, body.GetNamespace()).Update(ctx, body, metav1.UpdateOptions{FieldManager: plan.FieldManager})
}

// dropHelmsClaims makes Atoll's apply the only claim on what Helm wrote, so that a field goes when the chart drops it.
func (c *client) dropHelmsClaims(ctx context.Context, k kind, current *unstructured.Unstructured) error {
	claims := current.GetManagedFields()
	rest := slices.DeleteFunc(slices.Clone(claims), func(claim metav1.ManagedFieldsEntry) bool {
		return claim.Subresource == "" && (claim.Manager == "helm" || claim.Manager == plan.FieldManager && claim.Operation == metav1.ManagedFieldsOperationUpdate)
	})
	if len(rest) == len(claims) {
		return nil
	}
	patch := &unstructured.Unstructured{}
	patch.SetManagedFields(rest)
	return c.patch(ctx, k, current, patch)
}

// validate tells whether the server would create body if its name were free.
func (c *client) validate(ctx context.Context, k kind, body *unstructured.Unstructured) error {
	_, err := c.resource(k, body.GetNamespace()).Create(ctx, body, metav1.CreateOptions{FieldManager: plan.FieldManager, DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsAlreadyExists(err) {
		return nil // the name is checked last, after validation and admission
	}
	return err
}

// delete fails with a conflict unless the object is still as it was read.
func (c *client) delete(ctx context.Context, k kind, current *unstructured.Unstructured) error {
	err := c.resource(k, current.GetNamespace()).Delete(ctx, current.GetName(), metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: ptr.To(current.GetUID()), ResourceVersion: ptr.To(current.GetResourceVersion())},
		PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// setOwner fails with a conflict unless the object is still as it was read.
func (c *client) setOwner(ctx context.Context, k kind, current *unstructured.Unstructured, owner string) error {
	patch := &unstructured.Unstructured{}
	patch.SetAnnotations(map[string]string{plan.AnnotationOwner: owner})
	return c.patch(ctx, k, current, patch)
}

func (c *client) patch(ctx context.Context, k kind, current, patch *unstructured.Unstructured) error {
	patch.SetResourceVersion(current.GetResourceVersion())
	encoded, err := patch.MarshalJSON()
	if err != nil {
		return err
	}
	_, err = c.resource(k, current.GetNamespace()).Patch(ctx, current.GetName(), types.MergePatchType, encoded, metav1.PatchOptions{FieldManager: plan.FieldManager})
	return err
}

// createNamespace marks the namespace if there is an owner, so that a template can take it over later.
func (c *client) createNamespace(ctx context.Context, name, owner string) error {
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}}
	if owner != "" {
		plan.Mark(namespace, owner)
	}
	_, err := c.objects.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).Create(ctx, namespace, metav1.CreateOptions{FieldManager: plan.FieldManager})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create namespace %s: %w", name, err)
	}
	return nil
}

// list holds only one page in memory at a time. It returns the resourceVersion to watch from.
func (c *client) list(ctx context.Context, k kind, namespace, selector string, visit func(*unstructured.Unstructured)) (string, error) {
	options := metav1.ListOptions{LabelSelector: selector, Limit: pageSize}
	for {
		page, err := c.resource(k, namespace).List(ctx, options)
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return page.GetResourceVersion(), nil
		}
	}
}

// autoscaled asks the server whether any autoscaler targets an object.
func (c *client) autoscaled(ctx context.Context, ref appsapi.ObjectRef) (bool, error) {
	found := false
	_, err := c.list(ctx, autoscalers, ref.Namespace, "", func(object *unstructured.Unstructured) {
		_, live := autoscalers.observe(object)
		found = found || *live.Scales == ref
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("look for its autoscaler: %w", err)
	}
	return found, nil
}

// holdsKeptClaim asks the server, since a claim outlasts the inventory of the Subscription that delivered it.
func (c *client) holdsKeptClaim(ctx context.Context, namespace string) (bool, error) {
	found := false
	_, err := c.list(ctx, volumeClaims, namespace, deliveredObjects, func(object *unstructured.Unstructured) {
		ref, live := volumeClaims.observe(object)
		found = found || !live.Terminating() && plan.Spared(ref, live.Prune)
	})
	if err != nil {
		return false, fmt.Errorf("look for PersistentVolumeClaims in it: %w", err)
	}
	return found, nil
}

// hostsHub tells whether the member is a hub that keeps objects of its own in a namespace.
func (c *client) hostsHub(ctx context.Context, namespace string) (bool, error) {
	for _, resource := range []schema.GroupVersionResource{
		clustersapi.GroupVersion.WithResource("managedclusters"),
		appsapi.GroupVersion.WithResource("subscriptions"),
		appsapi.GroupVersion.WithResource("descriptions"),
		appsapi.GroupVersion.WithResource("localizations"),
		appsapi.GroupVersion.WithResource("helmcharts"),
	} {
		page, err := c.objects.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return false, fmt.Errorf("look for a hub's %s in it: %w", resource.Resource, err)
		case len(page.Items) > 0:
			return true, nil
		}
	}
	return false, nil
}
