package fit

import (
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Shape is a workload's pod as rendered for a cluster. It is shared, so nothing may change it.
type Shape struct {
	// Digest covers the rest.
	Digest    string                 `json:"digest"`
	Namespace string                 `json:"namespace"`
	Template  corev1.PodTemplateSpec `json:"template"`
	Shipped
}

// Shipped is what arrives with a workload and bears on its pods. It beats the cluster's objects of the same names.
type Shipped struct {
	Classes     []schedulingv1.PriorityClass `json:"classes,omitempty"`
	LimitRanges []corev1.LimitRange          `json:"limitRanges,omitempty"`
	Quotas      []corev1.ResourceQuota       `json:"quotas,omitempty"`
}

// NewShape takes a rendered workload, and all objects that are delivered with it.
func NewShape(ref appsapi.ObjectRef, workload map[string]any, beside []map[string]any) (*Shape, error) {
	s := &Shape{Namespace: ref.Namespace}
	field, _, _ := unstructured.NestedFieldNoCopy(workload, "spec", "template")
	template, _ := field.(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(template, &s.Template); err != nil || len(s.Template.Spec.Containers) == 0 {
		return nil, errors.Join(fmt.Errorf("%s has no pod template at spec.template, so its room cannot be measured; divide it with type Static", ref), err)
	}
	for _, object := range beside {
		if err := s.ship(object); err != nil {
			return nil, err
		}
	}
	encoded, err := json.Marshal(s)
	s.Digest = fleet.Digest(encoded)
	return s, err
}

func (s *Shape) ship(object map[string]any) error {
	ref, err := fleet.RefOf(object)
	switch local := ref.Group == "" && ref.Namespace == s.Namespace; {
	case ref.Group == schedulingv1.GroupName && ref.Kind == "PriorityClass":
		err = appendTyped(&s.Classes, object)
	case local && ref.Kind == "LimitRange":
		err = appendTyped(&s.LimitRanges, object)
	case local && ref.Kind == "ResourceQuota":
		err = appendTyped(&s.Quotas, object)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	return nil
}

func appendTyped[T any](list *[]T, object map[string]any) error {
	var typed T
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, &typed)
	*list = append(*list, typed)
	return err
}
