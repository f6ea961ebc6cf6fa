package qos

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

const mi, gi = 1 << 20, 1 << 30

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func app(resources string) string { return "containers: [{name: app, resources: " + resources + "}]\n" }

var (
	guaranteed = app(`{requests: {cpu: 1000m, memory: 1Gi}, limits: {cpu: 1000m, memory: 1Gi}}`)
	burstable  = app(`{requests: {cpu: 500m, memory: 512Mi}, limits: {cpu: 1000m, memory: 1Gi}}`)
	bestEffort = app(`{}`)
)

func defaulted(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(spec), &pod.Spec); err != nil {
		t.Fatal(err)
	}
	admit.Default(&pod.Spec, nil)
	return pod
}

// using returns a pod whose first container uses that much memory.
func using(t *testing.T, name, spec string, memory int64) *Pod {
	t.Helper()
	pod := NewPod(defaulted(t, spec))
	pod.Name, pod.Containers[0].Usage.Memory = name, memory
	return pod
}

func nodeOf(size Amounts, pods ...*Pod) *Node {
	return &Node{Capacity: size, Allocatable: size, Pods: pods}
}

func names(order []EvictionCandidate) (names []string) {
	for _, candidate := range order {
		names = append(names, candidate.Pod.Name)
	}
	return names
}

func TestRecordedClasses(t *testing.T) {
	file, err := os.Open("testdata/qos.jsonl.gz")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	classes, _ := admit.NewClasses(nil)
	cases := 0
	for decoder := json.NewDecoder(text); decoder.More(); cases++ {
		var recorded struct {
			Name     string
			Pod      corev1.Pod
			Expected struct{ QOSClass corev1.PodQOSClass }
		}
		if err := decoder.Decode(&recorded); err != nil {
			t.Fatal(err)
		}
		pod, _, err := admit.Pod(&recorded.Pod, classes, nil)
		if err != nil {
			t.Fatalf("%s: %v", recorded.Name, err)
		}
		class, _ := Class(&pod.Spec)
		same(t, recorded.Name, recorded.Expected.QOSClass, class)
	}
	same(t, "cases", 97, cases)
}

func TestClassAndReason(t *testing.T) {
	for spec, want := range map[string]string{
		guaranteed:                   "Guaranteed: every container's cpu and memory requests equal its limits",
		burstable:                    "Burstable: container app requests cpu 500m but is limited to 1",
		bestEffort:                   "BestEffort: no container has a cpu or memory request or limit",
		guaranteed + "resources: {}": "Guaranteed: every container's cpu and memory requests equal its limits",
		guaranteed + "initContainers: [{name: proxy, restartPolicy: Always}]": "Burstable: sidecar proxy has no cpu limit",
		guaranteed + "resources: {limits: {cpu: 1}}":                          "Burstable: the pod as a whole (spec.resources) has no memory limit",
	} {
		class, reason := Class(&defaulted(t, spec).Spec)
		same(t, spec, want, fmt.Sprintf("%s: %s", class, reason))
	}
}

func TestOOMScoreAdjOn32Gi(t *testing.T) {
	for name, c := range map[string]struct {
		spec string
		want []int
	}{
		"Guaranteed":             {guaranteed, []int{-997}},
		"Burstable":              {burstable, []int{985}},
		"BestEffort":             {bestEffort, []int{1000}},
		"no memory request":      {app(`{requests: {cpu: 1}}`), []int{999}},
		"nearly all memory":      {app(`{requests: {memory: 31.98Gi}}`), []int{3}},
		"absurd request":         {app(`{requests: {memory: 7Ei}}`), []int{3}},
		"node-critical":          {bestEffort + "priorityClassName: system-node-critical", []int{-997}},
		"cluster-critical":       {bestEffort + "priorityClassName: system-cluster-critical", []int{1000}},
		"sidecar but not init":   {app(`{requests: {memory: 8Gi}}`) + "initContainers: [{name: s, restartPolicy: Always}, {name: i}]", []int{750, 750, 999}},
		"pod-level is shared":    {app(`{requests: {memory: 8Gi}}`) + "initContainers: [{name: i}]\nresources: {requests: {memory: 16Gi}}", []int{625, 875}},
		"pod-level but only cpu": {app(`{requests: {memory: 8Gi}}`) + "resources: {requests: {cpu: 1}}", []int{750}},
	} {
		pod := NewPod(defaulted(t, c.spec))
		var got []int
		for i := range pod.Containers {
			got = append(got, pod.OOMScoreAdj(&pod.Containers[i], 32*gi))
		}
		same(t, name, c.want, got)
	}
}

