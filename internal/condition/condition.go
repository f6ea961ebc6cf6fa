// Package condition builds status conditions.
package condition

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// New returns a condition for Observe to stamp.
func New(kind string, holds bool, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: Clip(message)}
}

// Unsupported returns the condition that reports unsupported fields, or none.
func Unsupported(fields []fleet.Unsupported) []metav1.Condition {
	if len(fields) == 0 {
		return nil
	}
	messages := make([]string, len(fields))
	for i, field := range fields {
		messages[i] = field.Message
	}
	return []metav1.Condition{New(appsapi.ConditionUnsupported, true, appsapi.ReasonUnsupported, strings.Join(messages, ". "))}
}

// Observe returns a status with exactly the given conditions. One whose status is unchanged keeps its time,
// so the result equals the previous one unless there is news.
func Observe(previous appsapi.Observation, generation int64, now time.Time, conditions ...metav1.Condition) appsapi.Observation {
	observation := appsapi.Observation{ObservedGeneration: generation}
	for _, c := range conditions {
		c.ObservedGeneration, c.LastTransitionTime = generation, metav1.NewTime(now)
		if old := meta.FindStatusCondition(previous.Conditions, c.Type); old != nil && old.Status == c.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
		observation.Conditions = append(observation.Conditions, c)
	}
	return observation
}

// Clip bounds a message, so that a status stays small whatever users or members wrote. It also fits an Event.
func Clip(message string) string {
	const limit = 1000
	if len(message) <= limit {
		return message
	}
	return strings.ToValidUTF8(message[:limit], "") + "..."
}
