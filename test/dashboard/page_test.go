package dashboard

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/charts"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

const vaultInOne = "/clusters/cluster-01/default/vault"

// TestPage has one hub and one browser, for time's sake, so its parts build on one another.
func TestPage(t *testing.T) {
	t.Parallel()
	browser := newTab(t)
	hub := rig.StartHubs(t, []string{"hub"}, "--sandbox", "2")[0]
	hub.Atoll(t, "apply", "-f", "test/dashboard/testdata/vault.yaml", "-f", charts.Folder(t, charts.ShopFiles(t, "1.0.0")), "--wait")
	way := readerOf(t, hub, "operator", "", "*")
	dashboard := startDashboard(t, way.Kubeconfig)
	link := awaitLink(t, dashboard, 1)
	part := func(name string, run func(*testing.T, *tab)) {
		t.Run(name, func(t *testing.T) { run(t, browser.in(t)) })
	}
	browser.follow(link)

	part("a link works once", func(t *testing.T, page *tab) {
		page.shows(".matrix", "cluster-01", "vault")
		page.value(`localStorage.clear(), ""`)
		page.follow(link)
		page.shows("main", "This link was used before")
		page.follow(awaitLink(t, dashboard, 2))
		page.shows(".matrix", "cluster-01", "vault")
	})
	part("the keyboard reaches everything, and each view has a URL", func(_ *testing.T, page *tab) {
		page.press("/02")
		page.await(`location.search === "?q=02" && document.querySelectorAll(".matrix tbody tr").length === 1`)
		page.press(kb.ArrowDown + kb.ArrowRight + kb.Enter)
		page.shows("h1", "default/vault in cluster-02")
		page.shows(".listing h2", "HelmChart default/db")
		page.press("j")
		page.await(`location.search.startsWith("?object=") && !document.querySelector(".listing h2").innerText.includes("HelmChart")`)
		page.press("u")
		page.shows(".node", "node-1")
		page.press("t")
		page.do(chromedp.Reload())
		page.shows("h1", "cluster-02")
		page.await(`getComputedStyle(document.body).backgroundColor === "rgb(14, 17, 22)"`)
		page.press("t?")
		page.await(`document.querySelector("dialog").open`)
		page.press(kb.Escape + "g")
		page.shows("h1", "Fleet")
		page.value(`history.back(), ""`)
		page.shows("h1", "cluster-02")
	})
	part("wrong addresses and selectors are explained", func(_ *testing.T, page *tab) {
		for path, text := range map[string]string{
			"/?l=region+in": "The label selector is not valid", "/clusters/none": `no cluster "none"`, "/subscriptions/a/b": `no Subscription "a/b"`,
			"/clusters/a/b": "There is no such page", vaultInOne + "?object=Pod/a": "has no Pod/a",
		} {
			page.open(path)
			page.shows("main", text)
		}
	})
	part("a change appears by itself, and no secret with it", func(t *testing.T, page *tab) {
		page.open(vaultInOne + "?object=secret/default/login")
		page.shows(".marked", `password: "***" set by Globalization login`, `beats "***" from the template`)
		page.shows("[aria-label='Pending changes']", "Nothing is pending")
		hub.Atoll(t, "apply", "-f", "test/dashboard/testdata/later.yaml")
		page.shows(".difference", "Secret default/login would change", "*** (after)", "ConfigMap default/db would change")
		page.click(`.objects [href*=helmchart]`)
		page.shows(".marked", "image: shop:2 set by Globalization db", `beats "shop:1" from the chart's default`, `password: "***"`)
		checkNoSecret(t, page)
		hub.Atoll(t, "sync", "vault", "--wait")
		page.shows("[aria-label='History in cluster-01']", "Localization")
		checkNoSecret(t, page)
	})
	part("text stays text, also in a command", func(t *testing.T, page *tab) {
		page.open(vaultInOne + "?object=configmap/default/notes")
		page.shows(".marked", `<img id=injected src=x> \u202e`, `<i id=\"injected\">old</i>`)
		page.click(`.objects [href*=clusterrole]`)
		page.shows(".listing h2", "ClusterRole it's <b id=injected> $HOME")
		page.await(`document.getElementById("injected") === null`)
		line := page.value(`document.querySelector(".listing [data-do=copy]").dataset.text`)
		if selected := page.value(`getSelection().selectAllChildren(document.querySelector(".listing .line code")), getSelection().toString()`); selected != line {
			t.Errorf("the button copies %q, but selecting gives %q", line, selected)
		}
		script := `atoll() { "$PROGRAM" "$@"; }; ` + line
		shell := rig.Command{Program: testenv.Program(t, "sh"), Args: []string{"-c", script}, Kubeconfig: way.Kubeconfig, Env: []string{"PROGRAM=" + rig.Binary(t)}}
		if got := shell.Run(t).Stdout; !strings.HasPrefix(got, "ClusterRole it's <b id=injected> $HOME in cluster cluster-01") {
			t.Errorf("%s printed %s", line, got)
		}
	})
	part("a member that is cut off is explained", func(t *testing.T, page *tab) {
		hub.Member(t, "cluster-02").Stop(t)
		page.open("/clusters/cluster-02")
		page.shows("[aria-label=Nodes] [role=alert]", "nodes of cluster-02")
		page.shows("[aria-label=Applications]", "default/vault")
	})
	part("the grid has the clusters that a status omits", func(t *testing.T, page *tab) {
		page.open("/?subscription=default/till&sort=name")
		addStores(t, hub, 110)
		hub.Atoll(t, "apply", "-f", "test/dashboard/testdata/stores.yaml")
		page.shows(".pager", "1–50 of 112 clusters")
		page.shows(".top", "2 of 112 clusters simulated")
		page.press("]")
		page.shows(".pager", "51–100")
		page.press("]")
		page.await(`document.querySelectorAll(".matrix a.cell").length === 12`)
		page.open("/?l=district+in+(d1,d2)")
		page.await(`document.querySelectorAll(".matrix a.cell").length === 12`)
		page.shows(".command", "atoll clusters -l 'district in (d1,d2)' --context operator")
	})
	part("a hub that is lost is explained, and found again", func(_ *testing.T, page *tab) {
		way.CutOff()
		page.shows("main [role=alert]", "The hub cannot be read, so this is what was last seen")
		page.await(`document.querySelectorAll(".matrix a.cell").length === 12`)
		way.SetHook(onlyReads(t))
		page.shows(".top", "Live")
		dashboard.Kill()
		page.shows(".top", "Disconnected")
	})
	part("each caller sees what their rights allow", func(t *testing.T, page *tab) {
		hub.Atoll(t, "subscribe", "wide", "-f", "test/dashboard/testdata/secret.yaml")
		looker := readerOf(t, hub, "looker", "", "subscriptions", "managedclusters", "manifests", "globalizations", "localizations", "helmcharts", "revisions", "descriptions", "placements")
		page.follow(awaitLink(t, startDashboard(t, looker.Kubeconfig), 1))
		page.shows("main", "only the 100 clusters", `cannot get resource "secrets"`)
		page.open("/?subscription=default/till")
		page.shows(".pager", "of 112 clusters")
		page.open(vaultInOne)
		page.shows("[aria-label=Objects]", "Your credentials may not read this", `cannot get resource "secrets"`)
		page.open("/clusters/cluster-01/default/till")
		page.shows(".yaml", "image: nginx:1.27")
		page.open("/clusters/cluster-01")
		page.shows("[aria-label=Nodes]", "Your credentials may not read this")

		tenant := readerOf(t, hub, "tenant", "default", "subscriptions")
		page.follow(awaitLink(t, startDashboard(t, tenant.Kubeconfig), 1))
		page.shows("main", "Your credentials may not read this", "atoll dashboard -n NAMESPACE")
		page.follow(awaitLink(t, startDashboard(t, tenant.Kubeconfig, "-n", "default"), 1))
		page.shows("main", "Clusters are known only by name", "only the 100 clusters", "vault", "cluster-02")
	})
}

