// Package admit does to a new pod what the API server of Kubernetes 1.34 does, as far as that bears on scheduling and QoS.
package admit

import (
	"errors"
	"fmt"
	"iter"

	corev1 "k8s.io/api/core/v1"
)

// Pod returns a copy of the pod as the API server would store it, or every reason to refuse it.
// The LimitRanges are those of its namespace. Messages name fields of the pod's spec, and leave naming the pod to the caller.
func Pod(pod *corev1.Pod, classes *Classes, limitRanges []*corev1.LimitRange) (admitted *corev1.Pod, warnings []string, err error) {
	var found findings
	admitted = pod.DeepCopy()
	spec := &admitted.Spec
	if spec.Resources != nil && len(spec.Resources.Requests)+len(spec.Resources.Limits) == 0 {
		found.warn("resources: the pod's own resources are empty, which Kubernetes 1.34 takes for BestEffort whatever the containers say; later versions and Atoll ignore the field, so remove it")
	}
	Default(spec, limitRanges)
	classes.resolve(spec, &found)
	checkResources(spec, &pod.Spec, &found)
	for _, limitRange := range limitRanges {
		checkLimitRange(spec, limitRange, &found)
	}
	mergeLabelKeys(admitted)
	checkPlacement(spec, &found)
	if len(found.errs) > 0 {
		return nil, found.warnings, errors.Join(found.errs...)
	}
	return admitted, found.warnings, nil
}

type findings struct {
	errs     []error
	warnings []string
}

func (f *findings) refuse(format string, args ...any) {
	f.errs = append(f.errs, fmt.Errorf(format, args...))
}

func (f *findings) warn(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

// Containers yields the init containers, sidecars among them, and then the regular ones.
func Containers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}
