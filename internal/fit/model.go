package fit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// model is a shape as a cluster would admit it. Ledgers share it, so it never changes.
type model struct {
	*pods.Model
	// refusal says why it would not be admitted. Nothing else is set then.
	refusal   string
	namespace string
	usage     usage
	unstated  []measure // what a quota would need each container to state, and one does not
	quotas    []*quota  // those shipped with it
}

type class struct {
	name          string
	value         int32
	policy        corev1.PreemptionPolicy
	globalDefault bool
}

func classOf(c *schedulingv1.PriorityClass) class {
	return class{c.Name, c.Value, ptr.Deref(c.PreemptionPolicy, corev1.PreemptLowerPriority), c.GlobalDefault}
}

// classFor returns the class that a shape's pods get, which has no name if there is none.
func (l *Ledger) classFor(shape *Shape) (found class) {
	name := shape.Template.Spec.PriorityClassName
	consider := func(c class) {
		// Of two defaults, the lower counts.
		if c.name == name || name == "" && c.globalDefault &&
			(found.name == "" || cmp.Or(cmp.Compare(c.value, found.value), cmp.Compare(c.name, found.name)) < 0) {
			found = c
		}
	}
	if name != "" {
		found = l.classes[name]
	} else {
		for _, c := range l.classes {
			if c.globalDefault && !slices.ContainsFunc(shape.Classes, func(shipped schedulingv1.PriorityClass) bool { return shipped.Name == c.name }) {
				consider(c)
			}
		}
	}
	for i := range shape.Classes {
		consider(classOf(&shape.Classes[i]))
	}
	return found
}

// place puts an item in a list that is in order of name, or takes the one of that name out.
func place[T any](list []T, item T, exists bool, name func(T) string) []T {
	at, found := slices.BinarySearchFunc(list, item, func(a, b T) int { return cmp.Compare(name(a), name(b)) })
	if found {
		list = slices.Delete(list, at, at+1)
	}
	if exists {
		list = slices.Insert(list, at, item)
	}
	return list
}

func (l *Ledger) recordLimitRange(from *corev1.LimitRange, exists bool) {
	s, kept := l.space(from.Namespace), &corev1.LimitRange{Spec: *from.Spec.DeepCopy()}
	kept.Name = from.Name
	s.limitRanges = place(s.limitRanges, kept, exists, (*corev1.LimitRange).GetName)
	encoded, _ := (&corev1.LimitRangeList{Items: values(s.limitRanges)}).Marshal() // cannot fail
	s.limitsDigest = ""
	if len(s.limitRanges) > 0 {
		s.limitsDigest = fleet.Digest(encoded)
	}
	l.uproot(maps.Keys(s.claims))
	l.tidySpace(s)
}

func values[T any](pointers []*T) []T {
	list := make([]T, len(pointers))
	for i, pointer := range pointers {
		list[i] = *pointer
	}
	return list
}

// admission is all that a model depends on.
type admission struct {
	shape, limitRanges string
	class              class
}

// models spares each of a fleet's ledgers admitting the same shape again. It keeps two generations of maxModels.
var models struct {
	sync.Mutex
	recent, older map[admission]*model
}

const maxModels = 4096

func (l *Ledger) admit(shape *Shape) *model {
	key := admission{shape: shape.Digest, class: l.classFor(shape)}
	var limitRanges []*corev1.LimitRange
	if s := l.spaces[shape.Namespace]; s != nil {
		key.limitRanges, limitRanges = s.limitsDigest, s.limitRanges
	}
	if shape.Digest == "" {
		return newModel(shape, key.class, limitRanges)
	}
	models.Lock()
	defer models.Unlock()
	m := models.recent[key]
	if m != nil {
		return m
	}
	if m = models.older[key]; m == nil {
		m = newModel(shape, key.class, limitRanges)
	}
	if models.recent == nil || len(models.recent) >= maxModels {
		models.older, models.recent = models.recent, map[admission]*model{}
	}
	models.recent[key] = m
	return m
}

func newModel(shape *Shape, class class, limitRanges []*corev1.LimitRange) *model {
	pod, err := admitted(shape, class, limitRanges)
	if err != nil {
		return &model{refusal: "its pods would be refused: " + strings.ReplaceAll(err.Error(), "\n", "; ")}
	}
	m := &model{Model: pods.NewModel(pod), namespace: shape.Namespace, usage: usageOf(pod), unstated: unstatedBy(pod)}
	for i := range shape.Quotas {
		m.quotas = append(m.quotas, quotaOf(&shape.Quotas[i]))
	}
	return m
}

func admitted(shape *Shape, class class, limitRanges []*corev1.LimitRange) (*corev1.Pod, error) {
	var known []*schedulingv1.PriorityClass
	switch name := shape.Template.Spec.PriorityClassName; {
	case class.name != "":
		known = append(known, &schedulingv1.PriorityClass{Value: class.value, PreemptionPolicy: &class.policy, GlobalDefault: class.globalDefault})
		known[0].Name = class.name
	case name != "" && name != admit.SystemClusterCritical && name != admit.SystemNodeCritical:
		return nil, fmt.Errorf("priorityClassName: the cluster has no PriorityClass %q; create it there, or add it to the Subscription's feeds", name)
	}
	classes, err := admit.NewClasses(known)
	if err != nil {
		return nil, err
	}
	limitRanges = slices.Clone(limitRanges)
	for i := range shape.LimitRanges {
		limitRanges = place(limitRanges, &shape.LimitRanges[i], true, (*corev1.LimitRange).GetName)
	}
	pod := &corev1.Pod{Spec: shape.Template.Spec}
	pod.Namespace, pod.Labels = shape.Namespace, shape.Template.Labels
	pod, _, err = admit.Pod(pod, classes, limitRanges)
	return pod, err
}
