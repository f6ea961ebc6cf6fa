package simulation_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/sandbox/nodes"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

const preempted = "terminating " + corev1.PodReasonPreemptionByScheduler

func fullLab(t *testing.T) *lab {
	l := newLab(t)
	l.apply("full.yaml")
	l.await(states{"batch": "ready on lab-1", "service": "ready on lab-2"})
	return l
}

// preemptingLab has urgent waiting for batch to stop.
func preemptingLab(t *testing.T) *lab {
	l := fullLab(t)
	l.apply("urgent.yaml")
	l.await(states{"batch": preempted, "service": "ready on lab-2", "urgent": "nominated to lab-1"})
	return l
}

func TestNominatedPodGoesToANodeThatFreesUpFirst(t *testing.T) {
	l := preemptingLab(t)
	l.delete(podNamed("service"))
	l.await(states{"batch": preempted, "urgent": "ready on lab-2"})

	urgent := read(l, podNamed("urgent"))
	l.awaitEvent(read(l, podNamed("batch")), corev1.EventTypeNormal, "Preempted", "by pod default/urgent on simulated node lab-1")
	l.awaitEvent(urgent, corev1.EventTypeWarning, "FailedScheduling", "no node fits")
	l.awaitEvent(urgent, corev1.EventTypeNormal, "Scheduled", "simulated node lab-2")
	// The nomination, the binding and the start.
	l.must(differ([]string{"PUT pods/urgent/status", "POST pods/urgent/binding", "PUT pods/urgent/status"}, l.writesTo("urgent")))
}

func TestHigherPriorityTakesTheNominatedNode(t *testing.T) {
	l := preemptingLab(t)
	l.apply("emergency.yaml")
	l.await(states{"batch": preempted, "service": "ready on lab-2", "urgent": "Unschedulable", "emergency": "nominated to lab-1"})
	l.release("batch")
	l.await(states{"service": "ready on lab-2", "urgent": "Unschedulable", "emergency": "ready on lab-1"})
}

func TestNeverWaitsItsTurn(t *testing.T) {
	l := fullLab(t)
	l.apply("patient.yaml")
	l.await(states{"batch": "ready on lab-1", "service": "ready on lab-2", "early": "Unschedulable", "patient": "Unschedulable"})
	l.awaitEvent(read(l, podNamed("patient")), corev1.EventTypeWarning, "FailedScheduling", "its preemptionPolicy is Never")
	l.delete(podNamed("service"))
	l.await(states{"batch": "ready on lab-1", "early": "Unschedulable", "patient": "ready on lab-2"})

	l.must(l.client.Create(t.Context(), nodes.New("lab-3", nodes.Size{}, map[string]string{"pool": "lab"})))
	l.await(states{"batch": "ready on lab-1", "early": "ready on lab-3", "patient": "ready on lab-2"})
}

func TestRestartRepeatsNothingAndCarriesOn(t *testing.T) {
	l := preemptingLab(t)
	l.stop()
	before := len(l.writesTo(""))
	// Once these run, the new controllers have been through the queue and both nodes.
	l.create(labPod("probe-1", "", "nodeSelector: {kubernetes.io/hostname: lab-1}") + labPod("probe-2", "", "nodeSelector: {kubernetes.io/hostname: lab-2}"))
	l.start()
	want := states{"batch": preempted, "service": "ready on lab-2", "urgent": "nominated to lab-1", "probe-1": "ready on lab-1", "probe-2": "ready on lab-2"}
	l.await(want)
	l.must(differ([]string{"POST pods/probe-1/binding", "POST pods/probe-2/binding", "PUT pods/probe-1/status", "PUT pods/probe-2/status"},
		slices.Sorted(slices.Values(l.writesTo("")[before:]))))

	l.release("batch")
	delete(want, "batch")
	want["urgent"] = "ready on lab-1"
	l.await(want)
}

// labPod takes the insides of the metadata and the spec.
func labPod(name, metadata, spec string) string {
	if !strings.Contains(spec, "containers:") {
		spec = "containers: [{name: app, image: app}], " + spec
	}
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {tolerations: [{key: lab, operator: Exists}], %s}}\n", name, metadata, spec)
}

func TestBurstFillsTheNodesExactly(t *testing.T) {
	l := newLab(t)
	for i := range 50 {
		l.create(labPod(fmt.Sprint("pod-", i), "", "containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]"))
	}
	testenv.Eventually(t, func() error {
		var list corev1.PodList
		l.must(l.client.List(t.Context(), &list))
		counts, addresses := map[string]int{}, map[string]bool{}
		for i := range list.Items {
			counts[describe(&list.Items[i])]++
			addresses[list.Items[i].Status.PodIP] = true
		}
		delete(addresses, "")
		counts["addresses"] = len(addresses)
		return differ(map[string]int{"ready on lab-1": 20, "ready on lab-2": 20, "Unschedulable": 10, "addresses": 40}, counts)
	})
	l.must(differ([]int{40, 90}, []int{len(l.writesTo("/binding")), len(l.writesTo("pods/"))}))
}

func TestGatesAndOtherSchedulers(t *testing.T) {
	l := newLab(t)
	l.create(labPod("foreign", "", "schedulerName: other") + labPod("gated", "", "schedulingGates: [{name: quota}]") + labPod("plain", "", ""))
	l.await(states{"foreign": "", "gated": "SchedulingGated", "plain": "ready on lab-1"})
	l.must(l.client.Patch(t.Context(), podNamed("gated"), client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"schedulingGates":null}}`))))
	l.await(states{"foreign": "", "gated": "ready on lab-2", "plain": "ready on lab-1"})
}

func TestReplicasGoWherePlanForetold(t *testing.T) {
	l := newLab(t)
	// By resources alone, every replica would go to the large node.
	l.must(l.client.Create(t.Context(), nodes.New("large", nodes.Size{CPU: resource.MustParse("64"), Memory: resource.MustParse("64Gi")}, nil)))
	const spec = "containers: [{name: app, image: app, resources: {requests: {cpu: 200m, memory: 100Mi}}}]"
	// No workload controller runs here, so the test makes the pods.
	const set = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 7, serviceName: db, selector: {matchLabels: {app: db}},
		template: {metadata: {labels: {app: db}}, spec: {tolerations: [{key: lab, operator: Exists}], ` + spec + `}}}}`

	var plan struct{ Pods []struct{ Name, Node string } }
	l.atoll(set, &plan, "plan", "-f", "-")
	want, used := states{}, map[string]bool{}
	for _, pod := range plan.Pods {
		want[pod.Name], used[pod.Node] = "ready on "+pod.Node, true
	}
	l.must(differ([]string{"lab-1", "lab-2", "large"}, slices.Sorted(maps.Keys(used))))

	l.stop() // so that the scheduler knows of the set before its pods, as it does beside the set's controller
	l.create(set)
	for _, pod := range plan.Pods {
		l.create(labPod(pod.Name, "labels: {app: db}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: db, controller: true}]", spec))
	}
	l.start()
	l.await(want)
}
