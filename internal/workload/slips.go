package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// Slip is a quantity that Kubernetes accepts, but in a unit that was hardly meant.
type Slip struct {
	// Steps lead from the object to the quantity.
	Steps []string
	// Message names the field and the remedy, but not the object.
	Message string
}

// Spec returns the pods' spec in an object, or nil, and the path to it.
func Spec(ref appsapi.ObjectRef, object map[string]any) (map[string]any, []string) {
	path, makesPods := SpecPath(ref)
	if !makesPods {
		return nil, nil
	}
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...) // a wrong type is as good as none
	spec, _ := value.(map[string]any)
	return spec, path
}

// Slips finds the likes of "memory: 512m" in an object of any kind.
func Slips(ref appsapi.ObjectRef, object map[string]any) []Slip {
	spec, path := Spec(ref, object)
	var slips []Slip
	check := func(owner map[string]any, steps ...string) {
		resources, _ := owner["resources"].(map[string]any)
		for _, side := range []string{"requests", "limits"} {
			quantities, _ := resources[side].(map[string]any)
			for _, name := range []string{"cpu", "memory", "ephemeral-storage"} {
				if advice := unitAdvice(name, quantities[name]); advice != "" {
					field := slices.Concat(path, steps, []string{"resources", side, name})
					slips = append(slips, Slip{field, fieldName(field) + " " + advice})
				}
			}
		}
	}
	check(spec)
	for _, list := range []string{"initContainers", "containers"} {
		containers, _ := spec[list].([]any)
		for i, item := range containers {
			container, _ := item.(map[string]any)
			check(container, list, strconv.Itoa(i))
		}
	}
	return slips
}

func unitAdvice(resource string, quantity any) string {
	if quantity == nil {
		return ""
	}
	text, isText := quantity.(string)
	if !isText {
		text = fmt.Sprint(quantity)
	}
	digits := strings.TrimRight(text, "mMGi")
	n, err := strconv.ParseFloat(digits, 64)
	if err != nil || n <= 0 {
		return ""
	}
	// A server writes 1.2Gi as 1288490188800m, so only a small number is suspect.
	const plausibleBytes = 1 << 16
	const plausibleCPUs = 100
	switch unit := text[len(digits):]; {
	case resource == "cpu" && (unit == "M" || unit == "Mi"):
		return fmt.Sprintf("is %s, which means millions of CPUs; did you mean %sm?", text, digits)
	case resource == "cpu" && unit == "" && n >= plausibleCPUs:
		return fmt.Sprintf("is %s, which means whole CPUs; did you mean %sm?", text, digits)
	case resource == "cpu":
	case unit == "m" && n/1000 < plausibleBytes:
		return fmt.Sprintf("is %s, which means %g bytes; did you mean %sMi?", text, n/1000, digits)
	case unit == "" && n < plausibleBytes:
		return fmt.Sprintf("is %s, which means bytes; did you mean %sMi or %sGi?", text, digits, digits)
	}
	return ""
}
