package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-fleet/atoll/internal/pods/qos"
	"github.com/atoll-fleet/atoll/internal/snapshot"
	"github.com/atoll-fleet/atoll/internal/spelling"
)

type pressureOptions struct {
	source                         snapshotFlags
	output                         outputFlag
	nodes                          []string
	addMemory, addDisk             growthFlag
	memoryThreshold, diskThreshold thresholdFlag
	top                            int
}

func newPressureCommand(a *app) *cobra.Command {
	o := pressureOptions{memoryThreshold: thresholdFlag{qos.DefaultMemoryThreshold}, diskThreshold: thresholdFlag{qos.DefaultDiskThreshold}}
	cmd := &cobra.Command{
		Use:     "pressure [--snapshot FILE | --cluster NAME] [--node NAME]...",
		GroupID: groupPreview,
		Short:   "Tell who is evicted, killed or throttled when a node runs short",
		Long: `Tell how far each node is overcommitted, whom the kubelet would evict for memory or disk,
whom the kernel would kill, and what CPU each container gets when all of them are busy.

Usage comes from PodMetrics. Without them, containers are assumed to use what they request.
Disk usage is in no snapshot, so it is zero but for --add-disk. Nothing is changed.`,
		Example: `  # The worst nodes of the current cluster
  atoll pressure

  # Every pod of one node
  atoll pressure --snapshot cluster.json --node n1

  # What if this pod took 2Gi more?
  atoll pressure --snapshot cluster.json --add-memory shop/cart-0=2Gi`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.top < 0 {
				return usagef("--top needs a number of nodes, or 0 for all")
			}
			if cmd.Flags().Changed("node") && (len(o.nodes) == 0 || slices.Contains(o.nodes, "")) {
				return usagef("--node needs a name; leave it out for all nodes")
			}
			return a.pressure(cmd.Context(), &o)
		},
	}
	o.source.addTo(cmd)
	o.output.addTo(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&o.nodes, "node", nil, "show only this node, with all of its pods (repeatable)")
	flags.Var(&o.addMemory, "add-memory", "suppose that a pod used this much more memory; POD is NAME, NAMESPACE/NAME or NAMESPACE/NAME/CONTAINER (repeatable)")
	flags.Var(&o.addDisk, "add-disk", "suppose that a pod used this much ephemeral storage (repeatable)")
	flags.Var(&o.memoryThreshold, "memory-threshold", "the kubelet's hard eviction threshold for memory.available")
	flags.Var(&o.diskThreshold, "disk-threshold", "the kubelet's hard eviction threshold for nodefs.available")
	flags.IntVar(&o.top, "top", 20, "how many of the worst nodes the table lists, or 0 for all; JSON and YAML have all")
	return cmd
}

func (a *app) pressure(ctx context.Context, o *pressureOptions) error {
	nodes, warnings, err := a.readNodes(ctx, &o.source)
	if err != nil {
		return err
	}
	shown, err := pickNodes(nodes, o.nodes)
	if err != nil {
		return err
	}
	view := &pressureView{options: o, nodes: shown, warnings: warnings}
	if err := view.suppose(nodes, a.namespace); err != nil {
		return err
	}
	view.noteAssumptions()
	for _, warning := range view.warnings {
		a.warnf("%s", warning)
	}
	if o.output.structured() {
		return view.printStructured(a.out)
	}
	return view.printTables(a.out)
}

func (a *app) readNodes(ctx context.Context, source *snapshotFlags) (nodes []*qos.Node, warnings []string, err error) {
	inventory := qos.NewInventory()
	err = a.readSnapshot(ctx, source, func(object runtime.Object) error {
		switch object := object.(type) {
		case *corev1.Node:
			inventory.SetNode(object)
		case *corev1.Pod:
			inventory.SetPod(object)
		case *snapshot.PodMetrics:
			usage := make([]qos.ContainerUsage, len(object.Containers))
			for i, container := range object.Containers {
				usage[i] = qos.ContainerUsage{Name: container.Name, Usage: qos.AmountsOf(container.Usage)}
			}
			inventory.SetUsage(object.Namespace, object.Name, usage)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	nodes, strays := inventory.Nodes()
	if strays > 0 {
		warnings = append(warnings, fmt.Sprintf("pods on nodes that are not in the snapshot are left out (%d)", strays))
	}
	return nodes, warnings, nil
}

func pickNodes(nodes []*qos.Node, names []string) ([]*qos.Node, error) {
	if len(names) == 0 {
		return nodes, nil
	}
	var known []string
	var picked []*qos.Node
	for _, node := range nodes {
		if known = append(known, node.Name); slices.Contains(names, node.Name) {
			picked = append(picked, node)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("--node: the snapshot has no node %q; %s", name, spelling.Advice(name, known, "leave the flag out to list the nodes"))
		}
	}
	return picked, nil
}

// pressureView is what the command shows. A node's orders are worked out only as it is printed, which keeps large clusters cheap.
type pressureView struct {
	options  *pressureOptions
	nodes    []*qos.Node
	warnings []string
	// supposed has an entry for each node whose pods were made to grow.
	supposed map[*qos.Node][]limitKill
}

func (v *pressureView) noteAssumptions() {
	var pods, assumed, rankedFirst int
	var sizeless []string
	for _, node := range v.nodes {
		pods, assumed = pods+len(node.Pods), assumed+node.Assumed
		for _, pod := range node.Pods {
			if pod.Unmeasured {
				rankedFirst++
			}
		}
		if node.Capacity.Memory == 0 {
			sizeless = append(sizeless, node.Name)
		}
	}
	if assumed > 0 {
		v.warnings = append(v.warnings, fmt.Sprintf("no PodMetrics for %d of %d pods: assumed that each container uses what it requests, or %s of memory and %s of CPU if it requests none",
			assumed, pods, bytesText(qos.AssumedMemory), milliCPUText(qos.AssumedCPU)))
	}
	if rankedFirst > 0 {
		v.warnings = append(v.warnings, fmt.Sprintf("pods without PodMetrics on nodes that have some (%d) come first for eviction, as pods without statistics do for the kubelet", rankedFirst))
	}
	if len(sizeless) > 0 {
		v.warnings = append(v.warnings, fmt.Sprintf("nodes that state no memory in their status (%d, such as %s) have no meaningful threshold or OOM scores", len(sizeless), sizeless[0]))
	}
}
