package nodes

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/pods/qos"
)

// Size is what a node has for pods. A zero amount stands for the default: 4 cores and 8Gi.
type Size struct{ CPU, Memory resource.Quantity }

// New returns a Ready node to create. Its size is allocatable; its capacity also has the 100Mi that the kubelet keeps free.
func New(name string, size Size, labels map[string]string) *corev1.Node {
	node := &corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{}},
	}
	for name, amount := range (corev1.ResourceList{corev1.ResourceCPU: size.CPU, corev1.ResourceMemory: size.Memory}) {
		if !amount.IsZero() {
			node.Status.Allocatable[name] = amount
		}
	}
	return adopted(node, metav1.Now().Rfc3339Copy())
}

// adopted returns a copy of a node with all that it lacks filled in, but for its address. So one that kubectl made works too.
func adopted(given *corev1.Node, now metav1.Time) *corev1.Node {
	node := given.DeepCopy()
	node.Labels = map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	if len(node.Name) <= 63 { // the most that a label holds
		node.Labels[corev1.LabelHostname] = node.Name
	}
	maps.Copy(node.Labels, given.Labels)
	node.Labels[clustersapi.LabelSimulated] = "true"

	status := &node.Status
	fillSize(status)
	status.NodeInfo = corev1.NodeSystemInfo{
		OperatingSystem: node.Labels[corev1.LabelOSStable], Architecture: node.Labels[corev1.LabelArchStable],
		OSImage: "Simulated by Atoll", KernelVersion: "simulated", KubeletVersion: "v1.34.0-simulated", ContainerRuntimeVersion: "simulated://0",
	}
	for _, usual := range []corev1.NodeCondition{
		memoryCondition(false, now),
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure", Message: "disks are not simulated"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID", Message: "processes are not simulated"},
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "this node is simulated, and runs no containers"},
	} {
		if nodeCondition(node, usual.Type) == nil {
			usual.LastHeartbeatTime, usual.LastTransitionTime = now, now
			status.Conditions = append(status.Conditions, usual)
		}
	}
	return node
}

func fillSize(status *corev1.NodeStatus) {
	allocatable := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("8Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	maps.Copy(allocatable, status.Capacity)
	maps.Copy(allocatable, status.Allocatable)
	capacity := allocatable.DeepCopy()
	memory := capacity[corev1.ResourceMemory]
	memory.Add(*resource.NewQuantity(qos.DefaultMemoryThreshold.Bytes, resource.BinarySI))
	capacity[corev1.ResourceMemory] = memory
	maps.Copy(capacity, status.Capacity)
	status.Capacity, status.Allocatable = capacity, allocatable
}

func nodeCondition(node *corev1.Node, kind corev1.NodeConditionType) *corev1.NodeCondition {
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); i >= 0 {
		return &node.Status.Conditions[i]
	}
	return nil
}
