package fleetplan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/release"
)

const (
	everywhere = "subscribers: [{clusterAffinity: {}}], "
	inEast     = "subscribers: [{clusterAffinity: {matchLabels: {clusters.clusternet.io/cluster-name: east}}}], "
	static     = "schedulingStrategy: Dividing, "
	dynamic    = static + "dividingScheduling: {type: Dynamic}, "
	clusters   = "---\n{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: west}}\n" +
		"---\n{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: east}, spec: {taints: []}}\n"
)

func application(name string, replicas, cpu int, spec string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: c, image: one, resources: {requests: {cpu: %[3]d}}}]}}}}
---
{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: %[1]s}, spec: {%[4]s feeds: [{apiVersion: apps/v1, kind: Deployment, name: %[1]s}]}}
`, name, replicas, cpu, spec)
}

func cpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

// world is a hub with two members, each of one node with 4 CPUs.
type world struct {
	records   map[appsapi.SubscriptionRef]release.Records
	snapshots map[string][]runtime.Object
}

func newWorld() *world {
	w := &world{records: map[appsapi.SubscriptionRef]release.Records{}, snapshots: map[string][]runtime.Object{}}
	for _, name := range []string{"east", "west"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Status: corev1.NodeStatus{Allocatable: cpus(4)}}
		node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
		w.snapshots[name] = []runtime.Object{node}
	}
	return w
}

func (w *world) plan(t *testing.T, files string, disablePreemption bool) (*Planner, *Report) {
	t.Helper()
	set, err := load.Load(load.Options{Paths: []string{"-"}, Stdin: strings.NewReader(files)})
	if err != nil {
		t.Fatal(err)
	}
	state := set.State()
	for _, sub := range state.Subscriptions {
		sub.UID = types.UID(sub.Name)
	}
	unpack := func(_ string, stored appsapi.Payload) ([]byte, error) { return payload.Unpack(stored, nil) }
	p := New(Input{State: state, Records: w.records, Unpack: unpack, DisablePreemption: disablePreemption, Now: time.Date(2027, 1, 15, 12, 0, 0, 0, time.UTC)})
	report, err := p.Plan(t.Context(), w.snapshots)
	if err != nil {
		t.Fatal(err)
	}
	return p, report
}

// deliver makes a first plan come true. Its pods ask for one CPU each.
func (w *world) deliver(t *testing.T, files string) {
	t.Helper()
	p, report := w.plan(t, files, false)
	for _, tenant := range p.tenants {
		var records release.Records
		if tenant.in.Placement != nil {
			records.Placement = &appsapi.Placement{Spec: *tenant.in.Placement}
		}
		for i := range tenant.plan.Steps {
			d, _, err := tenant.in.Describe(&tenant.plan.Steps[i])
			if err != nil {
				t.Fatal(err)
			}
			records.Descriptions = append(records.Descriptions, d)
		}
		w.records[fleet.RefTo(tenant.in.Subscription)] = records
	}
	for _, m := range report.Members {
		for _, planned := range m.Pods {
			name := strings.TrimPrefix(planned.Workload, "Deployment/")
			w.snapshots[m.Cluster] = append(w.snapshots[m.Cluster], &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: planned.Namespace, Name: strings.Replace(planned.Name, "new", "old", 1), Labels: map[string]string{"app": name, "pod-template-hash": "old"},
					OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name + "-old", Controller: new(true)}},
				},
				Spec:   corev1.PodSpec{NodeName: planned.Node, Containers: []corev1.Container{{Name: "c", Image: "one", Resources: corev1.ResourceRequirements{Requests: cpus(1)}}}},
				Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
			})
		}
	}
}

func summarize(r *Report) string {
	var parts []string
	for _, s := range r.Subscriptions {
		for _, w := range s.Workloads {
			text := w.Name
			for _, share := range w.Shares {
				text += fmt.Sprintf(" %s %d>%d", share.Cluster, share.Before, share.After)
			}
			if w.Unplaced > 0 {
				text += fmt.Sprintf(" unplaced %d", w.Unplaced)
			}
			parts = append(parts, text)
		}
	}
	for _, v := range r.Victims {
		parts = append(parts, fmt.Sprintf("%s gives %d pods in %s to %s, then %v", v.Workload.Name, len(v.Pods), v.Cluster, v.To, v.MovesTo))
	}
	for _, m := range r.Members {
		outcomes := map[pods.Outcome]int{}
		for _, pod := range m.Pods {
			outcomes[pod.Outcome]++
		}
		parts = append(parts, m.Cluster+strings.TrimPrefix(fmt.Sprint(outcomes), "map"))
	}
	return strings.Join(parts, "; ")
}

func TestPlan(t *testing.T) {
	low := func(replicas int) string { return application("low", replicas, 1, everywhere+dynamic+"priority: 10, ") }
	high := application("high", 1, 3, inEast+dynamic+"priority: 1000, ")
	const urgent = "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 9}\n"
	agent := application("agent", 1, 1, inEast)
	urgentAgent := urgent + strings.NewReplacer("containers", "priorityClassName: urgent, containers", "feeds: [", "feeds: [{kind: '*', name: urgent}, ").Replace(agent)
	for name, c := range map[string]struct {
		before, after, want    string
		drain, silent, disable bool
	}{
		"nothing is pending": {before: low(4), after: low(4)},
		"a new Subscription": {after: low(6), want: "low east 0>3 west 0>3; east[scheduled:3]; west[scheduled:3]"},
		"too many replicas":  {before: low(8), after: low(9), want: "low east 4>4 west 4>4 unplaced 1"},
		"victims move on": {before: low(4), after: low(4) + high,
			want: "high east 0>1; low east 2>1 west 2>3; low gives 1 pods in east to default/high, then [{west 1}]; east[scheduled:1]; west[scheduled:1]"},
		"victims have nowhere to go": {before: low(8), after: low(8) + high,
			want: "high east 0>1; low east 4>1 west 4>4 unplaced 3; low gives 3 pods in east to default/high, then []; east[scheduled:1]"},
		"preemption is off":  {before: low(8), after: low(8) + high, disable: true, want: "high unplaced 1"},
		"a member is silent": {after: low(6), silent: true, want: "low west 0>4 unplaced 2; west[scheduled:4]"},
		"a drain":            {before: low(6), after: low(6), drain: true, want: "low east 3>0 west 3>4 unplaced 2; west[scheduled:1]"},
		"a scale-down frees room": {before: application("fixed", 8, 1, everywhere+static), after: application("fixed", 4, 1, everywhere+static) + low(4),
			want: "fixed east 4>2 west 4>2; low east 0>2 west 0>2; east[scheduled:2]; west[scheduled:2]"},
		"a new image":              {before: low(2), after: strings.Replace(low(2), "one", "two", 1), want: "low east 1>1 west 1>1; east[scheduled:1]; west[scheduled:1]"},
		"a replicated pod is late": {before: low(8), after: low(8) + agent, want: "agent east 0>1; east[unschedulable:1]"},
		"a member preempts":        {before: low(8), after: low(8) + urgentAgent, want: "agent east 0>1; east[preempts:1]"},
		"suspended":                {before: low(4), after: strings.Replace(low(6), "priority", "suspend: true, priority", 1)},
	} {
		t.Run(name, func(t *testing.T) {
			w, after := newWorld(), c.after+clusters
			w.deliver(t, c.before+clusters)
			if c.drain {
				after = strings.Replace(after, "taints: []", "taints: [{key: repair, effect: NoExecute}]", 1)
			}
			if c.silent {
				delete(w.snapshots, "east")
			}
			if _, report := w.plan(t, after, c.disable); summarize(report) != c.want || len(report.Warnings) > 0 {
				t.Errorf("got  %s\nwant %s\nwarnings: %q", summarize(report), c.want, report.Warnings)
			}
		})
	}
}

func TestAPlanGoesOnUntilVictimsMayReturn(t *testing.T) {
	w, low := newWorld(), application("low", 8, 1, everywhere+dynamic+"priority: 10, ")+clusters
	w.deliver(t, low)
	_, report := w.plan(t, low+application("high", 1, 3, inEast+dynamic+"priority: 1000, "), false)
	if shortfall := report.Subscriptions[1].Workloads[0].Shortfall; !strings.Contains(shortfall, "east has no room") {
		t.Errorf("the plan ends before the victim has asked its cluster again: %s", shortfall)
	}
}
