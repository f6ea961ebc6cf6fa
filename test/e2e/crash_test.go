package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// The steps of an application's life.
const (
	install = "install"
	upgrade = "upgrade"
	removal = "removal"
)

// killPoints names each kind of write that the hub makes, and the steps in which it is killed around one.
var killPoints = map[string][]string{
	"hub change subscriptions":        {install, removal}, // the finalizer
	"hub change subscriptions/status": {install},
	"hub change manifests/status":     {install},
	"hub change localizations/status": {install},
	"hub create secrets":              {install, upgrade},
	"hub delete secrets":              {upgrade, removal},
	"hub create revisions":            {upgrade},
	"hub delete revisions":            {removal},
	"hub create descriptions":         {install},
	"hub change descriptions":         {upgrade, removal},
	"hub change descriptions/status":  {upgrade, removal},
	"hub delete descriptions":         {removal},
	"member create inventory":         {install},
	"member change inventory":         {install, upgrade},
	"member delete inventory":         {removal},
	"member change object":            {install, upgrade},
	"member delete object":            {upgrade, removal},
}

// killSwitch watches the hub's writes from proxies in front of the hub's API and a member's.
type killSwitch struct {
	sync.Mutex
	namespace string
	seen      map[string]bool

	victim func() // kills; nil unless armed
	write  string
	moment rig.Moment
}

func (k *killSwitch) hook(side string) rig.Hook {
	return func(r rig.Request, moment rig.Moment) bool {
		if !r.Write || slices.Contains([]string{"events", "leases", "selfsubjectreviews", "clusterregistrationrequests", "managedclusters/status"}, r.Resource) {
			return true // these carry nothing that delivery or removal depends on
		}
		k.Lock()
		defer k.Unlock()
		verb := map[string]string{http.MethodPost: "create", http.MethodPut: "change", http.MethodPatch: "change", http.MethodDelete: "delete"}[r.Method]
		target := r.Resource
		if side == "member" {
			target = map[bool]string{true: "object", false: "inventory"}[r.Namespace == k.namespace]
		}
		write := side + " " + verb + " " + target
		k.seen[write] = true
		// An object that every version has cannot become an orphan, so a kill around it would prove little.
		if k.victim == nil || write != k.write || moment != k.moment || r.Name == "constant" {
			return true
		}
		k.victim()
		k.victim = nil
		return false
	}
}

func (k *killSwitch) arm(victim func(), write string, moment rig.Moment) {
	k.Lock()
	defer k.Unlock()
	k.victim, k.write, k.moment = victim, write, moment
}

func (k *killSwitch) follow(namespace string) {
	k.Lock()
	defer k.Unlock()
	k.namespace, k.victim = namespace, nil
}

