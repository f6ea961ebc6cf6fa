package builtin

import (
	"encoding/json"
	"maps"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

// beyondV1Annotation carries what autoscaling/v1 has no field for, so that its clients lose nothing. It is never stored.
const beyondV1Annotation = "sandbox.clusternet.io/autoscaling-v2"

type beyondV1 struct {
	Metrics  []autoscalingv2.MetricSpec                     `json:"metrics"`
	Behavior *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"behavior,omitempty"`
}

func autoscalersV1() apiserver.View {
	return apiserver.View{Object: &autoscalingv1.HorizontalPodAutoscaler{}, ToStored: autoscalerFromV1, FromStored: autoscalerToV1}
}

func isCPUMetric(metric autoscalingv2.MetricSpec) bool {
	return metric.Resource != nil && metric.Resource.Name == corev1.ResourceCPU && metric.Resource.Target.AverageUtilization != nil
}

func autoscalerToV1(from, to runtime.Object) {
	in, out := as[autoscaler](from), as[autoscalingv1.HorizontalPodAutoscaler](to)
	out.ObjectMeta = in.ObjectMeta
	out.Spec = autoscalingv1.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(in.Spec.ScaleTargetRef), MinReplicas: in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
	}
	out.Status = autoscalingv1.HorizontalPodAutoscalerStatus{
		ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
		CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
	}
	others := in.Spec.Metrics
	if i := slices.IndexFunc(others, isCPUMetric); i >= 0 {
		out.Spec.TargetCPUUtilizationPercentage = others[i].Resource.Target.AverageUtilization
		others = slices.Delete(slices.Clone(others), i, i+1)
	}
	if len(others) > 0 || in.Spec.Behavior != nil {
		rest, _ := json.Marshal(beyondV1{others, in.Spec.Behavior}) // API types always encode
		out.Annotations = maps.Clone(in.Annotations)
		metav1.SetMetaDataAnnotation(&out.ObjectMeta, beyondV1Annotation, string(rest))
	}
}

func autoscalerFromV1(from, to runtime.Object) {
	in, out := as[autoscalingv1.HorizontalPodAutoscaler](from), as[autoscaler](to)
	out.ObjectMeta = in.ObjectMeta
	var rest beyondV1
	if carried, found := in.Annotations[beyondV1Annotation]; found {
		if json.Unmarshal([]byte(carried), &rest) != nil {
			rest = beyondV1{}
		}
		out.Annotations = maps.Clone(in.Annotations)
		delete(out.Annotations, beyondV1Annotation)
	}
	if percent := in.Spec.TargetCPUUtilizationPercentage; percent != nil {
		rest.Metrics = append(rest.Metrics, cpuMetric(*percent))
	}
	out.Spec = autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(in.Spec.ScaleTargetRef), MinReplicas: in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
		Metrics: rest.Metrics, Behavior: rest.Behavior,
	}
	out.Status = autoscalingv2.HorizontalPodAutoscalerStatus{
		ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
		CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
	}
}
