package builtin

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

func daemonSets() apiserver.Resource {
	return rules[appsv1.DaemonSet]{
		defaults: defaultDaemonSet,
		validate: validateDaemonSet,
		columns: append([]column[appsv1.DaemonSet]{
			number("Desired", func(d *appsv1.DaemonSet) int32 { return d.Status.DesiredNumberScheduled }),
			number("Current", func(d *appsv1.DaemonSet) int32 { return d.Status.CurrentNumberScheduled }),
			number("Ready", func(d *appsv1.DaemonSet) int32 { return d.Status.NumberReady }),
			number("Up-to-date", func(d *appsv1.DaemonSet) int32 { return d.Status.UpdatedNumberScheduled }),
			number("Available", func(d *appsv1.DaemonSet) int32 { return d.Status.NumberAvailable }),
			text("Node Selector", func(d *appsv1.DaemonSet) string { return labels.FormatLabels(d.Spec.Template.Spec.NodeSelector) }),
			age[appsv1.DaemonSet](),
		}, templateColumns(func(d *appsv1.DaemonSet) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return &d.Spec.Template, d.Spec.Selector
		})...),
	}.of(workloadResource("daemonsets", nil, "ds"))
}

func defaultDaemonSet(d *appsv1.DaemonSet) {
	fillPointer(&d.Spec.RevisionHistoryLimit, defaultHistory)
	strategy := &d.Spec.UpdateStrategy
	fill(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		fillPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
	defaultPodSpec(&d.Spec.Template.Spec)
}

func validateDaemonSet(c *check, d, old *appsv1.DaemonSet) {
	spec, at := &d.Spec, path("spec")
	notNegative(c, at.Child("minReadySeconds"), &spec.MinReadySeconds)
	notNegative(c, at.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit)
	checkLastingPods(c, spec.Selector, &spec.Template)
	oneOf(c, at.Child("updateStrategy"), spec.UpdateStrategy.Type, appsv1.RollingUpdateDaemonSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType)
	if spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		rolling, at := spec.UpdateStrategy.RollingUpdate, at.Child("updateStrategy", "rollingUpdate")
		surge, unavailable := c.share(at.Child("maxSurge"), rolling.MaxSurge), c.share(at.Child("maxUnavailable"), rolling.MaxUnavailable)
		c.invalidIf(surge != 0 && unavailable != 0, at.Child("maxSurge"), rolling.MaxSurge, "it needs a maxUnavailable of 0")
		c.requiredIf(surge == 0 && unavailable == 0, at.Child("maxUnavailable"), "with maxSurge also 0, no pod could be replaced; raise one")
	}
	if old != nil {
		c.immutable(at.Child("selector"), spec.Selector, old.Spec.Selector)
	}
}
