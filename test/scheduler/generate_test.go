package scheduler

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	gpu         = "example.com/gpu"
	largeImage  = "example.com/large:1"
	defaultsFor = "limited" // the namespace with a LimitRange
)

var (
	namespaces = []string{"shop", defaultsFor}
	apps       = []string{"web", "db", "cache"}
	zones      = []string{"a", "b", "c"}
	disks      = []string{"ssd", "hdd"}
)

// generator draws the objects of one case.
type generator struct {
	*rand.Rand
	// crowded cases lead to preemption, the others to scoring.
	crowded bool
	// home is the namespace of most pods, so that their rules meet.
	home  string
	names int
}

func newGenerator(seed uint64, index int) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(index))), crowded: index%2 == 1}
	g.home = pick(g, namespaces...)
	return g
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprintf("%s-%02d", prefix, g.names)
}

func amounts(milliCPU, mebibytes int) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(mebibytes)<<20, resource.BinarySI),
	}
}

func (g *generator) node() *corev1.Node {
	node := &corev1.Node{}
	node.Name = g.name("node")
	node.Labels = map[string]string{corev1.LabelHostname: node.Name, "disk": pick(g, disks...), "rack": fmt.Sprint(g.IntN(12))}
	if g.chance(90) {
		node.Labels[corev1.LabelTopologyZone] = pick(g, zones...)
	}
	room := amounts(pick(g, 8000, 12000, 16000), pick(g, 16, 24, 32)<<10)
	if g.crowded {
		room = amounts(pick(g, 2500, 3000, 4000), pick(g, 4, 6, 8)<<10)
	}
	room[corev1.ResourcePods] = resource.MustParse(pick(g, "110", "110", "110", "4"))
	room[gpu] = resource.MustParse(pick(g, "0", "1", "2"))
	node.Status.Capacity, node.Status.Allocatable = room, room
	node.Spec.Unschedulable = g.chance(5)
	if g.chance(12) {
		node.Spec.Taints = []corev1.Taint{{Key: "dedicated", Value: "x", Effect: pick(g, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)}}
	}
	for _, key := range []string{"spot", "old"} {
		if g.chance(20) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule})
		}
	}
	if g.chance(50) {
		node.Status.Images = []corev1.ContainerImage{{Names: []string{largeImage}, SizeBytes: 900 << 20}}
	}
	return node
}

// residents are bound without asking the scheduler, so a node may hold more than fits, as after it has shrunk.
func (g *generator) residents(node string) []*corev1.Pod {
	count := g.IntN(4)
	if g.crowded {
		count = 3 + g.IntN(2)
	}
	residents := make([]*corev1.Pod, count)
	for i := range residents {
		pod := g.pod("resident", 10)
		pod.Spec.NodeName = node
		pod.Spec.PriorityClassName = pick(g, "negative", "", "low", "low", "middle")
		residents[i] = pod
	}
	return residents
}

func (g *generator) newcomer() *corev1.Pod {
	pod := g.pod("new", 30)
	pod.Spec.PriorityClassName = pick(g, "", "low", "middle", "middle", "high", "high", "top", "patient")
	g.addNodeRules(&pod.Spec)
	g.addSpreading(&pod.Spec)
	return pod
}

// pod has each kind of preferred pod affinity with the given chance, and required ones less often.
func (g *generator) pod(prefix string, affinityChance int) *corev1.Pod {
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}}
	pod.Name, pod.Namespace = g.name(prefix), g.home
	if g.chance(20) {
		pod.Namespace = pick(g, namespaces...)
	}
	pod.Labels = map[string]string{"app": pick(g, apps...), "version": pick(g, "1", "2")}
	spec := &pod.Spec
	spec.Containers = []corev1.Container{g.container("app")}
	if g.chance(10) {
		spec.InitContainers = append(spec.InitContainers, g.container("sidecar"))
		spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	if g.chance(10) {
		spec.InitContainers = append(spec.InitContainers, g.container("init"))
	}
	if g.chance(12) {
		spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80, Protocol: pick(g, "", "", corev1.ProtocolUDP)}}
	}
	if g.chance(8) && pod.Namespace != defaultsFor && len(spec.InitContainers) == 0 {
		spec.Resources = &corev1.ResourceRequirements{Requests: amounts(1500, 2048)}
	}
	g.addPodAffinity(spec, affinityChance)
	return pod
}

