package builtin

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/pods/qos"
)

func pods() apiserver.Resource {
	return rules[corev1.Pod]{
		defaults: defaultPod,
		create:   startPending,
		validate: validatePod,
		fields:   podFields,
		columns:  podColumns(),
	}.of(apiserver.Resource{
		Plural: "pods", Namespaced: true, ShortNames: []string{"po"}, Categories: inAll(), HasStatus: true, Generation: true,
		GracePeriod: gracePeriod,
		Subresources: []apiserver.Subresource{
			{Name: "binding", Storage: newBinder},
			{Name: "eviction", Storage: newEvictor},
			{Name: "log", Storage: newLog},
			{Name: "exec", Storage: newNoContainer},
			{Name: "attach", Storage: newNoContainer},
			{Name: "portforward", Storage: newNoContainer},
		},
	})
}

func defaultPod(pod *corev1.Pod) {
	defaultPodSpec(&pod.Spec)
	admit.DefaultOnDecoding(&pod.Spec)
	fillPointer(&pod.Spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	// Whoever replaces a pod's status need not repeat its class.
	if pod.Status.Phase != "" && pod.Status.QOSClass == "" {
		pod.Status.QOSClass, _ = qos.Class(&pod.Spec)
	}
}

func startPending(pod *corev1.Pod) {
	pod.Status.Phase = corev1.PodPending
	pod.Status.QOSClass, _ = qos.Class(&pod.Spec)
	if len(pod.Spec.SchedulingGates) > 0 {
		setCondition(pod, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonSchedulingGated,
			Message: "the pod waits until its scheduling gates are removed",
		})
	}
}

func setCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	condition.LastTransitionTime = metav1.Now()
	if old := findCondition(pod, condition.Type); old != nil {
		*old = condition
	} else {
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
	}
}

func findCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) *corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == conditionType }); i >= 0 {
		return &pod.Status.Conditions[i]
	}
	return nil
}

func holds(pod *corev1.Pod, conditionType corev1.PodConditionType) bool {
	condition := findCondition(pod, conditionType)
	return condition != nil && condition.Status == corev1.ConditionTrue
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func validatePod(c *check, pod, old *corev1.Pod) {
	checkPodSpec(c, path("spec"), &pod.Spec)
	if old == nil {
		c.forbiddenIf(pod.Spec.NodeName != "" && len(pod.Spec.SchedulingGates) > 0, path("spec", "nodeName"), "a pod with scheduling gates cannot have a node")
		return
	}
	c.forbiddenIf(!containsAll(pod.Spec.Tolerations, old.Spec.Tolerations, func(a, b corev1.Toleration) bool { return a.MatchToleration(&b) }),
		path("spec", "tolerations"), "a pod can only gain tolerations")
	c.forbiddenIf(!containsAll(old.Spec.SchedulingGates, pod.Spec.SchedulingGates, func(a, b corev1.PodSchedulingGate) bool { return a == b }),
		path("spec", "schedulingGates"), "a pod can only lose scheduling gates")
	gated := len(old.Spec.SchedulingGates) > 0
	c.forbiddenIf(!equality.Semantic.DeepEqual(fixedPart(&pod.Spec, gated), fixedPart(&old.Spec, gated)), path("spec"),
		"only a pod's images, activeDeadlineSeconds, tolerations and scheduling gates can change; delete the pod and create it again")
}

func containsAll[T any](all, some []T, same func(a, b T) bool) bool {
	for _, wanted := range some {
		if !slices.ContainsFunc(all, func(item T) bool { return same(item, wanted) }) {
			return false
		}
	}
	return true
}

// fixedPart leaves out of a pod's spec what may change.
func fixedPart(spec *corev1.PodSpec, gated bool) *corev1.PodSpec {
	spec = spec.DeepCopy()
	for container := range admit.Containers(spec) {
		container.Image = ""
	}
	spec.ActiveDeadlineSeconds, spec.Tolerations, spec.SchedulingGates = nil, nil, nil
	if gated {
		clearNodeChoice(spec)
	}
	return spec
}

func clearNodeChoice(spec *corev1.PodSpec) {
	fillPointer(&spec.Affinity, corev1.Affinity{})
	spec.NodeSelector, spec.Affinity.NodeAffinity = nil, nil
}

// gracePeriod is 0 for a pod of which no node has anything to stop.
func gracePeriod(obj runtime.Object, requested *int64) int64 {
	pod := as[corev1.Pod](obj)
	if pod.Spec.NodeName == "" || hasEnded(pod) {
		return 0
	}
	if seconds := ptr.Deref(requested, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0)); seconds >= 0 {
		return seconds
	}
	return 1
}

func podFields(pod *corev1.Pod) fields.Set {
	return fields.Set{
		"spec.nodeName":            pod.Spec.NodeName,
		"spec.restartPolicy":       string(pod.Spec.RestartPolicy),
		"spec.schedulerName":       pod.Spec.SchedulerName,
		"spec.serviceAccountName":  pod.Spec.ServiceAccountName,
		"spec.hostNetwork":         strconv.FormatBool(pod.Spec.HostNetwork),
		"status.phase":             string(pod.Status.Phase),
		"status.podIP":             pod.Status.PodIP,
		"status.nominatedNodeName": pod.Status.NominatedNodeName,
	}
}
