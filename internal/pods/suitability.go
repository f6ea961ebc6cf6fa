package pods

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// suitability is how each node suits a pod, whatever runs on it. Its slices are by node; a slice of scores is
// nil when all would be zero.
type suitability struct {
	key        string
	verdicts   []verdict
	softTaints []int64 // untolerated PreferNoSchedule taints
	preference []int64 // weights of preferred node affinity
	images     []int64
}

type verdict struct {
	cause     cause
	selected  bool // by nodeSelector and required node affinity
	tolerated bool
}

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

func nodeAffinityOf(pod *corev1.Pod) *corev1.NodeAffinity {
	if pod.Spec.Affinity == nil {
		return nil
	}
	return pod.Spec.Affinity.NodeAffinity
}

// nodeRulesOf is equal for pods that select and tolerate the same nodes.
func nodeRulesOf(pod *corev1.Pod) string {
	return fingerprint(&corev1.PodSpec{
		NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations, Affinity: &corev1.Affinity{NodeAffinity: nodeAffinityOf(pod)}})
}

func (c *Cluster) suitabilityFor(pod *corev1.Pod) *suitability {
	affinity, images := nodeAffinityOf(pod), imagesOf(pod)
	key := strings.Join(images, " ") + "\x00" + nodeRulesOf(pod)
	if c.suitable != nil && c.suitable.key == key {
		return c.suitable
	}
	s := &suitability{key: key, verdicts: make([]verdict, len(c.nodes)), images: c.imageScores(images)}
	required, named, preferred := nodeaffinity.GetRequiredNodeAffinity(pod), namedNodes(affinity), preferredTerms(affinity)
	toleratesCordon := tolerates(pod, &cordonTaint)
	var view corev1.Node
	for _, n := range c.listed {
		v := &s.verdicts[n.index]
		v.tolerated = untolerated(pod, n, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute) == nil
		if named != nil && !slices.Contains(named, n.name) {
			v.cause = notSelected
			continue
		}
		view.Name, view.Labels = n.name, n.labels
		v.selected, _ = required.Match(&view) // a malformed term matches nothing
		switch {
		case n.cordoned && !toleratesCordon:
			v.cause = cordoned
		case !v.tolerated:
			v.cause = tainted
		case !v.selected:
			v.cause = notSelected
		}
		for i := range n.taints {
			if taint := &n.taints[i]; taint.Effect == corev1.TaintEffectPreferNoSchedule && !tolerates(pod, taint) {
				c.addScore(&s.softTaints, n, 1)
			}
		}
		if preferred != nil {
			c.addScore(&s.preference, n, preferred.Score(&view))
		}
	}
	c.suitable = s
	return s
}

func (c *Cluster) addScore(scores *[]int64, n *node, value int64) {
	if *scores == nil {
		*scores = make([]int64, len(c.nodes))
	}
	(*scores)[n.index] += value
}

func tolerates(pod *corev1.Pod, taint *corev1.Taint) bool {
	for i := range pod.Spec.Tolerations {
		// Kubernetes 1.34 has no comparison operators, and only those log.
		if pod.Spec.Tolerations[i].ToleratesTaint(klog.Logger{}, taint, false) {
			return true
		}
	}
	return false
}

// untolerated returns the node's first taint of the given effects that the pod does not tolerate.
func untolerated(pod *corev1.Pod, n *node, effects ...corev1.TaintEffect) *corev1.Taint {
	for i := range n.taints {
		if taint := &n.taints[i]; slices.Contains(effects, taint.Effect) && !tolerates(pod, taint) {
			return taint
		}
	}
	return nil
}

// namedNodes returns the only nodes worth examining when every term names some, as a DaemonSet's pods do.
func namedNodes(affinity *corev1.NodeAffinity) []string {
	if affinity == nil || affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	var names []string
	for _, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		i := slices.IndexFunc(term.MatchFields, func(field corev1.NodeSelectorRequirement) bool {
			return field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn
		})
		if i < 0 {
			return nil
		}
		names = append(names, term.MatchFields[i].Values...)
	}
	return names
}

func preferredTerms(affinity *corev1.NodeAffinity) *nodeaffinity.PreferredSchedulingTerms {
	if affinity == nil || len(affinity.PreferredDuringSchedulingIgnoredDuringExecution) == 0 {
		return nil
	}
	terms, _ := nodeaffinity.NewPreferredSchedulingTerms(affinity.PreferredDuringSchedulingIgnoredDuringExecution)
	return terms // nil if malformed
}

func imagesOf(pod *corev1.Pod) []string {
	var images []string
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			image := containers[i].Image
			if strings.LastIndex(image, ":") <= strings.LastIndex(image, "/") {
				image += ":latest"
			}
			images = append(images, image)
		}
	}
	return images
}

// imageScores favours nodes that hold the pod's images. An image counts in proportion to the share of nodes
// that have it, so that pods do not pile up on the first node to pull it.
func (c *Cluster) imageScores(images []string) []int64 {
	const least, mostPerContainer = 23 << 20, 1000 << 20
	var scores []int64
	for _, image := range images {
		share := float64(len(c.images[image])) / float64(len(c.listed))
		for n, size := range c.images[image] {
			c.addScore(&scores, n, int64(float64(size)*share))
		}
	}
	most := mostPerContainer * int64(len(images))
	for i, size := range scores {
		scores[i] = maxScore * (min(max(size, least), most) - least) / (most - least)
	}
	return scores
}
