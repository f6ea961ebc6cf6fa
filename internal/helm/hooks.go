package helm

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/resource"
)

// runsOnce tells whether a hook does its work by being created, so that applying it again does nothing.
func runsOnce(hook *resource.Info) bool {
	kind := hook.Mapping.GroupVersionKind.GroupKind()
	return kind == schema.GroupKind{Group: "batch", Kind: "Job"} || kind == schema.GroupKind{Kind: "Pod"}
}

// createHooks replaces a Job or Pod that an earlier attempt left, whatever its delete policy. Helm would apply the new one
// over it, and so fail each further attempt until somebody deletes it in every member.
func (c *client) createHooks(hooks kube.ResourceList, options ...kube.ClientCreateOption) (*kube.Result, error) {
	c.operation.prepared()
	left, err := c.awaitEarlier(hooks)
	if err == nil && len(left) > 0 {
		err = c.remove(left)
	}
	if err != nil {
		return nil, err
	}
	c.operation.Delegate.Progress("runs its hook " + hooks[0].Mapping.GroupVersionKind.Kind + " " + hooks[0].Name)
	c.ran = append(c.ran, hooks...)
	return c.Client.Create(hooks, options...)
}

func (c *client) deleteHooks(hooks kube.ResourceList, policy metav1.DeletionPropagation) (*kube.Result, []error) {
	if _, err := c.awaitEarlier(hooks.Difference(c.ran)); err != nil {
		return nil, []error{err}
	}
	return c.Client.Delete(hooks, policy)
}

// awaitEarlier returns the Jobs and Pods among hooks that the member already has, once they have ended or had their time.
// One that outlived a crash or a suspension may be halfway through a migration.
func (c *client) awaitEarlier(hooks kube.ResourceList) (left kube.ResourceList, err error) {
	for _, hook := range hooks.Filter(runsOnce) {
		var live *unstructured.Unstructured
		began, announce := time.Now(), sync.OnceFunc(func() {
			c.operation.prepared()
			c.operation.Delegate.Progress("waits for the end of its earlier hook " + hook.Mapping.GroupVersionKind.Kind + " " + hook.Name)
		})
		err := wait.PollUntilContextCancel(c.ctx, time.Second, true, func(context.Context) (done bool, err error) {
			if live, err = liveHook(hook); live == nil || hasEnded(live) {
				return true, err
			}
			announce()
			// The member's clock may be ahead.
			return max(time.Since(began), time.Since(live.GetCreationTimestamp().Time)) >= c.operation.timeout(), nil
		})
		if err != nil {
			return nil, err
		}
		if live != nil {
			left.Append(hook)
		}
	}
	return left, nil
}

// liveHook returns nil if the member has no such object, or one that is no hook.
func liveHook(hook *resource.Info) (*unstructured.Unstructured, error) {
	found, err := resource.NewHelper(hook.Client, hook.Mapping).Get(hook.Namespace, hook.Name)
	if live, ok := found.(*unstructured.Unstructured); ok && err == nil && live.GetAnnotations()[releasev1.HookAnnotation] != "" {
		return live, nil
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return nil, err
}

// hasEnded takes a Job or a Pod.
func hasEnded(hook *unstructured.Unstructured) bool {
	phase, _, _ := unstructured.NestedString(hook.Object, "status", "phase")
	conditions, _, _ := unstructured.NestedSlice(hook.Object, "status", "conditions")
	return phase == "Succeeded" || phase == "Failed" || slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		return condition["status"] == "True" && (condition["type"] == "Complete" || condition["type"] == "Failed")
	})
}

func (c *client) remove(hooks kube.ResourceList) error {
	if _, errs := c.Client.Delete(hooks, metav1.DeletePropagationBackground); len(errs) > 0 {
		return errors.Join(errs...)
	}
	waiter, err := c.GetWaiterWithOptions(kube.HookOnlyStrategy)
	if err != nil {
		return err
	}
	return waiter.WaitForDelete(hooks, c.operation.timeout())
}
