package install

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/manifests"
)

const pollInterval = 250 * time.Millisecond

// await calls check until it names nothing to wait for. A timeout of zero means no bound.
func await(ctx context.Context, timeout time.Duration, check func() (awaited string, err error)) error {
	for start := time.Now(); ; {
		awaited, err := check()
		if err != nil || awaited == "" {
			return err
		}
		if timeout > 0 && time.Since(start) >= timeout {
			return fmt.Errorf("after %s, %s", timeout, awaited)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// AwaitReady waits until every pod of a component is up to date and ready. It tells progress each new cause of delay.
func AwaitReady(ctx context.Context, cluster client.Reader, component manifests.Component, timeout time.Duration, progress func(string)) error {
	var told string
	err := await(ctx, timeout, func() (string, error) {
		var deployment appsv1.Deployment
		if err := cluster.Get(ctx, client.ObjectKey{Namespace: manifests.Namespace, Name: component.Name()}, &deployment); err != nil {
			return "", err
		}
		var pods corev1.PodList
		if err := cluster.List(ctx, &pods, client.InNamespace(manifests.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)); err != nil {
			return "", err
		}
		cause := whyNotReady(&deployment, pods.Items)
		if cause != told && cause != "" {
			told = cause
			progress(cause)
		}
		return cause, nil
	})
	if err != nil {
		return fmt.Errorf("the %s is installed, but not ready (see 'kubectl describe pods -n %s'): %w", component, manifests.Namespace, err)
	}
	return nil
}

func whyNotReady(deployment *appsv1.Deployment, pods []corev1.Pod) string {
	status, want := deployment.Status, *deployment.Spec.Replicas
	if status.ObservedGeneration < deployment.Generation {
		return "the cluster's Deployment controller has not seen the change"
	}
	if status.UpdatedReplicas == want && status.Replicas == want && status.AvailableReplicas == want {
		return ""
	}
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return c.Message
		}
	}
	for _, pod := range pods {
		if cause := whyStuck(&pod); cause != "" && pod.DeletionTimestamp == nil {
			return "pod " + pod.Name + ": " + cause
		}
	}
	return fmt.Sprintf("of %d pods, %d are up to date and %d ready", want, status.UpdatedReplicas, min(status.AvailableReplicas, want))
}

func whyStuck(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return cmp.Or(c.Message, c.Reason)
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		// The manifests make the end of the log the termination message.
		if last := container.LastTerminationState.Terminated; last != nil && !container.Ready {
			return fmt.Sprintf("it exited with status %d: %s", last.ExitCode, cmp.Or(last.Message, last.Reason))
		}
		if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
			return waiting.Reason + ": " + waiting.Message
		}
	}
	return ""
}
