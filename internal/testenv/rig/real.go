package rig

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// NoSuchNode is a node label that no node has. A Deployment whose pods select it never becomes healthy.
const NoSuchNode = "example.com/no-such-node"

// realServer is a kube-apiserver.
type realServer struct{ *kube.APIServer }

func (s realServer) Stop(testing.TB)  { s.APIServer.Stop() }
func (s realServer) Start(testing.TB) { s.APIServer.Start() }

func (s realServer) FinalizeNamespaces(tb testing.TB) {
	tb.Helper()
	kube.StartControllerManager(tb, s.APIServer, "namespace-controller")
}

// realClusters starts one kube-apiserver for each name. No pod runs: health is simulated.
func realClusters(tb testing.TB, names ...string) []*Cluster {
	tb.Helper()
	var clusters []*Cluster
	for _, server := range kube.Servers(tb, names...) {
		cluster := newCluster(tb, realServer{server}, server.Name, server.Kubeconfig, server.Config)
		for _, list := range []client.ObjectList{&appsv1.DeploymentList{}, &appsv1.DaemonSetList{}, &batchv1.JobList{}, &corev1.ServiceList{}} {
			go keepHealthy(cluster.Client, list)
		}
		clusters = append(clusters, cluster)
	}
	return clusters
}

// FromCache starts a watch from whatever the server has cached. Left to wait for the newest version, a watch of a
// quiet resource times out on an etcd as old as 3.4.16, which cannot tell the server that its cache is current.
func FromCache() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}

// keepHealthy stands in for the controllers and kubelets of one kind until the test binary exits.
func keepHealthy(c client.WithWatch, list client.ObjectList) {
	ctx := context.Background()
	for ; ; time.Sleep(200 * time.Millisecond) {
		watcher, err := c.Watch(ctx, list, FromCache())
		if err != nil {
			continue // the server is stopped
		}
		for event := range watcher.ResultChan() {
			status := healthyStatus(event.Object)
			if status == nil || event.Type == watch.Deleted {
				continue
			}
			patch, err := json.Marshal(map[string]any{"status": status})
			if err == nil {
				err = c.Status().Patch(ctx, event.Object.(client.Object), client.RawPatch(types.MergePatchType, patch))
			}
			if client.IgnoreNotFound(err) != nil {
				break // a new watch starts with every object again
			}
		}
		watcher.Stop()
	}
}

// healthyStatus returns nil when the object's status needs no change.
func healthyStatus(object runtime.Object) map[string]any {
	condition := func(kind, reason string) map[string]any {
		return map[string]any{"type": kind, "status": "True", "reason": reason}
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		if o.Status.ObservedGeneration == o.Generation {
			return nil
		}
		ready := *o.Spec.Replicas
		if _, stuck := o.Spec.Template.Spec.NodeSelector[NoSuchNode]; stuck {
			ready = 0
		}
		return map[string]any{
			"observedGeneration": o.Generation, "replicas": o.Spec.Replicas, "updatedReplicas": o.Spec.Replicas,
			"readyReplicas": ready, "availableReplicas": ready,
			"conditions": []any{condition("Available", "MinimumReplicasAvailable"), condition("Progressing", "NewReplicaSetAvailable")},
		}
	case *appsv1.DaemonSet:
		if o.Status.ObservedGeneration == o.Generation {
			return nil
		}
		return map[string]any{
			"observedGeneration": o.Generation, "desiredNumberScheduled": 1, "currentNumberScheduled": 1,
			"updatedNumberScheduled": 1, "numberAvailable": 1, "numberReady": 1,
		}
	case *batchv1.Job:
		if o.Status.CompletionTime != nil {
			return nil
		}
		return map[string]any{
			"startTime": o.CreationTimestamp, "completionTime": o.CreationTimestamp, "succeeded": 1,
			"conditions": []any{condition("SuccessCriteriaMet", "CompletionsReached"), condition("Complete", "CompletionsReached")},
		}
	case *corev1.Service:
		if o.Spec.Type != corev1.ServiceTypeLoadBalancer || len(o.Status.LoadBalancer.Ingress) > 0 {
			return nil
		}
		return map[string]any{"loadBalancer": map[string]any{"ingress": []any{map[string]any{"hostname": "balancer.invalid"}}}}
	}
	return nil
}
