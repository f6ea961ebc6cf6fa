package pods_test

import (
	"fmt"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-fleet/atoll/internal/pods"
)

// filled returns nodes that each hold perNode pods of priority 10, which the changes are applied to.
func filled(nodes int, size string, perNode int, requests string, change func(p *corev1.Pod, serial int)) *pods.Cluster {
	cluster := pods.NewCluster()
	for i := range nodes {
		name := fmt.Sprintf("n%04d", i)
		cluster.SetNode(node(name, size, inZone(fmt.Sprint("zone-", i%3))))
		for j := range perNode {
			serial := i*perNode + j
			p := pod(fmt.Sprint("old-", serial), 10, requests, on(name), startedAt(serial*7919%100_000))
			change(p, serial)
			cluster.SetPod(p)
		}
	}
	return cluster
}

func placeAll(b *testing.B, build func() *pods.Cluster, queue []*corev1.Pod, options pods.Options, want pods.Outcome) {
	var cluster *pods.Cluster
	for b.Loop() {
		b.StopTimer()
		cluster = build()
		b.StartTimer()
		for _, p := range queue {
			d := cluster.Decide(p, options)
			if d.Outcome != want {
				b.Fatalf("%s: %s: %s", p.Name, d.Outcome, d.Reason)
			}
			cluster.Commit(p, d)
		}
	}
	b.ReportMetric(float64(b.N*len(queue))/b.Elapsed().Seconds(), "pods/s")
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "live-MiB")
	runtime.KeepAlive(cluster)
}

func queueOf(count int, priority int32, requests string, change func(p *corev1.Pod, serial int)) []*corev1.Pod {
	queue := make([]*corev1.Pod, count)
	for i := range queue {
		queue[i] = pod(fmt.Sprint("new-", i), priority, requests, app("new"))
		change(queue[i], i)
	}
	return queue
}

func unchanged(*corev1.Pod, int) {}

func BenchmarkPlainPods(b *testing.B) {
	build := func() *pods.Cluster { return filled(1000, "cpu=4 memory=32Gi", 0, "", unchanged) }
	queue := queueOf(5000, 0, "cpu=100m memory=500Mi", unchanged)
	b.Run("bare", func(b *testing.B) { placeAll(b, build, queue, pods.Options{}, pods.Scheduled) })
	b.Run("replicas", func(b *testing.B) {
		placeAll(b, build, queue, pods.Options{DefaultSpread: labels.SelectorFromSet(queue[0].Labels)}, pods.Scheduled)
	})
}

func BenchmarkPreemptors(b *testing.B) {
	build := func() *pods.Cluster { return filled(500, "cpu=4 memory=32Gi", 4, "cpu=1", unchanged) }
	placeAll(b, build, queueOf(500, 1000, "cpu=3", unchanged), pods.Options{}, pods.Preempts)
}

// BenchmarkLargestCluster plans 1,000 preemptors on 5,000 nodes with 150,000 pods, all in one namespace.
func BenchmarkLargestCluster(b *testing.B) {
	workload := func(serial int) string { return fmt.Sprint("app-", serial%3000) }
	constrain := func(p *corev1.Pod, name string) {
		app(name)(p)
		shuns(name, hostKey)(p)
		prefers(name, zoneKey, -10)(p)
		spreads(name, zoneKey, corev1.DoNotSchedule)(p)
	}
	for _, c := range []struct {
		name     string
		old, new func(*corev1.Pod, int)
		budgets  int
	}{
		{"plain", func(p *corev1.Pod, serial int) { app(workload(serial))(p) }, unchanged, 0},
		{"constrained", func(p *corev1.Pod, serial int) { constrain(p, workload(serial)) }, func(p *corev1.Pod, _ int) { constrain(p, "new") }, 1000},
		{"all labels and selectors differ", func(p *corev1.Pod, serial int) {
			constrain(p, workload(serial))
			p.Labels["statefulset.kubernetes.io/pod-name"] = p.Name
		}, func(p *corev1.Pod, _ int) { constrain(p, p.Name) }, 1000},
	} {
		b.Run(c.name, func(b *testing.B) {
			placeAll(b, func() *pods.Cluster {
				cluster := filled(5000, "cpu=30 memory=128Gi", 30, "cpu=1 memory=1Gi", c.old)
				for i := range c.budgets {
					cluster.SetBudget(budget(workload(i), appIs(workload(i)), 1))
				}
				return cluster
			}, queueOf(1000, 1000, "cpu=3", c.new), pods.Options{}, pods.Preempts)
		})
	}
}
