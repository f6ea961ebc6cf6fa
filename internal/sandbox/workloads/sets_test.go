package workloads

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

func TestStatefulSetOrder(t *testing.T) {
	set := statefulSet(3)
	set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 1}
	w := newWorld(t, set).settle()
	expect(t, "start", w.takeLog(), []string{"+web-1", "+web-2", "+web-3"})
	expect(t, "update", setImage[*appsv1.StatefulSet](w, "v2").settle().takeLog(), []string{"-web-3", "+web-3", "-web-2", "+web-2", "-web-1", "+web-1"})
	w.end("web-2", corev1.PodFailed)
	expect(t, "failure", w.settle().after(10*time.Second).takeLog(), []string{"-web-2", "+web-2"})
	edit(w, "web", func(set *appsv1.StatefulSet) { set.Spec.Replicas = new(int32(1)) })
	expect(t, "scaling down", w.settle().takeLog(), []string{"-web-3", "-web-2"})
}

func TestOnlyAParallelStatefulSetPassesABrokenPod(t *testing.T) {
	for policy, want := range map[appsv1.PodManagementPolicyType]int{appsv1.OrderedReadyPodManagement: 1, appsv1.ParallelPodManagement: 3} {
		set := statefulSet(3)
		set.Spec.PodManagementPolicy = policy
		expect(t, string(policy), len(setImage[*appsv1.StatefulSet](newWorld(t, set), brokenImage).settle().pods()), want)
	}
}

func TestPartitionKeepsTheOldTemplateEvenForANewPod(t *testing.T) {
	set := statefulSet(3)
	set.Spec.RevisionHistoryLimit = new(int32)
	set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(2))}
	w := newWorld(t, set).settle()
	setImage[*appsv1.StatefulSet](w, "v2").settle().apply(write{verb: remove, object: w.pods()[0]})
	expect(t, "pods", w.settle().images(), map[string]int{"v1": 2, "v2": 1})
	expect(t, "health", healthOf(t, named[*appsv1.StatefulSet](w, "web")), status.CurrentStatus)
	edit(w, "web", func(set *appsv1.StatefulSet) { set.Spec.UpdateStrategy.RollingUpdate = nil })
	expect(t, "pods without it", w.settle().images(), map[string]int{"v2": 3})
	expect(t, "revisions", len(filed[*appsv1.ControllerRevision](w.view, "")), 1)
}

func TestOnDeleteReplacesOnlyWhatIsDeleted(t *testing.T) {
	stateful, daemons := statefulSet(2), daemonSet()
	stateful.Spec.UpdateStrategy.Type, daemons.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType
	for _, w := range []*world{
		setImage[*appsv1.StatefulSet](newWorld(t, stateful).settle(), "v2"),
		setImage[*appsv1.DaemonSet](newWorld(t, daemons, node("a"), node("b")).settle(), "v2"),
	} {
		w.settle().apply(write{verb: remove, object: w.pods()[0]})
		expect(t, "pods", w.settle().images(), map[string]int{"v1": 1, "v2": 1})
	}
}

func TestClaimsAreBoundAndOwnedAsThePolicySays(t *testing.T) {
	const deleted, kept = appsv1.DeletePersistentVolumeClaimRetentionPolicyType, appsv1.RetainPersistentVolumeClaimRetentionPolicyType
	for policy, want := range map[appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy][]string{
		{WhenDeleted: kept, WhenScaled: kept}:       nil,
		{WhenDeleted: deleted, WhenScaled: kept}:    {"data-web-0 web", "data-web-1 web"},
		{WhenDeleted: kept, WhenScaled: deleted}:    {"data-web-1 web-1"},
		{WhenDeleted: deleted, WhenScaled: deleted}: {"data-web-0 web", "data-web-1 web-1"},
	} {
		set := statefulSet(2)
		set.Spec.PersistentVolumeClaimRetentionPolicy = &policy
		set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
		w := newWorld(t, set).settle()
		expect(t, "volume", w.pods()[1].Spec.Volumes[0].PersistentVolumeClaim.ClaimName, "data-web-1")
		edit(w, "web", func(set *appsv1.StatefulSet) { set.Spec.Replicas = new(int32(1)) })
		var owners []string
		for _, claim := range filed[*corev1.PersistentVolumeClaim](w.settle().view, "") {
			expect(t, "phase", claim.Status.Phase, corev1.ClaimBound)
			for _, ref := range claim.OwnerReferences {
				owners = append(owners, claim.Name+" "+ref.Name)
			}
		}
		expect(t, "owners", owners, want)
	}
}

