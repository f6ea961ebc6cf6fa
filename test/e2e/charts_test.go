package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/charts"
	"github.com/atoll-fleet/atoll/internal/testenv/charts/oci"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

const shopChart = "HelmChart/shop"

// helmChart installs the chart of the same name into the app's namespace.
func (a *app) helmChart(name, repo, version string, fields ...string) string {
	return document("HelmChart", "name: "+name, spec(append(fields, fmt.Sprintf("repo: %q, chart: %s, version: %q, targetNamespace: %s", repo, name, version, a.ns))...))
}

func setValues(values string, fields ...string) string {
	return overrides(entry("Helm", values, fields...))
}

const applyNow = "overridePolicy: ApplyNow"

// revisions lists the statuses in a member's history of a release.
func (a *app) revisions(member *rig.Cluster, release string) (statuses []string) {
	for _, secret := range a.list(member, "Secret") {
		if labels := secret.GetLabels(); secret.GetNamespace() == a.ns && labels["owner"] == "helm" && labels["name"] == release {
			statuses = append(statuses, labels["status"])
		}
	}
	return statuses
}

func (a *app) wantRevisions(release string, counts ...int) {
	a.t.Helper()
	for i, count := range counts {
		if got := a.revisions(a.Members[i], release); len(got) != count || count > 0 && got[count-1] != "deployed" {
			a.t.Errorf("release %s in %s has revisions %q, want %d", release, a.Members[i].Name, got, count)
		}
	}
}

func objectsIn(t *testing.T, manifest string) map[string]any {
	t.Helper()
	templates, err := chart.Objects(manifest, "")
	must(t, err)
	objects := map[string]any{}
	for _, template := range templates {
		objects[template.Ref.String()] = template.Object
	}
	if len(objects) == 0 {
		t.Fatalf("no objects in %q", manifest)
	}
	return objects
}

func TestPodinfoInThreeClusters(t *testing.T) {
	files := charts.Files(t, os.DirFS(testenv.Shared(t, "charts/podinfo")))
	testenv.Program(t, "helm")
	a := parallelApp(t)
	current, err := chart.NewLocal(charts.Archive(t, files))
	must(t, err)
	older := maps.Clone(files)
	older["Chart.yaml"] = strings.Replace(files["Chart.yaml"], "\nversion: "+current.Version, "\nversion: 1.2.3", 1)
	repo := charts.Repository(t, charts.Options{}, current.Archive, charts.Archive(t, older))

	const common = "{ui: {message: hello}, hooks: {preInstall: {job: {enabled: false}}}, resources: {requests: {memory: null}}}"
	own := []string{"{replicaCount: 2, ui: {message: one}}", "{redis: {enabled: true}, ui: {color: '#000000'}}", "{logLevel: debug}"}
	const podinfo = "HelmChart/podinfo"
	documents := []string{
		a.helmChart("podinfo", repo.URL, current.Version, "wait: true"), a.subscription("app"), a.globalization("common", podinfo, setValues(common)),
		a.localization(a.three, "version", podinfo, setValues("spec: {version: 1.2.3}", "overrideChart: true")),
	}
	for i, member := range a.Members {
		documents = append(documents, a.localization(member, "values", podinfo, setValues(own[i])))
	}
	a.deliver(documents...)
	a.in(a.one, "Deployment/podinfo").has("{.status.readyReplicas}", "2")
	a.in(a.two, "Deployment/podinfo-redis").exists()
	a.in(a.three, "Deployment/podinfo").has(label("helm.sh/chart"), "podinfo-1.2.3")
	if downloads := repo.Downloads.Load(); downloads != 2 {
		t.Errorf("two versions were downloaded %d times", downloads)
	}

	for i, member := range a.Members {
		folder := charts.Folder(t, []map[string]string{files, files, older}[i])
		given := charts.Folder(t, map[string]string{"common": common, "own": own[i]})
		want := objectsIn(t, charts.Helm(t, "", "template", "podinfo", folder, "-n", a.ns, "--skip-tests", "-f", filepath.Join(given, "common"), "-f", filepath.Join(given, "own")))
		fromHub := slices.DeleteFunc(strings.Split(a.try("render", "--cluster", member.Name).Stdout, "---\n"), func(document string) bool {
			return !strings.Contains(document, "# Release: "+a.ns+"/podinfo\n")
		})
		for source, got := range map[string]map[string]any{
			"the hub":     objectsIn(t, stream(fromHub...)),
			"files":       objectsIn(t, a.command(stream(documents...), "render", "-f", "-", "--cluster", member.Name, "--offline", "--chart-dir", folder).Run(t).Stdout),
			"the release": objectsIn(t, charts.Helm(t, member.Kubeconfig, "get", "manifest", "podinfo", "-n", a.ns)),
		} {
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s, from %s (-helm template +got):\n%s", member.Name, source, diff)
			}
		}
	}
	mustMention(t, charts.Helm(t, a.three.Kubeconfig, "list", "-n", a.ns), "podinfo-1.2.3", "deployed")
	mustMention(t, charts.Helm(t, a.one.Kubeconfig, "history", "podinfo", "-n", a.ns), "Install complete")
	mustMention(t, a.atoll("explain", "helmchart/podinfo", "--cluster", a.one.Name).Stdout,
		`/values/ui/message: "one"`, "beats      Globalization "+a.ns+`-common (priority 500): "hello"`, "the chart's default", "/values/resources/requests/memory: (removed)")

	a.unsubscribe("app")
	a.wantRevisions("podinfo", 0, 0, 0)
	a.in(a.two, "Deployment/podinfo-redis").isAbsent()
}

