// Package scheduler binds and preempts the pods of a simulated cluster, by the same rules as 'atoll plan'.
package scheduler

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/sandbox/loop"
)

type scheduler struct {
	*loop.Loop
	factory  informers.SharedInformerFactory
	arrivals arrivals
}

// Run schedules until ctx ends. It registers its informers with the factory and starts them.
func Run(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory) error {
	s := &scheduler{Loop: loop.New("sandbox-scheduler", client, factory), factory: factory}
	core, apps := factory.Core().V1(), factory.Apps().V1()
	for _, informer := range []cache.SharedIndexInformer{
		core.Pods().Informer(), core.Nodes().Informer(), core.Namespaces().Informer(),
	} {
		s.Watch(informer, func(any) string { return "queue" })
	}
	// These steer a choice, but never make a pod fit.
	for _, informer := range []cache.SharedIndexInformer{
		apps.ReplicaSets().Informer(), apps.StatefulSets().Informer(), factory.Policy().V1().PodDisruptionBudgets().Informer(),
	} {
		s.Watch(informer, func(any) string { return "" })
	}
	return s.Run(ctx, func(ctx context.Context, _ string) (time.Time, error) { return time.Time{}, s.pass(ctx) })
}

// pass needs no timer: if it leaves work undone it has written something, and the news of that brings the next.
func (s *scheduler) pass(ctx context.Context) error {
	core, all := s.factory.Core().V1(), labels.Everything()
	view := state{siblings: s.siblings}
	var errs [4]error
	view.pods, errs[0] = core.Pods().Lister().List(all)
	if view.queue, s.arrivals = s.arrivals.queue(view.pods); len(view.queue) == 0 {
		return errs[0]
	}
	view.nodes, errs[1] = core.Nodes().Lister().List(all)
	view.namespaces, errs[2] = core.Namespaces().Lister().List(all)
	view.budgets, errs[3] = s.factory.Policy().V1().PodDisruptionBudgets().Lister().List(all)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	return loop.Each(plan(&view, metav1.Now()), func(next step) error { return s.take(ctx, &next) })
}

// siblings returns the selector of the pod's ReplicaSet or StatefulSet. Services are left out, as they are from a plan.
func (s *scheduler) siblings(pod *corev1.Pod) labels.Selector {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.APIVersion != "apps/v1" {
		return nil
	}
	var stated *metav1.LabelSelector
	switch apps := s.factory.Apps().V1(); owner.Kind {
	case "ReplicaSet":
		if set, err := apps.ReplicaSets().Lister().ReplicaSets(pod.Namespace).Get(owner.Name); err == nil {
			stated = set.Spec.Selector
		}
	case "StatefulSet":
		if set, err := apps.StatefulSets().Lister().StatefulSets(pod.Namespace).Get(owner.Name); err == nil {
			stated = set.Spec.Selector
		}
	}
	selector, err := metav1.LabelSelectorAsSelector(stated)
	if stated == nil || err != nil {
		return nil
	}
	return selector
}

// take writes a step. The nomination comes before the victims, so that their room is held even if the rest is cut short.
func (s *scheduler) take(ctx context.Context, next *step) error {
	pod := next.pod
	if next.bindTo != "" {
		if err := s.Bind(ctx, pod, next.bindTo); err != nil {
			return err
		}
		s.Events.Eventf(pod, corev1.EventTypeNormal, "Scheduled", "Assigned %s/%s to simulated node %s", pod.Namespace, pod.Name, next.bindTo)
		return nil
	}
	if next.status != nil {
		if err := s.SetPodStatus(ctx, pod, next.status); err != nil {
			return err
		}
		if condition := pods.Condition(next.status, corev1.PodScheduled); condition.Reason == corev1.PodReasonUnschedulable {
			s.Events.Event(pod, corev1.EventTypeWarning, "FailedScheduling", condition.Message)
		}
	}
	for _, lower := range next.outranked {
		if err := s.SetPodStatus(ctx, lower.pod, lower.status); err != nil {
			return err
		}
	}
	for _, victim := range next.victims {
		if err := s.evict(ctx, victim, pod); err != nil {
			return err
		}
	}
	return nil
}

func (s *scheduler) evict(ctx context.Context, victim change, by *corev1.Pod) error {
	if victim.status != nil {
		if err := s.SetPodStatus(ctx, victim.pod, victim.status); err != nil {
			return err
		}
	}
	if victim.pod.DeletionTimestamp == nil {
		if err := s.DeletePod(ctx, victim.pod, false); err != nil {
			return err
		}
	}
	s.Events.Eventf(victim.pod, corev1.EventTypeNormal, "Preempted", "Preempted by pod %s/%s on simulated node %s", by.Namespace, by.Name, victim.pod.Spec.NodeName)
	return nil
}
