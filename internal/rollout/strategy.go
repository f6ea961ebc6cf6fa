// Package rollout decides how far a Revision has come through its stages, and which clusters get it next.
// It is a function of the stored status, the clusters and the time, so a restarted hub goes on where it was.
package rollout

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

const defaultDeadline = 10 * time.Minute

// Strategy is a parsed spec.rollout. Its last stage selects every cluster.
type Strategy struct {
	stages         []stage
	deadline       time.Duration
	maxUnreachable intstr.IntOrString
	rollsBack      bool
}

type stage struct {
	name          string
	selector      labels.Selector
	maxConcurrent intstr.IntOrString
	soak          time.Duration
	manual        bool
}

// Parse checks what the schema cannot.
func Parse(spec *appsapi.Rollout) (*Strategy, error) {
	s := &Strategy{
		deadline:       ptr.Deref(spec.ProgressDeadline, metav1.Duration{Duration: defaultDeadline}).Duration,
		maxUnreachable: ptr.Deref(spec.MaxUnreachable, intstr.FromInt32(0)),
		rollsBack:      spec.OnFailure == appsapi.RollbackOnFailure,
	}
	if s.deadline <= 0 {
		return nil, fmt.Errorf("spec.rollout.progressDeadline: %s would fail every rollout at once; give a time such as 10m", s.deadline)
	}
	rest := appsapi.Stage{Name: appsapi.RestStage, ClusterAffinity: &metav1.LabelSelector{}}
	for i, given := range append(slices.Clip(spec.Stages), rest) {
		field := fmt.Sprintf("spec.rollout.stages[%d]", i)
		if slices.ContainsFunc(s.stages, func(earlier stage) bool { return earlier.name == given.Name }) {
			return nil, fmt.Errorf("%s.name: an earlier stage is named %q too; give each its own name", field, given.Name)
		}
		selector, err := metav1.LabelSelectorAsSelector(given.ClusterAffinity)
		if err != nil {
			return nil, fmt.Errorf("%s.clusterAffinity: %w", field, err)
		}
		s.stages = append(s.stages, stage{
			name: given.Name, selector: selector, manual: given.Approval == appsapi.ManualApproval,
			maxConcurrent: ptr.Deref(given.MaxConcurrent, intstr.FromString("100%")), soak: ptr.Deref(given.Soak, metav1.Duration{}).Duration,
		})
	}
	return s, nil
}

// StageOf returns the index and name of the first stage that selects a cluster with these labels.
func (s *Strategy) StageOf(clusterLabels map[string]string) (int, string) {
	i := slices.IndexFunc(s.stages, func(st stage) bool { return st.selector.Matches(labels.Set(clusterLabels)) })
	return i, s.stages[i].name
}

// MayLeave returns how many of so many clusters may be left behind for being unreachable.
func (s *Strategy) MayLeave(clusters int) int { return scaled(s.maxUnreachable, clusters, false) }

// scaled turns a percentage into a number. The schema admits no other string, and 0 is the careful answer to one.
func scaled(value intstr.IntOrString, total int, roundUp bool) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(&value, total, roundUp)
	return n
}
