package kinds

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// lastRemoval is the last minor release whose removals count. The Go types also tell of those that are only planned.
const lastRemoval = 34

var (
	containerType = reflect.TypeFor[corev1.Container]()

	// removedUntyped gives the minor release that removed a version for which GoType has nothing.
	removedUntyped = map[string]int{
		"apiextensions.k8s.io/v1beta1":   22,
		"apiregistration.k8s.io/v1beta1": 22,
		"autoscaling/v2beta1":            25,
		"autoscaling/v2beta2":            26,
	}
)

func (c *checker) checkVersion(apiVersion, kind string) {
	if isStable(apiVersion) {
		return
	}
	minor := removedUntyped[apiVersion]
	if t, found := GoType(apiVersion, kind); found {
		if lifecycle, has := reflect.New(t).Interface().(interface{ APILifecycleRemoved() (int, int) }); has {
			_, minor = lifecycle.APILifecycleRemoved()
		}
	}
	if minor == 0 || minor > lastRemoval {
		return
	}
	advice := cmp.Or(strings.Join(slices.DeleteFunc(APIVersions(kind), func(v string) bool { return !isStable(v) }), " or "), "a newer version")
	c.report([]string{"apiVersion"}, RemovedVersion,
		fmt.Sprintf("%s lost this kind in Kubernetes 1.%d, so members from that release on will refuse the object; move to %s", apiVersion, minor, advice))
}

func isStable(apiVersion string) bool {
	return !strings.Contains(apiVersion, "alpha") && !strings.Contains(apiVersion, "beta")
}

func (c *checker) checkImage(container map[string]any) {
	if image := container["image"]; image == nil || image == "" {
		c.report(append(c.path, "image"), NoImage, "is missing, so members will refuse the object")
	}
}

// checkKeys finds the repeated items of a list, which server-side apply refuses.
func (c *checker) checkKeys(field string, list any, mergeKey string) {
	items, _ := list.([]any)
	if mergeKey == "" || len(items) < 2 {
		return
	}
	// Ports and topology spread constraints have a second key, which their Go types do not tell.
	type identity struct {
		key                         any
		protocol, whenUnsatisfiable string
	}
	first := map[identity]int{}
	for i, item := range items {
		fields, _ := item.(map[string]any)
		switch fields[mergeKey].(type) {
		case string, int64:
		default:
			continue
		}
		protocol, _ := fields["protocol"].(string)
		when, _ := fields["whenUnsatisfiable"].(string)
		id := identity{fields[mergeKey], cmp.Or(protocol, string(corev1.ProtocolTCP)), when}
		earlier, repeated := first[id]
		if !repeated {
			first[id] = i
			continue
		}
		steps := func(i int) []string { return slices.Concat(c.path, []string{field, strconv.Itoa(i), mergeKey}) }
		c.report(steps(i), RepeatedKey, fmt.Sprintf("repeats %s of item %d, so members will refuse the object; keep one of the two", c.describe(id.key), earlier))
		c.findings[len(c.findings)-1].Earlier = steps(earlier)
	}
}
