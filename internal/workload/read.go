package workload

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Input is what a set of templates says of pods, in the templates' order.
type Input struct {
	Workloads   []*Workload
	Classes     []*schedulingv1.PriorityClass
	LimitRanges []*corev1.LimitRange
	Budgets     []*policyv1.PodDisruptionBudget
	Namespaces  []*corev1.Namespace

	sources map[appsapi.ObjectRef]string
}

// DescribeClass gives the start of a message about one of Classes.
func (in *Input) DescribeClass(name string) string {
	ref := appsapi.ObjectRef{Group: schedulingv1.GroupName, Kind: "PriorityClass", Name: name}
	return describe(in.sources[ref], ref)
}

// Read passes over the kinds that have no bearing on pods. Its error joins all that is wrong.
func Read(templates []*fleet.Template) (Input, error) {
	in := Input{sources: map[appsapi.ObjectRef]string{}}
	var problems []error
	for _, t := range templates {
		w, err := From(t)
		if w != nil {
			in.Workloads = append(in.Workloads, w)
		} else if err == nil {
			err = in.readSetting(t)
		}
		problems = append(problems, err)
	}
	return in, errors.Join(problems...)
}

func (in *Input) readSetting(t *fleet.Template) error {
	var err error
	switch t.Ref.Group + "/" + t.Ref.Kind {
	case "scheduling.k8s.io/PriorityClass":
		in.sources[t.Ref] = t.Source
		err = decodeInto(t, appendTo(&in.Classes))
	case "/LimitRange":
		err = decodeInto(t, appendTo(&in.LimitRanges))
	case "policy/PodDisruptionBudget":
		err = decodeInto(t, appendTo(&in.Budgets))
	case "/Namespace":
		err = decodeInto(t, appendTo(&in.Namespaces))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", describe(t.Source, t.Ref), err)
	}
	return nil
}

func appendTo[T any](list *[]*T) func(*T) error {
	return func(item *T) error {
		*list = append(*list, item)
		return nil
	}
}
