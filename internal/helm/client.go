package helm

import (
	"bytes"
	"context"
	"io"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/atoll-fleet/atoll/internal/chart"
)

// client is Helm's own for hooks, and turns to the delegate for the other objects.
type client struct {
	*kube.Client
	ctx         context.Context
	operation   *Operation
	deletionErr error
	// ran holds the hooks that this operation has created.
	ran kube.ResourceList
}

func areHooks(objects kube.ResourceList) bool {
	return slices.ContainsFunc(objects, func(info *resource.Info) bool {
		object, err := meta.Accessor(info.Object)
		return err == nil && object.GetAnnotations()[releasev1.HookAnnotation] != ""
	})
}

// Build leaves validation to the member. Helm asks for none of an earlier manifest, whose kinds the member
// may have stopped serving: that must not stand in the way of the upgrade or removal that cures it.
func (c *client) Build(manifest io.Reader, validate bool) (kube.ResourceList, error) {
	text, err := io.ReadAll(manifest)
	if err != nil {
		return nil, err
	}
	built, err := c.Client.Build(bytes.NewReader(text), false)
	if err == nil || validate || c.operation.cutOff.Load() {
		return built, err
	}
	objects, _ := chart.Objects(string(text), c.Namespace) // without any, the first error stands
	if len(objects) == 0 || slices.ContainsFunc(objects, isHook) {
		return built, err
	}
	built = nil
	for _, t := range objects {
		object := &unstructured.Unstructured{Object: t.Object}
		built.Append(&resource.Info{Namespace: t.Ref.Namespace, Name: t.Ref.Name, Object: object, Mapping: &meta.RESTMapping{GroupVersionKind: object.GroupVersionKind()}})
	}
	return built, nil
}

// unlessOvertaken runs a step that may be cut short.
func (c *client) unlessOvertaken(step string, do func() error) error {
	c.operation.prepared()
	c.operation.Delegate.Progress(step)
	defer context.AfterFunc(c.operation.Overtaken, c.operation.stop)()
	return do()
}

func (c *client) deliver(step, manifest string) error {
	return c.unlessOvertaken(step, func() error {
		ctx, cancel := context.WithTimeout(c.ctx, c.operation.timeout())
		defer cancel()
		return c.operation.Delegate.Deliver(ctx, manifest)
	})
}

func (c *client) Create(objects kube.ResourceList, options ...kube.ClientCreateOption) (*kube.Result, error) {
	if !areHooks(objects) {
		return c.Update(nil, objects)
	}
	return c.createHooks(objects, options...)
}

// Update can go by the manifest, since Helm records each revision before it acts on it.
func (c *client) Update(_, _ kube.ResourceList, _ ...kube.ClientUpdateOption) (*kube.Result, error) {
	return &kube.Result{}, c.deliver("applies its objects", c.operation.store.created.Manifest)
}

func (c *client) Delete(objects kube.ResourceList, policy metav1.DeletionPropagation) (*kube.Result, []error) {
	if areHooks(objects) {
		return c.deleteHooks(objects, policy)
	}
	if c.deletionErr = c.deliver("deletes its objects", ""); c.deletionErr != nil {
		return nil, []error{c.deletionErr}
	}
	return &kube.Result{}, nil
}

func (c *client) GetWaiterWithOptions(strategy kube.WaitStrategy, _ ...kube.WaitOption) (kube.Waiter, error) {
	inner, err := c.Client.GetWaiterWithOptions(strategy, kube.WithWaitContext(c.ctx))
	return &waiter{inner, c, strategy == kube.HookOnlyStrategy}, err
}

type waiter struct {
	kube.Waiter
	client    *client
	hooksOnly bool
}

func (w *waiter) Wait(objects kube.ResourceList, timeout time.Duration) error {
	return w.wait(w.Waiter.Wait, objects, timeout)
}

func (w *waiter) WaitWithJobs(objects kube.ResourceList, timeout time.Duration) error {
	return w.wait(w.Waiter.WaitWithJobs, objects, timeout)
}

func (w *waiter) wait(wait func(kube.ResourceList, time.Duration) error, objects kube.ResourceList, timeout time.Duration) error {
	if w.hooksOnly {
		return nil
	}
	// A Job that has run and expired is not made again unless it changes.
	objects = objects.Filter(func(info *resource.Info) bool {
		return info.Client != nil && (info.Mapping.GroupVersionKind.Kind != "Job" || !apierrors.IsNotFound(info.Get()))
	})
	if len(objects) == 0 {
		return nil
	}
	return w.client.unlessOvertaken("waits for its objects to be ready", func() error { return wait(objects, timeout) })
}

// WaitForDelete need not wait for what the delegate deleted, and must not for what it spared.
func (w *waiter) WaitForDelete(objects kube.ResourceList, timeout time.Duration) error {
	if !areHooks(objects) {
		return nil
	}
	return w.Waiter.WaitForDelete(objects, timeout)
}
