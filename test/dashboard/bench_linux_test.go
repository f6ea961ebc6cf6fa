package dashboard

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

var clusters = flag.Int("clusters", 10_000, "how many clusters BenchmarkFleet has")

// BenchmarkFleet times a person's first minute with a real hub, which has one application for very many clusters.
func BenchmarkFleet(b *testing.B) {
	testenv.Deadline = 20 * time.Minute
	hub := rig.StartHubs(b, []string{"hub"}, "--listen", "127.0.0.1:0")[0]
	addStores(b, hub, *clusters)
	hub.Atoll(b, "apply", "-f", "test/dashboard/testdata/stores.yaml")
	testenv.Eventually(b, func() error {
		sub := &appsapi.Subscription{}
		must(b, hub.Client.Get(b.Context(), client.ObjectKey{Namespace: "default", Name: "till"}, sub))
		if int(sub.Status.DesiredReleases) != *clusters || !hasTill(b, hub, *clusters-1) {
			return fmt.Errorf("the status is for %d clusters", sub.Status.DesiredReleases)
		}
		return nil
	})
	page, last := newTab(b), storeName(*clusters-1)
	// Each step ends when the page has changed, which the page itself watches for.
	measure := func(name, selector, text string, step func()) {
		began := time.Now()
		step()
		page.value(fmt.Sprintf(`new Promise((done) => {
			const check = () => document.querySelector(%s)?.textContent.includes(%s) && done("");
			new MutationObserver(check).observe(document.body, {subtree: true, childList: true, characterData: true});
			check();
		})`, literal(selector), literal(text)))
		b.ReportMetric(float64(time.Since(began).Milliseconds()), name+"-ms")
	}
	link := func(selector string) func() {
		return func() { page.value("document.querySelector(" + literal(selector) + `).click(), ""`) }
	}
	var dashboard *testenv.Process
	measure("start", ".pager", "1–50 of", func() {
		dashboard = startDashboard(b, hub.Kubeconfig)
		page.follow(awaitLink(b, dashboard, 1))
	})
	b.ReportMetric(testenv.CPUSeconds(b, dashboard.Pid()), "start-cpu-s")
	measure("page", ".pager", "51–100 of", func() { page.press("]") })
	measure("search", ".matrix tbody tr", last, func() {
		page.value(`{ const q = document.querySelector("[name=q]"); q.value = ` + literal(last) + `; q.dispatchEvent(new Event("input", {bubbles: true})); "" }`)
	})
	override := &appsapi.Localization{}
	must(b, yaml.Unmarshal([]byte(strings.ReplaceAll(laterReplicas, "CLUSTER", last)), override))
	measure("change", "[data-trait=pending] b", "1", func() { must(b, hub.Client.Create(b.Context(), override)) })
	measure("object", ".yaml", "kind: Deployment", link(".cell"))
	measure("diff", ".diff", "replicas: 2", func() {})
	measure("history", "[aria-label=History]", "the cluster was selected", link(".title a"))
	b.ReportMetric(testenv.MemoryMiB(b, dashboard.Pid(), "VmHWM"), "peak-MiB")
	b.ReportMetric(0, "ns/op")
}

func hasTill(b *testing.B, hub *rig.Hub, store int) bool {
	list := &appsapi.DescriptionList{}
	must(b, hub.Client.List(b.Context(), list, client.InNamespace("clusternet-"+storeName(store))))
	return len(list.Items) > 0
}

const laterReplicas = `
metadata: {name: more, namespace: clusternet-CLUSTER}
spec:
  overridePolicy: ApplyLater
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: default, name: till}
  overrides: [{name: replicas, type: MergePatch, value: "spec: {replicas: 2}"}]`
