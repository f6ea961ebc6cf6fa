package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestApplyLaterIsNotReleasedByAccident(t *testing.T) {
	a := newApp(t)
	const settings = "ConfigMap/settings"
	marker := "{matchLabels: {" + a.ns + ": member}}"
	for _, member := range []*rig.Cluster{a.one, a.two} {
		a.labelCluster(member, "member")
	}
	a.deliver(configMap("settings", "{mode: base}"), a.subscription("app", "subscribers: [{clusterAffinity: "+marker+"}]"))
	result := a.apply(a.localization(a.one, "later", settings, setMode("later")),
		a.globalization("later", settings, overrides(entry("MergePatch", "data: {global: later}"))))
	mustMention(t, strings.ToLower(result.Stdout+result.Stderr), "pending")
	defer a.watchWrites(a.ns, a.one)()

	for _, step := range []struct {
		name string
		do   func()
	}{
		{"nothing", func() {}},
		{"an ApplyNow override of another cluster", func() {
			a.deliver(a.localization(a.two, "now", settings, now, setMode("now")))
			a.in(a.two, settings).has(mode+" {.data.global}", "now later")
		}},
		{"a sync of another cluster", func() { a.atoll("sync", "app", "--cluster", a.two.Name) }},
		{"a new cluster", func() {
			a.labelCluster(a.three, "member")
			a.in(a.three, settings).gets("{.data.global}", "later")
		}},
		{"an annotation on the cluster", func() { a.managed(a.one).patch("metadata: {annotations: {note: " + a.ns + "}}") }},
		{"a label on the Subscription", func() { a.sub("app").patch("metadata: {labels: {team: web}}") }},
		{"applying the same template", func() { a.apply(configMap("settings", "{mode: base}")) }},
		{"a restart", func() { a.Restart(t); a.barrier(a.one) }},
	} {
		step.do()
		a.await("app")
		if got := a.in(a.one, settings).field(mode + "{.data.global}"); got != "base" {
			t.Fatalf("%s released the overrides: %q", step.name, got)
		}
		mustMention(t, a.sub("app").field(stateOf(a.one, "pending")), "Localization", "Globalization")
	}
	a.local(a.one, "later").gets("{.status.applied} {.status.pending}", "0 1")
	mustMention(t, a.atoll("status", "app").Stdout, a.ns+"-later")
}

func TestApplyLaterIsReleasedWhenTheClusterIsDue(t *testing.T) {
	a := parallelApp(t)
	settings := a.in(a.one, "ConfigMap/settings")
	later := func(value string, fields ...string) string {
		return a.localization(a.one, "later", "ConfigMap/settings", append(fields, setMode(value))...)
	}
	a.deliver(configMap("settings", "{mode: base}"), configMap("other", "{}"), a.subscription("app", to(a.one)), later("first"))
	settings.has(mode, "first")

	for _, step := range []struct {
		name    string
		release func()
	}{
		{"template", func() { a.apply(configMap("settings", "{mode: base, edit: one}")) }},
		{"other-template", func() { a.apply(configMap("other", "{edit: one}")) }},
		{"spec", func() { a.apply(a.subscription("app", to(a.one, a.two))) }},
		{"apply-now", func() { a.apply(a.localization(a.one, "now", "ConfigMap/other", now, setMode("now"))) }},
		{"sync", func() { a.atoll("sync", "app") }},
		{"cluster-sync", func() { a.atoll("sync", "app", "--cluster", a.one.Name) }},
		{"policy", func() { a.apply(later("policy", now)) }},
	} {
		before := settings.field(mode)
		a.deliver(later(step.name))
		settings.has(mode, before)
		step.release()
		a.await("app")
		settings.has(mode, step.name)
		a.sub("app").has("{.status.pendingClusters}", "0")
	}

	a.deliver(later("policy"))
	a.local(a.one, "later").delete()
	a.sub("app").says(stateOf(a.one, "pending"), a.ns+"-later")
	settings.has(mode, "policy")
	a.atoll("sync", "app")
	settings.gets(mode, "base")
}

