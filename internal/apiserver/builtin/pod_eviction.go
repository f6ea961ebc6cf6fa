package builtin

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/util/retry"
	"k8s.io/component-helpers/apps/poddisruptionbudget"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

// evictor serves pods/eviction: a deletion that disruption budgets may refuse.
type evictor struct {
	podPart
	env *apiserver.Env
}

func newEvictor(env *apiserver.Env, pods *registry.Store) rest.Storage {
	return evictor{podPart{pods}, env}
}

func (evictor) New() runtime.Object { return &policyv1.Eviction{} }

func (evictor) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind {
	return policyv1.SchemeGroupVersion.WithKind("Eviction")
}

func (e evictor) Create(ctx context.Context, name string, obj runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	if err := accept(ctx, name, obj, validate); err != nil {
		return nil, err
	}
	deletion := ptr.Deref(as[policyv1.Eviction](obj).DeleteOptions, metav1.DeleteOptions{})
	if len(deletion.DryRun) == 0 {
		deletion.DryRun = options.DryRun
	}
	found, err := e.pods.Get(ctx, name, &metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	pod := as[corev1.Pod](found)
	// A budget must not be spent on a request that is meant for another pod.
	expected := storage.Preconditions(ptr.Deref(deletion.Preconditions, metav1.Preconditions{}))
	if err := expected.Check(name, pod); err != nil {
		return nil, apierrors.NewConflict(corev1.Resource("pods"), name, err)
	}
	if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodPending && !hasEnded(pod) {
		// A drain evicts all pods at once, and they compete for one budget.
		backoff := wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Factor: 1.2, Jitter: 1}
		if err := retry.RetryOnConflict(backoff, func() error { return e.spendBudget(ctx, pod, deletion.DryRun) }); err != nil {
			return nil, err
		}
	}
	err = e.change(ctx, name, storage.Preconditions{UID: &pod.UID}, len(deletion.DryRun) > 0, func(pod *corev1.Pod) error {
		if !holds(pod, corev1.DisruptionTarget) {
			setCondition(pod, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI", Message: "a client asked for the pod's eviction"})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	deletion.Preconditions = &metav1.Preconditions{UID: &pod.UID}
	if _, _, err := e.pods.Delete(ctx, name, rest.ValidateAllObjectFunc, &deletion); err != nil {
		return nil, err
	}
	return created(), nil
}

func (e evictor) spendBudget(ctx context.Context, pod *corev1.Pod, dryRun []string) error {
	client := e.env.Client.PolicyV1().PodDisruptionBudgets(pod.Namespace)
	budgets, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	spent, err := spend(budgets.Items, pod)
	if spent != nil {
		_, err = client.UpdateStatus(ctx, spent, metav1.UpdateOptions{DryRun: dryRun})
	}
	return err
}

// spend returns the budget that pays for a pod's eviction, with its new status, or nil if the eviction is free.
func spend(budgets []policyv1.PodDisruptionBudget, pod *corev1.Pod) (*policyv1.PodDisruptionBudget, error) {
	budgets = slices.DeleteFunc(slices.Clone(budgets), func(budget policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(pod.Labels))
	})
	if len(budgets) == 0 {
		return nil, nil
	}
	if len(budgets) > 1 {
		return nil, apierrors.NewInternalError(fmt.Errorf("the disruption budgets %s and %s both select the pod; narrow one of them", budgets[0].Name, budgets[1].Name))
	}
	budget := budgets[0].DeepCopy()
	status := &budget.Status
	alwaysAllow := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	switch healthy := status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy; {
	case !holds(pod, corev1.PodReady) && (alwaysAllow || healthy):
		return nil, nil
	case status.ObservedGeneration < budget.Generation:
		return nil, overBudget(fmt.Sprintf("the pods of disruption budget %s are still being counted", budget.Name))
	case status.DisruptionsAllowed <= 0:
		return nil, overBudget(fmt.Sprintf("disruption budget %s needs %d healthy pods, and has %d", budget.Name, status.DesiredHealthy, status.CurrentHealthy))
	}
	status.DisruptionsAllowed--
	if status.DisruptedPods == nil {
		status.DisruptedPods = map[string]metav1.Time{}
	}
	status.DisruptedPods[pod.Name] = metav1.Now()
	poddisruptionbudget.UpdateDisruptionAllowedCondition(budget)
	return budget, nil
}

func overBudget(why string) error {
	err := apierrors.NewTooManyRequests("the pod cannot be evicted now: "+why, 0)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: why}}
	return err
}
