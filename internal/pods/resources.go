package pods

import (
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// compute is millicores and bytes.
type compute struct{ cpu, memory int64 }

func (c *compute) add(other compute, sign int64) {
	c.cpu += sign * other.cpu
	c.memory += sign * other.memory
}

func (c *compute) raise(to compute) {
	c.cpu, c.memory = max(c.cpu, to.cpu), max(c.memory, to.memory)
}

// resources holds the two resources that nearly every pod has in fields, and the rest in a short list.
type resources struct {
	compute
	others []amount
}

type amount struct {
	name  corev1.ResourceName
	value int64
}

func requestsOf(pod *corev1.Pod) resources {
	var r resources
	for _, name := range requestedNames(pod) {
		r.addAmount(name, AmountOf(name, request{pod: pod, name: name}.total()))
	}
	return r
}

func (r *resources) add(other *resources, sign int64) {
	r.compute.add(other.compute, sign)
	for _, a := range other.others {
		r.addAmount(a.name, sign*a.value)
	}
}

func (r *resources) addAmount(name corev1.ResourceName, value int64) {
	switch {
	case value == 0:
	case name == corev1.ResourceCPU:
		r.cpu += value
	case name == corev1.ResourceMemory:
		r.memory += value
	default:
		for i := range r.others {
			if r.others[i].name == name {
				r.others[i].value += value
				return
			}
		}
		r.others = append(r.others, amount{intern(name), value})
	}
}

func (r *resources) other(name corev1.ResourceName) int64 {
	for _, a := range r.others {
		if a.name == name {
			return a.value
		}
	}
	return 0
}

// largestAmount (32Pi) keeps absurd quantities from overflowing sums and scores.
const largestAmount = 1 << 55

// AmountOf returns millicores for CPU and whole units for the rest.
func AmountOf(name corev1.ResourceName, quantity resource.Quantity) int64 {
	scale, perUnit := resource.Scale(0), 1.0
	if name == corev1.ResourceCPU {
		scale, perUnit = resource.Milli, 1000
	}
	if quantity.AsApproximateFloat64()*perUnit >= largestAmount {
		return largestAmount
	}
	return quantity.ScaledValue(scale)
}

// QuantityOf is the reverse of AmountOf.
func QuantityOf(name corev1.ResourceName, value int64) resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(value, resource.DecimalSI)
	case name == corev1.ResourceMemory, name == corev1.ResourceEphemeralStorage,
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
		return *resource.NewQuantity(value, resource.BinarySI)
	}
	return *resource.NewQuantity(value, resource.DecimalSI)
}

// intern lets many pods share one copy of a common string.
func intern[S ~string](s S) S { return unique.Make(s).Value() }
