package sandbox

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestSandbox(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	h.start(t, 2)
	t.Run("every output says simulated", h.testSaysSimulated)
	t.Run("new kinds take objects without delay", h.testKindsAreSettled)
	t.Run("room, cordon, drain and rebalance", h.testDrain)
	t.Run("a fleet plan comes true", h.testFleetPlan)
	t.Run("add-node", h.testAddNode)
	t.Run("disconnect", h.testDisconnect)
	t.Run("mistakes", h.testMistakes)
	t.Run("helm", h.testHelm)
	t.Run("third-party applications fit together", h.testApplicationsFit)
	if log := h.process.Log(); strings.Contains(log, "is simulated; no container runs") {
		t.Errorf("the members' warning is in the hub's log:\n%s", log)
	}
}

func (h *hub) testSaysSimulated(t *testing.T) {
	h.atoll("leave cluster-02").Run(t)
	join := h.atoll("join cluster-02 --member-context cluster-02")
	join.Args = append(join.Args, "--member-kubeconfig", h.kubeconfig)
	contains(t, join.Run(t).Stderr, "cluster-02 is simulated")
	for _, args := range []string{"apply -f examples/app --wait", "status --wait", "get mcls -A"} {
		if stderr := h.atoll(args).Run(t).Stderr; strings.Count(stderr, "cluster-01 and cluster-02 are simulated") != 1 {
			t.Errorf("atoll %s should say once that both clusters are simulated:\n%s", args, stderr)
		}
	}

	for _, args := range []string{
		"clusters", "get mcls -A", "status", "render --strict --cluster cluster-02", "explain deploy/web -n shop --cluster cluster-02",
		"plan -f examples/app/web.yaml --cluster cluster-02", "pressure --cluster cluster-02", "pressure --context cluster-02", "snapshot --cluster cluster-02",
	} {
		result := h.atoll(args + " -o json").Run(t)
		if strings.Count(result.Stderr, "simulated; no container runs") != 1 || !strings.Contains(result.Stderr, "cluster-02") || !json.Valid([]byte(result.Stdout)) {
			t.Errorf("atoll %s should say once that cluster-02 is simulated, and print JSON: %+v", args, result)
		}
	}
	fromFile := h.atoll("pressure --snapshot -")
	fromFile.Stdin = h.atoll("snapshot --cluster cluster-02").Run(t).Stdout
	contains(t, fromFile.Run(t).Stderr, "the snapshot's cluster is simulated")
	if status := h.atoll("status -o json").Run(t).Stdout; strings.Contains(status, "simulated") {
		t.Errorf("the members' warning is in the status of a delivery:\n%s", status)
	}
	h.atoll("delete -f examples/app").Run(t)
}

// The API server's library delays creates until a kind has been established for two seconds.
func (h *hub) testKindsAreSettled(t *testing.T) {
	extensions, err := extensionsclient.NewForConfig(h.config(t, "hub"))
	must(t, err)
	crds, err := extensions.CustomResourceDefinitions().List(t.Context(), metav1.ListOptions{})
	if err != nil || len(crds.Items) == 0 {
		t.Fatalf("got no definitions: %v", err)
	}
	for _, crd := range crds.Items {
		established := apihelpers.FindCRDCondition(&crd, extensionsv1.Established)
		if established == nil || crd.CreationTimestamp.Sub(established.LastTransitionTime.Time) < 2*time.Second {
			t.Errorf("%s was created at %s, with %+v", crd.Name, crd.CreationTimestamp, established)
		}
	}
}

func podSpec(cores string) corev1.PodSpec {
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cores)}
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1", Resources: corev1.ResourceRequirements{Requests: requests}}}}
}

func (h *hub) testAddNode(t *testing.T) {
	member := h.client(t, "cluster-02")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "large"}, Spec: podSpec("12")}
	pod.Spec.NodeSelector = map[string]string{"disk": "ssd"}
	must(t, member.Create(t.Context(), pod))

	const add = "sandbox add-node cluster-02 --name big --cpu 16 --memory 64Gi --label disk=ssd"
	h.prints(t, add, "now has node big, with 16 CPU and 64Gi")
	h.prints(t, add, "already has node big")
	h.refuses(t, "sandbox add-node cluster-02 --name big", 1, "another size")
	h.refuses(t, add+" --label rack=7", 1, "other labels")
	h.prints(t, "sandbox add-node cluster-02", "now has node node-4, with 4 CPU and 8Gi")
	h.prints(t, "sandbox", "cluster-01 Connected 3 12 24Gi", "cluster-02 Connected 5 32 96Gi")
	testenv.Eventually(t, func() error {
		if must(t, member.Get(t.Context(), client.ObjectKeyFromObject(pod), pod)); pod.Spec.NodeName != "big" || pod.Status.Phase != corev1.PodRunning {
			return fmt.Errorf("the pod is %s on %q", pod.Status.Phase, pod.Spec.NodeName)
		}
		return nil
	})
}

