package builtin

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

func events() apiserver.Resource {
	return rules[corev1.Event]{
		fields: eventFields,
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

func eventFields(e *corev1.Event) fields.Set {
	about := e.InvolvedObject
	return fields.Set{
		"involvedObject.apiVersion":      about.APIVersion,
		"involvedObject.kind":            about.Kind,
		"involvedObject.namespace":       about.Namespace,
		"involvedObject.name":            about.Name,
		"involvedObject.uid":             string(about.UID),
		"involvedObject.resourceVersion": about.ResourceVersion,
		"involvedObject.fieldPath":       about.FieldPath,
		"reason":                         e.Reason,
		"reportingComponent":             e.ReportingController,
		"source":                         eventSource(e),
		"type":                           e.Type,
	}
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
