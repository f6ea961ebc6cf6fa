package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
	"github.com/atoll-fleet/atoll/internal/testenv/swarm"
)

var perChild = flag.Int("per-child", 1000, "the members of each child hub in BenchmarkNestedHubs")

// BenchmarkNestedHubs gives three child hubs 1,000 agents each, and puts first a parent that pushes above them, and then
// one from which they pull. Each round takes a change through the hubs one by one. The figures are the parent's, for one
// child hub; they include its API server and etcd.
//
// Run it with: go test ./test/bench -run '^$' -bench NestedHubs -benchtime 3x -timeout 1h
func BenchmarkNestedHubs(b *testing.B) {
	children := rig.StartHubs(b, []string{"eu", "us", "asia"})
	members := swarm.New(b)
	for _, child := range children {
		members.Join(b, child.Atoll(b, "token", "create", "--uses", strconv.Itoa(*perChild)).Stdout, swarm.Names(child.Name, 0, *perChild)...)
	}
	b.Run("push", func(b *testing.B) {
		measureParent(b, children, members, func(parent, child *rig.Hub) { parent.Push(b, child) })
	})
	b.Run("pull", func(b *testing.B) {
		measureParent(b, children, members, func(parent, child *rig.Hub) { parent.Pull(b, child) })
	})
}

func measureParent(b *testing.B, children []*rig.Hub, members *swarm.Swarm, join func(parent, child *rig.Hub)) {
	const regions = `{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: regions}, spec: {
  subscribers: [{clusterAffinity: {}}], rollout: {progressDeadline: 30m, stages: [{name: hubs, clusterAffinity: {}, maxConcurrent: 1}]},
  feeds: [{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, name: shop}, {apiVersion: v1, kind: Namespace, name: shop}, {kind: '*', namespace: shop}]}}`
	const resting = 20 * time.Second
	parent, count := rig.StartHubs(b, []string{"parent"}, "--controllers=false")[0], float64(len(children))
	controllers := parent.Command("hub", "--leader-elect=false").Start(b) // apart, so that the audit log has their writes
	b.Cleanup(controllers.Kill)
	used := func() float64 {
		return testenv.CPUSeconds(b, parent.Process.Pid()) + testenv.CPUSeconds(b, controllers.Pid())
	}
	memory := func() float64 {
		return testenv.MemoryMiB(b, parent.Process.Pid(), "RssAnon") + testenv.MemoryMiB(b, controllers.Pid(), "RssAnon")
	}
	rest := func() (percentOfCore float64) {
		before := used()
		time.Sleep(resting)
		return 100 * (used() - before) / resting.Seconds()
	}
	parent.Atoll(b, "apply", "--as-template", "-f", "examples/app")
	aloneCPU, aloneMemory := rest(), memory()
	for _, child := range children {
		join(parent, child)
	}
	apply := parent.Command("apply", "-f", "-")
	apply.Stdin = regions
	apply.Run(b)
	revision := int64(1)
	awaitFleet(b, parent, revision, len(members.Members))

	cpu, writes := used(), len(parent.AtollWrites(b))
	var value string
	for b.Loop() {
		revision++
		value = fmt.Sprint(b.Name(), revision)
		parent.Atoll(b, "patch", "configmap", "web", "-n", "shop", "-p", "data: {ROUND: "+value+"}")
		awaitFleet(b, parent, revision, len(members.Members))
	}
	changes := float64(b.N) * count
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/rollout")
	b.ReportMetric(1000*(used()-cpu-aloneCPU/100*b.Elapsed().Seconds())/changes, "cpu-ms/change")
	byResource := map[string]float64{}
	for _, write := range parent.AtollWrites(b)[writes:] {
		if !write.DryRun {
			byResource[write.Resource]++
			byResource["all"]++
		}
	}
	if byResource["descriptions"] < changes {
		b.Fatalf("the audit log lacks the parent's own writes: %v", byResource)
	}
	b.ReportMetric(byResource["all"]/changes, "writes/change")
	b.ReportMetric(byResource["descriptions/status"]/changes, "reports/change")
	for name, member := range members.Members {
		if got := string(member.Get("v1", "configmaps", "shop", "web")); !strings.Contains(got, value) {
			b.Fatalf("the parent says that all is ready, but %s has %s", name, got)
		}
	}

	writes = len(parent.AtollWrites(b))
	b.ReportMetric((rest()-aloneCPU)/count, "rest-%core")
	b.ReportMetric(float64(len(parent.AtollWrites(b))-writes)/count, "rest-writes")
	b.ReportMetric((memory()-aloneMemory)/count, "MiB")
	var descriptions appsapi.DescriptionList
	if err := parent.Client.List(b.Context(), &descriptions); err != nil {
		b.Fatal(err)
	}
	stored, _ := json.Marshal(descriptions.Items)
	b.ReportMetric(float64(len(stored))/1024/count, "description-KiB")
	b.Logf("the parent alone: %.2f%% of a core, %.0f MiB; its writes in all rounds: %v\n%s", aloneCPU, aloneMemory, byResource, parent.Atoll(b, "clusters").Stdout)
}

// awaitFleet follows a watch, since polling would count as the parent's cost.
func awaitFleet(b *testing.B, parent *rig.Hub, revision int64, clusters int) {
	b.Helper()
	watch, err := parent.Client.Watch(b.Context(), &appsapi.SubscriptionList{})
	if err != nil {
		b.Fatal(err)
	}
	defer watch.Stop()
	var status appsapi.SubscriptionStatus
	for {
		select {
		case event, open := <-watch.ResultChan():
			sub, is := event.Object.(*appsapi.Subscription)
			if !open || !is {
				b.Fatalf("the watch ended with %v", event.Object)
			}
			status = sub.Status
			if status.Revision == revision && status.CompletedReleases == status.DesiredReleases && status.Fleet != nil && int(status.Fleet.Ready) == clusters {
				return
			}
		case <-time.After(5 * testenv.Deadline):
			b.Fatalf("revision %d does not reach %d clusters: %+v", revision, clusters, status)
		}
	}
}
