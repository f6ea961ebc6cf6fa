package apiserver_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestEventsAreTheSameInBothGroupsAndExpire(t *testing.T) {
	s, namespace := shared(t)
	modern, core, ctx := s.Client.EventsV1().Events(namespace), s.Client.CoreV1().Events(namespace), t.Context()
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	sent := &eventsv1.Event{
		ObjectMeta: named("e"), EventTime: metav1.NewMicroTime(at), Type: "Normal", Reason: "Scheduled", Action: "Binding", Note: "bound",
		ReportingController: "scheduler", ReportingInstance: "one", Series: &eventsv1.EventSeries{Count: 2, LastObservedTime: metav1.NewMicroTime(at)},
		Regarding: corev1.ObjectReference{Kind: "Pod", Namespace: namespace, Name: "web"}, Related: &corev1.ObjectReference{Name: "node"},
		DeprecatedSource: corev1.EventSource{Host: "h"}, DeprecatedCount: 3,
		DeprecatedFirstTimestamp: metav1.NewTime(at), DeprecatedLastTimestamp: metav1.NewTime(at.Add(time.Second)),
	}
	must(modern.Create(ctx, sent, metav1.CreateOptions{FieldManager: "modern"}))(t)
	if list := must(core.List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=web"}))(t); len(list.Items) != 1 || list.Items[0].Message != "bound" {
		t.Fatalf("core/v1 lists %v", list.Items)
	}

	must(core.Patch(ctx, "e", types.StrategicMergePatchType, []byte(`{"message":"moved"}`), metav1.PatchOptions{FieldManager: "core"}))(t)
	must(modern.Patch(ctx, "e", types.StrategicMergePatchType, []byte(`{"series":{"count":4}}`), metav1.PatchOptions{FieldManager: "modern"}))(t)
	sent.Note, sent.Series.Count = "moved", 4
	list := must(modern.List(ctx, metav1.ListOptions{FieldSelector: "regarding.name=web"}))(t)
	if diff := cmp.Diff([]eventsv1.Event{*sent}, list.Items, cmpopts.IgnoreTypes(metav1.ObjectMeta{}, metav1.TypeMeta{})); diff != "" {
		t.Fatalf("events.k8s.io lists (-want +got):\n%s", diff)
	}
	if owners := list.Items[0].ManagedFields; len(owners) != 2 {
		t.Errorf("want an owner from each group: %v", owners)
	}
	if other := must(modern.List(ctx, metav1.ListOptions{FieldSelector: "regarding.name=other"}))(t); len(other.Items) > 0 || other.ResourceVersion == "" {
		t.Errorf("another object's events are %v", other)
	}

	stored := must(s.Etcd.Client().Get(ctx, "/test/builtin/events/"+namespace+"/e"))(t).Kvs
	if len(stored) != 1 || stored[0].Lease == 0 {
		t.Errorf("want one key, with a lease: %v", stored)
	}
}
