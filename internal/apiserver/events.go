package apiserver

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
)

// eventTTL is how many seconds an Event outlives its last write.
func eventTTL(runtime.Object, uint64, bool) (uint64, error) {
	return uint64(time.Hour / time.Second), nil
}

// asEvents serves core/v1's Events as those of events.k8s.io too, so that it does not matter which a recorder or reader uses.
func asEvents(r Resource) Resource {
	r.Fields = eventFields
	selectable := map[string]string{"reason": "reason", "type": "type", "reportingController": "reportingComponent"}
	for _, name := range []string{"kind", "namespace", "name", "uid", "apiVersion", "resourceVersion", "fieldPath"} {
		selectable["regarding."+name] = "involvedObject." + name
	}
	r.Views = []View{{Object: &eventsv1.Event{}, ToStored: toCoreEvent, FromStored: fromCoreEvent, Fields: selectable}}
	return r
}

func eventFields(obj runtime.Object) fields.Set {
	e := obj.(*corev1.Event)
	about, source := e.InvolvedObject, e.Source.Component
	if source == "" {
		source = e.ReportingController
	}
	return fields.Set{
		"involvedObject.kind": about.Kind, "involvedObject.namespace": about.Namespace, "involvedObject.name": about.Name,
		"involvedObject.uid": string(about.UID), "involvedObject.apiVersion": about.APIVersion,
		"involvedObject.resourceVersion": about.ResourceVersion, "involvedObject.fieldPath": about.FieldPath,
		"reason": e.Reason, "reportingComponent": e.ReportingController, "source": source, "type": e.Type,
	}
}

func toCoreEvent(in, out runtime.Object) {
	e := in.(*eventsv1.Event)
	*out.(*corev1.Event) = corev1.Event{
		ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, Related: e.Related,
		Type: e.Type, Reason: e.Reason, Action: e.Action, Message: e.Note,
		EventTime: e.EventTime, Series: (*corev1.EventSeries)(e.Series),
		ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
		Source: e.DeprecatedSource, Count: e.DeprecatedCount,
		FirstTimestamp: e.DeprecatedFirstTimestamp, LastTimestamp: e.DeprecatedLastTimestamp,
	}
}

func fromCoreEvent(in, out runtime.Object) {
	e := in.(*corev1.Event)
	*out.(*eventsv1.Event) = eventsv1.Event{
		ObjectMeta: e.ObjectMeta, Regarding: e.InvolvedObject, Related: e.Related,
		Type: e.Type, Reason: e.Reason, Action: e.Action, Note: e.Message,
		EventTime: e.EventTime, Series: (*eventsv1.EventSeries)(e.Series),
		ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
		DeprecatedSource: e.Source, DeprecatedCount: e.Count,
		DeprecatedFirstTimestamp: e.FirstTimestamp, DeprecatedLastTimestamp: e.LastTimestamp,
	}
}
