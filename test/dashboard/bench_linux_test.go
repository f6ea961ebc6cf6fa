package dashboard

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

var (
	clusters     = flag.Int("clusters", 10_000, "how many clusters BenchmarkFleet has")
	applications = flag.Int("applications", 3, "how many applications each of them runs")
)

// BenchmarkFleet times a person's first minute with a very large fleet.
func BenchmarkFleet(b *testing.B) {
	hub := newReplay(b, *clusters, *applications)
	page, last := newTab(b), storeName(*clusters-1)
	var dashboard *testenv.Process
	spent := 0.0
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
		total := testenv.CPUSeconds(b, dashboard.Pid())
		b.ReportMetric(1000*(total-spent), name+"-cpu-ms")
		spent = total
	}
	link := func(selector string) func() {
		return func() { page.value("document.querySelector(" + literal(selector) + `).click(), ""`) }
	}
	measure("start", ".pager", "1–50 of", func() {
		dashboard = startDashboard(b, hub.kubeconfig)
		page.follow(awaitLink(b, dashboard, 1))
	})
	page.await(fmt.Sprintf(`document.querySelector("[data-trait=ready] b").textContent.replaceAll(",", "") === "%d"`, (*clusters+1)**applications))
	measure("page", ".pager", "51–100 of", link("[rel=next]"))
	measure("search", ".matrix tbody tr", last, func() {
		page.value(`{ const q = document.querySelector("[name=q]"); q.value = ` + literal(last) + `; q.dispatchEvent(new Event("input", {bubbles: true})); "" }`)
	})
	measure("change", "[data-trait=pending] b", fmt.Sprint(*applications), func() { hub.override(last) })
	measure("object", "main", "replicas: 2", link(".cell"))
	measure("history", "[aria-label=History]", "the cluster was selected", link(".title a"))
	b.ReportMetric(testenv.MemoryMiB(b, dashboard.Pid(), "VmHWM"), "peak-MiB")
	b.ReportMetric(0, "ns/op")
}