func TestKillingTheHubAroundEachKindOfWrite(t *testing.T) {
	f := rig.Shared(t)
	hubProxy, memberProxy := rig.NewProxy(t, f.Hub), rig.NewProxy(t, f.Members[0])
	member := f.Rejoin(t, f.Members[0], func(c *rig.Cluster) { c.Kubeconfig = memberProxy.Kubeconfig })
	// An agent dies and returns with the hub, as the hub's own delivery does.
	kill := func() {
		f.Agent(member).Stop()
		f.KillHub()
	}
	restart := func(t *testing.T) {
		f.StartHub(t, "--kubeconfig", hubProxy.Kubeconfig)
		if agent := f.Agent(member); agent != nil {
			agent.Start(t, hubProxy.Kubeconfig)
		}
	}
	restart(t)
	defer f.Restart(t)

	bystander := newApp(t)
	bystander.deliver(configMap("settings", "{}"), secret("login", "value"), bystander.subscription("app", to(member)))
	defer bystander.watchWrites(bystander.ns, member)()
	bookkeeping := bystander.bookkeeping(member)
	if len(bookkeeping) == 0 {
		t.Fatalf("no inventory in the member's namespace %s", systemNamespace)
	}

	moments := []rig.Moment{rig.Before, rig.After}
	if f.Hub.Simulated {
		moments = moments[1:] // this keeps a plain 'go test' well within its ten minutes
	}
	k := &killSwitch{seen: map[string]bool{}}
	for _, write := range slices.Sorted(maps.Keys(killPoints)) {
		for _, step := range killPoints[write] {
			for _, moment := range moments {
				t.Run(fmt.Sprintf("%s %s %s", step, moment, strings.ReplaceAll(write, "/", " ")), func(t *testing.T) {
					a := newApp(t)
					a.create(member, namespace(a.ns), configMap("strangers", "{}"))
					k.follow(a.ns)
					hubProxy.SetHook(k.hook("hub"))
					memberProxy.SetHook(k.hook("member"))
					defer k.follow(a.ns)

					liveThroughACrash(a, member, step, func(cause func()) {
						k.arm(kill, write, moment)
						cause()
						select {
						case <-f.Controllers.Exited():
						case <-time.After(testenv.Deadline):
							t.Fatal("the hub made no such write")
						}
						k.Lock()
						defer k.Unlock()
						if k.victim != nil {
							t.Fatal("the hub ended by itself")
						}
					}, func() {
						if step != removal && strings.HasPrefix(write, "member") {
							// Otherwise delivery finishes the interrupted Description before the hub has replaced it.
							memberProxy.SetHook(func(r rig.Request, _ rig.Moment) bool { return !r.Write || r.Resource == "leases" })
							restart(t)
							a.at(a.Hub, member.Namespace, "Description/"+a.ns+".app").
								gets("{.spec.inputs.subscriptionGeneration}", a.sub("app").field("{.metadata.generation}"))
							kill()
							memberProxy.SetHook(k.hook("member"))
						}
						restart(t)
					})

					if diff := cmp.Diff(bookkeeping, a.bookkeeping(member)); diff != "" {
						t.Errorf("Atoll's own objects in the member (-want +got):\n%s", diff)
					}
				})
			}
		}
	}

	hubProxy.SetHook(nil)
	memberProxy.SetHook(nil)
	k.Lock()
	defer k.Unlock()
	for write := range k.seen {
		if killPoints[write] == nil {
			t.Errorf("the hub is never killed around %q; add it to killPoints", write)
		}
	}
}

// liveThroughACrash takes an application through its life, with a crash in the given step. What is wanted changes while
// the hub is dead, so that doing the interrupted step again cannot hide an object that the hub lost track of.
func liveThroughACrash(a *app, member *rig.Cluster, step string, crash func(cause func()), restart func()) {
	version := func(name string) []string {
		return []string{
			configMap("constant", "{mode: "+name+"}"), configMap(name, "{}"), secret(name, "value"),
			a.localization(member, "label", "ConfigMap/constant", overrides(entry("MergePatch", "metadata: {labels: {a: b}}"))),
			a.subscription("app", to(member), a.feeds("ConfigMap/constant", "ConfigMap/"+name, "Secret/"+name)),
		}
	}
	expect := func(want ...string) {
		a.t.Helper()
		if diff := cmp.Diff(want, a.contents(member, client.InNamespace(a.ns))); diff != "" {
			a.t.Errorf("objects in the member (-want +got):\n%s", diff)
		}
	}
	constant := a.in(member, "ConfigMap/constant")

	if step == install {
		crash(func() { a.apply(version("first")...) })
	} else {
		a.deliver(version("first")...)
	}
	if step == upgrade {
		crash(func() { a.apply(version("second")...) })
	}
	if step == removal {
		crash(a.sub("app").delete)
		restart()
		a.sub("app").goes()
	} else {
		a.apply(version("last")...)
		restart()
		a.await("app")
		expect("ConfigMap constant", "ConfigMap last", "ConfigMap strangers", "Secret last")
		constant.has(mode, "last")
		for _, write := range member.AtollWrites(a.t) {
			if write.Verb == "delete" && write.Namespace == a.ns && (write.Name == "constant" || write.Name == "last") {
				a.t.Errorf("wrong deletion: %v", write)
			}
		}
		a.unsubscribe("app")
	}
	expect("ConfigMap strangers")
	a.checkHubIsClean("app")
}

// contents lists ConfigMaps and Secrets.
func (a *app) contents(cluster *rig.Cluster, options ...client.ListOption) []string {
	a.t.Helper()
	var names []string
	for _, kind := range []string{"ConfigMap", "Secret"} {
		for _, item := range a.list(cluster, kind, options...) {
			if item.GetName() != "kube-root-ca.crt" {
				names = append(names, kind+" "+item.GetName())
			}
		}
	}
	return names
}

func (a *app) bookkeeping(member *rig.Cluster) []string {
	a.t.Helper()
	return a.contents(member, client.InNamespace(systemNamespace))
}