func TestClusternetsHelmExamples(t *testing.T) {
	examples := testenv.Shared(t, "clusternet/examples")
	a := parallelApp(t)
	archive := func(name, version string) []byte {
		return charts.Archive(t, map[string]string{
			"Chart.yaml":            fmt.Sprintf("{apiVersion: v2, name: %s, version: %s}", name, version),
			"values.yaml":           "{image: {tag: stock}, primary: {persistence: {enabled: true, size: 8Gi}}}",
			"templates/values.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {version: {{ quote .Chart.Version }}, values: {{ toJson .Values | quote }} }}",
		})
	}
	repo := charts.Repository(t, charts.Options{}, archive("mysql", "9.2.0"), archive("mysql", "9.1.0"), archive("mysql", "9.1.8"), archive("node-feature-discovery", "0.11.2"))
	registry := oci.Registry(t, charts.Options{}, archive("mysql", "9.2.0"))
	// Only addresses and names change, so that the examples reach this test's servers and no other test's objects.
	pointer := strings.NewReplacer(
		"https://charts.bitnami.com/bitnami", repo.URL, "https://kubernetes-sigs.github.io/node-feature-discovery/charts", repo.URL,
		"oci://myoci.registry.com:5000/helm-charts", registry.URL+"\n  plainHTTP: true",
		"namespace: default", "namespace: "+a.ns, "targetNamespace: abc", "targetNamespace: "+a.ns, "targetNamespace: node-feature-discovery", "targetNamespace: "+a.ns,
		"namespace: clusternet-5l82l", "namespace: "+a.one.Namespace, "name: mysql-", "name: "+a.ns+"-", "name: nfd-", "name: "+a.ns+"-nfd-",
	)
	example := func(files ...string) (documents []string) {
		for _, file := range files {
			text, err := os.ReadFile(filepath.Join(examples, file))
			must(t, err)
			for document := range strings.SplitSeq(pointer.Replace(string(text)), "\n---\n") {
				if strings.Contains(document, "kind: HelmChart") {
					documents = append(documents, document)
				}
			}
		}
		return documents
	}

	a.deliver(append(example("oci/oci-chart-mysql.yaml"), a.subscription("app", to(a.one, a.two)))...)
	a.in(a.one, "ConfigMap/mysql").has("{.data.version}", "9.2.0")

	a.deliver(example("replication-scheduling/helm-chart-mysql.yaml", "replication-scheduling/globalization.yaml", "replication-scheduling/localization.yaml",
		"scheduling-with-nfd/day0/helm-chart-nfd.yaml", "scheduling-with-nfd/day0/globalization.yaml")...)
	const global = `"commonLabels":{"clusternet.io/override-by":"clusternet-hub","some-label":"some-value"},"image":{"tag":"%s"},"primary":{"persistence":{"enabled":false,"size":"8Gi"}}}`
	a.in(a.two, "ConfigMap/mysql").has("{.data.version} {.data.values}", "9.1.0 {"+fmt.Sprintf(global, "stock"))
	a.in(a.one, "ConfigMap/mysql").has("{.data.version} {.data.values}", `9.1.8 {"auth":{"database":"database_for_clusternet-5l82l"},`+fmt.Sprintf(global, "8.0.26-debian-10-r39"))
	a.in(a.two, "ConfigMap/node-feature-discovery").says("{.data.values}", `"master":{"extraLabelNs":["node.clusternet.io"]}`)
	mustMention(t, a.atoll("explain", "chart/mysql", "--cluster", a.one.Name).Stdout, "another-value-2")
}

