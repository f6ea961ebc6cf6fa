package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

// realApp is a third party's manifests, as published.
type realApp struct {
	*app
	folder, deployment string
	count              int
	input              []string
	objects            []map[string]any
}

func (r *realApp) each(visit func(live object, rendered map[string]any)) {
	for _, member := range r.Members {
		for _, content := range r.objects {
			u := unstructured.Unstructured{Object: content}
			visit(object{t: r.t, cluster: member, apiVersion: u.GetAPIVersion(), kind: u.GetKind(), namespace: u.GetNamespace(), name: u.GetName()}, content)
		}
	}
}

func TestRealApplications(t *testing.T) {
	all := []*realApp{
		{app: appIn(t, "boutique"), folder: "online-boutique", deployment: "frontend", count: 35},
		{app: appIn(t, "ingress-nginx"), folder: "ingress-nginx", deployment: "ingress-nginx-controller", count: 19},
		{app: appIn(t, "podinfo"), folder: "podinfo", deployment: "podinfo", count: 3},
		{app: appIn(t, "monitoring"), folder: "kube-prometheus", deployment: "grafana", count: 65},
	}
	ingress, podinfo, monitoring := all[1], all[2], all[3]
	started := time.Now()
	done := func(step string) {
		t.Logf("%s after %v", step, time.Since(started).Round(100*time.Millisecond))
	}

	for _, r := range all {
		r.input = []string{"-R", "-f", testenv.Shared(t, "manifests/"+r.folder)}
		r.objects = render(t, slices.Concat(r.input, []string{"-n", r.ns, "--cluster", "any"})...).Clusters[0].Objects
		if len(r.objects) != r.count {
			t.Errorf("%s has %d objects, want %d", r.folder, len(r.objects), r.count)
		}
		r.atoll(append([]string{"subscribe", r.folder}, r.input...)...)
	}
	for _, r := range all {
		r.await(r.folder)
		r.each(func(live object, rendered map[string]any) {
			if live.kind == "Job" && live.cluster.Simulated {
				return // there they finish, and then expire
			}
			got, err := live.get()
			must(t, err)
			if live.kind == "ConfigMap" && fmt.Sprint(got.Object["data"]) != fmt.Sprint(rendered["data"]) {
				t.Errorf("%v has other data than its template", live)
			}
		})
	}
	monitoring.in(monitoring.one, "Secret/grafana-config").says("{.data}", "grafana.ini")
	done("delivered")

	// Jobs cannot be changed, so the update goes to Deployments and to the custom resource.
	for _, r := range all {
		r.apply(r.globalization("mirror", "Deployment/"+r.deployment, now, overrides(entry("Image", "registry: mirror.example"))))
	}
	monitoring.atoll("patch", "prometheus", "k8s", "--type", "merge", "-p", `{"spec":{"retention":"3d"}}`)
	for _, r := range all {
		r.await(r.folder)
		for _, member := range r.Members {
			mustMention(t, r.in(member, "Deployment/"+r.deployment).field(images), "mirror.example/")
		}
	}
	prometheus := monitoring.in(monitoring.two, "Prometheus/k8s")
	prometheus.apiVersion = "monitoring.coreos.com/v1"
	prometheus.has("{.spec.retention}", "3d")
	done("updated")

	// What a member's own controllers do is no drift: the autoscaler scales, and finished Jobs expire.
	podinfo.in(podinfo.one, "Deployment/podinfo").patch("spec: {replicas: 4}")
	podinfo.sub("podinfo").gets(stateOf(podinfo.one, "readyReplicas"), "4")
	podinfo.await(podinfo.folder) // its pods count as available some seconds after they are ready
	expired := ingress.in(ingress.one, "Job/ingress-nginx-admission-create")
	if !ingress.one.Simulated {
		expired.delete()
	}
	expired.goes()
	ingress.barrier()
	ingress.await(ingress.folder)

	expectNone := podinfo.watchWrites("", podinfo.everyCluster()...)
	podinfo.atoll(append([]string{"apply"}, podinfo.input...)...)
	time.Sleep(quietPeriod)
	podinfo.Restart(t)
	podinfo.barrier()
	time.Sleep(quietPeriod)
	expectNone()
	podinfo.in(podinfo.one, "Deployment/podinfo").has(replicas, "4")
	expired.isAbsent()
	done("settled")

	for _, r := range all {
		r.sub(r.folder).delete()
	}
	for _, r := range all {
		r.sub(r.folder).goes()
		r.each(func(live object, _ map[string]any) {
			if live.kind == "Namespace" || live.kind == "CustomResourceDefinition" {
				live.exists()
			} else {
				live.isAbsent()
			}
		})
		r.checkHubIsClean(r.folder)
	}
	done("removed")
}
