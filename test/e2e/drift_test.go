package e2e

import (
	"strings"
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestDriftIsUndoneInAtollsFieldsOnly(t *testing.T) {
	a := parallelApp(t)
	a.deliver(deployment("web", 3), configMap("settings", "{mode: base}"), a.subscription("app", to(a.one)))
	a.deliver(a.localization(a.one, "later", "ConfigMap/settings", setMode("later")))
	web, settings := a.in(a.one, "Deployment/web"), a.in(a.one, "ConfigMap/settings")

	web.patch("{metadata: {labels: {theirs: kept}}, spec: {replicas: 10, template: {spec: {containers: [{name: main, image: edited}]}}}}")
	web.gets(replicas+" "+images+" "+label("theirs"), "3 nginx:1.27 kept")
	settings.patch("data: {mode: edited, theirs: kept}")
	settings.gets(mode+" {.data.theirs}", "base kept")
	a.at(a.Hub, a.one.Namespace, "Description/"+a.ns+".app").gets("{.status.lastDrift.name}", "settings")
	settings.patch("{metadata: {labels: null, annotations: null}, data: {mode: null}}")
	settings.gets(mode, "base")

	web.delete()
	web.gets(images, "nginx:1.27")
	a.unsubscribe("app")
	web.isAbsent()
	settings.isAbsent()
}

func TestAutoscaledAndIgnoredFieldsAreLeftAlone(t *testing.T) {
	a := parallelApp(t)
	a.deliver(deployment("web", 3), configMap("settings", "{mode: base, edit: one}"), a.subscription("app", to(a.one), "ignoreFields: [/data/mode]"))
	web, settings := a.in(a.one, "Deployment/web"), a.in(a.one, "ConfigMap/settings")
	settings.has(mode, "base")

	a.create(a.one, document("HorizontalPodAutoscaler", "name: web", spec("maxReplicas: 10", "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}")))
	a.barrier(a.one)
	web.has(replicas, "3")
	web.patch("spec: {replicas: 10}")
	settings.patch("data: {mode: theirs}")
	a.deliver(strings.Replace(deployment("web", 3), "1.27", "1.28", 1), configMap("settings", "{mode: base, edit: two}"))
	web.has(replicas+" "+images, "10 nginx:1.28")
	settings.has(mode+" {.data.edit}", "theirs two")
}

func TestStrangersObjectIsTakenOnlyByAdoption(t *testing.T) {
	a := parallelApp(t)
	a.create(a.one, namespace(a.ns), deployment("web", 9))
	web := a.in(a.one, "Deployment/web")
	survived := web.remember()
	expectNone := a.watchWrites(a.ns+"/web", a.one)

	feeds := a.feeds("Namespace", "*")
	a.apply(namespace(a.ns), deployment("web", 3), configMap("settings", "{}"), a.subscription("app", to(a.one), feeds))
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonDeliveryFailed, "Deployment "+a.ns+"/web", "adopt")
	a.in(a.one, "ConfigMap/settings").arrives()
	a.unsubscribe("app")
	survived()
	web.has(replicas, "9")
	expectNone()

	a.deliver(a.subscription("app", to(a.one), feeds, "adopt: true"))
	survived()
	web.has(replicas, "3")
	a.unsubscribe("app")
	web.isAbsent()
}

func TestImmutableFieldIsReportedAndRecreatedOnlyOnRequest(t *testing.T) {
	a := parallelApp(t)
	a.deliver(deployment("web", 1), configMap("settings", "{mode: old}"), a.subscription("app", to(a.one)))
	web := a.in(a.one, "Deployment/web")
	survived := web.remember()

	reselected := strings.ReplaceAll(deployment("web", 1), "app: web", "app: site")
	a.apply(reselected, configMap("settings", "{mode: new}"))
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonDeliveryFailed, "selector", appsapi.AnnotationRecreate)
	a.in(a.one, "ConfigMap/settings").gets(mode, "new")
	survived()

	// Consent to recreate does not cover a replacement that the member would refuse.
	reselected = annotated(reselected, appsapi.AnnotationRecreate, "true")
	a.apply(strings.Replace(reselected, "name: main", "name: Not_Valid", 1))
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonDeliveryFailed, "Not_Valid")
	survived()

	a.deliver(reselected)
	web.has("{.spec.selector.matchLabels.app}", "site")
}

func TestAppliedIsNotYetHealthy(t *testing.T) {
	a := parallelApp(t)
	a.apply(deployment("web", 2, "nodeSelector: {"+rig.NoSuchNode+": wanted}"), a.subscription("app", to(a.one)))
	a.sub("app").says(stateOf(a.one, "message"), "Deployment "+a.ns+"/web")
	a.sub("app").has(stateOf(a.one, "state")+" {.status.completedReleases}", "Progressing 0")
	mustFail(t, a.try("status", "app", "--wait", "--timeout", "500ms"), a.one.Name)

	a.deliver(deployment("web", 2))
	a.sub("app").has(stateOf(a.one, "readyReplicas")+" {.status.completedReleases}", "2 1")
}
