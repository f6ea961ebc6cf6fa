package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// schedulingLoad is a number of pods that come to nodes of 4 CPU, 32Gi and 110 pod slots.
type schedulingLoad struct {
	name string
	// Each node holds residentsPerNode pods of 1 CPU and low priority.
	nodes, residentsPerNode int
	pods                    int
	cpu, class              string
	victimsPerPod           int
}

// One plan is too short to time well, so each round takes the mean of several.
const plansPerRound = 10

var schedulingLoads = []schedulingLoad{
	{name: "plain", nodes: 1000, pods: 5000, cpu: "100m"},
	{name: "preempting", nodes: 500, residentsPerNode: 4, pods: 500, cpu: "3", class: "high", victimsPerPod: 3},
}

// BenchmarkScheduler compares the CPU time of two whole processes on the same cluster and pods:
//
//   - kube-scheduler, from its start to its last bind. This includes its API traffic (watches, binds, events, evictions),
//     which Atoll does not have. The API server's and etcd's time is not counted.
//   - 'atoll plan', which reads the cluster as kubectl prints it and one YAML document for each pod, and prints JSON.
//
// The figure with "job" in its name is for the same pods written as one Job, which spares Atoll most of the parsing.
//
// Run it with: go test ./test/bench -run '^$' -bench Scheduler -benchtime 1x
func BenchmarkScheduler(b *testing.B) {
	atoll, kubectl := rig.Binary(b), testenv.Program(b, "kubectl")
	server := kube.Server(b, "scheduled")
	api, err := client.New(server.Config, client.Options{})
	if err != nil {
		b.Fatal(err)
	}
	for name, value := range map[string]int32{"low": 10, "high": 1000} {
		err := api.Create(b.Context(), &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value})
		if client.IgnoreAlreadyExists(err) != nil {
			b.Fatal(err)
		}
		testenv.Eventually(b, func() error { return api.Create(b.Context(), sizedPod("probe", "1", name), client.DryRunAll) })
	}
	for _, load := range schedulingLoads {
		b.Run(load.name, func(b *testing.B) {
			dir := b.TempDir()
			var ours, asJob cost
			var theirs time.Duration
			for b.Loop() {
				load.createCluster(b, api)
				snapshot := new(cost).run(b, dir, kubectl, "--kubeconfig", server.Kubeconfig, "--cache-dir", dir,
					"get", "nodes,pods,priorityclasses,poddisruptionbudgets,limitranges,namespaces", "-A", "-o", "json")
				files := map[string]string{"cluster.json": snapshot, "pods.yaml": load.createPods(b, api), "job.yaml": load.job(b)}
				for name, text := range files {
					if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
						b.Fatal(err)
					}
				}
				theirs += load.schedule(b, server)
				for file, spent := range map[string]*cost{"pods.yaml": &ours, "job.yaml": &asJob} {
					for range plansPerRound {
						load.checkPlan(b, spent.run(b, dir, atoll, "plan", "-f", file, "--snapshot", "cluster.json", "-o", "json"))
					}
				}
			}
			ours.cpu, asJob.cpu = ours.cpu/plansPerRound, asJob.cpu/plansPerRound
			b.ReportMetric(float64(load.pods*b.N)/ours.cpu.Seconds(), "atoll-pods/cpu-s")
			b.ReportMetric(float64(load.pods*b.N)/theirs.Seconds(), "scheduler-pods/cpu-s")
			b.ReportMetric(theirs.Seconds()/ours.cpu.Seconds(), "times-less-cpu")
			b.ReportMetric(theirs.Seconds()/asJob.cpu.Seconds(), "times-less-cpu-as-job")
			b.ReportMetric(0, "ns/op") // mostly the set-up
		})
	}
}

func sizedPod(name, cpu, class string) *corev1.Pod {
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse("500Mi")}
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec: corev1.PodSpec{
			PriorityClassName: class, TerminationGracePeriodSeconds: new(int64(0)), // a victim is gone at once, with no kubelet
			Containers: []corev1.Container{{Name: "app", Image: "example.com/app:1", Resources: corev1.ResourceRequirements{Requests: requests}}},
		},
	}
}

