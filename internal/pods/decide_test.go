package pods_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-fleet/atoll/internal/pods"
)

func goesTo(node string) verdict { return verdict{Outcome: pods.Scheduled, Node: node} }

func evicts(node string, victims ...string) verdict {
	for i := range victims {
		victims[i] = "default/" + victims[i]
	}
	return verdict{pods.Preempts, node, victims}
}

var pending = verdict{Outcome: pods.Unschedulable}

func TestDecide(t *testing.T) {
	n1, n2 := node("n1", "cpu=2"), node("n2", "cpu=2")
	low, leaving := pod("low", 1, "cpu=2", on("n1")), pod("low", 1, "cpu=2", on("n1"), preempted)
	nominee := pod("web", 10, "cpu=2", nominatedTo("n1"))
	for name, c := range map[string]struct {
		cluster []any
		pod     *corev1.Pod
		options pods.Options
		want    verdict
		reason  string
		waiting bool
		cleared []string
	}{
		"ties go by name": {cluster: []any{n2, n1}, pod: pod("web", 0, "cpu=1"), want: goesTo("n1")},
		"no nodes":        {cluster: []any{low}, pod: pod("web", 10, ""), want: pending, reason: "no nodes"},
		"an absurd request does not overflow": {
			cluster: []any{n1}, pod: pod("web", 0, "cpu=9E"), want: pending, reason: "insufficient cpu"},
		"asking for nothing fits an overcommitted node": {
			cluster: []any{n1, pod("big", 1, "cpu=3", on("n1"))}, pod: pod("web", 0, ""), want: goesTo("n1")},
		"a higher priority preempts": {
			cluster: []any{n1, low}, pod: pod("web", 10, "cpu=1"), want: evicts("n1", "low"),
			reason: "no node fits; evicting 1 pod of lower priority from n1 resolves insufficient cpu (short by 1)"},
		"Never does not preempt": {
			cluster: []any{n1, low}, want: pending, reason: "preemptionPolicy is Never",
			pod: pod("web", 10, "cpu=1", func(p *corev1.Pod) { p.Spec.PreemptionPolicy = new(corev1.PreemptNever) })},
		"preemption is off": {
			cluster: []any{n1, low}, pod: pod("web", 10, "cpu=1"), options: pods.Options{DisablePreemption: true},
			want: pending, reason: "switched off"},
		"a gated pod waits": {
			cluster: []any{n1}, want: pending, reason: "example.com/quota",
			pod: pod("web", 0, "", func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}} })},

		"a nominee waits for its victims": {
			cluster: []any{n1, n2, leaving, nominee, pod("other", 1, "cpu=2", on("n2"))}, pod: nominee,
			want: pending, waiting: true, reason: "nominated node n1"},
		"a nominee does not wait for a pod that was merely deleted": {
			cluster: []any{n1, pod("low", 1, "cpu=2", on("n1"), terminating), nominee}, pod: nominee, want: evicts("n1", "low")},
		"a nominee preempts again once its node is cordoned": {
			cluster: []any{node("n1", "cpu=2", cordon), n2, leaving, nominee, pod("other", 1, "cpu=2", on("n2"))}, pod: nominee,
			want: evicts("n2", "other")},
		"a nominee goes elsewhere when room appears": {cluster: []any{n1, n2, leaving, nominee}, pod: nominee, want: goesTo("n2")},
		"a nominee tries its node before a better one": {
			cluster: []any{n1, node("n0", "cpu=64"), nominee}, pod: nominee, want: goesTo("n1")},
		"a nominee whose node is gone preempts elsewhere": {
			cluster: []any{n1, low}, pod: pod("web", 10, "cpu=2", nominatedTo("gone")), want: evicts("n1", "low")},
		"a nominee that cannot preempt loses its nomination": {
			cluster: []any{n1, pod("top", 99, "cpu=2", on("n1")), nominee}, pod: nominee, want: pending, cleared: []string{"default/web"}},
		"a nominee's room is held against equal priority": {cluster: []any{n1, nominee}, pod: pod("peer", 10, "cpu=1"), want: pending},
		"a higher priority takes free nominated room":     {cluster: []any{n1, nominee}, pod: pod("top", 11, "cpu=1"), want: goesTo("n1")},
		"a higher priority takes the nominated node": {
			cluster: []any{n1, leaving, nominee}, pod: pod("top", 11, "cpu=2"), want: evicts("n1", "low"), cleared: []string{"default/web"}},
		"a nominee's host port is held": {
			cluster: []any{n1, n2, pod("web", 10, "", hostPort(80), nominatedTo("n1"))}, pod: pod("peer", 10, "", hostPort(80)), want: goesTo("n2")},
		"a nominee counts as a rival": {
			cluster: []any{n1, n2, pod("db", 10, "", app("db"), nominatedTo("n1"))}, pod: pod("web", 10, "", shuns("db", hostKey)), want: goesTo("n2")},
		"a nominee does not satisfy affinity": {
			cluster: []any{n1, pod("db", 10, "", app("db"), nominatedTo("n1"))}, pod: pod("web", 10, "", needs("db", hostKey)), want: pending},
		"spreading overlooks terminating pods": {
			cluster: []any{n1, node("n2", "cpu=2", cordon), pod("old", 0, "", app("web"), on("n1"), terminating)},
			pod:     pod("web", 0, "", app("web"), spreads("web", hostKey, corev1.DoNotSchedule)), want: goesTo("n1")},

		"nodeName passes a cordon and NoSchedule": {
			cluster: []any{node("n1", "cpu=2", cordon, taint("team", corev1.TaintEffectNoSchedule))}, pod: pod("web", 0, "cpu=1", on("n1")), want: goesTo("n1")},
		"nodeName does not pass NoExecute": {
			cluster: []any{node("n1", "cpu=2", taint("team", corev1.TaintEffectNoExecute))}, pod: pod("web", 0, "", on("n1")),
			want: pending, reason: "untolerated taint team"},
		"nodeName never preempts": {
			cluster: []any{n1, n2, low}, pod: pod("web", 10, "cpu=1", on("n1")), want: pending, reason: "kubelet of n1 would reject it for insufficient cpu"},
		"nodeName of an unknown node": {cluster: []any{n2, low}, pod: pod("web", 0, "", on("n1")), want: pending, reason: "no such node"},
	} {
		t.Run(name, func(t *testing.T) {
			d := clusterOf(c.cluster...).Decide(c.pod, c.options)
			same(t, "decision", c.want, verdictOf(d))
			same(t, "waiting", c.waiting, d.Waiting)
			same(t, "cleared nominations", c.cleared, d.ClearedNominations)
			if !strings.Contains(d.Reason, c.reason) {
				t.Errorf("reason %q lacks %q", d.Reason, c.reason)
			}
		})
	}
}

