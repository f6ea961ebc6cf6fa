package workload

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Strategy is how a controller replaces its pods when their template changes.
type Strategy string

// The strategies. A kind that never replaces its pods has none.
const (
	RollingUpdate Strategy = "RollingUpdate"
	Recreate      Strategy = "Recreate"
	OnDelete      Strategy = "OnDelete"
)

// Update is a workload's update strategy, with its defaults.
type Update struct {
	Strategy Strategy
	// Partition is how many of a StatefulSet's first pods keep the old template.
	Partition int32

	maxSurge, maxUnavailable intstr.IntOrString
	// roundUp applies to a percentage of unavailable pods.
	roundUp bool
}

// Pace returns how many pods a rolling update may add to the desired number, and how many of those may be missing.
func (u Update) Pace(desired int) (surge, unavailable int) {
	// Reading, or an API server, has refused what cannot be scaled.
	surge, _ = intstr.GetScaledValueFromIntOrPercent(&u.maxSurge, desired, true)
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(&u.maxUnavailable, desired, u.roundUp)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return surge, unavailable
}

// Pace is that of the workload's update strategy.
func (w *Workload) Pace(desired int) (surge, unavailable int) { return w.Update.Pace(desired) }

// DeploymentUpdate fills in the defaults of a Deployment's strategy.
func DeploymentUpdate(strategy appsv1.DeploymentStrategy) Update {
	rolling := cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
	quarter := intstr.FromString("25%")
	return Update{
		Strategy: cmp.Or(Strategy(strategy.Type), RollingUpdate),
		maxSurge: ptr.Deref(rolling.MaxSurge, quarter), maxUnavailable: ptr.Deref(rolling.MaxUnavailable, quarter),
	}
}

// DaemonSetUpdate fills in the defaults of a DaemonSet's strategy.
func DaemonSetUpdate(strategy appsv1.DaemonSetUpdateStrategy) Update {
	rolling := cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
	return Update{
		Strategy: cmp.Or(Strategy(strategy.Type), RollingUpdate), roundUp: true,
		maxSurge: ptr.Deref(rolling.MaxSurge, intstr.FromInt32(0)), maxUnavailable: ptr.Deref(rolling.MaxUnavailable, intstr.FromInt32(1)),
	}
}

func (w *Workload) readDeployment(deployment *appsv1.Deployment) error {
	spec := &deployment.Spec
	w.Suspended, w.Update = spec.Paused, DeploymentUpdate(spec.Strategy)
	if w.Update.Strategy == Recreate && spec.Strategy.RollingUpdate != nil {
		w.warnf("spec.strategy.rollingUpdate is set although the type is Recreate, so an API server will refuse it; remove one")
	}
	return cmp.Or(w.readReplicated(&spec.Template, spec.Selector, spec.Replicas), w.checkUpdate("spec.strategy", Recreate))
}

func (w *Workload) readDaemonSet(set *appsv1.DaemonSet) error {
	spec := &set.Spec
	w.Update = DaemonSetUpdate(spec.UpdateStrategy)
	return cmp.Or(w.readReplicated(&spec.Template, spec.Selector, ptr.To[int32](1)), w.checkUpdate("spec.updateStrategy", OnDelete))
}

func (w *Workload) readStatefulSet(set *appsv1.StatefulSet) error {
	spec := &set.Spec
	// Kubernetes 1.34 drops a StatefulSet's maxUnavailable, which is behind a gate that is off.
	w.Update = Update{Strategy: cmp.Or(Strategy(spec.UpdateStrategy.Type), RollingUpdate), maxUnavailable: intstr.FromInt32(1)}
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil {
		w.Update.Partition = ptr.Deref(rolling.Partition, 0)
	}
	if spec.Ordinals != nil {
		w.FirstOrdinal = spec.Ordinals.Start
	}
	policy := cmp.Or(spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	w.Ordered = policy == appsv1.OrderedReadyPodManagement
	pod := &spec.Template.Spec
	for _, claim := range spec.VolumeClaimTemplates {
		pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
	}
	return cmp.Or(
		w.readReplicated(&spec.Template, spec.Selector, spec.Replicas),
		w.checkUpdate("spec.updateStrategy", OnDelete),
		oneOf("spec.podManagementPolicy", policy, appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement),
		notNegative("spec.ordinals.start", w.FirstOrdinal),
		notNegative("spec.updateStrategy.rollingUpdate.partition", w.Update.Partition),
	)
}

func (w *Workload) checkUpdate(field string, alternative Strategy) error {
	if w.Update.Strategy != RollingUpdate {
		return oneOf(field+".type", w.Update.Strategy, RollingUpdate, alternative)
	}
	field += ".rollingUpdate"
	surge, surgeErr := amount(field+".maxSurge", w.Update.maxSurge)
	unavailable, unavailableErr := amount(field+".maxUnavailable", w.Update.maxUnavailable)
	switch err := cmp.Or(surgeErr, unavailableErr); {
	case err != nil:
		return err
	case surge == 0 && unavailable == 0:
		return fmt.Errorf("%s has 0 for both maxSurge and maxUnavailable, so no pod could be replaced; raise one", field)
	case surge > 0 && unavailable > 0 && w.Ref.Kind == KindDaemonSet:
		return fmt.Errorf("%s.maxSurge cannot be combined with maxUnavailable, which defaults to 1; set maxUnavailable to 0", field)
	}
	return nil
}

// amount returns the number in a count or a percentage.
func amount(field string, value intstr.IntOrString) (int, error) {
	n, err := intstr.GetScaledValueFromIntOrPercent(&value, 100, true)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%s is %.60q; write a number without quotes, or a percentage such as 25%%", field, value.String())
	}
	return n, nil
}
