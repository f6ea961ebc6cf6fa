package render

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/pods/qos"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// Change is a difference between a template and its rendering in how Kubernetes ranks pods.
type Change struct {
	Object appsapi.ObjectRef
	// What is such as "QoS class".
	What, From, To string
}

// Shift is a Change and the override that brought it about.
type Shift struct {
	Change
	Override *Override
}

// findShifts looks only at the final object, so a change that a later override undoes is none.
func (r *rendering) findShifts() {
	ref := r.template.Ref
	if ref.Group == "scheduling.k8s.io" && ref.Kind == "PriorityClass" {
		r.findShift("value", func(object map[string]any) string { return textOr(object["value"], "0") })
		r.findShift("globalDefault", func(object map[string]any) string { return textOr(object["globalDefault"], "false") })
		return
	}
	specOf := func(object map[string]any) map[string]any {
		spec, _ := workload.Spec(ref, object)
		return spec
	}
	before, after := specOf(r.template.Object), specOf(r.content)
	if before == nil {
		return
	}
	r.findShift("priority class", func(object map[string]any) string { return textOr(specOf(object)["priorityClassName"], "none") })
	r.findShift("priority", func(object map[string]any) string { return textOr(specOf(object)["priority"], "unset") })
	if !sameResources(before, after) {
		r.findShift("QoS class", func(object map[string]any) string { return string(qosClass(specOf(object))) })
	}
}

func (r *rendering) findShift(what string, read func(object map[string]any) string) {
	from, to := read(r.template.Object), read(r.content)
	if from == to || from == "" {
		return
	}
	last := len(r.applied) - 1
	for last > 0 && read(r.stages[last-1]) == to {
		last--
	}
	r.shifts = append(r.shifts, Shift{Change{r.template.Ref, what, from, to}, r.applied[last].override})
}

func textOr(value any, absent string) string {
	if value == nil || value == "" {
		return absent
	}
	return fmt.Sprint(value)
}

var containerLists = []string{"initContainers", "containers"}

func resourcesOf(owner any) any {
	fields, _ := owner.(map[string]any)
	return fields["resources"]
}

func sameResources(a, b map[string]any) bool {
	same := func(a, b any) bool { return reflect.DeepEqual(resourcesOf(a), resourcesOf(b)) }
	for _, list := range containerLists {
		these, _ := a[list].([]any)
		those, _ := b[list].([]any)
		if !slices.EqualFunc(these, those, same) {
			return false
		}
	}
	return same(a, b)
}

// qosClass decodes only the resources of a pod's spec. It is empty if they are malformed.
func qosClass(spec map[string]any) corev1.PodQOSClass {
	bare := map[string]any{"resources": spec["resources"]}
	for _, list := range containerLists {
		containers, _ := spec[list].([]any)
		stripped := make([]any, len(containers))
		for i, container := range containers {
			stripped[i] = map[string]any{"resources": resourcesOf(container)}
		}
		bare[list] = stripped
	}
	var typed corev1.PodSpec
	// Checking first keeps a quantity with a huge exponent from the parser.
	if slices.ContainsFunc(kinds.CheckAs(bare, reflect.TypeOf(typed)), func(f kinds.Finding) bool { return f.Fault == kinds.WrongType }) ||
		runtime.DefaultUnstructuredConverter.FromUnstructured(bare, &typed) != nil {
		return ""
	}
	admit.Default(&typed, nil)
	class, _ := qos.Class(&typed)
	return class
}

// ShiftReport is one Change, wherever it happens.
type ShiftReport struct {
	Change
	Overrides []*Override
	Clusters  []string
}

// Shifts gathers the shifts of many clusters. The zero value is ready for use.
type Shifts struct {
	// Reports are in the order in which their changes were first met.
	Reports  []*ShiftReport
	byChange map[Change]*ShiftReport
	seen     map[Shift]bool
}

// Add records a shift in a cluster.
func (s *Shifts) Add(shift Shift, cluster string) {
	if s.seen == nil {
		s.byChange, s.seen = map[Change]*ShiftReport{}, map[Shift]bool{}
	}
	report := s.byChange[shift.Change]
	if report == nil {
		report = &ShiftReport{Change: shift.Change}
		s.byChange[shift.Change], s.Reports = report, append(s.Reports, report)
	}
	if !s.seen[shift] {
		s.seen[shift], report.Overrides = true, append(report.Overrides, shift.Override)
	}
	report.Clusters = append(report.Clusters, cluster)
}

var consequences = map[string]string{
	"QoS class": "the class decides how soon its pods are killed when a node runs out of memory",
	"value":     "that is the priority of every new pod of the class",
}

// Message names all but the clusters.
func (r *ShiftReport) Message() string {
	const few = 3
	var names []string
	for _, override := range r.Overrides[:min(few, len(r.Overrides))] {
		names = append(names, override.Describe())
	}
	who := phrase.Sample(names, few, len(r.Overrides))
	verb := "changes"
	if len(r.Overrides) > 1 {
		verb = "change"
	}
	return fmt.Sprintf("%s %s the %s of %s from %s to %s; %s", who, verb, r.What, r.Object, r.From, r.To,
		cmp.Or(consequences[r.What], "priority decides which pods preempt which, as 'atoll plan' shows"))
}
