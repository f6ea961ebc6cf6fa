// Package drain decides what cordoning and draining do to clusters, and to the Subscriptions in them.
package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

var (
	cordoned = corev1.Taint{Key: clustersapi.TaintCordoned, Effect: corev1.TaintEffectNoSchedule}
	drained  = corev1.Taint{Key: clustersapi.TaintDrained, Effect: corev1.TaintEffectNoExecute}
)

func has(taints []corev1.Taint, wanted corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&wanted) })
}

func with(taints []corev1.Taint, added corev1.Taint) []corev1.Taint {
	if has(taints, added) {
		return taints
	}
	return append(slices.Clip(taints), added)
}

// IsCordoned tells whether the taint of a cordon is among taints.
func IsCordoned(taints []corev1.Taint) bool { return has(taints, cordoned) }

// IsDrained tells whether the taint of a drain is among taints.
func IsDrained(taints []corev1.Taint) bool { return has(taints, drained) }

// Cordoned returns taints with that of a cordon.
func Cordoned(taints []corev1.Taint) []corev1.Taint { return with(taints, cordoned) }

// Drained returns taints with that of a drain. One that is there keeps its time, from which tolerations count.
func Drained(taints []corev1.Taint, now time.Time) []corev1.Taint {
	timed := drained
	timed.TimeAdded = &metav1.Time{Time: now}
	return with(taints, timed)
}

// Uncordoned returns taints without those of a cordon and a drain.
func Uncordoned(taints []corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(t corev1.Taint) bool { return t.MatchTaint(&cordoned) || t.MatchTaint(&drained) })
}
