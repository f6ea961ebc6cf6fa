package sim

import (
	"cmp"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/pods/qos"
)

// Use returns what one of the pod's containers uses while it runs: what is stated, or else what it requests, so
// that pods which state nothing never bring a node under pressure. A CPU limit throttles it.
func (b *Behaviour) Use(container *qos.Container) qos.Amounts {
	use := qos.Amounts{CPU: container.Requests.CPU, Memory: container.Requests.Memory}
	if stated, ok := b.Memory[container.Name]; ok {
		use.Memory = stated
	}
	if stated, ok := b.CPU[container.Name]; ok {
		use.CPU = stated
	}
	use.CPU = min(use.CPU, cmp.Or(container.Limits.CPU, qos.MaxAmount))
	return use
}

// lasting yields the regular containers and then the sidecars.
func lasting(spec *corev1.PodSpec) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range spec.Containers {
			if !yield(spec.Containers[i].Name) {
				return
			}
		}
		for i := range spec.InitContainers {
			if c := &spec.InitContainers[i]; admit.IsSidecar(c) && !yield(c.Name) {
				return
			}
		}
	}
}

// plainQuantity leaves out signs, and exponents, which can take the parser minutes.
var plainQuantity = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[0-9]{1,18}(\.[0-9]{1,9})?(m|k|[MGTP]|[KMGTP]i)?$`)
})

// parseUse reads "300Mi", which is for the first container, or "app=300Mi,proxy=20Mi".
func parseUse(value string, spec *corev1.PodSpec, kind corev1.ResourceName) (map[string]int64, error) {
	containers := slices.Collect(lasting(spec))
	if len(containers) == 0 {
		return nil, nil
	}
	example := "300Mi"
	if kind == corev1.ResourceCPU {
		example = "250m"
	}
	use := map[string]int64{}
	for item := range strings.SplitSeq(value, ",") {
		name, text, named := strings.Cut(strings.TrimSpace(item), "=")
		if !named {
			name, text = containers[0], name
		}
		if !plainQuantity().MatchString(text) {
			return nil, fmt.Errorf("write a quantity such as %[1]s, or one for each container such as %[2]s=%[1]s, with commas between", example, containers[0])
		}
		if !slices.Contains(containers, name) {
			return nil, fmt.Errorf("name one of the pod's containers or sidecars: %s", strings.Join(containers, ", "))
		}
		if _, twice := use[name]; twice {
			return nil, fmt.Errorf("give container %s one amount", name)
		}
		amounts := qos.AmountsOf(corev1.ResourceList{kind: resource.MustParse(text)})
		use[name] = amounts.CPU + amounts.Memory
	}
	return use, nil
}