func TestUnschedulableSaysHowManyAndByHowMuch(t *testing.T) {
	d := clusterOf(
		node("n1", "cpu=4 memory=8Gi"), pod("a", 10, "cpu=3", on("n1")),
		node("n2", "cpu=4 memory=8Gi"), pod("b", 10, "cpu=2250m", on("n2")), pod("c", 1, "cpu=250m", on("n2")),
		node("n3", "cpu=4 memory=1Gi"),
		node("n4", "cpu=4 memory=8Gi", taint("gpu", corev1.TaintEffectNoSchedule)),
	).Decide(pod("web", 10, "cpu=2 memory=1536Mi"), pods.Options{})
	same(t, "failures", []pods.Failure{
		{Reason: "insufficient cpu", Nodes: 2, Resource: "cpu", NearestNode: "n2", Shortfall: resource.MustParse("500m")},
		{Reason: "insufficient memory", Nodes: 1, Resource: "memory", NearestNode: "n3", Shortfall: resource.MustParse("512Mi")},
		{Reason: "untolerated taint gpu", Nodes: 1},
	}, d.Failures)
	same(t, "reason", "0/4 nodes fit: insufficient cpu on 2 nodes (n2 is nearest, short by 500m), "+
		"insufficient memory on 1 node (n3 is short by 512Mi), untolerated taint gpu on 1 node; "+
		"preemption does not help: an obstacle other than pods on 2 nodes, "+
		"insufficient cpu on 1 node (n2 is short by 250m), no pod of lower priority on 1 node", d.Reason)
}

func TestRequestsAndNotLimitsFillANode(t *testing.T) {
	cluster := clusterOf(node("n1", "cpu=64 memory=32Gi"))
	for i := 1; i <= 33; i++ {
		p, want := pod(fmt.Sprint("web-", i), 0, "memory=1Gi"), goesTo("n1")
		p.Spec.Containers[0].Resources.Limits = list("memory=2Gi")
		if i == 33 {
			want = pending
		}
		same(t, p.Name, want, verdictOf(place(cluster, p)))
	}
}