// checkNoSecret reads all that the page could about the Subscription, and not only what it draws.
func checkNoSecret(t *testing.T, page *tab) {
	t.Helper()
	all := page.value(`(async () => {
		const read = async (view, query) => {
			const answer = await fetch("/api/" + view + "?subscription=default/vault&" + query, {headers: {Authorization: "Bearer " + localStorage.getItem("atoll.session")}});
			if (!answer.ok) throw new Error(await answer.text());
			return answer.json();
		};
		const answers = [await read("grid", ""), await read("subscription", "")];
		for (const view of ["pending", "history"]) answers.push(await read(view, ""), await read(view, "cluster=cluster-01"));
		for (const {id} of (await read("object", "cluster=cluster-01")).objects) answers.push(await read("object", "cluster=cluster-01&object=" + encodeURIComponent(id)));
		return JSON.stringify(answers);
	})()`)
	// The chart copies settings.mode into a ConfigMap too, where it is no secret; among the values it is masked, as a Secret holds it.
	if strings.Contains(all, `    mode: hush-mode`) {
		t.Error("a value that the chart puts into a Secret is shown")
	}
	all = strings.ReplaceAll(all, "hush-mode", "")
	for _, secret := range []string{"hush", base64.StdEncoding.EncodeToString([]byte("hus"))} {
		if at := strings.Index(all, secret); at >= 0 {
			t.Errorf("a secret reached the browser: %s", all[max(0, at-200):min(len(all), at+50)])
		}
	}
}