func TestEachPairHasOneDescription(t *testing.T) {
	a := parallelApp(t)
	var templates, want []string
	const count = 8
	for i := range count {
		templates = append(templates, configMap(fmt.Sprint("map-", i), "{}"))
	}
	a.apply(templates...)
	a.create(a.Hub, namespace(a.ns))
	for i := range count {
		name := fmt.Sprint("app-", i)
		a.create(a.Hub, a.subscription(name, a.feeds(fmt.Sprint("ConfigMap/map-", i))))
		a.sub(name).patch("spec: {adopt: true}") // a second pass right behind the first, while caches lag
	}
	for i := range count {
		a.sub(fmt.Sprint("app-", i)).reports(appsapi.ConditionReady, appsapi.ReasonReady)
	}
	for _, member := range a.Members {
		for i := range count {
			want = append(want, fmt.Sprint(member.Namespace, "/app-", i))
		}
	}
	if diff := cmp.Diff(want, a.descriptions()); diff != "" {
		t.Errorf("Descriptions (-want +got):\n%s", diff)
	}
	if revisions := a.list(a.Hub, "Revision", client.InNamespace(a.ns)); len(revisions) != count {
		t.Errorf("%d Revisions for %d Subscriptions whose content never changed", len(revisions), count)
	}
}

func TestInterruptedApplyReachesNoMember(t *testing.T) {
	for name, finish := range map[string]struct {
		do   func(a *app, change []string)
		want string
	}{
		"run again": {func(a *app, change []string) { a.apply(change...) }, "new"},
		"synced":    {func(a *app, _ []string) { a.atoll("sync", "app") }, "old"},
	} {
		t.Run(name, func(t *testing.T) {
			a := parallelApp(t)
			a.deliver(configMap("first", "{mode: old}"), configMap("second", "{mode: old}"), a.subscription("app", to(a.one)))
			change := []string{configMap("first", "{mode: new}"), configMap("second", "{mode: new}")}

			proxy := rig.NewProxy(t, a.Hub)
			proxy.SetHook(func(r rig.Request, _ rig.Moment) bool {
				if r.Write && r.Resource == "manifests" && strings.Contains(r.Name, "-second-") {
					<-r.Abandoned
					return false
				}
				return true
			})
			command := a.command(stream(change...), "apply", "-f", "-")
			command.Kubeconfig = proxy.Kubeconfig
			apply := command.Start(t)
			defer apply.Kill()
			testenv.Eventually(t, func() error { return mentions(a.atoll("get", "configmap", "first", "-o", "yaml").Stdout, "mode: new") })
			apply.Kill()

			a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonApplyUnfinished, "atoll sync")
			a.barrier(a.one)
			a.in(a.one, "ConfigMap/first").has(mode, "old")

			finish.do(a, change)
			a.await("app")
			a.in(a.one, "ConfigMap/first").has(mode, "new")
			a.in(a.one, "ConfigMap/second").has(mode, finish.want)
		})
	}
}

func TestSuspendStopsDeliveryAndRepair(t *testing.T) {
	a := parallelApp(t)
	a.deliver(configMap("settings", "{mode: old}"), configMap("dropped", "{}"), a.subscription("app", to(a.one)))
	settings := a.in(a.one, "ConfigMap/settings")
	a.sub("app").patch("spec: {suspend: true}")
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonSuspended)
	a.at(a.Hub, a.one.Namespace, "Description/"+a.ns+".app").reports(appsapi.ConditionReady, appsapi.ReasonSuspended)

	expectNone := a.watchWrites(a.ns, a.one)
	settings.patch("data: {mode: by-hand}")
	a.apply(configMap("settings", "{mode: new}"))
	a.atoll("delete", "configmap", "dropped", "--force")
	a.barrier(a.one)
	expectNone()
	settings.has(mode, "by-hand")

	a.sub("app").patch("spec: {suspend: false}")
	a.await("app")
	settings.has(mode, "new")
	a.in(a.one, "ConfigMap/dropped").isAbsent()
}
