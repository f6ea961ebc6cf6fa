package builtin

import (
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

func autoscalers() apiserver.Resource {
	return rules[autoscaler]{
		defaults: defaultAutoscaler,
		validate: validateAutoscaler,
		columns: []column[autoscaler]{
			text("Reference", func(a *autoscaler) string { return a.Spec.ScaleTargetRef.Kind + "/" + a.Spec.ScaleTargetRef.Name }),
			text("Targets", func(a *autoscaler) string { return firstFew(each(a.Spec.Metrics, metricCell), 2, ", ") }),
			text("MinPods", func(a *autoscaler) string { return printed(a.Spec.MinReplicas, unset) }),
			number("MaxPods", func(a *autoscaler) int32 { return a.Spec.MaxReplicas }),
			number("Replicas", func(a *autoscaler) int32 { return a.Status.CurrentReplicas }),
			age[autoscaler](),
		},
	}.of(apiserver.Resource{
		Plural: "horizontalpodautoscalers", Namespaced: true, ShortNames: []string{"hpa"}, Categories: inAll(), HasStatus: true,
		Views: []apiserver.View{autoscalersV1()},
	})
}

func cpuMetric(percent int32) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
		Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent},
	}}
}

func defaultAutoscaler(a *autoscaler) {
	fillPointer(&a.Spec.MinReplicas, 1)
	if len(a.Spec.Metrics) == 0 {
		a.Spec.Metrics = []autoscalingv2.MetricSpec{cpuMetric(80)}
	}
	if behavior := a.Spec.Behavior; behavior != nil {
		all := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
		four := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}
		defaultScaling(&behavior.ScaleDown, all)
		defaultScaling(&behavior.ScaleUp, four, all)
		fillPointer(&behavior.ScaleUp.StabilizationWindowSeconds, 0)
	}
}

func defaultScaling(scaling **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
	fillPointer(scaling, autoscalingv2.HPAScalingRules{})
	fillPointer(&(*scaling).SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	if (*scaling).Policies == nil {
		(*scaling).Policies = policies
	}
}

func validateAutoscaler(c *check, a, _ *autoscaler) {
	spec, at := &a.Spec, path("spec")
	c.required(at.Child("scaleTargetRef", "kind"), spec.ScaleTargetRef.Kind)
	c.required(at.Child("scaleTargetRef", "name"), spec.ScaleTargetRef.Name)
	c.invalidIf(*spec.MinReplicas < 1, at.Child("minReplicas"), spec.MinReplicas, "use 1 or more")
	c.invalidIf(spec.MaxReplicas < max(*spec.MinReplicas, 1), at.Child("maxReplicas"), spec.MaxReplicas, "use at least 1, and at least minReplicas")
	for i, metric := range spec.Metrics {
		at, types := at.Child("metrics").Index(i), []string{"ContainerResource", "External", "Object", "Pods", "Resource"}
		oneOf(c, at.Child("type"), string(metric.Type), types...)
		if slices.Contains(types, string(metric.Type)) {
			source := strings.ToLower(string(metric.Type[:1])) + string(metric.Type[1:])
			c.requiredIf(!slices.Contains(chosen(metric), source), at.Child(source), "the metric's type needs it")
		}
	}
}

// metricCell gives no current value, since nothing measures one.
func metricCell(metric autoscalingv2.MetricSpec) string {
	var prefix, suffix string
	var target autoscalingv2.MetricTarget
	switch {
	case metric.Resource != nil:
		prefix, target = string(metric.Resource.Name)+": ", metric.Resource.Target
	case metric.ContainerResource != nil:
		prefix, target = string(metric.ContainerResource.Name)+": ", metric.ContainerResource.Target
	case metric.Pods != nil:
		target = metric.Pods.Target
	case metric.Object != nil:
		suffix, target = " (avg)", metric.Object.Target
	case metric.External != nil:
		suffix, target = " (avg)", metric.External.Target
	}
	switch {
	case target.AverageValue != nil:
		return fmt.Sprintf("%s%s/%s%s", prefix, unknown, target.AverageValue, suffix)
	case target.AverageUtilization != nil:
		return fmt.Sprintf("%s%s/%d%%", prefix, unknown, *target.AverageUtilization)
	}
	return prefix + unknown + "/" + printed(target.Value, unset)
}
