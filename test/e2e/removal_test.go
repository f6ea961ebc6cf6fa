package e2e

import (
	"fmt"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

// checkHubIsClean waits until nothing that the hub made for a deleted Subscription is left.
func (a *app) checkHubIsClean(subscription string) {
	a.t.Helper()
	own := client.MatchingLabels{appsapi.LabelSubscription: fleet.SubscriptionLabel(appsapi.SubscriptionRef{Namespace: a.ns, Name: subscription})}
	testenv.Eventually(a.t, func() error {
		for _, kind := range []string{"Description", "Revision", "Secret"} {
			if left := a.list(a.Hub, kind, own); len(left) > 0 {
				return fmt.Errorf("%s %s/%s is left on the hub", kind, left[0].GetNamespace(), left[0].GetName())
			}
		}
		return nil
	})
}

func TestWhatLeavesIsDeletedUnlessItHoldsData(t *testing.T) {
	a := parallelApp(t)
	claim := func(name string) string {
		return document("PersistentVolumeClaim", "name: "+name, spec("accessModes: [ReadWriteOnce]", "resources: {requests: {storage: 1Gi}}"))
	}
	a.apply(namespace(a.ns), configMap("stays", "{}"), configMap("plain", "{}"), annotated(configMap("pinned", "{}"), appsapi.AnnotationPrune, "false"),
		claim("data"), annotated(claim("scratch"), appsapi.AnnotationPrune, "true"), a.subscription("app", to(a.one), a.feeds("Namespace", "*")))
	for _, name := range []string{"ConfigMap/plain", "ConfigMap/pinned", "PersistentVolumeClaim/data", "PersistentVolumeClaim/scratch"} {
		a.in(a.one, name).arrives()
	}
	a.in(a.one, "PersistentVolumeClaim/scratch").patch("metadata: {finalizers: null}") // no pod uses it

	a.deliver(a.subscription("app", to(a.one), a.feeds("ConfigMap/stays")))
	a.in(a.one, "ConfigMap/plain").goes()
	a.in(a.one, "PersistentVolumeClaim/scratch").goes()
	a.at(a.Hub, a.one.Namespace, "Description/"+a.ns+".app").says("{.status.kept[*].name}", "pinned", "data")
	for _, name := range []string{"ConfigMap/stays", "ConfigMap/pinned", "PersistentVolumeClaim/data", "Namespace/" + a.ns} {
		a.in(a.one, name).exists()
	}

	a.apply(a.subscription("app", to(a.one), "feeds: []"))
	a.in(a.one, "ConfigMap/stays").goes()
}

func TestPreserveOnDeletionKeepsEverything(t *testing.T) {
	a := parallelApp(t)
	a.deliver(configMap("settings", "{}"), a.subscription("app", to(a.one), "preserveOnDeletion: true"))
	survived := a.in(a.one, "ConfigMap/settings").remember()
	a.unsubscribe("app")
	survived()
	a.checkHubIsClean("app")
}

func TestSharedObjectsGoWithTheirLastSubscription(t *testing.T) {
	a := parallelApp(t)
	a.deliver(annotated(namespace(a.ns), appsapi.AnnotationPrune, "true"), configMap("common", "{mode: old}"), deployment("first", 1), deployment("second", 1),
		a.subscription("first", to(a.one), a.feeds("Namespace", "ConfigMap/common", "Deployment/first")))
	a.deliver(a.subscription("second", to(a.one), a.feeds("Namespace", "ConfigMap/common", "Deployment/second")))
	a.create(a.one, configMap("strangers", "{}"))
	var checks []func()
	for _, name := range []string{"Namespace/" + a.ns, "ConfigMap/common", "ConfigMap/strangers", "Deployment/second"} {
		checks = append(checks, a.in(a.one, name).remember())
	}
	a.deliver(configMap("common", "{mode: new}"))
	a.in(a.one, "ConfigMap/common").has(mode, "new")
	expectNone := a.watchWrites(a.ns, a.one)
	time.Sleep(quietPeriod)
	expectNone()

	a.unsubscribe("first")
	a.in(a.one, "Deployment/first").isAbsent()
	a.await("second")
	for _, survived := range checks {
		survived()
	}

	a.deliver(namespace(a.ns))
	a.unsubscribe("second")
	a.in(a.one, "ConfigMap/common").isAbsent()
	a.in(a.one, "ConfigMap/strangers").exists()
	a.in(a.one, "Namespace/"+a.ns).exists()
}

func TestSharedObjectRenderedDifferentlyStaysWithItsFirstOwner(t *testing.T) {
	a := parallelApp(t)
	common := a.in(a.one, "ConfigMap/common")
	a.deliver(configMap("common", "{mode: base}"), a.subscription("first", to(a.one)))
	a.deliver(a.localization(a.one, "later", "ConfigMap/common", setMode("later")))
	expectNone := a.watchWrites(a.ns+"/common", a.one)

	a.apply(a.subscription("second", to(a.one))) // being new, it gets the override that still waits in the first
	a.sub("second").says(stateOf(a.one, "message"), "common", "first")
	a.sub("second").gets(stateOf(a.one, "state"), string(appsapi.StateFailed))
	a.barrier(a.one)
	common.has(mode, "base")
	expectNone()

	a.atoll("sync", "first")
	common.gets(mode, "later")
	a.sub("second").reports(appsapi.ConditionReady, appsapi.ReasonReady)
}

func TestObjectSurvivesAMoveBetweenSubscriptions(t *testing.T) {
	a := parallelApp(t)
	with := func(name string) string { return a.subscription(name, a.feeds("ConfigMap/"+name, "Deployment/web")) }
	without := func(name string) string { return a.subscription(name, a.feeds("ConfigMap/"+name)) }
	a.deliver(configMap("left", "{}"), configMap("right", "{}"), deployment("web", 1), with("left"))
	var checks []func()
	for _, member := range a.Members {
		checks = append(checks, a.in(member, "Deployment/web").remember())
	}
	for _, move := range [][]string{
		{without("left"), with("right")}, // to a new Subscription
		{with("left"), without("right")},
		{without("left"), with("right")},
	} {
		a.deliver(move...)
		for _, survived := range checks {
			survived()
		}
	}
	a.unsubscribe("left")
	for _, survived := range checks {
		survived()
	}
	a.unsubscribe("right")
	for _, member := range a.Members {
		a.in(member, "Deployment/web").isAbsent()
	}
}

func TestMissingTemplateRemovesNothing(t *testing.T) {
	a := parallelApp(t)
	a.deliver(configMap("settings", "{mode: old}"), configMap("other", "{}"), a.subscription("app", to(a.one), a.feeds("ConfigMap/settings", "ConfigMap/other")))
	survived := a.in(a.one, "ConfigMap/other").remember()

	mustFail(t, a.try("delete", "configmap", "other"), "app", "--force")
	a.deliver(configMap("other", "{mode: still-editable}"))
	a.in(a.one, "ConfigMap/other").has(mode, "still-editable")

	a.atoll("delete", "configmap", "other", "--force")
	a.apply(configMap("settings", "{mode: new}"))
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonFeedNotFound, "other")
	a.barrier(a.one)
	survived()
	a.in(a.one, "ConfigMap/settings").has(mode, "old")

	a.deliver(configMap("other", "{}"))
	survived()
	a.in(a.one, "ConfigMap/settings").has(mode, "new")
}
