// Package metrics serves the simulated use of pods and nodes as metrics.k8s.io, for 'kubectl top', 'atoll pressure'
// and 'atoll snapshot'. Nothing is stored: each answer is worked out from the pods.
package metrics

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/pods/qos"
	"github.com/atoll-fleet/atoll/internal/sandbox/nodes"
)

// Resources returns PodMetrics and NodeMetrics, for a server that also has pods and nodes.
func Resources() []apiserver.Resource {
	podKind := kind{
		plural: "pods", namespaced: true, measure: measurePods,
		object: &metricsv1beta1.PodMetrics{TypeMeta: typeMeta("PodMetrics")}, list: &metricsv1beta1.PodMetricsList{TypeMeta: typeMeta("PodMetricsList")},
	}
	nodeKind := kind{
		plural: "nodes", measure: measureNodes,
		object: &metricsv1beta1.NodeMetrics{TypeMeta: typeMeta("NodeMetrics")}, list: &metricsv1beta1.NodeMetricsList{TypeMeta: typeMeta("NodeMetricsList")},
	}
	var resources []apiserver.Resource
	for _, k := range []kind{podKind, nodeKind} {
		resources = append(resources, apiserver.Resource{Object: k.object, Plural: k.plural, Storage: func(env *apiserver.Env) rest.Storage {
			return newStorage(k, env)
		}})
	}
	return resources
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: metricsv1beta1.SchemeGroupVersion.String(), Kind: kind}
}

// measurePods leaves out a pod in which nothing runs, as metrics-server does.
func measurePods(subjects []runtime.Object, _ []corev1.Pod, now metav1.Time) (items []runtime.Object) {
	for _, subject := range subjects {
		pod := subject.(*corev1.Pod)
		item := &metricsv1beta1.PodMetrics{ObjectMeta: identity(&pod.ObjectMeta, now), Timestamp: now}
		for _, c := range nodes.Measure(pod).Containers {
			item.Containers = append(item.Containers, metricsv1beta1.ContainerMetrics{Name: c.Name, Usage: usage(c.Usage)})
		}
		if len(item.Containers) > 0 {
			items = append(items, item)
		}
	}
	return items
}

func measureNodes(subjects []runtime.Object, pods []corev1.Pod, now metav1.Time) (items []runtime.Object) {
	podsOn := map[string][]*qos.Pod{}
	for i := range pods {
		podsOn[pods[i].Spec.NodeName] = append(podsOn[pods[i].Spec.NodeName], nodes.Measure(&pods[i]))
	}
	for _, subject := range subjects {
		node := subject.(*corev1.Node)
		used := (&qos.Node{Pods: podsOn[node.Name]}).Overcommit().Usage
		items = append(items, &metricsv1beta1.NodeMetrics{ObjectMeta: identity(&node.ObjectMeta, now), Timestamp: now, Usage: usage(used)})
	}
	return items
}

func identity(of *metav1.ObjectMeta, now metav1.Time) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: of.Namespace, Name: of.Name, Labels: of.Labels, CreationTimestamp: now}
}

func usage(used qos.Amounts) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(used.CPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(used.Memory, resource.BinarySI),
	}
}
