package e2e

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func TestOverrideIsCreatedEditedMovedAndDeleted(t *testing.T) {
	a := parallelApp(t)
	a.deliver(configMap("first", "{mode: base}"), configMap("second", "{mode: base}"), a.subscription("app"))
	first, second := a.in(a.one, "ConfigMap/first"), a.in(a.one, "ConfigMap/second")
	defer a.watchWrites(a.ns, a.two, a.three)()

	for _, value := range []string{"x", "y"} {
		a.deliver(a.localization(a.one, "mode", "ConfigMap/first", now, setMode(value)))
		first.has(mode, value)
	}
	a.local(a.one, "mode").gets("{.status.applied} {.status.pending} {.status.failed}", "1 0 0")

	a.deliver(a.localization(a.one, "mode", "ConfigMap/second", now, setMode("y")))
	first.has(mode, "base")
	second.has(mode, "y")

	a.local(a.one, "mode").delete()
	a.await("app")
	second.has(mode, "base")
}

func TestLayersOfOverridesAllApply(t *testing.T) {
	a := parallelApp(t)
	const web = "Deployment/web"
	a.deliver(deployment("web", 3), a.subscription("app"),
		a.globalization("us", web, "clusterAffinity: {matchLabels: {region: us}}", overrides(entry("MergePatch", `{"metadata":{"labels":{"region":"us"}}}`))),
		a.globalization("mirror", web, overrides(entry("Image", "registry: mirror.example"))),
		a.localization(a.two, "tier", web, "priority: 300", overrides(entry("MergePatch", "metadata:\n  labels:\n    tier: web"))),
		a.localization(a.two, "small", web, "priority: 400", overrides(
			entry("JSONPatch", "[{op: replace, path: /spec/replicas, value: 1}, {op: replace, path: /spec/minReadySeconds, value: 5}]"),
			entry("MergePatch", "metadata: {annotations: {note: small}}"))),
		a.localization(a.two, "sidecar", web, "priority: 600", overrides(
			entry("JSONPatch", "[{op: add, path: /spec/template/spec/containers/1, value: {name: cache, image: 'memcached:1.6'}}]"))))

	fields := strings.Join([]string{replicas, images, label("region"), label("tier"), "{.metadata.annotations.note}", "{.spec.minReadySeconds}"}, "|")
	a.in(a.one, web).has(fields, "3|mirror.example/nginx:1.27||||")
	a.in(a.two, web).has(fields, "1|mirror.example/nginx:1.27 memcached:1.6|us|web|small|5")
	a.in(a.three, web).has(fields, "3|mirror.example/nginx:1.27|us|||")
	a.sub("app").has("{.status.desiredReleases} {.status.completedReleases} "+stateOf(a.two, "readyReplicas"), "3 3 1")
}

func TestEqualPrioritiesGoByNameAndReportTheConflict(t *testing.T) {
	a := parallelApp(t)
	a.deliver(configMap("settings", "{mode: base}"), a.subscription("app", to(a.one, a.two)))
	for _, name := range []string{"a", "b"} {
		a.create(a.Hub, a.localization(a.one, name, "ConfigMap/settings", now, setMode(name)))
	}
	for _, name := range []string{"b", "a"} {
		a.create(a.Hub, a.localization(a.two, name, "ConfigMap/settings", now, setMode(name)))
	}
	a.local(a.one, "a").reports(appsapi.ConditionConflict, appsapi.ReasonConflict, a.ns+"-b", "/data/mode")
	a.local(a.one, "b").reports(appsapi.ConditionConflict, appsapi.ReasonConflict, a.ns+"-a", "/data/mode")

	a.local(a.one, "a").delete()
	a.create(a.Hub, a.localization(a.one, "a", "ConfigMap/settings", now, setMode("a")))
	for _, edit := range []string{"one", "two", "three"} {
		a.deliver(configMap("settings", "{mode: base, edit: "+edit+"}"))
		a.in(a.one, "ConfigMap/settings").has(mode, "b")
		a.in(a.two, "ConfigMap/settings").has(mode, "b")
	}
}

func TestBadOverrideFailsOneClusterAndSaysWhy(t *testing.T) {
	a := parallelApp(t)
	a.deliver(deployment("web", 3), a.subscription("app", to(a.one, a.two)))
	web := a.in(a.one, "Deployment/web")
	defer a.watchWrites(a.ns, a.one)()

	// These bypass 'atoll apply', which refuses some of them.
	for i, bad := range []struct{ operation, mention string }{
		{"{op: replace, path: /spec/nope/x, value: 1}]", "/spec/nope/x"},
		{"{op: remove, path: /spec/paused}]", "/spec/paused"},
		{"{op: add, path: /spec/template/metadata/annotations/a, value: b}]", "/spec/template/metadata/annotations"},
		{"{op: replace, path: /spec/template/spec/containers/5/image, value: x}]", "containers/5"},
		{"{op: replace, path: /spec/replicas, value: '5'}]", "/spec/replicas"},
		{"{op: replace, path: /metadata/name, value: renamed}]", "name"},
		{"{op: replace, ", "line 1"},
	} {
		a.create(a.Hub, a.localization(a.one, "bad", "Deployment/web", now, overrides(
			entry("JSONPatch", "[{op: replace, path: /spec/replicas, value: 9}, "+bad.operation),
			entry("MergePatch", "metadata: {labels: {second: entry}}"))))
		a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonRenderFailed, a.one.Name, a.ns+"-bad", bad.mention)
		a.local(a.one, "bad").says(`{.status.conditions[?(@.type=="Ready")]}`, `"False"`, bad.mention)
		web.has(replicas+label("second"), "3")
		a.in(a.one, "Deployment/renamed").isAbsent()

		if i == 0 {
			a.local(a.one, "bad").gets("{.status.failed}", "1")
			mustFail(t, a.try("status", "app", "--wait", "--timeout", "1s"), bad.mention)
			a.create(a.Hub, a.localization(a.two, "good", "Deployment/web", now, setReplicas(8)))
			a.in(a.two, "Deployment/web").gets(replicas, "8")
			a.local(a.two, "good").delete()
			a.in(a.two, "Deployment/web").gets(replicas, "3")
		}
		a.local(a.one, "bad").delete()
		a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonReady)
	}
}