func TestOneUpgradeForEachChangeAndNoneOtherwise(t *testing.T) {
	a := newApp(t)
	repo := charts.Repository(t, charts.Options{}, charts.Shop(t, "1.0.0"))
	labels := func(value string) string {
		return a.globalization("team", "*", applyNow, overrides(entry("MergePatch", "metadata: {labels: {team: "+value+", at: '${cluster.name}'}}", "substitute: true")))
	}
	basket := "{apiVersion: shop.example.com/v1, kind: Basket, metadata: {name: mine, namespace: " + a.ns + "}}"
	documents := []string{
		a.helmChart("shop", repo.URL, "1.x"), configMap("plain", "{}"), basket, a.subscription("app"), labels("a"),
		a.globalization("values", shopChart, setValues("{password: random, settings: {cluster: '${cluster.name}'}}", "substitute: true")),
	}
	a.deliver(documents...)
	for _, object := range []string{"ConfigMap/plain", "ConfigMap/shop", "Secret/shop"} {
		a.in(a.two, object).has(label("team")+label("at"), "a"+a.two.Name)
	}
	a.in(a.two, "ConfigMap/shop").has("{.data.cluster}", a.two.Name)
	password := a.in(a.one, "Secret/shop").field("{.data.password}")
	mustMention(t, a.atoll("explain", "cm/shop", "--cluster", a.one.Name).Stdout, "/metadata/labels/team", a.ns+"-team", "shop 1.0.0")

	repo.Add(t, charts.Shop(t, "1.1.0"))
	expectNone := a.watchWrites(a.ns, a.Members...)
	a.Restart(t)
	a.deliver(documents...)
	a.barrier()
	a.atoll("diff", "app")
	a.command(stream(documents...), "diff", "-f", "-").Run(t)
	expectNone()
	a.wantRevisions("shop", 1, 1, 1)

	change := a.localization(a.one, "mode", shopChart, applyNow, setValues("settings: {mode: fancy}"))
	foretold := a.command(change, "diff", "-f", "-").Try(t).Stdout
	if mustMention(t, foretold, "mode: fancy", "1 of 3"); strings.Contains(foretold, "Secret") {
		t.Errorf("the diff shows a change of the generated password:\n%s", foretold)
	}
	a.deliver(change)
	a.wantRevisions("shop", 2, 1, 1)
	a.deliver(labels("b"), configMap("plain", "{k: v}"))
	a.deliver(configMap("plain", "{k: w}"))
	a.wantRevisions("shop", 3, 2, 2)
	a.in(a.one, "ConfigMap/shop").has("{.data.version}", "1.0.0")

	a.atoll(waiting("sync", "app")...)
	a.in(a.one, "ConfigMap/shop").has("{.data.version}", "1.1.0")
	a.atoll(waiting("sync", "app")...)
	a.wantRevisions("shop", 4, 3, 3)
	a.in(a.one, "Secret/shop").has("{.data.password}", password)
	mustMention(t, a.atoll("history", "app").Stdout, "version 1.0.0 to 1.1.0", "Localization "+a.ns+"-mode", "fancy")
}

func TestChartsWithTheRepositoryDown(t *testing.T) {
	a := parallelApp(t)
	repo := oci.Registry(t, charts.Options{TLS: true}, charts.Shop(t, "1.0.0"), charts.Shop(t, "2.0.0"), charts.Shop(t, "3.0.0"))
	version := func(version string) string {
		return a.helmChart("shop", repo.URL, version, fmt.Sprintf("caBundle: %q", repo.CA))
	}
	a.deliver(version("1.0.0"), a.subscription("app", to(a.one)))
	a.deliver(version("2.0.0"))
	repo.Down.Store(true)
	settings := a.in(a.one, "ConfigMap/shop")

	a.atoll(waiting("rollback", "app")...)
	settings.has("{.data.version}", "1.0.0")
	a.atoll(waiting("resume", "app")...)
	a.deliver(a.globalization("mode", shopChart, applyNow, setValues("settings: {mode: offline}")))
	settings.has("{.data.version} {.data.mode}", "2.0.0 offline")

	expectNone := a.watchWrites(a.ns, a.one)
	a.apply(version("3.0.0"))
	a.in(a.Hub, shopChart).reports("Ready", appsapi.ReasonFetchFailed, "3.0.0 cannot be fetched")
	a.sub("app").says(stateOf(a.one, "message"), "3.0.0 cannot be fetched")
	expectNone()
	repo.Down.Store(false)
	settings.gets("{.data.version}", "3.0.0")
}

