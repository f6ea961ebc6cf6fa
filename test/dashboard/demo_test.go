package dashboard

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

var screenshots = flag.String("screenshots", "", "write the pictures of TestDemo to this folder, from the repository's root")

// TestDemo follows the demo's link, adds the files of testdata/scene, and goes through each view.
func TestDemo(t *testing.T) {
	t.Parallel()
	page := newTab(t)
	demo := rig.Command{Args: []string{"demo"}}.Start(t)
	t.Cleanup(func() {
		if demo.Signal(os.Interrupt) == nil { // so that it removes its folder
			<-demo.Exited()
		}
		demo.Kill()
	})
	page.follow(awaitLink(t, demo, 1))
	page.shows(".top", "Simulated clusters: no container runs", "Live")
	page.shows(".matrix", "shop", "cluster-03", "7/7")

	kubeconfig := filepath.Join(regexp.MustCompile(`cd '(.*)'`).FindStringSubmatch(demo.Log())[1], "data", "kubeconfig")
	rig.Command{Args: []string{"apply", "-f", "test/dashboard/testdata/scene/1-search.yaml", "--wait"}, Kubeconfig: kubeconfig}.Run(t)
	rig.Command{Args: []string{"apply", "-f", "test/dashboard/testdata/scene/2-release.yaml"}, Kubeconfig: kubeconfig}.Run(t)
	page.shows(".rows", "Awaiting approval", "atoll promote search -n default --stage europe --kubeconfig")
	page.shows("[data-trait=pending]", "Pending overrides 3")
	page.shows("[data-trait=progressing]", "Progressing 1") // the worker that was preempted
	page.shows("[data-trait=waiting]", "Waiting 2")
	page.capture("dashboard", 1.5)

	page.click(`.cell[href="/clusters/cluster-03/default/shop"]`)
	page.shows(".marked", "replicas: 7 set by Localization busiest", "beats 5 from Globalization us-traffic · replicas · priority 500", "beats 3 from the template")
	page.shows(".diff del", "- replicas: 7")
	page.shows(".diff ins", "+ replicas: 9")
	page.shows(".command", "atoll sync shop -n default --cluster cluster-03")
	page.capture("dashboard-object", 1)

	page.open("/subscriptions/default/search")
	page.shows(".stages", "canary Passed", "europe Awaiting approval", "manual approval · soak 30m", "(rest) Pending")
	page.shows(".diff ins", "opensearch:2.19")
	page.shows("[aria-label=History]", "r2 rolling out", "Globalization search-version")
	page.capture("dashboard-rollout", 1)

	page.open("/clusters/cluster-01")
	page.shows(".node", "Overcommitted", "Eviction order", "BestEffort", "Guaranteed", "default/checkout-0 Burstable 1,000,000")
	page.shows("[aria-label='Recent preemptions']", "Pod default/batch-", "Preempted by pod default/checkout-0")
	page.capture("dashboard-nodes", 1)

	page.open("/subscriptions/default/reports")
	page.shows("[aria-label=Placement]", "Deployment default/reports 6 0")
	page.click("[aria-label=Clusters] td a")
	page.shows(".marked", "replicas: 3 set by the cluster's share in default/reports", "beats 6 from the template")
	var preemptions string
	for _, cluster := range []string{"cluster-02", "cluster-03"} {
		page.open("/clusters/" + cluster)
		page.shows(".node", "node-1")
		page.settle()
		preemptions += page.value(`document.querySelector("[aria-label='Recent preemptions']").innerText`)
	}
	if !strings.Contains(preemptions, "of Deployment default/reports to Subscription default/payments") {
		t.Errorf("neither cluster tells of the hub's preemption: %s", preemptions)
	}
}

// capture takes a picture of the whole page in each theme.
func (t *tab) capture(name string, scale float64) {
	t.tb.Helper()
	if *screenshots == "" {
		return
	}
	t.settle()
	height, err := evaluate[int64](t, "Math.ceil(document.body.getBoundingClientRect().height)")
	must(t.tb, err)
	folder := *screenshots
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(testenv.Root(t.tb), folder)
	}
	t.do(chromedp.EmulateViewport(screenWidth, height, chromedp.EmulateScale(scale)))
	defer t.do(chromedp.EmulateViewport(screenWidth, screenHeight))
	for _, suffix := range []string{"", "-dark"} {
		picture, err := chromedp.Run(t.ctx, chromedp.CaptureScreenshot())
		must(t.tb, err)
		must(t.tb, os.WriteFile(filepath.Join(folder, name+suffix+".png"), picture, 0o644))
		t.press("t")
	}
}
