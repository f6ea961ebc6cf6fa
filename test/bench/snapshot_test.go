//go:build linux

package bench

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

const (
	snapshotNodes = 5000
	// Each pod requests one CPU, so the nodes are full.
	podsPerNode    = 30
	snapshotApps   = 3000
	preemptors     = 1000
	memoryLimitMiB = 1536
)

// In these and in the pod, a word in capitals differs from one object to the next.
const (
	benchNode = `{apiVersion: v1, kind: Node, metadata: {name: node-NODE, uid: node-NODE,
  labels: {kubernetes.io/hostname: node-NODE, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-ZONE}},
  status: {capacity: {cpu: "32", memory: 128Gi, pods: "110"}, allocatable: {cpu: "30", memory: 120Gi, pods: "110"}, images: [%s]}}`
	benchBudget = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: app-APP, namespace: team-TEAM, uid: app-APP},
  spec: {maxUnavailable: 1, selector: {matchLabels: {app: app-APP}}}, status: {disruptionsAllowed: 1}}`
	benchWorkload = `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: urgent}, spec: {replicas: %d, selector: {matchLabels: {app: urgent}}, template: {
  metadata: {labels: {app: urgent}}, spec: {priorityClassName: urgent, containers: [{name: app, image: app, resources: {requests: {cpu: 3, memory: 1Gi}}}]}}}}`
)

// BenchmarkPlanLargeSnapshot runs 'atoll plan' for 1,000 pods that must each preempt three others, on 5,000 nodes with
// 150,000 pods in kubectl's layout. It needs 2 GB of disk, and fails if the process takes 1.5 GiB.
//
// Run it with: go test ./test/bench -run '^$' -bench PlanLargeSnapshot -benchtime 1x
func BenchmarkPlanLargeSnapshot(b *testing.B) {
	atoll := rig.Binary(b)
	for _, format := range []string{"json", "yaml"} {
		b.Run(format, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "snapshot."+format)
			size := writeLargeSnapshot(b, path, format)
			var peakMiB, cpu float64
			for b.Loop() {
				cmd := exec.CommandContext(b.Context(), atoll, "plan", "--snapshot", path, "-f", "-", "-o", "json")
				var messages strings.Builder
				cmd.Stdin, cmd.Stderr = strings.NewReader(fmt.Sprintf(benchWorkload, preemptors)), &messages
				out, err := cmd.Output()
				var plan struct{ Pods []struct{ Victims []string } }
				if err := errors.Join(err, json.Unmarshal(out, &plan)); err != nil {
					b.Fatalf("%v\n%s", err, &messages)
				}
				victims := map[string]bool{}
				for _, pod := range plan.Pods {
					for _, victim := range pod.Victims {
						victims[victim] = true
					}
				}
				if len(plan.Pods) != preemptors || len(victims) != 3*preemptors {
					b.Fatalf("%d pods have %d victims", len(plan.Pods), len(victims))
				}
				peakMiB = max(peakMiB, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024)
				cpu += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
			}
			if peakMiB >= memoryLimitMiB {
				b.Errorf("the process took %.0f MiB", peakMiB)
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "wall-s")
			b.ReportMetric(cpu/float64(b.N), "cpu-s")
			b.ReportMetric(peakMiB, "peak-MiB")
			b.ReportMetric(float64(size>>20), "snapshot-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// asItem lays an object out as kubectl does in a List.
func asItem(b *testing.B, object, format string) string {
	var value any
	if err := yaml.Unmarshal([]byte(object), &value); err != nil {
		b.Fatal(err)
	}
	text, err := yaml.Marshal([]any{value})
	if format == "json" {
		const indent = "        "
		text, err = json.MarshalIndent(value, indent, "    ")
		text = append([]byte("\n"+indent), text...)
	}
	if err != nil {
		b.Fatal(err)
	}
	return string(text)
}

func writeLargeSnapshot(b *testing.B, path, format string) (size int) {
	sample, err := os.ReadFile(filepath.Join(testenv.Root(b), "internal/snapshot/testdata/pod.yaml"))
	if err != nil {
		b.Fatal(err)
	}
	var images []string
	for i := range 25 {
		images = append(images, fmt.Sprintf(`{names: ["registry.example/image-%d@sha256:%064[1]d", "registry.example/image-%[1]d:1.0"], sizeBytes: 90000000}`, i))
	}
	node, budget := asItem(b, fmt.Sprintf(benchNode, strings.Join(images, ",")), format), asItem(b, benchBudget, format)
	pod := strings.NewReplacer("x7k2p", "SERIAL", "web-6d4cf56db6", "app-APP-6d4cf56db6", "app: web", "app: app-APP",
		"namespace: shop", "namespace: team-TEAM", "nodeName: n1", "nodeName: node-NODE", "2025-03-01T10", "2025-03-01T1ZONE").Replace(string(sample))
	var podsByPriority []string
	for priority := range 7 {
		podsByPriority = append(podsByPriority, asItem(b, strings.Replace(pod, "priority: 0", fmt.Sprint("priority: ", 10*priority), 1), format))
	}

	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	out := bufio.NewWriterSize(file, 1<<20)
	before, separator, end := "apiVersion: v1\nitems:\n", "", "kind: List\n"
	if format == "json" {
		before, separator, end = "{\n    \"apiVersion\": \"v1\",\n    \"items\": [", ",", "\n    ],\n    \"kind\": \"List\"\n}\n"
	}
	write := func(item string, serial int) {
		app := serial % snapshotApps
		for word, number := range map[string]int{"SERIAL": serial, "NODE": serial / podsPerNode, "ZONE": serial / podsPerNode % 3, "APP": app, "TEAM": app % 100} {
			item = strings.ReplaceAll(item, word, strconv.Itoa(number))
		}
		n, _ := fmt.Fprint(out, before, item) // Flush reports the error
		size, before = size+n, separator
	}
	for i := range snapshotNodes {
		write(node, i*podsPerNode)
	}
	for i := range snapshotNodes * podsPerNode {
		write(podsByPriority[i%len(podsByPriority)], i)
	}
	for app := 0; app < snapshotApps; app += 3 {
		write(budget, app)
	}
	fmt.Fprint(out, end)
	if err := errors.Join(out.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return size
}
