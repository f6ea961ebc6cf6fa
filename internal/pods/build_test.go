package pods_test

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-fleet/atoll/internal/pods"
)

const (
	hostKey = corev1.LabelHostname
	zoneKey = corev1.LabelTopologyZone
)

// list reads "cpu=1 memory=2Gi".
func list(text string) corev1.ResourceList {
	resources := corev1.ResourceList{}
	for _, field := range strings.Fields(text) {
		name, value, _ := strings.Cut(field, "=")
		resources[corev1.ResourceName(name)] = resource.MustParse(value)
	}
	return resources
}

func node(name, allocatable string, changes ...func(*corev1.Node)) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{hostKey: name}}}
	n.Status.Allocatable = list("pods=110 " + allocatable)
	for _, change := range changes {
		change(n)
	}
	return n
}

func inZone(zone string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Labels[zoneKey] = zone }
}

func taint(key string, effect corev1.TaintEffect) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: effect}) }
}

func cordon(n *corev1.Node) { n.Spec.Unschedulable = true }

type podChange = func(*corev1.Pod)

func container(name, requests string) corev1.Container {
	return corev1.Container{Name: name, Image: "app", Resources: corev1.ResourceRequirements{Requests: list(requests)}}
}

func pod(name string, priority int32, requests string, changes ...podChange) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       corev1.PodSpec{Priority: &priority, Containers: []corev1.Container{container("app", requests)}},
	}
	for _, change := range changes {
		change(p)
	}
	return p
}

func on(node string) podChange { return func(p *corev1.Pod) { p.Spec.NodeName = node } }

func nominatedTo(node string) podChange {
	return func(p *corev1.Pod) { p.Status.NominatedNodeName = node }
}

func app(name string) podChange {
	return func(p *corev1.Pod) { p.Labels = map[string]string{"app": name} }
}

func startedAt(second int) podChange {
	return func(p *corev1.Pod) { p.Status.StartTime = &metav1.Time{Time: time.Unix(int64(second), 0)} }
}

func terminating(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }

func preempted(p *corev1.Pod) {
	terminating(p)
	p.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler}}
}

func hostPort(port int32) podChange {
	return func(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: port}} }
}

func appIs(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func affinityOf(p *corev1.Pod) *corev1.Affinity {
	if p.Spec.Affinity == nil {
		p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}, PodAntiAffinity: &corev1.PodAntiAffinity{}}
	}
	return p.Spec.Affinity
}

func needs(app, key string) podChange {
	return func(p *corev1.Pod) {
		terms := &affinityOf(p).PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, corev1.PodAffinityTerm{LabelSelector: appIs(app), TopologyKey: key})
	}
}

func shuns(app, key string) podChange {
	return func(p *corev1.Pod) {
		terms := &affinityOf(p).PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, corev1.PodAffinityTerm{LabelSelector: appIs(app), TopologyKey: key})
	}
}

// prefers adds preferred affinity, or anti-affinity for a negative weight.
func prefers(app, key string, weight int32) podChange {
	return func(p *corev1.Pod) {
		terms := &affinityOf(p).PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		if weight < 0 {
			terms = &affinityOf(p).PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		}
		*terms = append(*terms, corev1.WeightedPodAffinityTerm{
			Weight: max(weight, -weight), PodAffinityTerm: corev1.PodAffinityTerm{LabelSelector: appIs(app), TopologyKey: key}})
	}
}

func spreads(app, key string, action corev1.UnsatisfiableConstraintAction) podChange {
	return func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: action, LabelSelector: appIs(app)})
	}
}

func budget(name string, selector *metav1.LabelSelector, allowed int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	}
}

func clusterOf(objects ...any) *pods.Cluster {
	cluster := pods.NewCluster()
	for _, object := range objects {
		switch object := object.(type) {
		case *corev1.Node:
			cluster.SetNode(object)
		case *corev1.Pod:
			cluster.SetPod(object)
		case *policyv1.PodDisruptionBudget:
			cluster.SetBudget(object)
		}
	}
	return cluster
}

func place(cluster *pods.Cluster, pod *corev1.Pod) pods.Decision {
	d := cluster.Decide(pod, pods.Options{})
	cluster.Commit(pod, d)
	return d
}