func TestOOMOrder(t *testing.T) {
	var got []string
	for _, c := range OOMOrder([]*Pod{
		using(t, "guaranteed", guaranteed, gi), using(t, "within request", burstable, 256*mi), using(t, "small", bestEffort, mi),
		using(t, "large", bestEffort, gi), using(t, "over request", burstable, gi),
	}, 32*gi) {
		got = append(got, fmt.Sprint(c.Pod.Name, " ", c.Score()))
	}
	same(t, "order", []string{"large 1000", "over request 1000", "small 1000", "within request 992", "guaranteed 0"}, got)
}

func TestThirtyTwoContainersOn32Gi(t *testing.T) {
	node := nodeOf(Amounts{Memory: 32 * gi})
	for i := range 32 {
		node.Pods = append(node.Pods, using(t, fmt.Sprintf("p%02d", i), app(`{requests: {memory: 1Gi}, limits: {memory: 2Gi}}`), 512*mi))
	}
	sum := node.Overcommit()
	same(t, "requests and limits", []int64{32 * gi, 64 * gi}, []int64{sum.Requests.Memory, sum.Limits.Memory})
	same(t, "oom_score_adj", 969, node.Pods[0].OOMScoreAdj(&node.Pods[0].Containers[0], 32*gi))
	peak := func(pods []*Pod) Pressure {
		for _, pod := range pods {
			pod.Containers[0].Usage.Memory = 2 * gi
		}
		return node.MemoryPressure(DefaultMemoryThreshold)
	}
	same(t, "evictions when a few peak", 0, peak(node.Pods[:10]).Evictions)
	// Sixteen would fill the node to the last byte, which is within the threshold.
	same(t, "evictions when all peak", 17, peak(node.Pods).Evictions)
}

func TestEvictionOrder(t *testing.T) {
	p, q := app(`{requests: {memory: 100Mi}}`), using(t, "Q", bestEffort, 200*mi)
	r := using(t, "R", guaranteed, 900*mi)
	unmeasured := using(t, "new", guaranteed+"priority: 9", 0)
	unmeasured.Unmeasured = true
	mirror := defaulted(t, bestEffort)
	mirror.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"}
	const overhead = "overhead: {memory: 100Mi}"
	for name, c := range map[string]struct {
		pods []*Pod
		want []string
	}{
		"Burstable before BestEffort": {[]*Pod{r, q, using(t, "P", p, 1100*mi)}, []string{"P", "Q", "R"}},
		"priority before excess":      {[]*Pod{r, q, using(t, "P", p+"priority: 1", 1100*mi)}, []string{"Q", "P", "R"}},
		"no statistics first":         {[]*Pod{q, unmeasured}, []string{"new", "Q"}},
		"critical pods stay":          {[]*Pod{q, NewPod(mirror), using(t, "C", p+"priority: 2000000000", gi)}, []string{"Q"}},
		"overhead adds to a request":  {[]*Pod{using(t, "A", p+overhead, 190*mi), using(t, "B", bestEffort+overhead, mi)}, []string{"B", "A"}},
		"pod-level displaces":         {[]*Pod{q, using(t, "S", app(`{requests: {memory: 1Gi}}`)+"resources: {requests: {cpu: 1}}", 300*mi)}, []string{"S", "Q"}},
	} {
		same(t, name, c.want, names(nodeOf(Amounts{Memory: 8 * gi}, c.pods...).MemoryPressure(DefaultMemoryThreshold).Order))
	}
}

func TestEvictionStopsAtTheThreshold(t *testing.T) {
	for name, c := range map[string]struct {
		allocatable, critical int64
		threshold             Threshold
		evictions             int
		cleared               bool
	}{
		"exactly at it":       {4 * gi, 0, Threshold{Bytes: gi}, 0, true},
		"a byte past it":      {4 * gi, 0, Threshold{Bytes: gi + 1}, 1, true},
		"a percentage":        {4 * gi, 0, Threshold{Percent: 80}, 2, true},
		"past allocatable":    {3*gi - 1, 0, DefaultMemoryThreshold, 1, true},
		"a critical pod hogs": {4 * gi, 4 * gi, DefaultMemoryThreshold, 2, false},
	} {
		node := nodeOf(Amounts{Memory: 4 * gi}, using(t, "a", bestEffort, 2*gi), using(t, "b", bestEffort, gi), using(t, "c", bestEffort+"priority: 2000000000", c.critical))
		node.Allocatable.Memory = c.allocatable
		got := node.MemoryPressure(c.threshold)
		same(t, name, []any{c.evictions, c.cleared}, []any{got.Evictions, got.Cleared})
	}
}