func TestAnOutrankedNomineeIsScheduledAfresh(t *testing.T) {
	nominee := pod("web", 10, "cpu=1", nominatedTo("n1"))
	cluster := clusterOf(node("n1", "cpu=3"), pod("low", 1, "cpu=3", on("n1"), preempted), nominee)
	same(t, "the higher pod", evicts("n1", "low"), verdictOf(place(cluster, pod("top", 99, "cpu=2"))))
	same(t, "a pod in the room no longer held", goesTo("n1"), verdictOf(place(cluster, pod("small", 1, "cpu=1"))))
	same(t, "the former nominee", evicts("n1", "small"), verdictOf(place(cluster, pod("web", 10, "cpu=1"))))
}

func TestBudgets(t *testing.T) {
	job := func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", Controller: new(true)}} }
	guarded := func(selector *metav1.LabelSelector, more ...any) *pods.Cluster {
		return clusterOf(append(more, node("n1", "cpu=2"), budget("db", selector, 1),
			pod("db-1", 1, "cpu=1", on("n1"), app("db"), startedAt(1), job), pod("db-2", 1, "cpu=1", on("n1"), app("db"), startedAt(2)))...)
	}
	unguarded := []any{node("n2", "cpu=2"), pod("x", 2, "cpu=1", on("n2")), pod("y", 2, "cpu=1", on("n2"))}
	both := []pods.Victim{
		{Namespace: "default", Name: "db-1", Priority: 1, Controller: "Job"},
		{Namespace: "default", Name: "db-2", Priority: 1, BrokenBudgets: []string{"db"}},
	}
	t.Run("two victims under an allowance of one send the pod elsewhere", func(t *testing.T) {
		same(t, "decision", evicts("n2", "x", "y"), verdictOf(place(guarded(appIs("db"), unguarded...), pod("web", 10, "cpu=2"))))
	})
	t.Run("with no other node the budget is broken", func(t *testing.T) {
		same(t, "victims", both, place(guarded(appIs("db")), pod("web", 10, "cpu=2")).Victims)
	})
	t.Run("an empty selector does not steer the scheduler, yet its budget is broken", func(t *testing.T) {
		same(t, "victims", both, place(guarded(&metav1.LabelSelector{}, unguarded...), pod("web", 10, "cpu=2")).Victims)
	})
	t.Run("one preemption spends the allowance for the next", func(t *testing.T) {
		cluster := guarded(appIs("db"))
		same(t, "first", both[:1], place(cluster, pod("web-1", 10, "cpu=1")).Victims)
		same(t, "second", both[1:], place(cluster, pod("web-2", 10, "cpu=1")).Victims)
	})
	t.Run("a pod that is already terminating breaks nothing", func(t *testing.T) {
		cluster := clusterOf(node("n1", "cpu=1"), budget("db", appIs("db"), 0), pod("db", 1, "cpu=1", on("n1"), app("db"), terminating))
		same(t, "victims", []pods.Victim{{Namespace: "default", Name: "db", Priority: 1, Terminating: true}}, place(cluster, pod("web", 10, "cpu=1")).Victims)
	})
}

func TestSortQueue(t *testing.T) {
	queue := []*corev1.Pod{pod("z", 0, ""), pod("negative", -1, ""), pod("high", 5, ""), pod("a", 0, "")}
	pods.SortQueue(queue)
	same(t, "order", []string{"high", "z", "a", "negative"}, []string{queue[0].Name, queue[1].Name, queue[2].Name, queue[3].Name})
}

func TestUnmodelled(t *testing.T) {
	p := pod("web", 0, "")
	p.Spec.SchedulerName = corev1.DefaultSchedulerName
	p.Spec.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	same(t, "an ordinary pod", nil, pods.Unmodelled(p))

	p = pod("web", 2_000_000_000, "", on("n1"))
	p.Spec.SchedulerName, p.Spec.RuntimeClassName = "batch", new("kata")
	p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}}
	p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}}
	same(t, "a pod with everything", []string{
		`the rules of scheduler "batch"`,
		`the zone and attachment limits of volume "data"`,
		`the devices of resource claim "gpu"`,
		`the overhead and node selector of RuntimeClass "kata"`,
		"the kubelet's evictions to admit a critical pod that names its node",
	}, pods.Unmodelled(p))
}
