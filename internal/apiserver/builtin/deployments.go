package builtin

import (
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

func deployments() apiserver.Resource {
	return rules[appsv1.Deployment]{
		defaults: defaultDeployment,
		update: func(d, old *appsv1.Deployment) {
			// Its ReplicaSets inherit them, so they count as part of what is wanted.
			if !maps.Equal(d.Annotations, old.Annotations) {
				d.Generation = old.Generation + 1
			}
		},
		validate: validateDeployment,
		columns: append([]column[appsv1.Deployment]{
			text("Ready", func(d *appsv1.Deployment) string { return outOf(d.Status.ReadyReplicas, ptr.Deref(d.Spec.Replicas, 0)) }),
			number("Up-to-date", func(d *appsv1.Deployment) int32 { return d.Status.UpdatedReplicas }),
			number("Available", func(d *appsv1.Deployment) int32 { return d.Status.AvailableReplicas }),
			age[appsv1.Deployment](),
		}, templateColumns(func(d *appsv1.Deployment) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return &d.Spec.Template, d.Spec.Selector
		})...),
	}.of(workloadResource("deployments", scaleOf(func(d *appsv1.Deployment) (*int32, int32, *metav1.LabelSelector) {
		return d.Spec.Replicas, d.Status.Replicas, d.Spec.Selector
	}), "deploy"))
}

func defaultDeployment(d *appsv1.Deployment) {
	spec := &d.Spec
	fillPointer(&spec.Replicas, 1)
	fillPointer(&spec.RevisionHistoryLimit, defaultHistory)
	fillPointer(&spec.ProgressDeadlineSeconds, 600)
	fill(&spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		fillPointer(&spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		fillPointer(&spec.Strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
		fillPointer(&spec.Strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
	}
	defaultPodSpec(&spec.Template.Spec)
}

func validateDeployment(c *check, d, old *appsv1.Deployment) {
	spec, at := &d.Spec, path("spec")
	notNegative(c, at.Child("replicas"), spec.Replicas)
	notNegative(c, at.Child("minReadySeconds"), &spec.MinReadySeconds)
	notNegative(c, at.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit)
	c.invalidIf(*spec.ProgressDeadlineSeconds <= spec.MinReadySeconds, at.Child("progressDeadlineSeconds"), spec.ProgressDeadlineSeconds, "make it longer than minReadySeconds")
	checkLastingPods(c, spec.Selector, &spec.Template)
	oneOf(c, at.Child("strategy"), spec.Strategy.Type, appsv1.RecreateDeploymentStrategyType, appsv1.RollingUpdateDeploymentStrategyType)
	rolling, rollingAt := spec.Strategy.RollingUpdate, at.Child("strategy", "rollingUpdate")
	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		surge, unavailable := c.countOrPercent(rollingAt.Child("maxSurge"), rolling.MaxSurge), c.share(rollingAt.Child("maxUnavailable"), rolling.MaxUnavailable)
		c.invalidIf(surge == 0 && unavailable == 0, rollingAt.Child("maxUnavailable"), rolling.MaxUnavailable, "with maxSurge also 0, no pod could be replaced; raise one")
	}
	c.forbiddenIf(spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && rolling != nil, rollingAt, "the type Recreate does not take it")
	if old != nil {
		c.immutable(at.Child("selector"), spec.Selector, old.Spec.Selector)
	}
}

func replicaSets() apiserver.Resource {
	return rules[appsv1.ReplicaSet]{
		defaults: func(r *appsv1.ReplicaSet) {
			fillPointer(&r.Spec.Replicas, 1)
			defaultPodSpec(&r.Spec.Template.Spec)
		},
		validate: func(c *check, r, old *appsv1.ReplicaSet) {
			notNegative(c, path("spec", "replicas"), r.Spec.Replicas)
			notNegative(c, path("spec", "minReadySeconds"), &r.Spec.MinReadySeconds)
			checkLastingPods(c, r.Spec.Selector, &r.Spec.Template)
			if old != nil {
				c.immutable(path("spec", "selector"), r.Spec.Selector, old.Spec.Selector)
			}
		},
		fields: func(r *appsv1.ReplicaSet) fields.Set {
			return fields.Set{"status.replicas": strconv.Itoa(int(r.Status.Replicas))}
		},
		columns: append([]column[appsv1.ReplicaSet]{
			number("Desired", func(r *appsv1.ReplicaSet) int32 { return ptr.Deref(r.Spec.Replicas, 0) }),
			number("Current", func(r *appsv1.ReplicaSet) int32 { return r.Status.Replicas }),
			number("Ready", func(r *appsv1.ReplicaSet) int32 { return r.Status.ReadyReplicas }),
			age[appsv1.ReplicaSet](),
		}, templateColumns(func(r *appsv1.ReplicaSet) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return &r.Spec.Template, r.Spec.Selector
		})...),
	}.of(workloadResource("replicasets", scaleOf(func(r *appsv1.ReplicaSet) (*int32, int32, *metav1.LabelSelector) {
		return r.Spec.Replicas, r.Status.Replicas, r.Spec.Selector
	}), "rs"))
}