func TestDaemonSetFollowsNodes(t *testing.T) {
	repel := corev1.Taint{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	w := newWorld(t, daemonSet(), node("a"), node("b"), node("cordoned", cordon), node("tainted", repel))
	nodes := func() (names []string) {
		for _, pod := range w.settle().pods() {
			names = append(names, pod.Spec.NodeName)
		}
		return slices.Sorted(slices.Values(names))
	}
	expect(t, "nodes", nodes(), []string{"a", "b", "cordoned"})
	edit(w, "a", func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{repel} })
	edit(w, "b", func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoExecute}}
	})
	w.apply(write{verb: remove, object: node("cordoned")})
	w.apply(write{verb: create, object: node("new")})
	expect(t, "nodes later", nodes(), []string{"a", "new"})
	expect(t, "status", named[*appsv1.DaemonSet](w, "web").Status, appsv1.DaemonSetStatus{
		ObservedGeneration: 1, DesiredNumberScheduled: 1, CurrentNumberScheduled: 1, UpdatedNumberScheduled: 1, NumberReady: 1, NumberAvailable: 1, NumberMisscheduled: 1,
	})
}

func TestBudgetStatus(t *testing.T) {
	amount := func(text string) *intstr.IntOrString { return new(intstr.Parse(text)) }
	// Four pods are wanted; three are ready, and two of a stuck rollout are not.
	for name, c := range map[string]struct {
		spec policyv1.PodDisruptionBudgetSpec
		want [3]int32
	}{
		"a number counts pods":         {policyv1.PodDisruptionBudgetSpec{MinAvailable: amount("1")}, [3]int32{5, 1, 2}},
		"a percentage counts replicas": {policyv1.PodDisruptionBudgetSpec{MinAvailable: amount("50%")}, [3]int32{4, 2, 1}},
		"used up":                      {policyv1.PodDisruptionBudgetSpec{MaxUnavailable: amount("1")}, [3]int32{4, 3, 0}},
		"rounds up":                    {policyv1.PodDisruptionBudgetSpec{MaxUnavailable: amount("26%")}, [3]int32{4, 2, 1}},
	} {
		c.spec.Selector = webSelector()
		w := newWorld(t, deployment(4), &policyv1.PodDisruptionBudget{ObjectMeta: web(), Spec: c.spec}).settle()
		got := named[*policyv1.PodDisruptionBudget](setImage[*appsv1.Deployment](w, brokenImage).settle(), "web").Status
		expect(t, name+": expected, desired, allowed", [3]int32{got.ExpectedPods, got.DesiredHealthy, got.DisruptionsAllowed}, c.want)
	}
}

func TestGrantedEvictionCountsForAWhile(t *testing.T) {
	spec := policyv1.PodDisruptionBudgetSpec{Selector: webSelector(), MinAvailable: new(intstr.FromInt32(1))}
	w := newWorld(t, deployment(2), &policyv1.PodDisruptionBudget{ObjectMeta: web(), Spec: spec}).settle()
	edit(w, "web", func(b *policyv1.PodDisruptionBudget) {
		b.Status.DisruptedPods = map[string]metav1.Time{w.pods()[0].Name: {Time: w.now}}
	})
	expect(t, "allowed", named[*policyv1.PodDisruptionBudget](w.settle(), "web").Status.DisruptionsAllowed, 0)
	expect(t, "allowed later", named[*policyv1.PodDisruptionBudget](w.after(w.wake()), "web").Status.DisruptionsAllowed, 1)
}

func TestLoadBalancersGetTheirOwnAddresses(t *testing.T) {
	w := newWorld(t)
	for range 60 {
		w.apply(write{verb: create, object: &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}}})
	}
	addresses := map[string]bool{}
	for _, service := range filed[*corev1.Service](w.settle().view, "") {
		addresses[service.Status.LoadBalancer.Ingress[0].IP] = true
	}
	expect(t, "addresses", len(addresses), 60)
	edit(w, "0001", func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP })
	expect(t, "addresses of a plain Service", len(named[*corev1.Service](w.settle(), "0001").Status.LoadBalancer.Ingress), 0)
}
