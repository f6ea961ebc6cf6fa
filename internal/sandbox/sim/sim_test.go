package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods/qos"
)

func annotated(annotations map[string]string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}, Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{{Name: "setup"}, {Name: "proxy", RestartPolicy: ptr.To(corev1.ContainerRestartPolicyAlways)}},
		Containers:     []corev1.Container{{Name: "app"}},
	}}
}

func TestAnnotationsAreRead(t *testing.T) {
	got, problems := OfPod(annotated(map[string]string{
		Memory: "app=1.5Gi, proxy=20M", CPU: "0.25", NeverReady: "true", RunFor: "1h", ExitCode: "3", TerminateAfter: "0s", "example.com/memory": "lots",
	}))
	want := Behaviour{
		Memory: map[string]int64{"app": 3 << 29, "proxy": 20_000_000}, CPU: map[string]int64{"app": 250},
		Exits: true, RunFor: time.Hour, ExitCode: 3, neverReady: true,
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Behaviour{})); diff != "" || len(problems) > 0 {
		t.Errorf("problems %v, difference:\n%s", problems, diff)
	}
}

func TestMalformedAnnotationsAreNamedAndIgnored(t *testing.T) {
	usual, _ := OfPod(annotated(nil))
	for _, c := range []struct{ name, value, remedy string }{
		{Memory, "lots", "such as 300Mi"},
		{Memory, "", "such as app=300Mi"},
		{Memory, "-1Gi", "such as 300Mi"},
		{Memory, "1e999999999", "such as 300Mi"},
		{Memory, "app=1Gi,setup=1Gi", "containers or sidecars: app, proxy"},
		{Memory, "1Gi,app=2Gi", "give container app one amount"},
		{CPU, "2 cores", "such as 250m"},
		{NeverReady, "yes", `"true" or "false"`},
		{RunFor, "30", "such as 0s, 30s"},
		{TerminateAfter, "-1s", "such as 0s, 30s"},
		{ExitCode, "256", "0 to 255"},
		{Prefix + "memroy", "1Gi", "a pod takes memory, cpu"},
	} {
		got, problems := OfPod(annotated(map[string]string{c.name: c.value}))
		if len(problems) != 1 || !strings.Contains(problems[0].Error(), c.name) || !strings.Contains(problems[0].Error(), c.remedy) {
			t.Errorf("%s=%q: got %v, want its name and %q", c.name, c.value, problems, c.remedy)
		}
		if diff := cmp.Diff(usual, got, cmp.AllowUnexported(Behaviour{})); diff != "" {
			t.Errorf("%s=%q had an effect:\n%s", c.name, c.value, diff)
		}
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{RecoverAfter: "soon", Memory: "1Gi"}}}
	if after, problems := OfNode(node); after != DefaultRecoverAfter || len(problems) != 2 {
		t.Errorf("a node recovers after %v, with problems %v", after, problems)
	}
}

func TestImageTagKeepsAContainerUnready(t *testing.T) {
	for image, want := range map[string]bool{
		"app:never-ready": false, "example.com:5000/app:never-ready@sha256:ab": false, "never-ready": true, "app:never-ready-2": true,
	} {
		if got := new(Behaviour).Ready(&corev1.Container{Image: image}); got != want {
			t.Errorf("%s: ready is %v", image, got)
		}
	}
}

func TestUse(t *testing.T) {
	b, _ := OfPod(annotated(map[string]string{Memory: "0", CPU: "3"}))
	requests, limits := qos.Amounts{CPU: 100, Memory: 50}, qos.Amounts{CPU: 500}
	for name, want := range map[string]qos.Amounts{"app": {CPU: 500}, "proxy": requests} {
		if got := b.Use(&qos.Container{Name: name, Requests: requests, Limits: limits}); got != want {
			t.Errorf("%s uses %+v, want %+v", name, got, want)
		}
	}
}
