package nodes

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// terminate lets a deleted pod go once it has had its time. Its containers stay as they are until then.
func (l *life) terminate() {
	grace := time.Duration(ptr.Deref(l.pod.DeletionGracePeriodSeconds, 0)) * time.Second
	takes := l.behaviour.TerminateAfter
	if l.started() && !l.finished() && !l.due(l.pod.DeletionTimestamp.Add(min(takes, grace)-grace)) {
		return
	}
	// Only a finalizer, such as a Job's, gives anybody time to read a last status.
	if len(l.pod.Finalizers) > 0 && !l.finished() {
		code := int32(exitTerminated)
		if takes > grace {
			code = exitKilled
		}
		l.end(corev1.PodFailed, code, "")
	}
	if grace > 0 {
		l.remove = atOnce
	}
}

// abandon removes a pod whose node does not exist. A new pod waits a while, since the node may be on its way.
func (l *life) abandon() {
	if !l.started() && !l.finished() && l.pod.DeletionTimestamp == nil && !l.due(l.pod.CreationTimestamp.Add(pauseAfterFailure)) {
		return
	}
	if !l.finished() {
		message := "Its node " + l.pod.Spec.NodeName + " does not exist, so the pod is deleted."
		l.disrupt("DeletionByPodGC", message)
		l.fail(exitKilled, "NodeLost", message)
	}
	if l.pod.DeletionTimestamp == nil || ptr.Deref(l.pod.DeletionGracePeriodSeconds, 0) > 0 {
		l.remove = atOnce
	}
}

func (l *life) enforceDeadline() {
	if limit := l.pod.Spec.ActiveDeadlineSeconds; limit != nil && !l.finished() && l.due(after(l.status.StartTime, *limit)) {
		l.fail(exitTerminated, "DeadlineExceeded", "The pod ran for longer than its activeDeadlineSeconds.")
	}
}

// after adds seconds to a time, but no more than a Duration holds.
func after(start *metav1.Time, seconds int64) time.Time {
	return start.Add(time.Duration(min(max(seconds, 0), 1<<32)) * time.Second)
}

// obeyTaints deletes a pod that does not tolerate a NoExecute taint, or has done so for as long as it will.
func (l *life) obeyTaints(node *corev1.Node) {
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		if taint.Effect != corev1.TaintEffectNoExecute || l.finished() {
			continue
		}
		tolerated := slices.ContainsFunc(l.pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			if !t.ToleratesTaint(klog.Logger{}, taint, false) {
				return false
			}
			since := l.status.StartTime
			if since.Before(taint.TimeAdded) {
				since = taint.TimeAdded
			}
			return t.TolerationSeconds == nil || !l.due(after(since, *t.TolerationSeconds))
		})
		if !tolerated {
			message := "The pod is deleted for the NoExecute taint " + taint.Key + " of its simulated node."
			l.disrupt("DeletionByTaintManager", message)
			l.events, l.remove = append(l.events, event{corev1.EventTypeNormal, "TaintManagerEviction", message}), gracefully
			return
		}
	}
}
