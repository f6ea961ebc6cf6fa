package admit

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/spelling"
)

// The classes that every cluster has.
const (
	SystemClusterCritical = "system-cluster-critical"
	SystemNodeCritical    = "system-node-critical"
)

const (
	// HighestUserPriority is the most that a class other than the built-in ones may have.
	HighestUserPriority = 1_000_000_000
	// CriticalPriority and all above it keep the kubelet from evicting a pod.
	CriticalPriority = 2_000_000_000
)

var systemValues = map[string]int32{SystemClusterCritical: CriticalPriority, SystemNodeCritical: CriticalPriority + 1000}

// SystemClasses returns the classes that every cluster has.
func SystemClasses() (classes []*schedulingv1.PriorityClass) {
	for _, name := range slices.Sorted(maps.Keys(systemValues)) {
		classes = append(classes, &schedulingv1.PriorityClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Value: systemValues[name], PreemptionPolicy: ptr.To(corev1.PreemptLowerPriority),
		})
	}
	return classes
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

// Classes are the PriorityClasses of one cluster.
type Classes struct {
	// Partial says that the cluster may have more classes. A pod that names one is then admitted with the priority that it states, if any.
	Partial bool
	byName  map[string]class
}

// NewClasses returns the built-in classes and the given ones. Later entries replace earlier ones of the same name.
func NewClasses(classes []*schedulingv1.PriorityClass) (*Classes, error) {
	c := &Classes{byName: map[string]class{}}
	for name, value := range systemValues {
		c.byName[name] = class{name: name, value: value, policy: corev1.PreemptLowerPriority}
	}
	var errs []error
	for _, given := range classes {
		errs = append(errs, CheckClass(given))
		c.byName[given.Name] = classOf(given)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return c, nil
}

// Apply creates or updates a class, unless the API server would refuse that.
func (c *Classes) Apply(given *schedulingv1.PriorityClass) error {
	if err := CheckClass(given); err != nil {
		return err
	}
	next := classOf(given)
	if old, exists := c.byName[next.name]; exists && (old.value != next.value || old.policy != next.policy) {
		return fmt.Errorf("PriorityClass %s: it exists with value %d and preemptionPolicy %s, which cannot be changed; use a new name, or delete the class first", old.name, old.value, old.policy)
	}
	if other := c.globalDefault(); next.globalDefault && other.name != "" && other.name != next.name {
		return fmt.Errorf("PriorityClass %s: globalDefault: %s is the default already, and there can be only one; unset one of them", next.name, other.name)
	}
	c.byName[next.name] = next
	return nil
}

// CheckClass returns why the API server would refuse a class in any cluster.
func CheckClass(given *schedulingv1.PriorityClass) error {
	c := classOf(given)
	value, builtIn := systemValues[c.name]
	var problem string
	switch {
	case len(validation.IsDNS1123Subdomain(c.name)) > 0:
		problem = "metadata.name: use only lower-case letters, digits, hyphens and dots"
	case builtIn && (c.value != value || c.globalDefault):
		problem = fmt.Sprintf("it is built in, with value %d and no globalDefault; use another name", value)
	case !builtIn && strings.HasPrefix(c.name, "system-"):
		problem = `metadata.name: the prefix "system-" is reserved; use another name`
	case !builtIn && c.value > HighestUserPriority:
		problem = fmt.Sprintf("value: %d is reserved for the system; use at most %d", c.value, HighestUserPriority)
	case c.policy != corev1.PreemptLowerPriority && c.policy != corev1.PreemptNever:
		problem = fmt.Sprintf("preemptionPolicy: %q is not a policy; use %s or %s", c.policy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	default:
		return nil
	}
	return fmt.Errorf("PriorityClass %s: %s", c.name, problem)
}

// globalDefault is the class of a pod that names none. It has no name if no class is the default.
func (c *Classes) globalDefault() class {
	found := class{policy: corev1.PreemptLowerPriority}
	for _, other := range c.byName {
		// Two defaults can only come from a race, and then the lower one counts.
		if other.globalDefault && (found.name == "" || other.value < found.value || other.value == found.value && other.name < found.name) {
			found = other
		}
	}
	return found
}

// resolve gives a pod the priority and policy of its class.
func (c *Classes) resolve(spec *corev1.PodSpec, found *findings) {
	chosen, known := c.byName[spec.PriorityClassName]
	if spec.PriorityClassName == "" {
		chosen = c.globalDefault()
	} else if !known {
		names := slices.Sorted(maps.Keys(c.byName))
		if !c.Partial {
			found.refuse("priorityClassName: there is no PriorityClass %q; %s", spec.PriorityClassName,
				spelling.Advice(spec.PriorityClassName, names, "create it, or use one of "+strings.Join(names, ", ")))
		} else if nearest := spelling.Nearest(spec.PriorityClassName, names); nearest != "" {
			found.warn("priorityClassName: %q is not in the input, but %q is", spec.PriorityClassName, nearest)
		}
		return
	}
	origin := "PriorityClass " + chosen.name + " gives"
	if chosen.name == "" {
		origin = "a pod without a class gets"
	}
	if spec.Priority != nil && *spec.Priority != chosen.value {
		found.refuse("priority: %d differs from the %d that %s; remove the field, and choose a class with priorityClassName", *spec.Priority, chosen.value, origin)
	}
	if spec.PreemptionPolicy != nil && *spec.PreemptionPolicy != chosen.policy {
		found.refuse("preemptionPolicy: %s differs from the %s that %s; remove the field, and set it in a PriorityClass", *spec.PreemptionPolicy, chosen.policy, origin)
	}
	spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = chosen.name, &chosen.value, &chosen.policy
}
