package admit

import (
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/atoll-fleet/atoll/internal/spelling"
)

var standardResources = []string{string(corev1.ResourceCPU), string(corev1.ResourceMemory), string(corev1.ResourceEphemeralStorage)}

// IsResource tells whether a container may ask for a resource of that name.
func IsResource(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") || isHugePages(name) || slices.Contains(standardResources, string(name))
}

// IsExact tells whether a resource's request must equal its limit.
func IsExact(name corev1.ResourceName) bool { return isExtended(name) || isHugePages(name) }

func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// inOrder keeps messages in a stable order.
func inOrder(list corev1.ResourceList) iter.Seq2[corev1.ResourceName, *resource.Quantity] {
	return func(yield func(corev1.ResourceName, *resource.Quantity) bool) {
		for _, name := range slices.Sorted(maps.Keys(list)) {
			if amount := list[name]; !yield(name, &amount) {
				return
			}
		}
	}
}

// checkResources checks a defaulted spec. The written one tells which values the user never typed.
func checkResources(spec, written *corev1.PodSpec, found *findings) {
	if len(spec.Containers) == 0 {
		found.refuse("containers: a pod needs at least one")
	}
	originals := slices.Collect(Containers(written))
	names := map[string]bool{}
	for i, container := range slices.Collect(Containers(spec)) {
		if container.Name == "" || names[container.Name] {
			found.refuse("container %q: every container needs a name of its own", container.Name)
		}
		names[container.Name] = true
		// A misspelt policy would make a sidecar count as an ordinary init container. Later releases accept all three.
		if policy := container.RestartPolicy; policy != nil && !slices.Contains([]string{"Always", "OnFailure", "Never"}, string(*policy)) {
			found.refuse("container %s: restartPolicy: %.60q is not a policy; write Always for a sidecar, or remove the field", container.Name, *policy)
		}
		checkRequirements("container "+container.Name+": resources", &container.Resources, originals[i].Resources.Limits, found)
	}
	if spec.Resources != nil {
		checkRequirements("resources", spec.Resources, spec.Resources.Limits, found)
		checkPodLevel(spec, found)
	}
}

func checkRequirements(field string, resources *corev1.ResourceRequirements, writtenLimits corev1.ResourceList, found *findings) {
	// After defaulting, whatever has a limit has a request.
	for name, request := range inOrder(resources.Requests) {
		limit, limited := resources.Limits[name]
		_, written := writtenLimits[name]
		switch {
		case !IsResource(name):
			found.refuse("%s: %q is not a resource; %s", field, name,
				spelling.Advice(string(name), standardResources, "use "+strings.Join(standardResources, ", ")+", hugepages-SIZE or DOMAIN/NAME"))
		case request.Sign() < 0 || limit.Sign() < 0:
			found.refuse("%s: %s cannot be negative", field, name)
		case isExtended(name) && request.MilliValue()%1000 != 0:
			found.refuse("%s: %s comes only in whole numbers, not %s", field, name, request)
		case IsExact(name) && (!limited || request.Cmp(limit) != 0):
			found.refuse("%s.limits.%s: this resource cannot be overcommitted; set its limit to its request, %s", field, name, request)
		case limited && request.Cmp(limit) > 0 && written:
			found.refuse("%s.requests.%s: the request %s is above its limit %s; lower the request or raise the limit", field, name, request, &limit)
		case limited && request.Cmp(limit) > 0:
			found.refuse("%s.requests.%s: the request %s is above the limit %s that a LimitRange gives it; lower the request or state a limit", field, name, request, &limit)
		}
	}
}

func checkPodLevel(spec *corev1.PodSpec, found *findings) {
	needed := containerRequests(spec)
	for name, request := range inOrder(spec.Resources.Requests) {
		if !resourcehelper.IsSupportedPodLevelResource(name) {
			found.refuse("resources: a pod as a whole takes only cpu, memory and huge pages; move %s to a container", name)
		} else if sum := needed[name]; sum.Cmp(*request) > 0 {
			found.refuse("resources.requests.%s: the pod's %s is below the %s that its containers request; raise it", name, request, &sum)
		}
	}
	for _, container := range spec.Containers {
		for name, limit := range inOrder(container.Resources.Limits) {
			if podLimit, limited := spec.Resources.Limits[name]; limited && limit.Cmp(podLimit) > 0 {
				found.refuse("container %s: resources.limits.%s: %s is above the pod's limit %s; lower it or raise the pod's", container.Name, name, limit, &podLimit)
			}
		}
	}
}

func checkLimitRange(spec *corev1.PodSpec, limitRange *corev1.LimitRange, found *findings) {
	for _, item := range limitRange.Spec.Limits {
		switch item.Type {
		case corev1.LimitTypeContainer:
			for container := range Containers(spec) {
				checkBounds("container "+container.Name+": LimitRange "+limitRange.Name, &item, container.Resources.Requests, container.Resources.Limits, found)
			}
		case corev1.LimitTypePod:
			pod, options := &corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
			checkBounds("the pod as a whole: LimitRange "+limitRange.Name, &item, resourcehelper.PodRequests(pod, options), resourcehelper.PodLimits(pod, options), found)
		}
	}
}

func checkBounds(subject string, item *corev1.LimitRangeItem, requests, limits corev1.ResourceList, found *findings) {
	for name, least := range inOrder(item.Min) {
		request := requests[name]
		if _, stated := requests[name]; !stated {
			found.refuse("%s needs a %s request of at least %s; state one", subject, name, least)
		} else if request.Cmp(*least) < 0 {
			found.refuse("%s needs a %s request of at least %s, not %s", subject, name, least, &request)
		} else if limit, limited := limits[name]; limited && limit.Cmp(*least) < 0 {
			found.refuse("%s needs a %s limit of at least %s, not %s", subject, name, least, &limit)
		}
	}
	for name, most := range inOrder(item.Max) {
		if limit, limited := limits[name]; !limited {
			found.refuse("%s needs a %s limit of at most %s; state one", subject, name, most)
		} else if limit.Cmp(*most) > 0 {
			found.refuse("%s allows a %s limit of at most %s, not %s", subject, name, most, &limit)
		} else if request := requests[name]; request.Cmp(*most) > 0 {
			found.refuse("%s allows a %s request of at most %s, not %s", subject, name, most, &request)
		}
	}
	for name, ratio := range inOrder(item.MaxLimitRequestRatio) {
		request, limit := requests[name], limits[name]
		if request.IsZero() || limit.IsZero() {
			found.refuse("%s bounds the ratio of %s limit to request; state both, above zero", subject, name)
		} else if float64(limit.MilliValue())/float64(request.MilliValue())*1000 > float64(ratio.MilliValue()) {
			found.refuse("%s allows a %s limit of at most %g times the request, not %s for %s", subject, name, float64(ratio.MilliValue())/1000, &limit, &request)
		}
	}
}
