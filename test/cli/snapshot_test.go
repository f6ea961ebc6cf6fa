package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/snapshot"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// No metrics server runs, so a CRD serves its API.
const metricsAPI = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: pods.metrics.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}},
  spec: {group: metrics.k8s.io, scope: Namespaced, names: {kind: PodMetrics, plural: pods},
    versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// populate gives a cluster two full nodes, and more objects of one kind than a page holds.
func (s *scene) populate() {
	documents := []string{
		`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`,
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: shop}}`,
		`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: gold}, value: 100, description: hunter2}`,
		`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}`,
	}
	text, err := os.ReadFile(filepath.Join(testenv.Root(s), "internal/snapshot/testdata/pod.yaml"))
	s.must(err)
	for _, node := range []string{"n1", "n2"} {
		documents = append(documents, `{apiVersion: v1, kind: Node, metadata: {name: `+node+`, labels: {kubernetes.io/os: linux}}, status: {capacity: {cpu: 2, memory: 8Gi, pods: 9}}}`)
		for i := range 2 {
			var pod corev1.Pod
			s.must(yaml.Unmarshal(text, &pod))
			pod.Name, pod.UID, pod.ResourceVersion, pod.Spec.NodeName = fmt.Sprint("web-", node, "-", i), "", "", node
			encoded, err := yaml.Marshal(pod)
			s.must(err)
			documents = append(documents, string(encoded))
		}
	}
	for i := range 501 {
		documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: LimitRange, metadata: {name: r%d, namespace: kube-public}}`, i))
	}
	s.kubectl("---\n"+join(documents...), "create --save-config --validate=false -f -")
	s.kubectl("", `-n shop patch pod web-n2-1 --subresource status -p {"status":{"startTime":"2025-03-01T10:00:00Z"}}`)
}

func TestSnapshot(t *testing.T) {
	hub := newScene(t)
	server := kube.Server(t, "snapshot")
	member := &scene{T: t, server: server, ns: hub.ns, kubeconfig: server.Kubeconfig}
	member.run("", "snapshot").exits(1).says("has no nodes")
	member.populate()
	var live result
	member.writesNothing(func() { live = member.ok("", "snapshot").omits("hunter2", "warning") })
	if ranges := strings.Count(live.out, `"kind":"LimitRange"`); ranges != 501 {
		t.Errorf("the pages gave %d LimitRanges, want 501", ranges)
	}

	const get = "get nodes,namespaces,priorityclasses,limitranges,poddisruptionbudgets,pods -A --show-managed-fields -o "
	full := member.kubectl("", get+"json")
	contains(t, full, []string{"hunter2"})
	var raw string
	for _, kind := range snapshot.Kinds {
		if kind.Name != "PodMetrics" {
			raw += member.kubectl("", "get --raw "+strings.Replace("/apis/"+kind.Resource.GroupVersion().String(), "/apis/v1", "/api/v1", 1)+"/"+kind.Resource.Resource)
		}
	}
	for name, text := range map[string]string{
		"kubectl's JSON": full, "kubectl's YAML": member.kubectl("", get+"yaml"), "raw lists": raw, "its own YAML": member.ok("", "snapshot -o yaml").out,
	} {
		if diff := cmp.Diff(live.out, member.ok(text, "snapshot --snapshot -").out); diff != "" {
			t.Errorf("(-live +from %s):\n%s", name, diff)
		}
	}
	checkDecidesAsFromFullObjects(member, full, live.out)
	workload := filepath.Join(t.TempDir(), "pod.yaml")
	member.must(os.WriteFile(workload, []byte(`{apiVersion: v1, kind: Pod, metadata: {name: new},
  spec: {priorityClassName: gold, containers: [{name: a, image: a, resources: {requests: {cpu: 1}}}]}}`), 0o600))
	planned := member.ok("", "plan -o json -f", workload).prints(`"preempts"`)
	if diff := cmp.Diff(planned.out, member.ok(full, "plan -o json --snapshot - -f", workload).out); diff != "" {
		t.Errorf("(-live +from kubectl):\n%s", diff)
	}

	member.kubectl("", "create clusterrole viewer --verb list --resource nodes,pods")
	viewer := member.as("viewer")
	viewer.run("", "snapshot").exits(1).says("list nodes", "forbidden")
	member.kubectl("", "create clusterrolebinding viewer --clusterrole viewer --user viewer")
	testenv.Eventually(t, func() error { return printed(viewer.run("", "snapshot"), "web-n1-0") })
	viewer.ok("", "snapshot").says("warning: poddisruptionbudgets.policy cannot be listed, so no budget protects a pod")

	hub.ok("", "join SCENE --member-kubeconfig", server.Kubeconfig)
	defer hub.ok("", "leave SCENE")
	hub.run("", "snapshot --cluster nowhere").exits(1).says("not a member")
	member.kubectl("---\n"+metricsAPI, "create -f -")
	member.kubectl("", "wait --for condition=Established crd/pods.metrics.k8s.io")
	member.kubectl("---\n{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: web-n1-0, namespace: shop}, containers: [{name: web, usage: {memory: 777Mi}}]}", "create -f -")
	hub.ok("", "snapshot --cluster SCENE").prints("web-n2-1", "777Mi")
}

func printed(r result, part string) error {
	if !strings.Contains(r.out, part) {
		return fmt.Errorf("missed %q: %s", part, r.errOut)
	}
	return nil
}

// checkDecidesAsFromFullObjects bypasses the snapshot's reader for the full objects, since it too drops fields.
func checkDecidesAsFromFullObjects(s *scene, full, stripped string) {
	decide := func(objects []runtime.Object) pods.Decision {
		cluster := pods.NewCluster()
		for _, object := range objects {
			switch object := object.(type) {
			case *corev1.Node:
				cluster.SetNode(object)
			case *corev1.Pod:
				cluster.SetPod(object)
			case *policyv1.PodDisruptionBudget:
				cluster.SetBudget(object)
			}
		}
		return cluster.Decide(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "new"}, Spec: corev1.PodSpec{
			Priority:   new(int32(100)),
			Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1100m")}}}},
		}}, pods.Options{})
	}
	var list metav1.List
	s.must(json.Unmarshal([]byte(full), &list))
	var whole, kept []runtime.Object
	for _, item := range list.Items {
		object, _, err := clientscheme.Codecs.UniversalDeserializer().Decode(item.Raw, nil, nil)
		s.must(err)
		whole = append(whole, object)
	}
	s.must(snapshot.Read(strings.NewReader(stripped), "live", func(object runtime.Object) error {
		kept = append(kept, object)
		return nil
	}))
	want := decide(whole)
	if diff := cmp.Diff(want, decide(kept)); diff != "" || len(want.Victims) != 2 {
		s.Errorf("%+v (-full +snapshot):\n%s", want, diff)
	}
}
