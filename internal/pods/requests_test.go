package pods_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/pods"
)

func TestRequests(t *testing.T) {
	setup := func(requests string) podChange {
		return func(p *corev1.Pod) {
			p.Spec.InitContainers = append(p.Spec.InitContainers, container("setup", requests))
		}
	}
	sidecar := func(p *corev1.Pod) {
		mesh := container("mesh", "cpu=500m")
		mesh.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		p.Spec.InitContainers = append(p.Spec.InitContainers, mesh)
	}
	overhead := func(p *corev1.Pod) { p.Spec.Overhead = list("cpu=250m") }
	podLevel := func(p *corev1.Pod) { p.Spec.Resources = &corev1.ResourceRequirements{Requests: list("cpu=4")} }
	resizing := func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", Resources: &corev1.ResourceRequirements{Requests: list("cpu=2 memory=512Mi")}}}
	}
	infeasible := func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: corev1.PodReasonInfeasible}}
	}
	for name, c := range map[string]struct {
		changes []podChange
		want    string
	}{
		"an init container counts for each resource apart": {[]podChange{setup("cpu=2 memory=1Mi example.com/gpu=1")}, "cpu=2 memory=1Gi example.com/gpu=1"},
		"a sidecar runs beside the containers":             {[]podChange{sidecar}, "cpu=1500m memory=1Gi"},
		"a sidecar runs beside later init containers":      {[]podChange{sidecar, setup("cpu=2")}, "cpu=2500m memory=1Gi"},
		"but not beside earlier ones":                      {[]podChange{setup("cpu=2"), sidecar}, "cpu=2 memory=1Gi"},
		"pod-level requests replace, and overhead adds":    {[]podChange{podLevel, overhead}, "cpu=4250m memory=1Gi"},
		"a resize holds the larger amounts":                {[]podChange{resizing}, "cpu=2 memory=1Gi"},
		"an infeasible resize holds the old amounts":       {[]podChange{resizing, infeasible}, "cpu=2 memory=512Mi"},
	} {
		t.Run(name, func(t *testing.T) {
			same(t, "requests", list(c.want), pods.Requests(pod("web", 0, "cpu=1 memory=1Gi", c.changes...)))
		})
	}
}
