package place

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
)

// testFleet plays the hub and the members around Schedule. Every workload is a ReplicaSet that asks for whole CPUs.
type testFleet struct {
	clusters   map[string]*testCluster
	demands    map[string]*Demand
	placements map[appsapi.SubscriptionRef]*appsapi.PlacementSpec
	now        time.Time
	noPreempt  bool
	// stores tells whether a decision is stored, or lost as when a hub is killed.
	stores func(Decision) bool
	// evicted lists the owners of the pods that were deleted.
	evicted []string
	// freed is called for each node on which a pod was deleted.
	freed  func(c *testCluster, node int)
	serial int
}

type testCluster struct {
	*fit.Ledger
	err  error
	free []int64
	pods []*testPod
	// refuses makes its scheduler bind nothing.
	refuses bool
}

type testPod struct {
	*corev1.Pod
	owner string
	cpus  int64
	node  int
}

func (c *testCluster) Answer(ctx context.Context, q fit.Question) (fit.Answer, error) {
	if c.err != nil {
		return fit.Answer{}, c.err
	}
	return c.Ledger.Answer(ctx, q)
}

// newFleet takes the CPUs of each cluster's nodes.
func newFleet(nodes map[string][]int64) *testFleet {
	f := &testFleet{
		clusters: map[string]*testCluster{}, demands: map[string]*Demand{}, placements: map[appsapi.SubscriptionRef]*appsapi.PlacementSpec{},
		now: time.Unix(1_800_000_000, 0), stores: func(Decision) bool { return true }, freed: func(*testCluster, int) {},
	}
	for name, sizes := range nodes {
		f.clusters[name] = &testCluster{Ledger: fit.NewLedger()}
		for _, cpus := range sizes {
			f.clusters[name].addNode(cpus)
		}
	}
	return f
}

func (c *testCluster) addNode(cpus int64) {
	c.Set(newNode(len(c.free), cpus))
	c.free = append(c.free, cpus)
}

func nodeName(i int) string { return fmt.Sprintf("n%04d", i) }

func newNode(i int, cpus int64) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName(i)}, Status: corev1.NodeStatus{
		Allocatable: corev1.ResourceList{"cpu": *resource.NewQuantity(cpus, resource.DecimalSI), "memory": resource.MustParse("256Gi"), "pods": resource.MustParse("110")},
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
}

func podTemplate(name string, requests corev1.ResourceList) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
}

func cpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{"cpu": *resource.NewQuantity(n, resource.DecimalSI)}
}

func newDemand(name string, priority, replicas int32, requests corev1.ResourceList, options string, clusters []string) *Demand {
	d := &Demand{
		Ref: appsapi.SubscriptionRef{Namespace: "team", Name: name}, UID: types.UID(name), Rules: rulesOf(name, dynamic(options)),
		Rank: Rank{Priority: priority, Preempts: true, Preemptible: true}, Candidates: named(clusters...),
	}
	shape := &fit.Shape{Digest: name + requests.Cpu().String(), Namespace: "team", Template: podTemplate(name, requests)}
	workload := Workload{Ref: appsapi.ObjectRef{Group: "apps", Kind: "ReplicaSet", Namespace: "team", Name: name}, Replicas: replicas}
	d.Workloads = []Wanted{{Workload: workload, Shapes: slices.Repeat([]*fit.Shape{shape}, len(clusters))}}
	return d.Seal()
}

// want adds a Subscription, in all clusters unless some are named.
func (f *testFleet) want(name string, priority, replicas int32, each int64, clusters ...string) *Demand {
	if len(clusters) == 0 {
		clusters = slices.Sorted(maps.Keys(f.clusters))
	}
	f.demands[name] = newDemand(name, priority, replicas, cpus(each), "", clusters)
	return f.demands[name]
}

func (f *testFleet) placement(name string) *appsapi.PlacementSpec {
	return f.placements[f.demands[name].Ref]
}

func (f *testFleet) shares(name string) map[string]int32 {
	shares := map[string]int32{}
	if f.demands[name] != nil && f.placement(name) != nil {
		for _, share := range f.placement(name).Workloads[0].Shares {
			shares[share.Cluster] = share.Replicas
		}
	}
	return shares
}

func (f *testFleet) round() Outcome {
	round := Round{
		Placements: f.placements, Now: f.now, Patience: DefaultPatience, DisablePreemption: f.noPreempt,
		Member: func(name string) fit.Member { return f.clusters[name] },
	}
	for _, d := range f.demands {
		d.Recorded = nil
		if stored := f.placements[d.Ref]; stored != nil {
			for _, n := range stored.Nominations {
				d.Recorded = append(d.Recorded, n.ID)
			}
		}
		round.Demands = append(round.Demands, d.Seal())
	}
	outcome := Schedule(context.Background(), round)
	for _, decision := range outcome.Decisions {
		if f.stores(decision) {
			stored := &appsapi.PlacementSpec{}
			encoded, _ := json.Marshal(decision.Spec)
			if err := json.Unmarshal(encoded, stored); err != nil {
				panic(err)
			}
			f.placements[decision.Ref] = stored
		}
	}
	f.now = f.now.Add(137 * time.Millisecond)
	return outcome
}

