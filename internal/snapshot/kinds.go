package snapshot

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// PodMetrics is a pod's usage, as metrics.k8s.io/v1beta1 serves it.
type PodMetrics struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Timestamp         metav1.Time        `json:"timestamp,omitzero"`
	Window            metav1.Duration    `json:"window,omitzero"`
	Containers        []ContainerMetrics `json:"containers"`
}

// ContainerMetrics is one container's usage. Its memory is the working set.
type ContainerMetrics struct {
	Name  string              `json:"name"`
	Usage corev1.ResourceList `json:"usage"`
}

// DeepCopyObject makes PodMetrics a runtime.Object.
func (m *PodMetrics) DeepCopyObject() runtime.Object {
	out := *m
	out.ObjectMeta, out.Containers = *m.DeepCopy(), slices.Clone(m.Containers)
	for i, container := range m.Containers {
		out.Containers[i].Usage = container.Usage.DeepCopy()
	}
	return &out
}

// Kind is one of the kinds that a snapshot holds.
type Kind struct {
	Name     string
	Resource schema.GroupVersionResource

	namespaced bool
	goType     reflect.Type
	shape      func() *shape
}

func newKind[T any](version schema.GroupVersion, resource string, namespaced bool, fields keep) *Kind {
	t := reflect.TypeFor[T]()
	return &Kind{
		Name: t.Name(), Resource: version.WithResource(resource), namespaced: namespaced, goType: t,
		shape: sync.OnceValue(func() *shape { return shapeOf(t, only("apiVersion", "kind").and(fields)) }),
	}
}

var (
	nodeKind = newKind[corev1.Node](corev1.SchemeGroupVersion, "nodes", false, nodeFields)

	// Kinds lists what a snapshot holds. Objects of other kinds are passed over.
	Kinds = []*Kind{
		nodeKind,
		newKind[corev1.Namespace](corev1.SchemeGroupVersion, "namespaces", false, keep{"metadata": metadataFields}),
		newKind[schedulingv1.PriorityClass](schedulingv1.SchemeGroupVersion, "priorityclasses", false, classFields),
		newKind[corev1.LimitRange](corev1.SchemeGroupVersion, "limitranges", true, keep{"metadata": metadataFields, "spec": nil}),
		newKind[policyv1.PodDisruptionBudget](policyv1.SchemeGroupVersion, "poddisruptionbudgets", true, budgetFields),
		newKind[corev1.Pod](corev1.SchemeGroupVersion, "pods", true, podFields),
		newKind[PodMetrics](schema.GroupVersion{Group: "metrics.k8s.io", Version: "v1beta1"}, "pods", true, metricsFields),
	}
)

// keep is an allow-list of fields. A nil entry keeps all of its field, and an empty one only the fact that it is there.
type keep map[string]keep

// otherFields stands for the fields that a keep does not name.
const otherFields = "*"

func only(names ...string) keep {
	k := keep{}
	for _, name := range names {
		k[name] = nil
	}
	return k
}

func (k keep) and(more keep) keep {
	both := maps.Clone(k)
	maps.Copy(both, more)
	return both
}

// Nothing that may hold a secret belongs here: no environment, command, probe, message or free-form annotation.
var (
	metadataFields = only("name", "namespace", "uid", "labels", "creationTimestamp", "deletionTimestamp")

	nodeFields = keep{
		"metadata": metadataFields,
		"spec":     only("taints", "unschedulable"),
		"status":   only("capacity", "allocatable", "images").and(keep{"conditions": only("type", "status")}),
	}
	classFields  = only("value", "globalDefault", "preemptionPolicy").and(keep{"metadata": metadataFields})
	budgetFields = keep{
		"metadata": metadataFields, "spec": nil,
		"status": only("disruptionsAllowed", "disruptedPods", "currentHealthy", "desiredHealthy", "expectedPods"),
	}
	metricsFields = only("timestamp", "window", "containers").and(keep{"metadata": only("name", "namespace", "creationTimestamp")})

	podFields = keep{
		"metadata": metadataFields.and(keep{
			"ownerReferences": only("apiVersion", "kind", "name", "uid", "controller"),
			"annotations":     only(corev1.MirrorPodAnnotationKey, "kubernetes.io/config.source", corev1.PodDeletionCost),
		}),
		"spec": only("nodeName", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "hostNetwork",
			"priority", "priorityClassName", "preemptionPolicy", "schedulerName", "schedulingGates",
			"resources", "overhead", "runtimeClassName", "resourceClaims",
		).and(keep{
			"containers": containerFields, "initContainers": containerFields,
			"volumes": {"name": nil, "emptyDir": nil, "persistentVolumeClaim": nil, otherFields: {}},
		}),
		"status": only("phase", "startTime", "nominatedNodeName", "qosClass", "resources", "allocatedResources").and(keep{
			"conditions":        only("type", "status", "reason", "lastTransitionTime"),
			"containerStatuses": containerStatusFields, "initContainerStatuses": containerStatusFields,
		}),
	}
	containerFields       = only("name", "image", "resources", "restartPolicy").and(keep{"ports": only("containerPort", "hostPort", "hostIP", "protocol")})
	containerStatusFields = only("name", "ready", "restartCount", "resources", "allocatedResources").and(keep{"state": {otherFields: {}}})
)
