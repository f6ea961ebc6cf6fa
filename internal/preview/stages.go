package preview

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// EmptyStages describes each stage of a rollout, which may be nil, that gets none of a Subscription's clusters.
// A rollout passes over such a stage, so a typo in its selector would drop a canary or an approval unseen.
func EmptyStages(rollout *appsapi.Rollout, selected []fleet.Cluster) []string {
	if rollout == nil || len(selected) == 0 {
		return nil
	}
	var messages []string
	left := slices.Clone(selected)
	for i, stage := range rollout.Stages {
		selector, err := metav1.LabelSelectorAsSelector(stage.ClusterAffinity)
		if err != nil {
			return nil // it is reported as an error
		}
		selects := func(c fleet.Cluster) bool { return selector.Matches(labels.Set(c.Labels)) }
		before := len(left)
		if left = slices.DeleteFunc(left, selects); len(left) < before {
			continue
		}
		why, remedy := "selects none of its clusters", "check its clusterAffinity against their labels"
		if slices.ContainsFunc(selected, selects) {
			why, remedy = "selects only clusters that earlier stages take", "narrow those, or change the order"
		}
		messages = append(messages, fmt.Sprintf("stage %s (spec.rollout.stages[%d]) %s, so rollouts skip it; %s", stage.Name, i, why, remedy))
	}
	return messages
}

// reviewStages looks at the whole fleet, whichever clusters are rendered.
func (r *run) reviewStages(s *subscription, clusters []fleet.Cluster) {
	if s.rollout == nil || s.selector == nil {
		return
	}
	selected := slices.DeleteFunc(slices.Clone(clusters), func(c fleet.Cluster) bool { return !s.selector.Selects(c) })
	for _, message := range EmptyStages(s.rollout, selected) {
		r.warnings.add(s.note(NoEffect, message))
	}
}
