package builtin

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

// The server itself gives Events their selectable fields.
func events() apiserver.Resource {
	return rules[corev1.Event]{
		columns: []column[corev1.Event]{
			text("Last Seen", func(e *corev1.Event) string { return since(lastSeen(e)) }),
			text("Type", func(e *corev1.Event) string { return e.Type }),
			text("Reason", func(e *corev1.Event) string { return e.Reason }),
			text("Object", func(e *corev1.Event) string {
				return strings.TrimSuffix(strings.ToLower(e.InvolvedObject.Kind)+"/"+e.InvolvedObject.Name, "/")
			}),
			text("Subobject", func(e *corev1.Event) string { return e.InvolvedObject.FieldPath }).wide(),
			text("Source", func(e *corev1.Event) string {
				return strings.TrimSuffix(eventSource(e)+", "+cmp.Or(e.Source.Host, e.ReportingInstance), ", ")
			}).wide(),
			text("Message", func(e *corev1.Event) string { return strings.TrimSpace(e.Message) }),
			text("First Seen", func(e *corev1.Event) string { return since(firstSeen(e)) }).wide(),
			number("Count", func(e *corev1.Event) int32 {
				if e.Series != nil {
					return e.Series.Count
				}
				return max(e.Count, 1)
			}).wide(),
			nameColumn[corev1.Event]().wide(),
		},
	}.of(apiserver.Resource{Plural: "events", Namespaced: true, ShortNames: []string{"ev"}, CreateOnUpdate: true, ValidateName: nameIsPathSegment})
}

func eventSource(e *corev1.Event) string { return cmp.Or(e.Source.Component, e.ReportingController) }

func firstSeen(e *corev1.Event) metav1.Time {
	if e.FirstTimestamp.IsZero() {
		return metav1.Time(e.EventTime)
	}
	return e.FirstTimestamp
}

func lastSeen(e *corev1.Event) metav1.Time {
	switch {
	case e.Series != nil:
		return metav1.Time(e.Series.LastObservedTime)
	case e.LastTimestamp.IsZero():
		return firstSeen(e)
	}
	return e.LastTimestamp
}
