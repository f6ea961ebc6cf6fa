package sandbox

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

const tenants = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: tenant, namespace: default}, spec: {replicas: 4, selector: {matchLabels: {app: tenant}},
  template: {metadata: {labels: {app: tenant}}, spec: {containers: [{name: app, image: "app:1", resources: {requests: {cpu: 2}, limits: {cpu: 9}}}]}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: everywhere, namespace: default}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: stubborn, namespace: default}}
---
{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: divided}, spec: {subscribers: [{clusterAffinity: {}}],
  schedulingStrategy: Dividing, dividingScheduling: {type: Dynamic}, feeds: [{apiVersion: apps/v1, kind: Deployment, name: tenant, namespace: default}]}}
---
{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: everywhere}, spec: {subscribers: [{clusterAffinity: {}}],
  feeds: [{apiVersion: v1, kind: ConfigMap, name: everywhere, namespace: default}]}}
---
{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: stubborn}, spec: {subscribers: [{clusterAffinity: {}}],
  clusterTolerations: [{operator: Exists}], feeds: [{apiVersion: v1, kind: ConfigMap, name: stubborn, namespace: default}]}}
`

func (h *hub) wantTenants(t *testing.T, want ...int32) {
	t.Helper()
	for i, replicas := range want {
		name, deployment := fmt.Sprintf("cluster-%02d", i+1), &appsv1.Deployment{}
		must(t, client.IgnoreNotFound(h.client(t, name).Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "tenant"}, deployment)))
		if got := ptr.Deref(deployment.Spec.Replicas, 0); got != replicas {
			t.Fatalf("%s has %d replicas, want %d", name, got, replicas)
		}
	}
}

func (h *hub) testDrain(t *testing.T) {
	h.awaitReady(t, "cluster-01")
	h.awaitReady(t, "cluster-02")
	contains(t, h.atoll("clusters").Run(t).Stderr, "Add --room")
	h.prints(t, "clusters --room", "3/3 12/12 0% 24Gi/24Gi 0%")
	withTenants := func(args string) {
		command := h.atoll(args)
		command.Stdin = tenants
		command.Run(t)
	}
	withTenants("apply -f - --wait")
	h.wantTenants(t, 2, 2)
	h.prints(t, "clusters --room", "3/3 8/12 150%")
	testenv.Eventually(t, func() error {
		if table := h.atoll("clusters").Run(t).Stdout; strings.Count(table, "3/3") != 2 {
			return fmt.Errorf("the hub has not measured both clusters:\n%s", table)
		}
		return nil
	})

	h.refuses(t, "cordon cluster-02 clutser-01", 1, "did you mean")
	h.refuses(t, "drain -l no=such", 1, "no cluster has the labels")
	h.prints(t, "cordon cluster-02", "cluster cluster-02 cordoned")
	h.prints(t, "cordon cluster-02", "already cordoned")
	h.refuses(t, "drain cluster-01", 1, "default/divided would have no place for 2 replicas")
	h.prints(t, "drain cluster-01 --force --dry-run", "default/everywhere leaves", "default/stubborn stays", "(dry run)")
	h.prints(t, "uncordon -l sandbox.clusternet.io/simulated", "cluster-01 already uncordoned", "cluster cluster-02 uncordoned")

	h.atoll("scale deploy tenant -n default --replicas 8").Run(t)
	h.atoll("status --wait").Run(t)
	h.refuses(t, "drain cluster-01", 1, "default/divided would have no place for 2 replicas")
	h.atoll("scale deploy tenant -n default --replicas 4").Run(t)
	h.atoll("status --wait").Run(t)

	h.prints(t, "drain cluster-01", "cluster cluster-01 drained")
	h.wantTenants(t, 0, 4)
	h.prints(t, "clusters", "Ready,Drained")
	h.prints(t, "drain cluster-01", "OUTLOOK cluster-01 default/stubborn stays: it tolerates the taint cluster cluster-01 already draining")
	h.prints(t, "uncordon cluster-01", "uncordoned")
	h.atoll("status --wait").Run(t)
	h.wantTenants(t, 0, 4)

	h.refuses(t, "rebalance everywhere", 1, "nothing to rebalance")
	h.prints(t, "rebalance divided --wait", "rebalance requested")
	h.wantTenants(t, 2, 2)
	withTenants("delete -f -")
}
