package builtin

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

func statefulSets() apiserver.Resource {
	resource := workloadResource("statefulsets", scaleOf(func(s *appsv1.StatefulSet) (*int32, int32, *metav1.LabelSelector) {
		return s.Spec.Replicas, s.Status.Replicas, s.Spec.Selector
	}), "sts")
	resource.ValidateName = apivalidation.NameIsDNSLabel // it becomes part of host names
	return rules[appsv1.StatefulSet]{
		defaults: defaultStatefulSet,
		validate: validateStatefulSet,
		columns: append([]column[appsv1.StatefulSet]{
			text("Ready", func(s *appsv1.StatefulSet) string {
				return outOf(s.Status.ReadyReplicas, ptr.Deref(s.Spec.Replicas, 0))
			}),
			age[appsv1.StatefulSet](),
		}, templateColumns(func(s *appsv1.StatefulSet) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return &s.Spec.Template, nil
		})[:2]...), // all but the selector
	}.of(resource)
}

func defaultStatefulSet(s *appsv1.StatefulSet) {
	spec := &s.Spec
	fillPointer(&spec.Replicas, 1)
	fillPointer(&spec.RevisionHistoryLimit, defaultHistory)
	fill(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		fillPointer(&strategy.RollingUpdate.Partition, 0)
	}
	fillPointer(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	defaultPodSpec(&spec.Template.Spec)
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		claim.APIVersion, claim.Kind = "v1", "PersistentVolumeClaim"
		defaultClaim(claim)
	}
}

func validateStatefulSet(c *check, s, old *appsv1.StatefulSet) {
	spec, at := &s.Spec, path("spec")
	notNegative(c, at.Child("replicas"), spec.Replicas)
	notNegative(c, at.Child("minReadySeconds"), &spec.MinReadySeconds)
	if spec.Ordinals != nil {
		notNegative(c, at.Child("ordinals", "start"), &spec.Ordinals.Start)
	}
	policy := spec.PodManagementPolicy
	c.invalidIf(policy != appsv1.OrderedReadyPodManagement && policy != appsv1.ParallelPodManagement, at.Child("podManagementPolicy"), policy, "use OrderedReady or Parallel")
	switch strategy := spec.UpdateStrategy; strategy.Type {
	case appsv1.OnDeleteStatefulSetStrategyType:
		c.invalidIf(strategy.RollingUpdate != nil, at.Child("updateStrategy", "rollingUpdate"), strategy.RollingUpdate, "the type OnDelete does not take it")
	case appsv1.RollingUpdateStatefulSetStrategyType:
		if strategy.RollingUpdate != nil {
			notNegative(c, at.Child("updateStrategy", "rollingUpdate", "partition"), strategy.RollingUpdate.Partition)
		}
	default:
		c.invalidIf(true, at.Child("updateStrategy"), strategy.Type, "use the type RollingUpdate or OnDelete")
	}
	checkLastingPods(c, spec.Selector, &spec.Template, each(spec.VolumeClaimTemplates, func(claim corev1.PersistentVolumeClaim) string { return claim.Name })...)
	if old == nil {
		for i := range spec.VolumeClaimTemplates {
			checkClaimSpec(c, at.Child("volumeClaimTemplates").Index(i).Child("spec"), &spec.VolumeClaimTemplates[i].Spec)
		}
		return
	}
	fixed := func(spec *appsv1.StatefulSetSpec) []any {
		return []any{spec.Selector, spec.ServiceName, spec.PodManagementPolicy, spec.VolumeClaimTemplates}
	}
	c.frozen(at, fixed(spec), fixed(&old.Spec), "a StatefulSet's selector, serviceName, podManagementPolicy and volumeClaimTemplates cannot change")
}
