// Package place decides which clusters a Subscription goes to, how its replicas are divided, and who gives way when room is short.
package place

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Selector is a Subscription's parsed subscribers and tolerations.
type Selector struct {
	subscribers []labels.Selector
	tolerations []corev1.Toleration
}

// NewSelector parses a Subscription's spec.
func NewSelector(spec *appsapi.SubscriptionSpec) (*Selector, error) {
	s := &Selector{tolerations: spec.ClusterTolerations}
	for i, subscriber := range spec.Subscribers {
		selector, err := metav1.LabelSelectorAsSelector(subscriber.ClusterAffinity)
		if err != nil {
			return nil, fmt.Errorf("spec.subscribers[%d].clusterAffinity: %w", i, err)
		}
		s.subscribers = append(s.subscribers, selector)
	}
	for i, toleration := range spec.ClusterTolerations {
		if err := checkToleration(toleration); err != nil {
			return nil, fmt.Errorf("spec.clusterTolerations[%d]: %w", i, err)
		}
	}
	return s, nil
}

// Selects tells whether any subscriber selects the cluster, whatever its taints.
func (s *Selector) Selects(cluster fleet.Cluster) bool {
	return slices.ContainsFunc(s.subscribers, func(selector labels.Selector) bool { return selector.Matches(labels.Set(cluster.Labels)) })
}

// Verdict says whether a cluster is eligible.
type Verdict struct {
	Eligible bool
	// Barred says why a cluster that is selected is not eligible.
	Barred string
	// Closed says why an eligible cluster may keep its replicas and get no more.
	Closed string
	// Shunned is set when it has a PreferNoSchedule taint.
	Shunned bool
	// Until is when a toleration runs out. It is zero if none will.
	Until time.Time
}

// Judge decides on one cluster. Placed tells whether the Subscription is already there.
func (s *Selector) Judge(cluster fleet.Cluster, placed bool, now time.Time) Verdict {
	if !s.Selects(cluster) {
		return Verdict{}
	}
	if cluster.Evacuating {
		return Verdict{Barred: "is leaving the fleet"}
	}
	verdict := Verdict{Eligible: true}
	for _, taint := range cluster.Taints {
		switch tolerated, until := s.tolerates(taint, now); {
		case tolerated:
			verdict.Until = Earliest(verdict.Until, until)
		case taint.Effect == corev1.TaintEffectPreferNoSchedule:
			verdict.Shunned = true
		case taint.Effect == corev1.TaintEffectNoSchedule && placed:
			verdict.Closed = "has taint " + taint.ToString()
		default:
			return Verdict{Barred: "has taint " + taint.ToString()}
		}
	}
	return verdict
}

// Earliest returns the earlier of two deadlines, of which zero means none.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
