package loop

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

// write is one that the cache may not show yet.
type write struct {
	store  cache.Store
	object metav1.Object
	// shows tells a version of the object that has the write. It is nil if the write failed, and so may or may not have happened.
	shows func(cached metav1.Object) bool
	read  func(ctx context.Context) (metav1.Object, error)
}

// Settle waits until the caches show every write that the loop has made.
func (l *Loop) Settle(ctx context.Context) error {
	for len(l.unseen) > 0 {
		w := &l.unseen[0]
		if w.shows == nil {
			switch stored, err := w.read(ctx); {
			case apierrors.IsNotFound(err):
				w.shows = func(metav1.Object) bool { return false }
			case err != nil:
				return err
			default:
				w.shows = since(stored)
			}
		}
		item, exists, err := w.store.GetByKey(cache.MetaObjectToName(w.object).String())
		if err != nil {
			return err
		}
		if cached, _ := item.(metav1.Object); !exists || cached.GetUID() != w.object.GetUID() || w.shows(cached) {
			l.unseen = l.unseen[1:]
			continue
		}
		select {
		case <-l.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	l.unseen = nil
	return nil
}

func since(stored metav1.Object) func(metav1.Object) bool {
	version := stored.GetResourceVersion()
	return func(cached metav1.Object) bool {
		order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), version)
		return err != nil || order >= 0
	}
}

func (l *Loop) wrote(w write, action string, err error) error {
	if err != nil {
		w.shows, err = nil, fmt.Errorf("%s %s: %w", action, cache.MetaObjectToName(w.object), err)
	}
	l.unseen = append(l.unseen, w)
	return err
}

func (l *Loop) podWrite(pod *corev1.Pod, shows func(metav1.Object) bool) write {
	return write{l.pods.GetStore(), pod, shows, func(ctx context.Context) (metav1.Object, error) {
		return l.client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	}}
}

func (l *Loop) nodeWrite(node *corev1.Node, shows func(metav1.Object) bool) write {
	return write{l.nodes.GetStore(), node, shows, func(ctx context.Context) (metav1.Object, error) {
		return l.client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	}}
}

// Bind gives a pod its node.
func (l *Loop) Bind(ctx context.Context, pod *corev1.Pod, node string) error {
	err := l.client.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}, metav1.CreateOptions{})
	return l.wrote(l.podWrite(pod, func(cached metav1.Object) bool { return cached.(*corev1.Pod).Spec.NodeName != "" }), "bind pod", err)
}

// SetPodStatus writes the status of a pod, unless the pod has changed since it was read.
func (l *Loop) SetPodStatus(ctx context.Context, pod *corev1.Pod, status *corev1.PodStatus) error {
	changed := *pod
	changed.Status, changed.ManagedFields = *status, nil // without them, the server keeps those that it has
	stored, err := l.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, &changed, metav1.UpdateOptions{})
	return l.wrote(l.podWrite(pod, sinceUnless(err, stored)), "write the status of pod", err)
}

// DeletePod deletes a pod with its own grace period or, if now is set, with none.
func (l *Loop) DeletePod(ctx context.Context, pod *corev1.Pod, now bool) error {
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
	if now {
		options.GracePeriodSeconds = new(int64)
	}
	err := l.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)
	return l.wrote(l.podWrite(pod, func(cached metav1.Object) bool {
		grace := cached.GetDeletionGracePeriodSeconds()
		return cached.GetDeletionTimestamp() != nil && (!now || grace == nil || *grace == 0)
	}), "delete pod", err)
}

// UpdateNode writes the labels and spec of a node, and returns what is stored.
func (l *Loop) UpdateNode(ctx context.Context, node *corev1.Node) (*corev1.Node, error) {
	stored, err := l.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return stored, l.wrote(l.nodeWrite(node, sinceUnless(err, stored)), "write node", err)
}

// SetNodeStatus writes the status of a node.
func (l *Loop) SetNodeStatus(ctx context.Context, node *corev1.Node, status *corev1.NodeStatus) error {
	changed := *node
	changed.Status = *status
	stored, err := l.client.CoreV1().Nodes().UpdateStatus(ctx, &changed, metav1.UpdateOptions{})
	return l.wrote(l.nodeWrite(node, sinceUnless(err, stored)), "write the status of node", err)
}

func sinceUnless(err error, stored metav1.Object) func(metav1.Object) bool {
	if err != nil {
		return nil
	}
	return since(stored)
}
