package cli_test

import (
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

const (
	oldID     = "6f1c2a9e-1111-4222-8333-944455566677"
	oldMarks  = `labels: {clusternet.io/created-by: clusternet-hub, apps.clusternet.io/config.kind: Any, ` + oldID + `: Subscription}, finalizers: [apps.clusternet.io/finalizer]`
	oldApps   = `apiVersion: apps.clusternet.io/v1alpha1`
	oldWebRef = `{apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}`
	oldChart  = `{` + oldApps + `, kind: HelmChart, namespace: default, name: cache}`
)

func oldWeb(replicas, image string) string {
	return `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "shop", "name": "web", "labels": {"clusternet.io/created-by": "clusternet-hub"}},
  "spec": {"replicas": ` + replicas + `, "selector": {"matchLabels": {"app": "web"}},
  "template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "` + image + `"}]}}}}`
}

func oldCluster(name, namespace, id, mode string) string {
	return `{apiVersion: v1, kind: Namespace, metadata: {name: ` + namespace + `}}
---
{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: ` + name + `, namespace: ` + namespace + `,
  labels: {region: eu, clusters.clusternet.io/cluster-name: ` + name + `, clusters.clusternet.io/cluster-id: ` + id + `}}, spec: {clusterId: ` + id + `, syncMode: ` + mode + `}}`
}

func oldManifest(name, template string) string {
	return `{` + oldApps + `, kind: Manifest, metadata: {namespace: clusternet-reserved, name: "` + name + `", ` + oldMarks + `}, template: ` + template + `}`
}

func oldLocalization(metadata, spec, path, value string) string {
	return `{` + oldApps + `, kind: Localization, metadata: {` + metadata + `}, spec: {` + spec + `,
  overrides: [{name: one, type: JSONPatch, value: '[{"op": "replace", "path": "` + path + `", "value": ` + value + `}]'}]}}`
}

func oldDescription(namespace, object string) string {
	return `{` + oldApps + `, kind: Description, metadata: {namespace: ` + namespace + `, name: shop-generic},
  spec: {deployer: Generic, raw: [` + base64.StdEncoding.EncodeToString([]byte(object)) + `]}}`
}

func filesIn(s *scene, dir string) map[string]string {
	files := map[string]string{}
	s.must(fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(text)
		return err
	}))
	return files
}