func TestOptionalEntryIsSkippedWhole(t *testing.T) {
	a := parallelApp(t)
	a.deliver(deployment("web", 3), a.subscription("app", to(a.one)), a.localization(a.one, "maybe", "Deployment/web", overrides(
		entry("JSONPatch", "[{op: replace, path: /spec/replicas, value: 9}, {op: remove, path: /spec/paused}]", "optional: true"),
		entry("MergePatch", "metadata: {labels: {second: entry}}"))))
	a.in(a.one, "Deployment/web").has(replicas+" "+label("second"), "3 entry")
	mustMention(t, a.atoll("explain", "deployment/web", "--cluster", a.one.Name).Stdout, "/spec/paused")
}

func TestPriorityZeroStaysZeroAndLocalizationsComeLast(t *testing.T) {
	a := parallelApp(t)
	const settings = "ConfigMap/settings"
	a.deliver(configMap("settings", "{mode: base}"), a.subscription("app"),
		a.globalization("top", settings, "priority: 1000", setMode("global")),
		a.localization(a.one, "zero", settings, "priority: 0", setMode("zero")),
		a.localization(a.one, "hundred", settings, "priority: 100", setMode("hundred")),
		a.localization(a.two, "zero", settings, "priority: 0", setMode("zero")),
		a.localization(a.three, "unset", settings, setMode("unset")))
	a.in(a.one, settings).has(mode, "hundred")
	a.in(a.two, settings).has(mode, "zero")
	a.local(a.one, "zero").gets("{.spec.priority} {.metadata.generation} {.status.observedGeneration}", "0 1 1")
	a.local(a.one, "zero").reports(appsapi.ConditionIneffective, appsapi.ReasonIneffective)
	a.local(a.three, "unset").has("{.spec.priority} {.spec.overridePolicy}", "500 ApplyLater")

	for _, priority := range []string{"-1", "1001"} {
		if err := a.tryCreate(a.Hub, a.globalization("range", settings, "priority: "+priority)); !apierrors.IsInvalid(err) {
			t.Errorf("priority %s gave %v, want Invalid", priority, err)
		}
	}
}

func TestOverrideThatReachesNothingSaysSo(t *testing.T) {
	a := parallelApp(t)
	a.deliver(configMap("settings", "{mode: base}"), a.subscription("app", to(a.one)))
	nowhere := *a.one
	nowhere.Namespace = a.ns
	a.create(a.Hub,
		a.globalization("typo", "ConfigMap/setings", now, setMode("x")),
		document("Globalization", "name: "+a.ns+"-no-feed", spec(now, setMode("x"))),
		a.localization(&nowhere, "lost", "ConfigMap/settings", now, setMode("x")))
	a.global("typo").reports(appsapi.ConditionReady, appsapi.ReasonNoMatch, "setings")
	a.global("no-feed").reports(appsapi.ConditionReady, appsapi.ReasonNoMatch)
	a.local(&nowhere, "lost").reports(appsapi.ConditionReady, appsapi.ReasonUnknownCluster, a.ns)
	a.await("app")
	a.in(a.one, "ConfigMap/settings").has(mode, "base")
}

func TestOverrideWrittenBeforeItsTemplateIsInTheFirstDelivery(t *testing.T) {
	a := parallelApp(t)
	a.create(a.Hub, a.localization(a.one, "early", "Deployment/web", setReplicas(1)))
	a.deliver(deployment("web", 3), a.subscription("app", to(a.one)))
	a.in(a.one, "Deployment/web").has(replicas+" {.metadata.generation}", "1 1")
}

func TestFieldPatchChangesNothingElseInTheText(t *testing.T) {
	a := parallelApp(t)
	const (
		yamlText = "# ours\nz: 1\nid: 9007199254740993\nport: 80\ncountry: NO\nmode: 0755\nver: 1.10\n---\nsecond: document\n"
		jsonText = `{"z":1,"id":9007199254740993,"port":80,"u":"a<b&c"}`
	)
	both := func(kind, value string) string {
		return overrides(entry(kind, value, "fieldPath: /data/app.yaml"), entry(kind, value, "fieldPath: /data/app.json"))
	}
	a.deliver(configMap("files", `{app.yaml: "`+strings.ReplaceAll(yamlText, "\n", `\n`)+`", app.json: '`+jsonText+`'}`), a.subscription("app"),
		a.globalization("eu", "ConfigMap/files", "clusterAffinity: {matchLabels: {region: eu}}", both("FieldMergePatch", "port: 81")),
		a.localization(a.two, "port", "ConfigMap/files", both("FieldJSONPatch", "[{op: replace, path: /port, value: 82}]")))
	for i, port := range []string{"81", "82", "80"} {
		files := a.in(a.Members[i], "ConfigMap/files")
		files.has(`{.data.app\.yaml}`, strings.Replace(yamlText, "80", port, 1))
		files.has(`{.data.app\.json}`, strings.Replace(jsonText, "80", port, 1))
	}

	a.create(a.Hub, a.localization(a.three, "absent", "ConfigMap/files", now, overrides(entry("FieldMergePatch", "port: 83", "fieldPath: /data/absent"))))
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonRenderFailed, "/data/absent")
}
