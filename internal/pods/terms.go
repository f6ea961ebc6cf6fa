package pods

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// podSelector picks pods by namespace and labels.
type podSelector struct {
	key             string // equal keys select the same pods
	labels          labelSelector
	namespaces      []string
	namespaceLabels labels.Selector // nil if there is none
}

func (s *podSelector) covers(c *Cluster, namespace string) bool {
	return slices.Contains(s.namespaces, namespace) ||
		s.namespaceLabels != nil && s.namespaceLabels.Matches(c.namespaceLabels(namespace))
}

func selectorWithin(namespace string, selector labels.Selector) podSelector {
	key := namespace + " nothing"
	if _, selectable := selector.Requirements(); selectable {
		key = namespace + " labels " + selector.String()
	}
	return podSelector{key: key, labels: newLabelSelector(selector), namespaces: []string{namespace}}
}

func selectorOfTerm(owner string, term *corev1.PodAffinityTerm) podSelector {
	s := podSelector{
		key:    owner + " term " + fingerprint(term),
		labels: newLabelSelector(compile(term.LabelSelector)), namespaces: slices.Clone(term.Namespaces),
	}
	if term.NamespaceSelector != nil {
		s.namespaceLabels = compile(term.NamespaceSelector)
	} else if len(s.namespaces) == 0 {
		s.namespaces = []string{owner}
	}
	return s
}

// fingerprint is equal for equal API values: their protobuf encoding is deterministic, and cannot fail.
func fingerprint(value interface{ Marshal() ([]byte, error) }) string {
	encoded, _ := value.Marshal()
	return string(encoded)
}

// effect is what an affinity or anti-affinity term does.
type effect struct {
	required bool
	anti     bool
	weight   int64 // in scores; negative for anti-affinity
}

// hardPodAffinityWeight is how strongly a running pod attracts those that its required affinity selects.
const hardPodAffinityWeight = 1

func termsOf(pod *corev1.Pod) iter.Seq2[*corev1.PodAffinityTerm, effect] {
	return func(yield func(*corev1.PodAffinityTerm, effect) bool) {
		each := func(required []corev1.PodAffinityTerm, hard effect, preferred []corev1.WeightedPodAffinityTerm, sign int64) bool {
			for i := range required {
				if !yield(&required[i], hard) {
					return false
				}
			}
			for i := range preferred {
				if !yield(&preferred[i].PodAffinityTerm, effect{anti: hard.anti, weight: sign * int64(preferred[i].Weight)}) {
					return false
				}
			}
			return true
		}
		if pod.Spec.Affinity == nil {
			return
		}
		if a := pod.Spec.Affinity.PodAffinity; a != nil && !each(a.RequiredDuringSchedulingIgnoredDuringExecution,
			effect{required: true, weight: hardPodAffinityWeight}, a.PreferredDuringSchedulingIgnoredDuringExecution, 1) {
			return
		}
		if a := pod.Spec.Affinity.PodAntiAffinity; a != nil {
			each(a.RequiredDuringSchedulingIgnoredDuringExecution,
				effect{required: true, anti: true}, a.PreferredDuringSchedulingIgnoredDuringExecution, -1)
		}
	}
}

// heldTerm is a term of pods that are already in the cluster, shared by all that have it.
type heldTerm struct {
	termKey
	selector    podSelector
	topologyKey string
	holders     int
	nodes       []*node // one entry for each bound pod
	repels      bool    // it forbids the pod being decided
}

type termKey struct {
	effect
	namespace string
	term      string
}

func (c *Cluster) holdTerms(pod *corev1.Pod) []*heldTerm {
	var held []*heldTerm
	for term, effect := range termsOf(pod) {
		key := termKey{effect, pod.Namespace, fingerprint(term)}
		t := c.terms[key]
		if t == nil {
			t = &heldTerm{termKey: key, selector: selectorOfTerm(pod.Namespace, term), topologyKey: term.TopologyKey}
			c.terms[key] = t
			if effect.required && effect.anti {
				c.repellents = append(c.repellents, t)
			}
		}
		t.holders++
		held = append(held, t)
	}
	return held
}

func (c *Cluster) releaseTerms(terms []*heldTerm) {
	for _, t := range terms {
		if t.holders--; t.holders == 0 {
			delete(c.terms, t.termKey)
			c.repellents = without(c.repellents, t)
		}
	}
}