func TestDiskPressure(t *testing.T) {
	writing := func(name, resources string, bytes int64) *Pod {
		pod := using(t, name, app(resources), 0)
		pod.VolumeUsage = bytes
		return pod
	}
	limited := writing("limited", `{limits: {ephemeral-storage: 1Gi}}`, 50*gi)
	got := nodeOf(Amounts{Disk: 100 * gi}, limited, writing("within", `{requests: {ephemeral-storage: 90Gi}}`, 89*gi), writing("over", `{}`, 2*gi)).DiskPressure(DefaultDiskThreshold)
	same(t, "outcome", []any{true, []string{"over", "within"}, 1}, []any{limited.OverDiskLimit(), names(got.Order), got.Evictions})
}

func TestAddMemory(t *testing.T) {
	pod := using(t, "a", burstable, 512*mi)
	same(t, "up to the limit", nil, pod.AddMemory(&pod.Containers[0], 512*mi, 8*gi))
	same(t, "past it", &OOMKill{Container: "app", Wanted: gi + 1, Limit: gi}, pod.AddMemory(&pod.Containers[0], 1, 8*gi))
	same(t, "usage", gi, pod.Usage().Memory)
	pod = using(t, "b", "containers: [{name: big}, {name: small}]\nresources: {limits: {memory: 1Gi}}", 900*mi)
	same(t, "past the pod's", &OOMKill{"big", 1100 * mi, gi, true}, pod.AddMemory(&pod.Containers[1], 200*mi, 8*gi))
}

func TestCPUSettings(t *testing.T) {
	for milliCPU, want := range map[int64][]int64{
		0: {2, 1, 1, 0}, 1: {2, 1, 1, 1000}, 100: {102, 4, 17, 10000}, 1000: {1024, 39, 100, 100000}, 300000: {262144, 10000, 10000, 30000000},
	} {
		shares := Shares(milliCPU)
		same(t, fmt.Sprint(milliCPU, "m"), want, []int64{shares, Weight(shares), RuncWeight(shares), Quota(milliCPU)})
	}
	for spec, want := range map[string]int64{
		burstable: 100000, burstable + "initContainers: [{name: i}]": 0, bestEffort + "resources: {limits: {cpu: 2}}": 200000,
	} {
		same(t, spec, want, NewPod(defaulted(t, spec)).CPUQuota())
	}
}

func TestCPUContention(t *testing.T) {
	requesting := func(name, cpu string) *Pod { return using(t, name, app("{requests: {cpu: "+cpu+"}}"), 0) }
	g, idle := using(t, "g", guaranteed, 0), using(t, "e", bestEffort, 0)
	for name, c := range map[string]struct {
		pods []*Pod
		want map[string]int64
	}{
		"BestEffort starves":          {[]*Pod{g, requesting("a", "500m"), requesting("b", "1"), idle}, map[string]int64{"g": 1000, "a": 999, "b": 1997, "e": 4}},
		"BestEffort gets what's left": {[]*Pod{g, using(t, "b", burstable, 0), idle, using(t, "f", bestEffort, 0)}, map[string]int64{"g": 1000, "b": 1000, "e": 1000, "f": 1000}},
		"containers share a quota":    {[]*Pod{using(t, "p", "containers: [{name: a}, {name: b}]\nresources: {limits: {cpu: 1}}", 0)}, map[string]int64{"p": 1000}},
	} {
		got := map[string]int64{}
		for _, portion := range nodeOf(Amounts{CPU: 4000}, c.pods...).CPUContention() {
			got[portion.Pod.Name] += portion.MilliCPU
		}
		same(t, name, c.want, got)
	}
}

func TestContentionWastesNothingAndKeepsRequests(t *testing.T) {
	testenv.SeedRapid()
	rapid.Check(t, func(r *rapid.T) {
		node := nodeOf(Amounts{CPU: 8000})
		var limits int64
		for range rapid.IntRange(1, 7).Draw(r, "pods") {
			request := rapid.Int64Range(10, 1000).Draw(r, "request")
			limit := request * rapid.Int64Range(1, 9).Draw(r, "burst")
			limits += limit
			node.Pods = append(node.Pods, using(t, "p", app(fmt.Sprintf("{requests: {cpu: %dm}, limits: {cpu: %dm, memory: 1Gi}}", request, limit)), 0))
		}
		var total int64
		for _, p := range node.CPUContention() {
			if total += p.MilliCPU; p.MilliCPU < p.Container.Requests.CPU || p.MilliCPU > p.Container.Limits.CPU {
				r.Fatalf("%+v gets %dm", p.Container, p.MilliCPU)
			}
		}
		if gap := total - min(limits, 8000); max(gap, -gap) > int64(len(node.Pods)) {
			r.Fatalf("%dm were handed out, with limits of %dm", total, limits)
		}
	})
}
