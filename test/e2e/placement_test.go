package e2e

import (
	"fmt"
	"testing"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// labelCluster sets a label whose key is the app's namespace, until the test ends. "null" removes it.
func (a *app) labelCluster(member *rig.Cluster, value string) {
	a.t.Helper()
	set := func(value string) { a.managed(member).patch(fmt.Sprintf("metadata: {labels: {%s: %s}}", a.ns, value)) }
	set(value)
	a.t.Cleanup(func() { set("null") })
}

func TestPlacementFollowsLabelsAndSelectors(t *testing.T) {
	a := parallelApp(t)
	const settings = "ConfigMap/settings"
	a.apply(configMap("settings", "{mode: base}"), a.subscription("app", "subscribers: [{clusterAffinity: {matchExpressions: [{key: "+a.ns+", operator: Exists}]}}]"),
		a.globalization("canary", settings, now, "clusterAffinity: {matchLabels: {"+a.ns+": canary}}", setMode("canary")))
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonNoClusters)

	a.labelCluster(a.one, "stable")
	a.in(a.one, settings).gets(mode, "base")
	a.labelCluster(a.one, "canary")
	a.in(a.one, settings).gets(mode, "canary")
	a.labelCluster(a.one, "null")
	a.in(a.one, settings).goes()

	a.deliver(a.subscription("app", to(a.two)))
	survived := a.in(a.two, settings).remember()
	a.sub("app").patch("spec: {subscribers: [{clusterAffinity: {matchExpressions: [{key: region, operator: In}]}}]}")
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonInvalid)
	a.barrier(a.two)
	survived()

	a.sub("app").patch("spec: {" + to(a.three) + "}")
	a.in(a.three, settings).arrives()
	a.in(a.two, settings).goes()
	a.unsubscribe("app")
	a.in(a.three, settings).isAbsent()
}

func TestTaints(t *testing.T) {
	a := newApp(t)
	subscribe := func(name string, fields ...string) []string {
		return []string{configMap(name, "{}"), a.subscription(name, append(fields, a.feeds("ConfigMap/"+name))...)}
	}
	a.deliver(subscribe("running")...)
	survived := a.in(a.one, "ConfigMap/running").remember()
	t.Cleanup(func() { a.managed(a.one).patch("spec: {taints: null}") })

	a.managed(a.one).patch("spec: {taints: [{key: maintenance, effect: NoSchedule}]}")
	a.deliver(subscribe("newcomer")...)
	a.deliver(subscribe("tolerant", "clusterTolerations: [{key: maintenance, operator: Exists}]")...)
	a.deliver(subscribe("patient", "clusterTolerations: [{key: maintenance, operator: Exists, effect: NoSchedule}, "+
		"{key: maintenance, operator: Exists, effect: NoExecute, tolerationSeconds: 3}]")...)
	a.in(a.one, "ConfigMap/newcomer").isAbsent()
	a.in(a.one, "ConfigMap/patient").exists()
	a.await("running")
	survived()

	tainted := time.Now().Truncate(time.Second) // as the API stores times
	a.managed(a.one).patch("spec: {taints: [{key: maintenance, effect: NoExecute}]}")
	a.in(a.one, "ConfigMap/running").goes()
	a.in(a.one, "ConfigMap/patient").goes()
	if stayed := time.Since(tainted); stayed < 3*time.Second {
		t.Errorf("a toleration of 3s held for %v", stayed)
	}
	a.in(a.one, "ConfigMap/tolerant").exists()
	a.in(a.two, "ConfigMap/running").exists()

	a.managed(a.one).patch("spec: {taints: null}")
	for _, name := range []string{"running", "newcomer", "patient"} {
		a.in(a.one, "ConfigMap/"+name).arrives()
	}
}

func joinHubToItself(t *testing.T) {
	t.Helper()
	f := rig.Shared(t)
	t.Cleanup(func() { f.Atoll(t, "leave", f.Hub.Name) })
	f.Join(t, f.Hub)
}

func TestLargeRemovalWaitsForPromote(t *testing.T) {
	joinHubToItself(t) // the guard starts at four clusters
	a := newApp(t)
	const typo = "subscribers: [{clusterAffinity: {matchLabels: {regoin: eu}}}]"
	a.deliver(configMap("settings", "{}"), a.subscription("app"))

	a.apply(a.subscription("app", typo))
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonAwaitingApproval, "atoll promote")
	a.sub("app").has("{.status.awaitingRemoval.count}", "4")
	a.barrier()
	for _, cluster := range a.everyCluster() {
		a.in(cluster, "ConfigMap/settings").exists()
	}
	a.atoll("promote", "app")
	for _, cluster := range a.everyCluster() {
		a.in(cluster, "ConfigMap/settings").goes()
	}

	// An approval is used up.
	a.deliver(a.subscription("app"))
	a.apply(a.subscription("app", typo))
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonAwaitingApproval)
	a.apply(a.subscription("app", typo, "confirmRemovals: false"))
	for _, cluster := range a.everyCluster() {
		a.in(cluster, "ConfigMap/settings").goes()
	}
}

func TestHubAsItsOwnMemberKeepsTheTemplates(t *testing.T) {
	joinHubToItself(t)
	a := newApp(t)
	feeds := a.feeds("Namespace", "ConfigMap/settings") // the embedded hub serves no workloads
	a.deliver(namespace(a.ns), configMap("settings", "{mode: first}"), a.subscription("app", feeds, to(a.Hub, a.two)))
	a.in(a.Hub, "ConfigMap/settings").has("{.data.mode}", "first")
	survived := a.in(a.two, "ConfigMap/settings").remember()

	a.deliver(a.subscription("app", feeds, to(a.two)))
	a.in(a.Hub, "ConfigMap/settings").goes()
	a.at(a.Hub, "", "Namespace/"+a.ns).exists()
	a.atoll("patch", "configmap", "settings", "--type", "merge", "-p", `{"data":{"mode":"second"}}`)
	a.in(a.two, "ConfigMap/settings").gets("{.data.mode}", "second")
	survived()
}
