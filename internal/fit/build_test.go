package fit_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

const (
	shop     = "shop"
	hostKey  = corev1.LabelHostname
	zoneKey  = corev1.LabelTopologyZone
	patience = 30 * time.Second
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

type objects = []runtime.Object

// list reads "cpu=1 memory=2Gi".
func list(text string) corev1.ResourceList {
	resources := corev1.ResourceList{}
	for field := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(field, "=")
		resources[corev1.ResourceName(name)] = resource.MustParse(value)
	}
	return resources
}

func with[T any](value *T, changes ...func(*T)) *T {
	for _, change := range changes {
		change(value)
	}
	return value
}

func node(name, allocatable string, changes ...func(*corev1.Node)) *corev1.Node {
	return with(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{hostKey: name}},
		Status:     corev1.NodeStatus{Allocatable: list("pods=110 " + allocatable)},
	}, changes...)
}

func inZone(zone string) func(*corev1.Node) { return func(n *corev1.Node) { n.Labels[zoneKey] = zone } }

func cordoned(n *corev1.Node) { n.Spec.Unschedulable = true }

func tainted(n *corev1.Node) {
	n.Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
}

type podChange = func(*corev1.Pod)

// pod is ready if it has a node.
func pod(name, node, requests string, changes ...podChange) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: shop, Name: name, Labels: map[string]string{}},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{
			{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: list(requests)}}}},
	}
	if node != "" {
		p.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	}
	return with(p, changes...)
}

func app(name string) podChange { return func(p *corev1.Pod) { p.Labels["app"] = name } }

func ownedBy(kind, name string) podChange {
	return func(p *corev1.Pod) {
		owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: kind, Name: name, Controller: new(true)}
		if p.Labels["app"] = name; kind == "Deployment" {
			p.Labels[appsv1.DefaultDeploymentUniqueLabelKey], owner.Kind, owner.Name = "5d9c", "ReplicaSet", name+"-5d9c"
		}
		p.OwnerReferences = []metav1.OwnerReference{owner}
	}
}

// replicas returns a workload's pods NAME-0, NAME-1 and so on, one on each of the nodes.
func replicas(kind, name, requests string, nodes ...string) (all objects) {
	for i, node := range nodes {
		all = append(all, pod(fmt.Sprintf("%s-%d", name, i), node, requests, ownedBy(kind, name)))
	}
	return all
}

func deployed(name, requests string, nodes ...string) objects {
	return replicas("Deployment", name, requests, nodes...)
}

func inNamespace(name string) podChange { return func(p *corev1.Pod) { p.Namespace = name } }

func limited(limits string) podChange {
	return func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Limits = list(limits) }
}

func ofClass(name string) podChange { return func(p *corev1.Pod) { p.Spec.PriorityClassName = name } }

func gated(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} }

func unready(p *corev1.Pod) { p.Status.Conditions = nil }

func finished(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }

func unschedulable(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "no volume"}}
}

func deletedAt(when time.Time) podChange {
	return func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: when} }
}

func tolerant(p *corev1.Pod) {
	p.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
}

func selecting(key, value string) podChange {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
}

func hostPort(p *corev1.Pod) {
	p.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
}

func appIs(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func shuns(app string) podChange {
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: appIs(app), TopologyKey: hostKey}}}}
	}
}

func spreads(app string) podChange {
	return func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: zoneKey, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: appIs(app)}}
	}
}

func shape(name, requests string, changes ...podChange) *fit.Shape {
	p := with(pod(name, "", requests, app(name)), changes...)
	return shipping(&fit.Shape{Namespace: p.Namespace, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: p.Labels}, Spec: p.Spec}}, fit.Shipped{})
}

func shipping(s *fit.Shape, shipped fit.Shipped) *fit.Shape {
	s.Shipped = shipped
	s.Digest = fleet.Digest([]byte(asJSON(s)))
	return s
}

func asJSON(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

func key(name string) fit.Key {
	return fit.Key{
		Subscription: appsapi.SubscriptionRef{Namespace: "apps", Name: name},
		Workload:     appsapi.ObjectRef{Group: "apps", Kind: "Deployment", Namespace: shop, Name: name},
	}
}

type claimChange = func(*fit.Claim)

func claim(name, requests string, replicas, priority int32, changes ...claimChange) fit.Claim {
	return *with(&fit.Claim{Key: key(name), Shape: shape(name, requests), Replicas: replicas, Priority: priority, Preemptible: true}, changes...)
}

func ofKind(kind string) claimChange { return func(c *fit.Claim) { c.Key.Workload.Kind = kind } }

var stateful = ofKind("StatefulSet")

func shaped(s *fit.Shape) claimChange {
	return func(c *fit.Claim) { c.Shape, c.Key.Workload.Namespace = s, s.Namespace }
}

func doomed(pods ...string) claimChange { return func(c *fit.Claim) { c.Doomed = pods } }

func seated(nodes ...string) claimChange { return func(c *fit.Claim) { c.Seats = nodes } }

func quota(hard string, changes ...func(*corev1.ResourceQuota)) *corev1.ResourceQuota {
	return with(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: shop, Name: "team"}, Spec: corev1.ResourceQuotaSpec{Hard: list(hard)}}, changes...)
}

func limitRange(item corev1.LimitRangeItem) *corev1.LimitRange {
	item.Type = corev1.LimitTypeContainer
	return &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: shop, Name: "sizes"}, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}}
}

func class(name string, globalDefault bool) *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: 1000, GlobalDefault: globalDefault}
}

// budget reads "min=2" or "max=25%".
func budget(app, rule string) *policyv1.PodDisruptionBudget {
	b := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: shop, Name: app}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: appIs(app)}}
	if bound, value, _ := strings.Cut(rule, "="); bound == "min" {
		b.Spec.MinAvailable = new(intstr.Parse(value))
	} else {
		b.Spec.MaxUnavailable = new(intstr.Parse(value))
	}
	return b
}

func answer(t testing.TB, l *fit.Ledger, q fit.Question) fit.Answer {
	a, err := l.Answer(t.Context(), q)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func round(after time.Duration, claims ...fit.Claim) fit.Question {
	return fit.Question{Complete: true, Now: start.Add(after), Patience: patience, Claims: claims}
}

func ask(s *fit.Shape, want int32, claims ...fit.Claim) fit.Question {
	return fit.Question{Claims: claims, Ask: &fit.Ask{Key: key("new"), Shape: s, Want: want, Explain: true}}
}

func bid(s *fit.Shape, want int32, ceiling *int32, claims ...fit.Claim) fit.Question {
	return fit.Question{Claims: claims, Bid: &fit.Bid{Key: key("new"), Shape: s, Want: want, Ceiling: ceiling}}
}
