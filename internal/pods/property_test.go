package pods_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.SeedRapid()
	os.Exit(m.Run())
}

// world is a cluster together with the plain objects that should describe it.
type world struct {
	cluster *pods.Cluster
	nodes   []*corev1.Node
	bound   map[string]*corev1.Pod
	budgets []any
}

var (
	anyApp = rapid.SampledFrom([]string{"web", "db", "job"})
	anyKey = rapid.SampledFrom([]string{hostKey, zoneKey})
)

func drawNode(t *rapid.T, index int) *corev1.Node {
	size := fmt.Sprintf("cpu=%d memory=%dGi example.com/gpu=2 pods=6", rapid.IntRange(3, 8).Draw(t, "cpu"), rapid.IntRange(3, 8).Draw(t, "memory"))
	n := node(fmt.Sprint("n", index), size)
	if zone := rapid.SampledFrom([]string{"east", "west", ""}).Draw(t, "zone"); zone != "" {
		inZone(zone)(n)
	}
	return n
}

func drawPod(t *rapid.T, name string) *corev1.Pod {
	amount := rapid.IntRange(0, 3)
	requests := fmt.Sprintf("cpu=%d memory=%dGi example.com/gpu=%d", amount.Draw(t, "cpu"), amount.Draw(t, "memory"), amount.Draw(t, "gpu")/3)
	other, key := anyApp.Draw(t, "other"), anyKey.Draw(t, "key")
	p := pod(name, rapid.Int32Range(-2, 3).Draw(t, "priority"), requests, app(anyApp.Draw(t, "app")), startedAt(amount.Draw(t, "start")))
	constraints := []podChange{
		hostPort(80), needs(other, key), shuns(other, key), prefers(other, key, 5), prefers(other, key, -5),
		spreads(other, key, corev1.DoNotSchedule), spreads(other, key, corev1.ScheduleAnyway),
	}
	if i := rapid.IntRange(0, 2*len(constraints)).Draw(t, "constraint"); i < len(constraints) {
		constraints[i](p)
	}
	return p
}

// play queues random pods on random nodes, and calls check before each decision is committed.
func play(t *rapid.T, allowances []int32, check func(*world, *corev1.Pod, pods.Options, pods.Decision)) *world {
	w := &world{bound: map[string]*corev1.Pod{}}
	for i := range rapid.IntRange(1, 4).Draw(t, "nodes") {
		w.nodes = append(w.nodes, drawNode(t, i))
	}
	w.budgets = []any{budget("db", appIs("db"), rapid.SampledFrom(allowances).Draw(t, "allowed"))}
	w.cluster = clusterOf(w.objects()...)
	for i := range rapid.IntRange(15, 40).Draw(t, "pods") {
		p := drawPod(t, fmt.Sprint("p", i))
		options := pods.Options{DefaultSpread: labels.SelectorFromSet(p.Labels)}
		d := w.cluster.Decide(p, options)
		check(w, p, options, d)
		w.cluster.Commit(p, d)
		for _, victim := range d.Victims {
			delete(w.bound, victim.Name)
		}
		if d.Node != "" {
			p.Spec.NodeName, w.bound[p.Name] = d.Node, p
		}
		if rapid.IntRange(0, 19).Draw(t, "grow") == 10 {
			w.nodes = append(w.nodes, drawNode(t, len(w.nodes)))
			w.cluster.SetNode(w.nodes[len(w.nodes)-1])
		}
	}
	return w
}

func (w *world) objects() []any {
	objects := slices.Clone(w.budgets)
	for _, n := range w.nodes {
		objects = append(objects, n)
	}
	for _, name := range slices.Sorted(maps.Keys(w.bound)) {
		objects = append(objects, w.bound[name])
	}
	return objects
}

func TestVictimsAreLowerAndNoneCouldBeSpared(t *testing.T) {
	victims := 0
	rapid.Check(t, func(t *rapid.T) {
		play(t, []int32{0, 1, 2}, func(w *world, p *corev1.Pod, _ pods.Options, d pods.Decision) {
			fitsSparing := func(spared string) bool {
				cluster := clusterOf(w.objects()...)
				for _, victim := range d.Victims {
					if victim.Name != spared {
						cluster.RemovePod(victim.Namespace, victim.Name)
					}
				}
				_, fits := cluster.Leads(p, pods.Options{})[d.Node]
				return fits
			}
			if d.Node != "" && !fitsSparing("") {
				t.Errorf("%s does not fit %s without its victims", p.Name, d.Node)
			}
			for _, victim := range d.Victims {
				victims++
				if was := w.bound[victim.Name]; *was.Spec.Priority >= *p.Spec.Priority || was.Spec.NodeName != d.Node {
					t.Errorf("%s may not evict %s", p.Name, victim)
				}
				if fitsSparing(victim.Name) {
					t.Errorf("%s could have spared %s", p.Name, victim)
				}
			}
		})
	})
	if victims == 0 {
		t.Error("no case preempted")
	}
}

func TestNodesSparedATrialWereNeverCheaper(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		play(t, []int32{0, 1, 2}, func(w *world, p *corev1.Pod, _ pods.Options, d pods.Decision) {
			if d.Outcome != pods.Scheduled {
				same(t, "node", w.cluster.CheapestByTrial(p), d.Node)
			}
		})
	})
}

func TestNoNodeEndsOverItsAllocatable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		check := func(w *world) {
			for _, n := range w.nodes {
				for name, allocatable := range n.Status.Allocatable {
					var sum resource.Quantity
					for _, p := range w.bound {
						switch {
						case p.Spec.NodeName != n.Name:
						case name == corev1.ResourcePods:
							sum.Add(resource.MustParse("1"))
						default:
							sum.Add(p.Spec.Containers[0].Resources.Requests[name])
						}
					}
					if sum.Cmp(allocatable) > 0 {
						t.Fatalf("%s holds %s of %s, over %s", n.Name, &sum, name, &allocatable)
					}
				}
			}
		}
		check(play(t, []int32{0, 1, 2}, func(w *world, _ *corev1.Pod, _ pods.Options, _ pods.Decision) { check(w) }))
	})
}

// A cluster built afresh in any order has none of the caches of one that has lived through every decision.
func TestNeitherOrderNorHistoryMatters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// These allowances act the same however much of them is spent.
		w := play(t, []int32{0, 1000}, func(w *world, p *corev1.Pod, options pods.Options, d pods.Decision) {
			fresh := clusterOf(rapid.Permutation(w.objects()).Draw(t, "order")...)
			same(t, "leads", fresh.Leads(p, options), w.cluster.Leads(p, options))
			same(t, "decision", fresh.Decide(p, options), d)
		})
		for name := range w.bound {
			w.cluster.RemovePod("default", name)
		}
		same(t, "entries left once every pod is removed", 0, w.cluster.Remembered())
	})
}

func TestManySelectorsDoNotDisturbEachOther(t *testing.T) {
	cluster := clusterOf(node("n1", "pods=1000"), node("n2", "pods=1000"))
	for _, want := range []verdict{goesTo("n1"), goesTo("n2"), pending} {
		for i := range 200 {
			name := fmt.Sprint("app-", i)
			p := pod(name+want.Node, 0, "", app(name), shuns(name, hostKey))
			same(t, p.Name, want, verdictOf(place(cluster, p)))
		}
	}
}
