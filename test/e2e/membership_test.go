package e2e

import (
	"strings"
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func TestLeaveKeepsWorkloadsUnlessAsked(t *testing.T) {
	a := newApp(t)
	a.deliver(deployment("web", 1), a.subscription("app"))
	web := a.in(a.three, "Deployment/web")
	survived := web.remember()
	mustMention(t, a.Atoll(t, "clusters").Stdout, a.one.Name, a.two.Name, a.three.Name)

	a.Atoll(t, "leave", a.three.Name)
	if clusters := a.Atoll(t, "clusters").Stdout; strings.Contains(clusters, a.three.Name) {
		t.Errorf("the cluster is still listed:\n%s", clusters)
	}
	a.deliver(deployment("web", 2))
	survived()
	web.has(replicas, "1")

	a.Join(t, a.three)
	a.await("app")
	survived()
	web.has(replicas, "2")

	a.Atoll(t, "leave", a.three.Name, "--delete-workloads")
	defer a.Join(t, a.three)
	web.isAbsent()
	a.in(a.two, "Deployment/web").exists()
	a.unsubscribe("app")
	a.checkHubIsClean("app")
}

func TestDeletingAClustersNamespaceLeavesWorkloadsRunning(t *testing.T) {
	a := newApp(t)
	a.deliver(deployment("web", 1), secret("login", "value"), a.subscription("app"))
	survived := a.in(a.three, "Deployment/web").remember()
	expectNone := a.watchWrites("", a.three)

	a.Hub.FinalizeNamespaces(t)
	home := a.at(a.Hub, "", "Namespace/"+a.three.Namespace)
	home.delete()
	home.goes()
	defer a.Join(t, a.three)
	a.sub("app").gets("{.status.desiredReleases}", "2")

	a.unsubscribe("app") // it must not wait for the cluster that is gone
	a.in(a.one, "Deployment/web").isAbsent()
	survived()
	expectNone()
}

func TestDeletedDescriptionIsRewrittenWithoutTouchingWorkloads(t *testing.T) {
	a := parallelApp(t)
	a.deliver(deployment("web", 1), a.subscription("app", to(a.one)))
	defer a.watchWrites(a.ns+"/web", a.one)()
	description := a.at(a.Hub, a.one.Namespace, "Description/"+a.ns+".app")
	description.delete()
	description.reports(appsapi.ConditionReady, appsapi.ReasonReady)
}

// The API server deletes every object of a deleted CRD, and that must not read as a wish to remove applications.
func TestDeletingTheCRDsLeavesWorkloadsRunning(t *testing.T) {
	a := newApp(t)
	application := []string{deployment("web", 1), a.subscription("app")}
	a.deliver(application...)
	var checks []func()
	for _, member := range a.Members {
		checks = append(checks, a.in(member, "Deployment/web").remember())
	}

	var definitions []object
	for _, crd := range a.list(a.Hub, "CustomResourceDefinition") {
		if strings.HasSuffix(crd.GetName(), ".clusternet.io") {
			definitions = append(definitions, a.at(a.Hub, "", "CustomResourceDefinition/"+crd.GetName()))
		}
	}
	// The Subscriptions' goes first, since the hub then has all that it needs to do harm.
	subscriptions := a.at(a.Hub, "", "CustomResourceDefinition/subscriptions.apps.clusternet.io")
	subscriptions.delete()
	subscriptions.goes()
	for _, crd := range definitions {
		if crd != subscriptions {
			crd.delete()
		}
	}
	for _, crd := range definitions {
		crd.goes()
	}

	a.Atoll(t, "install", "--crds-only")
	a.StartHub(t)
	for _, member := range a.Members {
		a.Join(t, member)
	}
	a.barrier()
	for _, survived := range checks {
		survived()
	}
	a.deliver(application...)
	for _, survived := range checks {
		survived()
	}
}