func createAll(b *testing.B, api client.Client, objects []client.Object) {
	b.Helper()
	var creating errgroup.Group
	creating.SetLimit(32)
	for _, object := range objects {
		creating.Go(func() error { return api.Create(b.Context(), object) })
	}
	if err := creating.Wait(); err != nil {
		b.Fatal(err)
	}
}

// createCluster replaces all nodes and pods.
func (l schedulingLoad) createCluster(b *testing.B, api client.Client) {
	b.Helper()
	for _, kind := range []client.Object{&corev1.Pod{}, &corev1.Node{}} {
		// The server gives one request a minute, which may not be enough.
		testenv.Eventually(b, func() error { return api.DeleteAllOf(b.Context(), kind, client.InNamespace("default")) })
	}
	room := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("32Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	var objects []client.Object
	for i := range l.nodes {
		name := fmt.Sprintf("node-%04d", i)
		objects = append(objects, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
			Status:     corev1.NodeStatus{Capacity: room.DeepCopy()},
		})
		for j := range l.residentsPerNode {
			resident := sizedPod(fmt.Sprintf("resident-%04d-%d", i, j), "1", "low")
			resident.Spec.NodeName = name
			objects = append(objects, resident)
		}
	}
	createAll(b, api, objects)
}

// createPods leaves the pods pending, and returns them as YAML.
func (l schedulingLoad) createPods(b *testing.B, api client.Client) string {
	b.Helper()
	var stream strings.Builder
	var objects []client.Object
	for i := range l.pods {
		pod := sizedPod(fmt.Sprintf("new-%04d", i), l.cpu, l.class)
		stream.WriteString(document(b, pod))
		objects = append(objects, pod)
	}
	createAll(b, api, objects)
	return stream.String()
}

func (l schedulingLoad) job(b *testing.B) string {
	b.Helper()
	spec := sizedPod("", l.cpu, l.class).Spec
	spec.RestartPolicy = corev1.RestartPolicyNever
	return document(b, &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "new"},
		Spec:       batchv1.JobSpec{Parallelism: new(int32(l.pods)), Template: corev1.PodTemplateSpec{Spec: spec}},
	})
}

func document(b *testing.B, object any) string {
	b.Helper()
	text, err := yaml.Marshal(object)
	if err != nil {
		b.Fatal(err)
	}
	return "---\n" + string(text)
}

// schedule runs kube-scheduler until it has bound every pod, and returns its CPU time.
func (l schedulingLoad) schedule(b *testing.B, server *kube.APIServer) time.Duration {
	b.Helper()
	scheduler := kube.StartScheduler(b, server, "--kube-api-qps=5000", "--kube-api-burst=5000", "-v=2")
	for bound := 0; bound < l.pods; {
		before := bound
		testenv.Eventually(b, func() error {
			lines, err := scheduler.NewLogLines()
			bound += strings.Count(strings.Join(lines, ""), "Successfully bound pod to node")
			if err == nil && bound == before {
				return fmt.Errorf("%d of %d pods are bound", bound, l.pods)
			}
			return err
		})
	}
	scheduler.Kill()
	return scheduler.CPU()
}

func (l schedulingLoad) checkPlan(b *testing.B, output string) {
	b.Helper()
	var plan struct {
		Pods []struct {
			Name, Node string
			Victims    []string
		}
	}
	if err := json.Unmarshal([]byte(output), &plan); err != nil || len(plan.Pods) != l.pods {
		b.Fatalf("the plan has %d pods, want %d: %v", len(plan.Pods), l.pods, err)
	}
	for _, pod := range plan.Pods {
		if pod.Node == "" || len(pod.Victims) != l.victimsPerPod {
			b.Fatalf("planned %+v, want a node and %d victims", pod, l.victimsPerPod)
		}
	}
}
