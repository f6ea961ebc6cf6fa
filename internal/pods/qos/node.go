package qos

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// Node is a machine and the pods on it.
type Node struct {
	Name                  string
	Capacity, Allocatable Amounts
	Pods                  []*Pod
	// Assumed counts the pods whose usage is assumed and not measured.
	Assumed int
}

// Overcommit adds up a node's pods.
type Overcommit struct {
	Requests, Limits, Usage Amounts
	// These count the pods that can use more than Limits has for them.
	CPUUncapped, MemoryUncapped int
}

// Overcommit returns what the node has promised and what is used.
func (n *Node) Overcommit() (sum Overcommit) {
	for _, pod := range n.Pods {
		sum.Requests, sum.Limits, sum.Usage = sum.Requests.plus(pod.Requests), sum.Limits.plus(pod.Limits), sum.Usage.plus(pod.Usage())
		if !pod.CPUCapped {
			sum.CPUUncapped++
		}
		if !pod.MemoryCapped {
			sum.MemoryUncapped++
		}
	}
	return sum
}

// ContainerUsage is a measurement of one container.
type ContainerUsage struct {
	Name  string
	Usage Amounts
}

type podKey struct{ namespace, name string }

type boundPod struct {
	*Pod
	node string
}

// Inventory collects nodes, pods and measurements in any order, and keeps none of the API objects.
// A later object replaces an earlier one of the same name.
type Inventory struct {
	nodes map[string]*Node
	pods  map[podKey]boundPod
	usage map[podKey][]ContainerUsage
}

// NewInventory returns an empty one.
func NewInventory() *Inventory {
	return &Inventory{map[string]*Node{}, map[podKey]boundPod{}, map[podKey][]ContainerUsage{}}
}

// SetNode adds a node. Capacity and allocatable stand in for each other.
func (v *Inventory) SetNode(node *corev1.Node) {
	either := func(a, b Amounts) Amounts {
		return Amounts{cmp.Or(a.CPU, b.CPU), cmp.Or(a.Memory, b.Memory), cmp.Or(a.Disk, b.Disk)}
	}
	capacity, allocatable := AmountsOf(node.Status.Capacity), AmountsOf(node.Status.Allocatable)
	v.nodes[node.Name] = &Node{Name: node.Name, Capacity: either(capacity, allocatable), Allocatable: either(allocatable, capacity)}
}

// SetPod adds an admitted pod, unless it has finished or has no node.
func (v *Inventory) SetPod(pod *corev1.Pod) {
	key := podKey{pod.Namespace, pod.Name}
	if pod.Spec.NodeName == "" || admit.Finished(pod) {
		delete(v.pods, key)
		return
	}
	v.pods[key] = boundPod{NewPod(pod), pod.Spec.NodeName}
}

// SetUsage adds the measurements of a pod.
func (v *Inventory) SetUsage(namespace, name string, containers []ContainerUsage) {
	v.usage[podKey{namespace, name}] = containers
}

// Nodes puts it all together, by name, and counts the pods whose node is missing. Call it once, at the end.
func (v *Inventory) Nodes() (nodes []*Node, strays int) {
	for key, pod := range v.pods {
		node := v.nodes[pod.node]
		if node == nil {
			strays++
			continue
		}
		if !pod.measure(v.usage[key]) {
			pod.AssumeUsage()
			pod.Unmeasured = true
			node.Assumed++
		}
		node.Pods = append(node.Pods, pod.Pod)
	}
	nodes = slices.SortedFunc(maps.Values(v.nodes), func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, node := range nodes {
		slices.SortFunc(node.Pods, func(a, b *Pod) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
		if node.Assumed == len(node.Pods) {
			// Then it is the snapshot that lacks statistics, and not the kubelet.
			for _, pod := range node.Pods {
				pod.Unmeasured = false
			}
		}
	}
	return nodes, strays
}

// measure sets the pod's usage, and tells whether there was any to set.
func (p *Pod) measure(containers []ContainerUsage) bool {
	for _, measured := range containers {
		i := slices.IndexFunc(p.Containers, func(c Container) bool { return c.Name == measured.Name })
		if i < 0 {
			// An ephemeral container counts towards its pod, and has no resources of its own.
			i, p.Containers = len(p.Containers), append(p.Containers, Container{Name: measured.Name, CPUShares: minShares})
		}
		// An init container that is measured is still running.
		p.Containers[i].Usage, p.Containers[i].Init = measured.Usage, false
	}
	return len(containers) > 0
}