func (h *hub) testDisconnect(t *testing.T) {
	member, address := h.client(t, "cluster-02"), strings.TrimPrefix(h.config(t, "cluster-02").Host, "https://")
	watch, err := member.Watch(t.Context(), &corev1.SecretList{}, client.InNamespace("default"))
	must(t, err)
	defer watch.Stop()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "meanwhile"}, Spec: podSpec("1")}
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "unseen"}
	must(t, member.Create(t.Context(), pod))

	h.prints(t, "sandbox disconnect cluster-02", "is now disconnected")
	if connection, err := net.Dial("tcp", address); err == nil {
		t.Errorf("a new connection was accepted; closing it: %v", connection.Close())
	}
	testenv.Eventually(t, func() error {
		select {
		case _, open := <-watch.ResultChan():
			if !open {
				return nil
			}
		default:
		}
		return fmt.Errorf("the watch on %s is still open", address)
	})
	h.prints(t, "sandbox disconnect cluster-02", "was already disconnected")
	h.prints(t, "sandbox add-node cluster-02 --name unseen", "now has node unseen")
	h.prints(t, "sandbox list", "cluster-01 Connected", "cluster-02 Disconnected 6")
	testenv.Eventually(t, func() error {
		if result := h.atoll("clusters").Run(t); !strings.Contains(result.Stdout, "Unreachable") {
			return fmt.Errorf("the hub has not noticed: %+v", result)
		}
		return nil
	})

	reconnected := time.Now()
	h.prints(t, "sandbox reconnect cluster-02", "is now connected")
	h.prints(t, "sandbox reconnect cluster-02", "was already connected")
	h.awaitReady(t, "cluster-02")
	must(t, member.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
	if started := pod.Status.StartTime; started == nil || started.After(reconnected) {
		t.Errorf("the pod should have started on the new node before %v, while the cluster was cut off: %+v", reconnected, pod.Status)
	}
}

func (h *hub) testMistakes(t *testing.T) {
	c := h.client(t, "hub")
	must(t, c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "clusternet-east"}}))
	east := &clustersapi.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "clusternet-east", Name: "east"}, Spec: clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Push}}
	must(t, c.Create(t.Context(), east))

	h.refuses(t, "sandbox disconnect east", 1, "east is not simulated")
	h.refuses(t, "sandbox reconnect clutser-01", 1, `no cluster "clutser-01"; did you mean`)
	h.refuses(t, "sandbox --context cluster-01", 1, "runs no sandbox")
	h.refuses(t, "sandbox unplug cluster-01", 2, "unplug")
	h.refuses(t, "sandbox disconect cluster-01", 2, `did you mean "disconnect"`)
	h.refuses(t, "sandbox add-node cluster-01 --name Big_One", 2, "node name")
	h.refuses(t, "sandbox add-node cluster-01 --cpu 0", 2, "CPU must be")
	h.refuses(t, "sandbox add-node cluster-01 --cpu many", 2, "number of cores")
	h.refuses(t, "sandbox add-node cluster-01 --memory 8", 2, "with its unit")
	h.refuses(t, "sandbox add-node cluster-01 --label a/b/c=d", 2, "label")
	h.prints(t, "sandbox", "cluster-01 Connected 3")
	must(t, c.Delete(t.Context(), east))

	left := &corev1.ConfigMapList{}
	if must(t, c.List(t.Context(), left, client.HasLabels{"sandbox.clusternet.io/request"})); len(left.Items) > 0 {
		t.Errorf("requests were left on the hub: %v", left.Items)
	}
	stopped := newHub(t)
	stopped.refuses(t, "status", 1, stopped.kubeconfig+" is missing")
	tooMany := newHub(t)
	if result := tooMany.command(21).Try(t); result.Code == 0 || !strings.Contains(result.Stderr, "0 to 20") {
		t.Errorf("21 members should be refused: %+v", result)
	}
	if _, err := os.Stat(tooMany.dir); err == nil {
		t.Error("the refused command made its data directory")
	}
}

func (h *hub) testHelm(t *testing.T) {
	program, chart, member := testenv.Program(t, "helm"), testenv.Shared(t, "charts/podinfo"), h.client(t, "cluster-01")
	helm := func(args ...string) rig.Result {
		return rig.Command{Program: program, Args: append(args, "--kube-context", "cluster-01", "-n", "charts", "--wait"), Kubeconfig: h.kubeconfig}.Run(t)
	}
	awaitPods := func(want int) {
		testenv.Eventually(t, func() error {
			pods := &corev1.PodList{}
			if must(t, member.List(t.Context(), pods, client.InNamespace("charts"))); len(pods.Items) != want {
				return fmt.Errorf("want %d pods, got %d", want, len(pods.Items))
			}
			return nil
		})
	}
	contains(t, helm("install", "info", chart, "--create-namespace").Stderr, "cluster-01 is simulated")
	awaitPods(1)
	contains(t, helm("upgrade", "info", chart, "--set", "replicaCount=3,ui.message=again").Stdout, "REVISION: 2")
	awaitPods(3)
	helm("uninstall", "info")
	awaitPods(0)
}

func (h *hub) testApplicationsFit(t *testing.T) {
	manifests := testenv.Shared(t, "manifests")
	plan := h.atoll("plan --cluster cluster-01 --fail-on preempts,unschedulable -R")
	for _, name := range []string{"online-boutique", "ingress-nginx", "kube-prometheus", "podinfo"} {
		plan.Args = append(plan.Args, "-f", filepath.Join(manifests, name))
	}
	contains(t, plan.Run(t).Stdout, "Deployment default/frontend", "0 unschedulable")
}
