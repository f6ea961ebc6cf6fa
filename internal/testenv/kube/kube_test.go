package kube_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func TestMain(m *testing.M) { os.Exit(kube.Main(m)) }

func TestServersAreSeparateAndKeepDataAndWritesAcrossRestarts(t *testing.T) {
	servers := kube.Servers(t, "one", "two")
	kube.InstallCRDs(t, servers[0])
	config := rest.CopyConfig(servers[0].Config)
	config.UserAgent = "atoll"
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	if _, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "kept"}}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	_, err := kubernetes.NewForConfigOrDie(servers[1].Config).CoreV1().ConfigMaps("default").Get(t.Context(), "kept", metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		t.Errorf("the other server answered %v, want NotFound", err)
	}

	servers[0].Stop()
	if _, err := configMaps.Get(t.Context(), "kept", metav1.GetOptions{}); err == nil {
		t.Error("a stopped server answered")
	}
	servers[0].Start()
	if _, err := configMaps.Get(t.Context(), "kept", metav1.GetOptions{}); err != nil {
		t.Error(err)
	}
	want := []kube.Write{{Verb: "create", Resource: "configmaps", Namespace: "default", Name: "kept", User: "admin", UserAgent: "atoll", Code: 201}}
	if diff := cmp.Diff(want, servers[0].AtollWrites(t)); diff != "" {
		t.Errorf("writes (-want +got):\n%s", diff)
	}
}

func TestControllersCreateAndJudgePods(t *testing.T) {
	server := kube.Server(t, "two")
	kube.StartControllerManager(t, server, "replicaset-controller")
	kube.StartScheduler(t, server)
	client := kubernetes.NewForConfigOrDie(server.Config)
	labels := map[string]string{"app": "web"}
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: appsv1.ReplicaSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}},
		},
	}}
	if _, err := client.AppsV1().ReplicaSets("default").Create(t.Context(), set, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, func() error {
		pods, err := client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			for _, condition := range pod.Status.Conditions {
				if condition.Reason == corev1.PodReasonUnschedulable {
					return nil
				}
			}
		}
		return fmt.Errorf("none of %d Pods is marked unschedulable", len(pods.Items))
	})
}