func TestAChartsFaultsLeaveTheLastGoodReleaseRunning(t *testing.T) {
	a := parallelApp(t)
	const password = "pull-secret-of-the-shop"
	broken := charts.ShopFiles(t, "1.1.0")
	broken["templates/broken.yaml"] = "{{ .Values.no.such.value }}"
	repo := charts.Repository(t, charts.Options{Password: password}, charts.Shop(t, "1.0.0"), charts.Archive(t, broken), charts.Shop(t, "1.2.0"))
	elsewhere := charts.Repository(t, charts.Options{}, charts.Shop(t, "1.0.0"))
	const pull = "chartPullSecret: {name: pull}"
	a.apply(a.helmChart("shop", repo.URL, "1.0.0", pull), a.subscription("app", to(a.one)))
	state := func(fragments ...string) {
		t.Helper()
		a.sub("app").says(stateOf(a.one, "message"), fragments...)
	}
	state("pull", "not found")
	a.create(a.Hub, document("Secret", "name: pull, namespace: "+a.ns, "stringData: {username: "+charts.Username+", password: wrong}"))
	a.in(a.Hub, shopChart).reports("Ready", appsapi.ReasonFetchFailed, repo.URL+"/index.yaml : 401")
	a.in(a.Hub, "Secret/pull").patch("stringData: {password: " + password + "}")
	a.atoll(waiting("sync", "app")...)

	expectNone := a.watchWrites(a.ns, a.one)
	a.apply(a.helmChart("shop", repo.URL, "7.0.0", pull))
	state("no chart version found for shop-7.0.0", "the newest is 1.2.0")
	a.apply(a.helmChart("shop", repo.URL, "1.1.0", pull))
	state("templates/broken.yaml", "nil pointer")
	a.deliver(a.helmChart("shop", repo.URL, "1.0.0", pull))
	invalid := a.globalization("invalid", shopChart, applyNow, setValues("replicas: many"))
	mustFail(t, a.command(invalid, "apply", "-f", "-").Try(t), "<stdin>:", "values don't meet the specifications of the schema", "/replicas")
	a.create(a.Hub, invalid)
	state("values don't meet the specifications of the schema")
	a.global("invalid").says("{.status.conditions[*].message}", "/replicas")
	a.global("invalid").delete()
	a.deliver(a.localization(a.one, "mirror", shopChart, applyNow, setValues("spec: {repo: '"+elsewhere.URL+"'}", "overrideChart: true")))
	expectNone()

	unpack, err := zstd.NewReader(nil)
	must(t, err)
	defer unpack.Close()
	if hub, member := kindsHolding(t, unpack, a.Hub, password), kindsHolding(t, unpack, a.one, password); !slices.Equal(hub, []string{"Secret"}) || len(member) > 0 {
		t.Errorf("the password is in the hub's %v and the member's %v", hub, member)
	}
	if elsewhere.Authorized.Load() > 0 || elsewhere.Downloads.Load() != 1 || strings.Contains(a.Controllers.LogTail(), password) {
		t.Errorf("the other repository got %d requests with credentials and %d downloads, or the log has the password", elsewhere.Authorized.Load(), elsewhere.Downloads.Load())
	}
}

func TestALocalChartGoesThroughStagesAndBack(t *testing.T) {
	a := parallelApp(t)
	files := charts.ShopFiles(t, "1.0.0")
	files["values.yaml"] = strings.Replace(files["values.yaml"], "replicas: 0", "replicas: 1", 1)
	first := charts.Folder(t, files)
	a.atoll(waiting("subscribe", "app", "-f", first)...)
	mustMention(t, a.atoll("subscribe", "app", "-f", charts.Folder(t, files)).Stdout, "shop unchanged")

	var planned struct {
		Pods []struct{ Namespace, Name string }
	}
	const node = "{apiVersion: v1, kind: Node, metadata: {name: one}, status: {allocatable: {cpu: 1, memory: 1Gi, pods: 10}}}"
	must(t, json.Unmarshal([]byte(a.command(node, "plan", "-f", first, "--snapshot", "-", "-o", "json").Run(t).Stdout), &planned))
	if len(planned.Pods) != 1 || planned.Pods[0].Namespace != a.ns {
		t.Errorf("plan sees the pods %v", planned.Pods)
	}

	a.deliver(a.subscription("app", a.feeds(shopChart), "rollout: {"+stages(stage("canary", a.one), stage("rest", a.two, "approval: Manual"))+"}"))
	files["Chart.yaml"] = strings.Replace(files["Chart.yaml"], "1.0.0", "2.0.0", 1)
	archive := filepath.Join(t.TempDir(), "shop.tgz")
	must(t, os.WriteFile(archive, charts.Archive(t, files), 0o600))
	mustMention(t, a.try("diff", "-f", archive).Stdout, "version: 2.0.0", "canary")
	// What is exported for Git holds the archive.
	a.command(a.atoll("apply", "-f", archive, "--dry-run", "-o", "yaml").Stdout, "apply", "-f", "-").Run(t)
	a.in(a.one, "ConfigMap/shop").gets("{.data.version}", "2.0.0")
	a.sub("app").says("{.status.conditions[*].message}", "promote")
	a.in(a.two, "ConfigMap/shop").has("{.data.version}", "1.0.0")
	a.atoll("abort", "app")
	a.in(a.one, "ConfigMap/shop").gets("{.data.version}", "1.0.0")
	mustFail(t, a.try("delete", "helmchart", "shop"), "names it")
}
