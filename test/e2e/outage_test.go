package e2e

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestMemberThatWasDownCatchesUp(t *testing.T) {
	a := newApp(t)
	a.deliver(deployment("web", 3), configMap("dropped", "{}"), configMap("doomed", "{}"),
		a.subscription("app", a.feeds("Deployment/web", "ConfigMap/dropped")), a.subscription("doomed", a.feeds("ConfigMap/doomed")))
	web := a.in(a.three, "Deployment/web")
	survived := web.remember()

	a.three.Stop(t)
	defer a.three.Start(t)
	a.apply(deployment("web", 5), a.subscription("app", a.feeds("Deployment/web")))
	a.sub("doomed").delete()
	a.in(a.one, "Deployment/web").gets(replicas, "5")
	a.in(a.two, "ConfigMap/doomed").goes()

	a.StartHub(t) // what is owed to the member must not live in memory alone
	a.AwaitMember(t, a.three, false)
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonUnreachable, a.three.Name)
	a.sub("app").gets("{.status.desiredReleases} {.status.completedReleases}", "3 2")
	a.sub("doomed").says(`{.status.conditions[?(@.type=="Ready")].message}`, a.three.Name, "atoll leave")

	a.three.Start(t)
	a.AwaitMember(t, a.three, true)
	a.await("app")
	a.sub("doomed").goes()
	survived()
	web.has(replicas, "5")
	a.in(a.three, "ConfigMap/dropped").isAbsent()
	a.in(a.three, "ConfigMap/doomed").isAbsent()
	web.patch("spec: {replicas: 1}")
	web.gets(replicas, "5")
}

func TestHangingMemberDelaysNoOther(t *testing.T) {
	f := rig.Shared(t)
	proxy := rig.NewProxy(t, f.Members[0])
	slow := f.Rejoin(t, f.Members[0], func(c *rig.Cluster) { c.Kubeconfig = proxy.Kubeconfig })
	a := newApp(t)
	// There are more Subscriptions than a shared pool is likely to have workers.
	const count = 20
	version := func(value string) (documents []string) {
		for i := range count {
			name := fmt.Sprint("app-", i)
			documents = append(documents, configMap(name, "{mode: "+value+"}"), a.subscription(name, to(slow, a.two), a.feeds("ConfigMap/"+name)))
		}
		return documents
	}
	arrives := func(member *rig.Cluster, value string) {
		t.Helper()
		for i := range count {
			a.in(member, fmt.Sprint("ConfigMap/app-", i)).gets(mode, value)
		}
	}
	a.deliver(version("first")...)

	var hanging, abandoned atomic.Int32
	released := make(chan struct{})
	proxy.SetHook(func(r rig.Request, _ rig.Moment) bool {
		if r.Namespace != "" {
			hanging.Add(1)
		}
		select {
		case <-released:
			return true
		case <-r.Abandoned:
			if r.Namespace != "" {
				abandoned.Add(1)
			}
			return false
		}
	})
	func() {
		defer close(released)
		a.apply(version("second")...)
		testenv.Eventually(t, func() error {
			if hanging.Load() == 0 {
				return errors.New("no delivery to the slow member has begun")
			}
			return nil
		})
		arrives(a.two, "second")
		a.apply(version("third")...)
		arrives(a.two, "third")
		if int(abandoned.Load()) >= count {
			t.Error("the healthy member was served only as requests to the hanging one timed out")
		}
		a.in(slow, "ConfigMap/app-0").has(mode, "first")
	}()
	arrives(slow, "third")
}

func TestForcedLeaveEndsTheWaitForALostMember(t *testing.T) {
	f := rig.Shared(t)
	member := f.Members[2]
	proxy := rig.NewProxy(t, member)
	behindProxy := *member
	behindProxy.Kubeconfig = proxy.Kubeconfig
	f.Atoll(t, "leave", member.Name)
	f.Join(t, &behindProxy)
	a := newApp(t)
	a.deliver(configMap("settings", "{}"), a.subscription("app"))

	proxy.SetHook(func(rig.Request, rig.Moment) bool { return false })
	a.sub("app").delete()
	a.in(a.one, "ConfigMap/settings").goes()
	a.sub("app").says(`{.status.conditions[?(@.type=="Ready")].message}`, member.Name)

	a.Atoll(t, "leave", member.Name, "--delete-workloads", "--force")
	defer a.Join(t, member)
	a.sub("app").goes()
	a.checkHubIsClean("app")
	a.in(member, "ConfigMap/settings").exists()
}

func TestOnlyTheLeaderWritesAndAStandbyTakesOver(t *testing.T) {
	a := newApp(t)
	a.KillHub()
	defer a.StartHub(t)
	elect := []string{"hub", "--leader-election-namespace", "default"}
	leader := a.Command(elect...).Start(t)
	defer leader.Kill()
	a.deliver(configMap("settings", "{mode: first}"), a.subscription("app"))

	var asked, wrote atomic.Int32
	proxy := rig.NewProxy(t, a.Hub)
	proxy.SetHook(func(r rig.Request, _ rig.Moment) bool {
		if r.Resource == "leases" {
			asked.Add(1)
		} else if r.Write {
			wrote.Add(1)
		}
		return true
	})
	standby := rig.Command{Args: elect, Kubeconfig: proxy.Kubeconfig}.Start(t)
	defer standby.Kill()
	testenv.Eventually(t, func() error {
		if asked.Load() == 0 {
			return errors.New("the standby has not asked for the lease")
		}
		return nil
	})
	a.deliver(configMap("settings", "{mode: second}"))
	if wrote.Load() > 0 {
		t.Error("the standby wrote to the hub")
	}

	must(t, leader.Signal(syscall.SIGTERM))
	if code := leader.ExitCode(); code != 0 {
		t.Errorf("the leader exited with %d:\n%s", code, leader.LogTail())
	}
	a.deliver(configMap("settings", "{mode: third}"))
	a.in(a.one, "ConfigMap/settings").has(mode, "third")
	if wrote.Load() == 0 {
		t.Error("the change was delivered, but not by the standby")
	}
}
