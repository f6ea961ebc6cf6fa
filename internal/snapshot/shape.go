package snapshot

import (
	"encoding/json"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// shape says which parts of a value are kept. A list has the shape of its items. A nil shape keeps nothing.
type shape struct {
	fields map[string]*shape
	// others is the shape of the entries that fields does not have.
	others *shape
	// closed is set when fields has all that Kubernetes declares.
	closed   bool
	quantity bool
	choices  []string
}

// keywords lists the values of the types in which a slip would silently change a prediction.
var keywords = map[reflect.Type][]string{
	reflect.TypeFor[corev1.PodPhase]():               {"Pending", "Running", "Succeeded", "Failed", "Unknown"},
	reflect.TypeFor[corev1.TaintEffect]():            {"NoSchedule", "PreferNoSchedule", "NoExecute"},
	reflect.TypeFor[corev1.TolerationOperator]():     {"Exists", "Equal", "Lt", "Gt"},
	reflect.TypeFor[corev1.NodeSelectorOperator]():   {"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"},
	reflect.TypeFor[metav1.LabelSelectorOperator]():  {"In", "NotIn", "Exists", "DoesNotExist"},
	reflect.TypeFor[corev1.ContainerRestartPolicy](): {"Always", "OnFailure", "Never"},
	reflect.TypeFor[corev1.PreemptionPolicy]():       {"PreemptLowerPriority", "Never"},
	reflect.TypeFor[corev1.Protocol]():               {"TCP", "UDP", "SCTP"},
	reflect.TypeFor[corev1.LimitType]():              {"Pod", "Container", "PersistentVolumeClaim"},
	reflect.TypeFor[corev1.ConditionStatus]():        {"True", "False", "Unknown"},
}

// scalar keeps no entry of a map that stands in its place, which is enough to have it refused.
var scalar = &shape{}

func shapeOf(t reflect.Type, kept keep) *shape {
	switch {
	case t == reflect.TypeFor[resource.Quantity]():
		return &shape{quantity: true}
	case keywords[t] != nil:
		return &shape{choices: keywords[t]}
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice:
		return shapeOf(t.Elem(), kept)
	case t.Kind() == reflect.Map && kept == nil:
		return &shape{others: shapeOf(t.Elem(), nil)}
	case t.Kind() == reflect.Map:
		s := &shape{fields: map[string]*shape{}}
		for key := range kept {
			s.fields[key] = shapeOf(t.Elem(), nil)
		}
		return s
	case t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		s := &shape{fields: map[string]*shape{}, closed: true}
		s.addFields(t, kept)
		return s
	}
	return scalar
}

func (s *shape) addFields(t reflect.Type, kept keep) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner, wanted := kept[name]
		if !wanted {
			inner, wanted = kept[otherFields]
		}
		switch {
		case name == "" && field.Anonymous:
			s.addFields(field.Type, kept)
		case wanted || kept == nil:
			s.fields[name] = shapeOf(field.Type, inner)
		default:
			s.fields[name] = nil
		}
	}
}
