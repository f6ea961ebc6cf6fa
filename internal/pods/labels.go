package pods

import (
	"hash/maphash"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// labelSet is a pod's labels as a small, comparable value.
type labelSet struct {
	text string // sorted keys and their values, each ended by a NUL
	mask labelMask
}

func labelSetOf(from map[string]string) labelSet {
	var mask labelMask
	keys, size := make([]string, 0, 16), 0
	for key, value := range from {
		keys, size = append(keys, key), size+len(key)+len(value)+2
		mask |= maskOf(key, value)
	}
	slices.Sort(keys)
	var text strings.Builder
	text.Grow(size)
	for _, key := range keys {
		text.WriteString(key)
		text.WriteByte(0)
		text.WriteString(from[key])
		text.WriteByte(0)
	}
	return labelSet{text.String(), mask}
}

func (s *labelSet) Lookup(label string) (string, bool) {
	for rest := s.text; rest != ""; {
		var key, value string
		key, rest, _ = strings.Cut(rest, "\x00")
		value, rest, _ = strings.Cut(rest, "\x00")
		if key == label {
			return value, true
		}
	}
	return "", false
}

func (s *labelSet) Has(label string) bool {
	_, ok := s.Lookup(label)
	return ok
}

func (s *labelSet) Get(label string) string {
	value, _ := s.Lookup(label)
	return value
}

// labelMask is a Bloom filter of labels. It settles nearly every mismatch without reading the labels.
type labelMask uint64

var maskSeed = maphash.MakeSeed()

func maskOf(key, value string) labelMask {
	hash := maphash.Comparable(maskSeed, [2]string{key, value})
	return 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

func (m labelMask) contains(other labelMask) bool { return m&other == other }

type labelSelector struct {
	labels.Selector
	needs labelMask // the labels that it requires exactly
}

func newLabelSelector(selector labels.Selector) labelSelector {
	s := labelSelector{Selector: selector}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if value, exact := selector.RequiresExactMatch(r.Key()); exact {
			s.needs |= maskOf(r.Key(), value)
		}
	}
	return s
}

func (s *labelSelector) matches(set *labelSet) bool {
	return set.mask.contains(s.needs) && s.Matches(set)
}

// compile treats a malformed selector, which the API server would have refused, as selecting nothing.
func compile(selector *metav1.LabelSelector) labels.Selector {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return compiled
}