func (g *generator) container(name string) corev1.Container {
	c := corev1.Container{Name: name, Image: pick(g, "example.com/small:1", largeImage)}
	size := amounts(100*(3+g.IntN(13)), 128*(1+g.IntN(16)))
	switch g.IntN(10) {
	case 0: // states nothing
	case 1:
		delete(size, pick(g, corev1.ResourceCPU, corev1.ResourceMemory))
		c.Resources.Requests = size
	case 2:
		size[gpu] = resource.MustParse(pick(g, "0", "1"))
		c.Resources.Limits = size
	default:
		c.Resources.Requests = size
	}
	return c
}

func (g *generator) appSelector() *metav1.LabelSelector {
	if g.chance(75) {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pick(g, apps...)}}
	}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "app", Operator: pick(g, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn), Values: []string{pick(g, apps...)}},
	}}
}

func (g *generator) podTerm() corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{LabelSelector: g.appSelector(), TopologyKey: pick(g, corev1.LabelHostname, corev1.LabelTopologyZone)}
	switch g.IntN(12) {
	case 0:
		term.Namespaces = []string{pick(g, namespaces...)}
	case 1:
		term.NamespaceSelector = &metav1.LabelSelector{}
	case 2:
		term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": pick(g, namespaces...)}}
	case 3:
		term.MatchLabelKeys = []string{"version"}
	case 4:
		term.MismatchLabelKeys = []string{"version"}
	}
	return term
}

func (g *generator) addPodAffinity(spec *corev1.PodSpec, chance int) {
	terms := func() (required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for len(required) < 2 && g.chance(chance/3) {
			required = append(required, g.podTerm())
		}
		for len(preferred) < 3 && g.chance(chance) {
			preferred = append(preferred, corev1.WeightedPodAffinityTerm{Weight: 1 + g.Int32N(100), PodAffinityTerm: g.podTerm()})
		}
		return required, preferred
	}
	spec.Affinity = &corev1.Affinity{}
	if required, preferred := terms(); len(required)+len(preferred) > 0 {
		spec.Affinity.PodAffinity = &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: required, PreferredDuringSchedulingIgnoredDuringExecution: preferred,
		}
	}
	if required, preferred := terms(); len(required)+len(preferred) > 0 {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: required, PreferredDuringSchedulingIgnoredDuringExecution: preferred,
		}
	}
}

func (g *generator) nodeTerm() corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{pick(g,
		corev1.NodeSelectorRequirement{Key: "disk", Operator: corev1.NodeSelectorOpIn, Values: []string{pick(g, disks...)}},
		corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpNotIn, Values: []string{pick(g, zones...)}},
		corev1.NodeSelectorRequirement{Key: "rack", Operator: pick(g, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), Values: []string{"6"}},
	)}}
}

func (g *generator) addNodeRules(spec *corev1.PodSpec) {
	for _, key := range []string{"dedicated", "spot", corev1.TaintNodeUnschedulable} {
		if g.chance(25) {
			effect := pick(g, "", "", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule)
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
		}
	}
	if g.chance(8) {
		spec.NodeSelector = map[string]string{"disk": pick(g, disks...)}
	}
	affinity := &corev1.NodeAffinity{}
	if g.chance(15) {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{g.nodeTerm(), g.nodeTerm()}}
	}
	for g.chance(40) {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.PreferredSchedulingTerm{Weight: 1 + g.Int32N(100), Preference: g.nodeTerm()})
	}
	spec.Affinity.NodeAffinity = affinity
}

func (g *generator) addSpreading(spec *corev1.PodSpec) {
	policy := func() *corev1.NodeInclusionPolicy {
		return pick(g, nil, nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore))
	}
	for _, key := range []string{corev1.LabelHostname, corev1.LabelTopologyZone} {
		if !g.chance(35) {
			continue
		}
		rule := corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: pick[int32](g, 1, 1, 2), LabelSelector: g.appSelector(), WhenUnsatisfiable: corev1.ScheduleAnyway,
			NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
		}
		if g.chance(15) {
			rule.MatchLabelKeys = []string{"version"}
		}
		if g.chance(35) {
			rule.WhenUnsatisfiable, rule.MinDomains = corev1.DoNotSchedule, pick(g, nil, nil, new(int32(4)))
		}
		spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, rule)
	}
}

func (g *generator) budget() *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{}
	budget.Name, budget.Namespace = g.name("budget"), g.home
	budget.Spec.Selector = g.appSelector()
	budget.Status.DisruptionsAllowed = pick[int32](g, 0, 0, 1, 2)
	return budget
}
