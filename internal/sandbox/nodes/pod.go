package nodes

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/pods/qos"
	"github.com/atoll-fleet/atoll/internal/sandbox/sim"
)

// life is one pod's status on its way to the present.
type life struct {
	pod       *corev1.Pod
	behaviour sim.Behaviour
	// overLimit has the containers that pass a memory limit whenever they run.
	overLimit map[string]*qos.OOMKill
	now       metav1.Time

	status *corev1.PodStatus
	// next is when the status changes again, if ever.
	next   time.Time
	events []event
	// remove deletes the pod once its status is written.
	remove removal
}

type removal int

const (
	keep removal = iota
	gracefully
	atOnce
)

type event struct{ kind, reason, message string }

func (l *life) warn(reason, message string) {
	l.events = append(l.events, event{corev1.EventTypeWarning, reason, message})
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// due tells whether a time has come, and otherwise remembers to look again.
func (l *life) due(at time.Time) bool {
	if l.now.Time.Before(at) {
		l.next = earliest(l.next, at)
		return false
	}
	return true
}

func (l *life) started() bool { return l.status.StartTime != nil }

func (l *life) finished() bool {
	return l.status.Phase == corev1.PodSucceeded || l.status.Phase == corev1.PodFailed
}

// begin is the pod's admission to its node.
func (l *life) begin(hostIP string, free *addresses) {
	s := l.status
	s.StartTime, s.HostIP, s.PodIP = &l.now, hostIP, hostIP
	if !l.pod.Spec.HostNetwork {
		s.PodIP = free.take()
	}
	s.HostIPs, s.PodIPs = []corev1.HostIP{{IP: s.HostIP}}, []corev1.PodIP{{IP: s.PodIP}}
	if s.QOSClass == "" {
		s.QOSClass, _ = qos.Class(&l.pod.Spec)
	}
	l.events = append(l.events, event{corev1.EventTypeNormal, "Started", "Started in simulation; no container runs"})
}

// run brings the containers of a pod that has begun up to the present.
func (l *life) run() {
	spec, b := &l.pod.Spec, &l.behaviour
	l.status.InitContainerStatuses = l.advance(spec.InitContainers, l.status.InitContainerStatuses, func(c *corev1.Container) fate {
		if admit.IsSidecar(c) {
			return fate{restart: corev1.RestartPolicyAlways}
		}
		return fate{init: true, exits: true, restart: corev1.RestartPolicyNever}
	})
	l.status.ContainerStatuses = l.advance(spec.Containers, l.status.ContainerStatuses, func(*corev1.Container) fate {
		return fate{exits: b.Exits, after: b.RunFor, code: b.ExitCode, restart: spec.RestartPolicy}
	})
	phase := corev1.PodSucceeded
	for i := range l.status.ContainerStatuses {
		switch ended := l.status.ContainerStatuses[i].State.Terminated; {
		case ended == nil:
			l.status.Phase = corev1.PodRunning
			l.setConditions()
			return
		case ended.ExitCode != 0:
			phase = corev1.PodFailed
		}
	}
	l.end(phase, 0, "")
}

func (l *life) advance(specs []corev1.Container, old []corev1.ContainerStatus, fateOf func(*corev1.Container) fate) (statuses []corev1.ContainerStatus) {
	for i := range specs {
		spec := &specs[i]
		c := container{ContainerStatus: statusOf(old, spec.Name), id: string(l.pod.UID) + "/" + spec.Name, now: l.now}
		before, f, kill := c.ContainerStatus, fateOf(spec), l.overLimit[spec.Name]
		f.oom = kill != nil
		c.useImage(spec.Image)
		l.next = earliest(l.next, c.advance(&f))
		running := c.State.Running != nil
		c.Started, c.Ready = ptr.To(running), f.init || running && l.behaviour.Ready(spec)
		// A crash loop is told once, so that each further round costs one write.
		if kill != nil && before.State.Waiting == nil && before.State.Terminated == nil {
			l.warn(reasonOOMKilled, describeKill(kill))
		}
		if c.State.Waiting != nil && before.State.Waiting == nil && (kill != nil || c.RestartCount == 1) {
			l.warn("BackOff", "Back-off restarting simulated container "+spec.Name)
		}
		if running && !c.Ready && before.ContainerID == "" {
			l.warn("Unhealthy", "Simulated container "+spec.Name+" never becomes ready, as its pod's annotation or its image's tag asks")
		}
		statuses = append(statuses, c.ContainerStatus)
	}
	return statuses
}

func statusOf(statuses []corev1.ContainerStatus, name string) corev1.ContainerStatus {
	if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); i >= 0 {
		return statuses[i]
	}
	return corev1.ContainerStatus{Name: name}
}

// end stops the containers that still run, with an exit code and a reason, which is what 'kubectl get' shows.
func (l *life) end(phase corev1.PodPhase, code int32, reason string) {
	for _, statuses := range [][]corev1.ContainerStatus{l.status.InitContainerStatuses, l.status.ContainerStatuses} {
		for i := range statuses {
			c := container{ContainerStatus: statuses[i], now: l.now}
			c.stop(code, reason)
			statuses[i] = c.ContainerStatus
		}
	}
	l.status.Phase, l.next = phase, time.Time{}
	l.setConditions()
}

// fail ends the pod for a reason that is not its containers'.
func (l *life) fail(code int32, reason, message string) {
	l.end(corev1.PodFailed, code, reason)
	l.status.Reason, l.status.Message = reason, message
	l.warn(reason, message)
}

func (l *life) disrupt(reason, message string) {
	pods.SetCondition(l.status, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message}, l.now)
}

func (l *life) setConditions() {
	set := func(kind corev1.PodConditionType, holds bool, reason, message string) {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue}
		if !holds {
			condition.Status, condition.Reason, condition.Message = corev1.ConditionFalse, reason, message
		}
		pods.SetCondition(l.status, condition, l.now)
	}
	var reason, message string
	switch unready := l.unready(); {
	case l.status.Phase == corev1.PodSucceeded:
		reason = "PodCompleted"
	case l.status.Phase == corev1.PodFailed:
		reason = "PodFailed"
	case len(unready) > 0:
		reason, message = "ContainersNotReady", "not ready: "+strings.Join(unready, ", ")
	}
	set(corev1.PodReadyToStartContainers, !l.finished(), "", "")
	set(corev1.PodInitialized, l.started(), "", "")
	set(corev1.ContainersReady, reason == "", reason, message)
	for _, gate := range l.pod.Spec.ReadinessGates {
		if reason == "" && pods.Condition(l.status, gate.ConditionType).Status != corev1.ConditionTrue {
			reason, message = "ReadinessGatesNotReady", "it waits for the condition "+string(gate.ConditionType)
		}
	}
	set(corev1.PodReady, reason == "", reason, message)
	set(corev1.PodScheduled, true, "", "")
}

// unready names the containers and sidecars that are not ready.
func (l *life) unready() (names []string) {
	for _, s := range slices.Concat(l.status.InitContainerStatuses, l.status.ContainerStatuses) {
		if !s.Ready {
			names = append(names, s.Name)
		}
	}
	return names
}
