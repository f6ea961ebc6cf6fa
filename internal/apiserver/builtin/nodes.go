package builtin

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

func nodes() apiserver.Resource {
	return rules[corev1.Node]{
		defaults: func(n *corev1.Node) {
			admit.RoundUp(n.Status.Capacity, n.Status.Allocatable)
			if n.Status.Allocatable == nil {
				n.Status.Allocatable = n.Status.Capacity.DeepCopy()
			}
		},
		validate: func(c *check, n, _ *corev1.Node) {
			seen := sets.New[string]()
			for i, taint := range n.Spec.Taints {
				at := path("metadata", "taints").Index(i)
				c.format(at.Child("key"), taint.Key, content.IsLabelKey)
				c.format(at.Child("value"), taint.Value, content.IsLabelValue)
				checkTaintEffect(c, at.Child("effect"), taint.Effect)
				c.unique(at, taint.Key+":"+string(taint.Effect), seen)
			}
		},
		fields: func(n *corev1.Node) fields.Set {
			return fields.Set{"spec.unschedulable": strconv.FormatBool(n.Spec.Unschedulable)}
		},
		columns: []column[corev1.Node]{
			text("Status", nodeState),
			text("Roles", nodeRoles),
			age[corev1.Node](),
			text("Version", func(n *corev1.Node) string { return n.Status.NodeInfo.KubeletVersion }),
			text("Internal-IP", func(n *corev1.Node) string { return nodeAddress(n, corev1.NodeInternalIP) }).wide(),
			text("External-IP", func(n *corev1.Node) string { return nodeAddress(n, corev1.NodeExternalIP) }).wide(),
			text("OS-Image", func(n *corev1.Node) string { return cmp.Or(n.Status.NodeInfo.OSImage, unknown) }).wide(),
			text("Kernel-Version", func(n *corev1.Node) string { return cmp.Or(n.Status.NodeInfo.KernelVersion, unknown) }).wide(),
			text("Container-Runtime", func(n *corev1.Node) string { return cmp.Or(n.Status.NodeInfo.ContainerRuntimeVersion, unknown) }).wide(),
		},
	}.of(apiserver.Resource{Plural: "nodes", ShortNames: []string{"no"}, HasStatus: true, CreateWithStatus: true})
}

func nodeState(n *corev1.Node) string {
	state := "Unknown"
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			state = "Ready"
		} else if condition.Type == corev1.NodeReady {
			state = "NotReady"
		}
	}
	if n.Spec.Unschedulable {
		state += ",SchedulingDisabled"
	}
	return state
}

func nodeRoles(n *corev1.Node) string {
	var found []string
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		if role, isRole := strings.CutPrefix(key, "node-role.kubernetes.io/"); isRole {
			found = append(found, role)
		}
	}
	return orNone(commas(found))
}

func nodeAddress(n *corev1.Node, addressType corev1.NodeAddressType) string {
	for _, address := range n.Status.Addresses {
		if address.Type == addressType {
			return address.Address
		}
	}
	return none
}
