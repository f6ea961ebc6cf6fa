// Package e2e tests the built binary from outside, against the fleet that package rig provides.
// Tests that disturb the fleet run one by one; the others run in parallel, each in its own namespace.
package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// app is one test's application. Its templates and Subscriptions share a namespace, and its overrides bear that name as a prefix.
type app struct {
	*rig.Fleet
	t               *testing.T
	ns              string
	one, two, three *rig.Cluster
}

var apps atomic.Int32

func newApp(t *testing.T) *app {
	t.Helper()
	words := regexp.MustCompile("[^a-z0-9]+").ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "")
	return appIn(t, fmt.Sprintf("%.24s-%03d", words, apps.Add(1)))
}

// parallelApp is for tests that touch nothing but their own objects.
func parallelApp(t *testing.T) *app {
	t.Helper()
	t.Parallel()
	return newApp(t)
}

func appIn(t *testing.T, namespace string) *app {
	t.Helper()
	f := rig.Shared(t)
	a := &app{Fleet: f, t: t, ns: namespace, one: f.Members[0], two: f.Members[1], three: f.Members[2]}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("atoll status:\n%s", a.try("status").Stdout)
		}
		a.removeFromHub()
	})
	return a
}

func (a *app) command(stdin string, args ...string) rig.Command {
	command := a.Command(slices.Concat(args, []string{"-n", a.ns})...)
	command.Stdin = stdin
	return command
}

func (a *app) atoll(args ...string) rig.Result {
	a.t.Helper()
	return a.command("", args...).Run(a.t)
}

func (a *app) try(args ...string) rig.Result {
	a.t.Helper()
	return a.command("", args...).Try(a.t)
}

func (a *app) apply(documents ...string) rig.Result {
	a.t.Helper()
	return a.command(stream(documents...), "apply", "-f", "-").Run(a.t)
}

// deliver applies, and waits until the Subscriptions that the change touches are Ready.
func (a *app) deliver(documents ...string) {
	a.t.Helper()
	a.command(stream(documents...), waiting("apply", "-f", "-")...).Run(a.t)
}

// await returns once the hub has seen all that was written so far, and the Subscription is Ready.
func (a *app) await(subscription string) {
	a.t.Helper()
	a.atoll(waiting("status", subscription)...)
}

func waiting(args ...string) []string {
	return append(args, "--wait", "--timeout", testenv.Deadline.String())
}

// barrier sends a change of another application through the hub to the given members, by default all.
// Whatever was queued before has then had its turn, which is how tests show that something does not happen.
func (a *app) barrier(members ...*rig.Cluster) {
	a.t.Helper()
	other := *a
	other.ns = fmt.Sprintf("barrier-%03d", apps.Add(1))
	other.deliver(configMap("barrier", "{}"), other.subscription("barrier", to(members...)))
	for _, member := range a.Members {
		a.learnOwners(member)
	}
	other.removeFromHub()
}

// systemNamespace holds Atoll's inventories in a member.
const systemNamespace = "atoll-system"

// owners maps the name of an inventory, which is a hash, to its annotations, which name the Subscription.
var owners sync.Map

func (a *app) learnOwners(cluster *rig.Cluster) {
	a.t.Helper()
	for _, inventory := range a.list(cluster, "Secret", client.InNamespace(systemNamespace)) {
		owners.Store(inventory.GetName(), inventory.GetAnnotations())
	}
}

// quietPeriod lets a write loop show itself, which no barrier can do. A slow machine makes such a check weaker, never wrong.
const quietPeriod = 2 * time.Second

// watchWrites returns a check that Atoll has not since written to the clusters, barriers apart.
// With a name, only writes that have it in their namespace, name or inventory's owner count.
func (a *app) watchWrites(name string, clusters ...*rig.Cluster) (expectNone func()) {
	seen := make([]int, len(clusters))
	for i, cluster := range clusters {
		seen[i] = len(cluster.AtollWrites(a.t))
	}
	return func() {
		a.t.Helper()
		for i, cluster := range clusters {
			a.learnOwners(cluster)
			writes := slices.DeleteFunc(cluster.AtollWrites(a.t)[seen[i]:], func(w kube.Write) bool {
				owner, _ := owners.Load(w.Name)
				target := fmt.Sprint(w.Namespace, "/", w.Name, " ", owner)
				return w.DryRun || !strings.Contains(target, name) || strings.Contains(target, "barrier")
			})
			if len(writes) > 0 {
				a.t.Errorf("%s got %d writes, want none: %v", cluster.Name, len(writes), writes[:min(len(writes), 20)])
			}
		}
	}
}

func (a *app) everyCluster() []*rig.Cluster { return append([]*rig.Cluster{a.Hub}, a.Members...) }

func mustMention(t *testing.T, text string, fragments ...string) {
	t.Helper()
	if err := mentions(text, fragments...); err != nil {
		t.Error(err)
	}
}

func mentions(text string, fragments ...string) error {
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			return fmt.Errorf("%q is not in: %s", fragment, text)
		}
	}
	return nil
}

func mustFail(t *testing.T, result rig.Result, fragments ...string) {
	t.Helper()
	if result.Code != 1 {
		t.Errorf("exit status %d, want 1:\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	mustMention(t, result.Stderr, fragments...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
