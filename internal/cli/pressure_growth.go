package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/atoll-fleet/atoll/internal/pods/qos"
	"github.com/atoll-fleet/atoll/internal/spelling"
)

// growth is one --add-memory or --add-disk.
type growth struct {
	namespace, pod, container string
	bytes                     int64
}

type growthFlag []growth

func (f *growthFlag) Type() string   { return "POD=SIZE" }
func (f *growthFlag) String() string { return "" }

func (f *growthFlag) Set(text string) error {
	target, size, found := strings.Cut(text, "=")
	parts := strings.Split(target, "/")
	if !found || len(parts) > 3 || slices.Contains(parts, "") {
		return errors.New("write NAME=2Gi, NAMESPACE/NAME=2Gi or NAMESPACE/NAME/CONTAINER=2Gi")
	}
	bytes, err := parseBytes(size)
	if err != nil {
		return err
	}
	if len(parts) == 1 {
		parts = []string{"", target}
	}
	parts = append(parts, "")
	*f = append(*f, growth{parts[0], parts[1], parts[2], bytes})
	return nil
}

// growing is the container that a growth names, or else its pod's first.
type growing struct {
	node      *qos.Node
	pod       *qos.Pod
	container *qos.Container
}

// suppose lets the pods grow. It searches all nodes, so that it can say when a pod is on one that is not shown.
func (v *pressureView) suppose(all []*qos.Node, namespace string) error {
	v.supposed = map[*qos.Node][]limitKill{}
	// What is added to one container counts as one step, so that the order of the flags does not matter.
	var targets []growing
	added := map[growing]int64{}
	for _, g := range v.options.addMemory {
		target, err := v.find(all, g, namespace)
		if err != nil {
			return fmt.Errorf("--add-memory: %w", err)
		}
		if _, seen := added[target]; !seen {
			targets = append(targets, target)
		}
		added[target] += g.bytes
	}
	for _, target := range targets {
		kills := v.supposed[target.node]
		target.pod.Unmeasured = false
		if kill := target.pod.AddMemory(target.container, added[target], target.node.Capacity.Memory); kill != nil {
			kills = append(kills, limitKill{target.pod.Key(), kill.Container, kill.Wanted, kill.Limit, kill.PodLimit})
		}
		v.supposed[target.node] = kills
	}
	for _, g := range v.options.addDisk {
		target, err := v.find(all, g, namespace)
		if err != nil {
			return fmt.Errorf("--add-disk: %w", err)
		}
		if target.node.Capacity.Disk == 0 {
			v.warnings = append(v.warnings, fmt.Sprintf("--add-disk: node %s states no ephemeral-storage, so its threshold is unknown", target.node.Name))
		}
		if target.pod.Unmeasured = false; g.container == "" {
			target.pod.VolumeUsage += g.bytes
		} else {
			target.container.Usage.Disk += g.bytes
		}
		if _, seen := v.supposed[target.node]; !seen {
			v.supposed[target.node] = nil
		}
	}
	return nil
}

func (v *pressureView) find(all []*qos.Node, g growth, namespace string) (growing, error) {
	namespace = cmp.Or(g.namespace, namespace)
	var matches []growing
	for _, node := range all {
		for _, pod := range node.Pods {
			if pod.Name == g.pod && (namespace == "" || pod.Namespace == namespace) {
				matches = append(matches, growing{node: node, pod: pod})
			}
		}
	}
	if len(matches) == 0 {
		return growing{}, v.noSuchPod(namespace, g.pod)
	}
	if len(matches) > 1 {
		return growing{}, fmt.Errorf("%d pods are called %s; name one, such as %s or %s", len(matches), g.pod, matches[0].pod.Key(), matches[1].pod.Key())
	}
	target := matches[0]
	if !slices.Contains(v.nodes, target.node) {
		return growing{}, fmt.Errorf("pod %s is on node %s, which --node leaves out", target.pod.Key(), target.node.Name)
	}
	var running []string
	for i := range target.pod.Containers {
		if c := &target.pod.Containers[i]; !c.Init {
			if g.container == "" || g.container == c.Name {
				target.container = c
				return target, nil
			}
			running = append(running, c.Name)
		}
	}
	return growing{}, fmt.Errorf("pod %s runs no container %q; it runs %q", target.pod.Key(), g.container, running)
}

func (v *pressureView) noSuchPod(namespace, name string) error {
	if namespace != "" {
		name = namespace + "/" + name
	}
	var known []string
	for _, node := range v.nodes {
		for _, pod := range node.Pods {
			if namespace == "" {
				known = append(known, pod.Name)
			} else {
				known = append(known, pod.Key())
			}
		}
	}
	return fmt.Errorf("no node runs a pod %q; %s", name, spelling.Advice(name, known, "'atoll pressure --node NAME' lists a node's pods"))
}
