package workload

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Input is what a set of templates says of pods, in the templates' order.
type Input struct {
	Workloads   []*Workload
	Classes     []*schedulingv1.PriorityClass
	LimitRanges []*corev1.LimitRange
	Budgets     []*policyv1.PodDisruptionBudget
	Namespaces  []*corev1.Namespace
	// Custom describes the objects of other kinds that state spec.replicas, whose operators are likely to make pods.
	Custom []string

	sources map[any]string
}

// Locate starts an error about one of the classes, limit ranges, budgets or namespaces with the place where it was written.
func (in *Input) Locate(setting any, err error) error {
	if source := in.sources[setting]; source != "" {
		return fmt.Errorf("%s: %w", source, err)
	}
	return err
}

// Read passes over the kinds that have no bearing on pods. Its error joins all that is wrong.
func Read(templates []*fleet.Template) (Input, error) {
	in := Input{sources: map[any]string{}}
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
	switch t.Ref.Group + "/" + t.Ref.Kind {
	case "scheduling.k8s.io/PriorityClass":
		return appendSetting(in, &in.Classes, t)
	case "/LimitRange":
		return appendSetting(in, &in.LimitRanges, t)
	case "policy/PodDisruptionBudget":
		return appendSetting(in, &in.Budgets, t)
	case "/Namespace":
		return appendSetting(in, &in.Namespaces, t)
	}
	if spec, _ := t.Object["spec"].(map[string]any); spec["replicas"] != nil {
		in.Custom = append(in.Custom, describe(t.Source, t.Ref))
	}
	return nil
}

func appendSetting[T any](in *Input, list *[]*T, t *fleet.Template) error {
	err := decodeInto(t, func(setting *T) error {
		*list, in.sources[setting] = append(*list, setting), t.Source
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w", describe(t.Source, t.Ref), err)
	}
	return nil
}