func TestImportFromClusternet(t *testing.T) {
	definitions := testenv.Shared(t, "clusternet/crds")
	old, atoll := sceneOn(t, "other"), newScene(t)
	dir := filepath.Join(t.TempDir(), "fleet")
	old.run("", "import clusternet --output-dir", dir).exits(1).says("lacks Clusternet's")
	atoll.run("", "import clusternet --output-dir", dir).exits(1).says("an Atoll hub already")

	old.kubectl("", "create -f "+definitions)
	old.kubectl("", "wait --for condition=Established -f "+definitions)
	const image = "/spec/template/spec/containers/0/image"
	old.kubectl(join(
		`{apiVersion: v1, kind: Namespace, metadata: {name: clusternet-reserved}}`,
		oldCluster("east", "clusternet-x7k2p", oldID, "Push"),
		oldCluster("west", "clusternet-m4q9z", strings.Replace(oldID, "6f", "70", 1), "Dual"),
		oldManifest("deployments.shop.web", oldWeb("6", "web:1")),
		oldManifest("clusterroles.reader", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "shop:Reader"}}`),
		oldManifest("secrets.shop.login", `{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: login}, data: {password: aHVudGVyMg==}}`),
		oldManifest("nested", `{`+oldApps+`, kind: Globalization, metadata: {name: nested}, spec: {priority: 1}}`),
		`{`+oldApps+`, kind: HelmChart, metadata: {name: cache}, spec: {repo: "https://charts.example", chart: cache, version: 1.0.0, targetNamespace: shop,
  chartPullSecret: {namespace: vault, name: pull}}}`,
		`{`+oldApps+`, kind: Subscription, metadata: {name: shop, `+oldMarks+`}, spec: {feeds: [`+oldWebRef+`], schedulingStrategy: Dividing, dividingScheduling: {type: Static},
  subscribers: [{weight: 1, clusterAffinity: {matchLabels: {clusters.clusternet.io/cluster-id: `+oldID+`}}},
    {weight: 2, clusterAffinity: {matchExpressions: [{key: clusters.clusternet.io/cluster-id, operator: NotIn, values: [`+oldID+`]}]}}]}}`,
		`{`+oldApps+`, kind: Subscription, metadata: {name: cache}, spec: {feeds: [`+oldChart+`], subscribers: [{clusterAffinity: {}}]}}`,
		oldLocalization(`namespace: clusternet-x7k2p, name: image, `+oldMarks, `feed: `+oldWebRef, image, `"web:2"`),
		oldLocalization(`namespace: clusternet-m4q9z, name: pending`, `feed: `+oldWebRef, image, `"web:3"`),
		oldLocalization(`namespace: clusternet-x7k2p, name: share, ownerReferences: [{`+oldApps+`, kind: Base, name: shop, uid: `+oldID+`}]`,
			`priority: 1000, feed: `+oldWebRef, "/spec/replicas", "2"),
		oldLocalization(`namespace: clusternet-x7k2p, name: nameless`, `feed: {apiVersion: apps/v1, kind: Deployment, name: ""}`, "/spec/replicas", "9"),
		oldLocalization(`namespace: default, name: stray`, `feed: `+oldWebRef, "/spec/replicas", "9"),
		oldDescription("clusternet-x7k2p", oldWeb("2", "web:2")),
		oldDescription("clusternet-m4q9z", oldWeb("4", "web:1")),
	), "create -f -")
	old.kubectl("", "delete --wait=false -n clusternet-reserved manifest deployments.shop.web")

	old.writesNothing(func() {
		old.ok("", "import clusternet --output-dir", dir).
			prints("as Clusternet delivered them: 1.", "cluster west: Deployment shop/web would change at "+image+"\n").
			says("nameless: spec.feed names no object", "stray: no cluster", "vault/pull", "kept since Subscription default/shop lists it").
			omits("cluster east", "aHVudGVyMg")
	})
	files := filesIn(old, dir)
	want := map[string][]string{
		"apps/helmcharts/default/cache.yaml":              {"chartPullSecret:\n    name: pull\n  createNamespace"},
		"apps/localizations/clusternet-east/image.yaml":   {"namespace: clusternet-east"},
		"apps/localizations/clusternet-west/pending.yaml": {"web:3"},
		"apps/subscriptions/default/cache.yaml":           {"adopt: true"},
		"apps/subscriptions/default/shop.yaml":            {"clusters.clusternet.io/cluster-name: east", "- east"},
		"apps/templates/clusterrole-shop_reader.yaml":     {"shop:Reader"},
		"apps/templates/shop/deployment-web.yaml":         {"replicas: 6"},
		"apps/templates/shop/secret-login.yaml":           {"aHVudGVyMg=="},
		"clusters/east.yaml":                              {"atoll join east --member-kubeconfig FILE --label region=eu\n"},
		"clusters/west.yaml":                              {"atoll token create --label region=eu", "--name west", "--tunnel"},
	}
	for path, text := range files {
		if want[path] == nil && !strings.Contains(text, "name: nested") {
			t.Errorf("%s was written:\n%s", path, text)
		}
		result{T: t, out: text}.omits(oldID, "created-by", "config.kind", "finalizers", "resourceVersion")
	}
	for path, parts := range want {
		contains(t, files[path], parts)
	}

	// The chart's repository does not exist.
	old.must(os.Remove(filepath.Join(dir, "apps/subscriptions/default/cache.yaml")))
	old.must(os.RemoveAll(filepath.Join(dir, "apps/helmcharts")))
	atoll.ok("", "apply --dry-run -R -f", filepath.Join(dir, "apps")).prints("deployment.apps/web created in shop", "/image created in clusternet-east")
	atoll.ok("", "apply --dry-run -o yaml -R -f", filepath.Join(dir, "apps")).prints("\n  kind: Globalization").omits("\nkind: Globalization")

	before := filesIn(old, dir)
	old.run("", "import clusternet --output-dir", dir).exits(1).says("not empty")
	if diff := cmp.Diff(before, filesIn(old, dir)); diff != "" {
		t.Errorf("a second import changed the folder:\n%s", diff)
	}

	// Clusternet drops such a patch silently.
	old.kubectl(oldLocalization(`namespace: clusternet-x7k2p, name: typo`, `feed: `+oldWebRef, "/spec/nope/x", "1"), "create -f -")
	old.run("", "import clusternet --output-dir", t.TempDir()).exits(1).says("need these corrections", "clusternet-east/typo", "/spec/nope")
}