// settle runs rounds and members until nothing changes.
func (f *testFleet) settle() {
	for quiet, rounds := 0, 0; quiet < 2; rounds++ {
		if quiet++; len(f.round().Decisions) > 0 {
			quiet = 0
		}
		if rounds > 200 {
			panic("the rounds never end")
		}
		for _, name := range slices.Sorted(maps.Keys(f.clusters)) {
			f.runMember(name)
		}
	}
}

func (f *testFleet) runFor(d time.Duration) {
	for end := f.now.Add(d); f.now.Before(end); f.now = f.now.Add(10 * time.Second) {
		f.settle()
	}
}

func (f *testFleet) runMember(name string) {
	c := f.clusters[name]
	owners := slices.Collect(maps.Keys(f.demands))
	for _, p := range c.pods {
		owners = append(owners, p.owner)
	}
	slices.Sort(owners)
	for _, owner := range slices.Compact(owners) {
		if owner != "" {
			f.scale(name, owner)
		}
	}
	// Largest first, on the nodes that fit best: this plays a scheduler that finds the room which there is.
	slices.SortStableFunc(c.pods, func(a, b *testPod) int { return int(b.cpus - a.cpus) })
	for _, p := range c.pods {
		if p.node >= 0 {
			continue
		}
		for i, free := range c.free {
			if !c.refuses && free >= p.cpus && (p.node < 0 || free < c.free[p.node]) {
				p.node = i
			}
		}
		c.report(p)
	}
}

func (f *testFleet) scale(cluster, owner string) {
	c, share := f.clusters[cluster], int(f.shares(owner)[cluster])
	own := slices.DeleteFunc(slices.Clone(c.pods), func(p *testPod) bool { return p.owner != owner })
	for range share - len(own) {
		f.addPod(c, owner, f.demands[owner].Workloads[0].Shapes[0].Template.Spec.Containers[0].Resources.Requests.Cpu().Value(), -1)
	}
	steered := func(p *testPod) bool {
		return f.demands[owner] != nil && slices.ContainsFunc(f.placement(owner).Losses, func(l appsapi.Loss) bool { return slices.Contains(l.Pods, p.Name) })
	}
	slices.SortStableFunc(own, func(a, b *testPod) int {
		return 2*trueFirst(a.node < 0, b.node < 0) + trueFirst(steered(a), steered(b))
	})
	for _, p := range own[:max(0, len(own)-share)] {
		c.pods = slices.DeleteFunc(c.pods, func(q *testPod) bool { return q == p })
		if c.Delete(p.Pod); p.node >= 0 {
			c.free[p.node] += p.cpus
			f.evicted = append(f.evicted, owner)
			f.freed(c, p.node)
		}
	}
}

// addPod adds a pod that Atoll does not know if the owner is "".
func (f *testFleet) addPod(c *testCluster, owner string, each int64, node int) {
	f.serial++
	template := podTemplate(owner, cpus(each))
	p := &testPod{&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, owner, each, node}
	p.Namespace, p.Name, p.UID = "team", fmt.Sprintf("%s-%d", owner, f.serial), types.UID(fmt.Sprint(f.serial))
	if owner != "" {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: owner, Controller: new(true)}}
	}
	c.pods = append(c.pods, p)
	c.report(p)
}

func (c *testCluster) report(p *testPod) {
	p.Pod = p.DeepCopy()
	p.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "no volume"},
	}}
	if p.node >= 0 {
		c.free[p.node] -= p.cpus
		p.Spec.NodeName = nodeName(p.node)
		p.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	}
	c.Set(p.Pod)
}

func (f *testFleet) expect(t *testing.T, name string, want map[string]int32) {
	t.Helper()
	if got := f.shares(name); !maps.Equal(got, want) {
		t.Fatalf("%s has %v, want %v: %+v", name, got, want, f.placement(name))
	}
}

func (f *testFleet) expectEvicted(t *testing.T, want ...string) {
	t.Helper()
	if slices.Sort(f.evicted); !slices.Equal(f.evicted, want) {
		t.Fatalf("evicted %v, want %v", f.evicted, want)
	}
}

func (f *testFleet) expectShortfall(t *testing.T, name string, unplaced int32, words string) {
	t.Helper()
	if got := f.placement(name).Workloads[0]; got.Unplaced != unplaced || !strings.Contains(got.Shortfall, words) {
		t.Fatalf("%s has %d unplaced (%s), want %d and %q", name, got.Unplaced, got.Shortfall, unplaced, words)
	}
}
