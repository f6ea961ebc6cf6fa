package deliver

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
)

// markLead is the head start of a mark over the lower count. The ReplicaSet controller learns of the two
// through separate watches, and nothing shows how far it has read either.
const markLead = time.Second

var replicaSets = kind{name: "ReplicaSet", namespaced: true, resource: schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "replicasets"}}

// steer marks the victims of a share that falls, and tells whether the count may be lowered now.
func (p *pass) steer(ctx context.Context, t target, live *plan.Live) (bool, error) {
	victims := plan.Victims(t.share, live)
	if len(victims) == 0 {
		return true, nil
	}
	remembered := p.memory(t.ref)
	if err := p.intendMarks(ctx, t.ref, victims); err != nil {
		return false, err
	}
	for _, name := range victims {
		marked, err := p.client.annotatePod(ctx, t.ref.Namespace, name, func(pod *corev1.Pod) (map[string]any, error) {
			if belongs, err := p.client.controls(ctx, live.UID, pod); !belongs {
				return nil, err
			}
			return plan.MarkVictim(pod.Annotations), nil
		})
		if err != nil {
			return false, fmt.Errorf("mark pod %s as the one to go: %w", name, err)
		}
		if marked {
			remembered.markedAt = time.Now()
		}
	}
	if until := remembered.markedAt.Add(markLead); time.Now().Before(until) {
		p.retry(until)
		return false, nil
	}
	return true, nil
}

// intendMarks records pods before they are marked, so that no crash leaves a mark for good.
func (p *pass) intendMarks(ctx context.Context, ref appsapi.ObjectRef, pods []string) error {
	p.shared.Lock()
	defer p.shared.Unlock()
	entry := p.state.entries[ref]
	entry.Marked = slices.Compact(slices.Sorted(slices.Values(slices.Concat(entry.Marked, pods))))
	p.state.entries[ref] = entry
	return p.saveInventory(ctx)
}

// reprieve takes the mark off a workload's pods that share does not name.
func (p *pass) reprieve(ctx context.Context, ref appsapi.ObjectRef, share *appsapi.Share) error {
	entry := p.entry(ref)
	reprieved := plan.Reprieved(entry, share)
	if len(reprieved) == 0 {
		return nil
	}
	for _, name := range reprieved {
		unmark := func(pod *corev1.Pod) (map[string]any, error) { return plan.UnmarkVictim(pod.Annotations), nil }
		if _, err := p.client.annotatePod(ctx, ref.Namespace, name, unmark); err != nil {
			return fmt.Errorf("restore the deletion cost of pod %s: %w", name, err)
		}
	}
	marked := entry.Marked
	entry.Marked = nil
	for _, name := range marked {
		if !slices.Contains(reprieved, name) {
			entry.Marked = append(entry.Marked, name)
		}
	}
	p.setEntry(entry)
	return nil
}

// annotatePod tells whether it changed the pod. One that is gone or leaving needs no change.
func (c *client) annotatePod(ctx context.Context, namespace, name string, change func(*corev1.Pod) (map[string]any, error)) (bool, error) {
	pod, err := c.core.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && pod.DeletionTimestamp != nil {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	annotations, err := change(pod)
	if annotations == nil {
		return false, err
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": pod.ResourceVersion, "annotations": annotations}})
	if err != nil {
		return false, err
	}
	_, err = c.core.Pods(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: plan.FieldManager})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// controls tells whether a pod belongs to a workload, directly or through a ReplicaSet.
func (c *client) controls(ctx context.Context, workload types.UID, pod *corev1.Pod) (bool, error) {
	parent := metav1.GetControllerOf(pod)
	if parent == nil || parent.Kind != replicaSets.name {
		return false, nil
	}
	if parent.UID == workload {
		return true, nil
	}
	set, err := c.get(ctx, replicaSets, appsapi.ObjectRef{Namespace: pod.Namespace, Name: parent.Name})
	if err != nil || set == nil || set.GetUID() != parent.UID {
		return false, err
	}
	grandparent := metav1.GetControllerOf(set)
	return grandparent != nil && grandparent.UID == workload, nil
}
