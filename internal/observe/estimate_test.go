package observe

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fit"
)

func TestAnEstimateSpreadsFreeRoomOverTheNodes(t *testing.T) {
	cpu := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount), corev1.ResourcePods: resource.MustParse("100")}
	}
	capacity := &clustersapi.Capacity{ReadyNodes: 2, Allocatable: cpu("8"), Requested: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("3")}}
	shape := &fit.Shape{Namespace: "shop"}
	shape.Template.Spec.Containers = []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}}}
	if answer, err := Estimate(capacity).Answer(t.Context(), fit.Question{Ask: &fit.Ask{Shape: shape, Want: 10}}); err != nil || answer.Room != 4 {
		t.Errorf("two nodes with 2.5 cores each have room for %d, %v; want 4", answer.Room, err)
	}
}
