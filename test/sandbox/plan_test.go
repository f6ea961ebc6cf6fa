package sandbox

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleetplan"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// dynamicApp has pods of which a node takes one.
func dynamicApp(name string, replicas, priority int) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: default}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s, planned: "yes"}}, spec: {containers: [{name: app, image: "app:1", resources: {requests: {cpu: 3}}}]}}}}
---
{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: %[1]s}, spec: {subscribers: [{clusterAffinity: {}}], priority: %[3]d,
  schedulingStrategy: Dividing, dividingScheduling: {type: Dynamic}, feeds: [{apiVersion: apps/v1, kind: Deployment, name: %[1]s, namespace: default}]}}
`, name, replicas, priority)
}

func (h *hub) testFleetPlan(t *testing.T) {
	low, high := dynamicApp("low", 6, 10), dynamicApp("high", 2, 1000)
	with := func(input, args string) rig.Command {
		command := h.atoll(args)
		command.Stdin = input
		return command
	}
	with(low, "apply -f - --wait").Run(t)
	contains(t, with(high, "plan --fleet -f - --disable-preemption").Run(t).Stdout, "0 replicas would give way, 2 would be unplaced")
	result := with(high, "plan --fleet -f - -o json --fail-on preempts").Try(t)
	var plan fleetplan.Report
	if err := json.Unmarshal([]byte(result.Stdout), &plan); err != nil || result.Code != 1 || plan.Summary.Victims != 2 || len(plan.Subscriptions) != 2 {
		t.Fatalf("%v: %+v", err, result)
	}
	h.refuses(t, "status high", 1, "high")

	with(high, "apply -f - --wait").Run(t)
	testenv.Eventually(t, func() error { return h.compareWithPlan(t, &plan) })
	h.prints(t, "status low", "priority 10", "Preempted=True", "to Subscription default/high", "REVISION SHARE REPLICAS")
	h.refuses(t, "status low --wait --timeout 1s", 1, "2 of 6 replicas of Deployment default/low unplaced")
	h.prints(t, "diff", "0 of 2 clusters would change")
	h.prints(t, "explain deploy/high --cluster "+plan.Victims[0].Cluster, "set by the cluster's share in Subscription default/high")
	h.atoll("scale deploy high -n default --replicas 1 --wait").Run(t)
	h.prints(t, "history high", "replicas 2 to 1 (all clusters together)")
	with(low+high, "delete -f -").Run(t)
}

func (h *hub) compareWithPlan(t *testing.T, plan *fleetplan.Report) error {
	want, got := map[string]int32{}, map[string]int32{}
	for _, s := range plan.Subscriptions {
		w, placement := s.Workloads[0], &appsapi.Placement{}
		must(t, h.client(t, "hub").Get(t.Context(), client.ObjectKey{Namespace: "default", Name: w.Name}, placement))
		want[w.Name+" unplaced"], got[w.Name+" unplaced"] = w.Unplaced, placement.Spec.Workloads[0].Unplaced
		for _, share := range w.Shares {
			if share.After > 0 {
				want[w.Name+" in "+share.Cluster] = share.After
			}
		}
	}
	for _, cluster := range []string{"cluster-01", "cluster-02"} {
		var pods corev1.PodList
		must(t, h.client(t, cluster).List(t.Context(), &pods, client.HasLabels{"planned"}))
		for _, pod := range pods.Items {
			got[pod.Labels["app"]+" in "+cluster]++
			if slices.ContainsFunc(plan.Victims, func(v fleetplan.Victim) bool { return v.Cluster == cluster && slices.Contains(v.Pods, pod.Name) }) {
				return fmt.Errorf("victim %s still runs in %s", pod.Name, cluster)
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("(-planned +happened):\n%s", diff)
	}
	return nil
}
