package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/pods/qos"
	"github.com/atoll-fleet/atoll/internal/sandbox/control"
	"github.com/atoll-fleet/atoll/internal/sandbox/nodes"
)

const (
	// firstNodes is how many nodes a new member has.
	firstNodes = 3
	maxCores   = 100_000
)

// DefaultNode has the size of a new member's nodes, and no name.
func DefaultNode() control.Node {
	return control.Node{CPU: resource.MustParse("4"), Memory: resource.MustParse("8Gi")}
}

func nodeName(number int) string { return fmt.Sprintf("node-%d", number) }

// CheckNode refuses a node that no cluster would take.
func CheckNode(node control.Node) error {
	var problems []error
	if node.Name != "" && (len(node.Name) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(node.Name)) > 0) {
		problems = append(problems, fmt.Errorf("node name %.80q must be at most 63 lower-case letters, digits, '-' and '.', starting and ending with a letter or digit", node.Name))
	}
	if cores := node.CPU.AsApproximateFloat64(); cores < 0.001 || cores > maxCores {
		problems = append(problems, fmt.Errorf("a node's CPU must be from 1m to %d cores", maxCores))
	}
	if bytes := node.Memory.AsApproximateFloat64(); bytes < 1<<20 || bytes > qos.MaxAmount {
		problems = append(problems, errors.New("a node's memory must be a size such as 512Mi or 32Gi"))
	}
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		if key == clustersapi.LabelSimulated {
			problems = append(problems, fmt.Errorf("label %s is set by Atoll; leave it out", key))
		} else if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(node.Labels[key])...); len(faults) > 0 {
			problems = append(problems, fmt.Errorf("label %.400q: %s", key+"="+node.Labels[key], faults[0]))
		}
	}
	return errors.Join(problems...)
}

// addNode creates a Ready node, unless one of that name is already as described.
func (m *member) addNode(ctx context.Context, node control.Node) (control.Answer, error) {
	if err := CheckNode(node); err != nil {
		return control.Answer{}, err
	}
	present, err := m.nodes(ctx)
	if err != nil {
		return control.Answer{}, err
	}
	index := func(name string) int {
		return slices.IndexFunc(present, func(n control.Node) bool { return n.Name == name })
	}
	for number := 1; node.Name == ""; number++ {
		if index(nodeName(number)) < 0 {
			node.Name = nodeName(number)
		}
	}
	if i := index(node.Name); i >= 0 {
		old := present[i]
		if !old.CPU.Equal(node.CPU) || !old.Memory.Equal(node.Memory) || !labels.SelectorFromValidatedSet(node.Labels).Matches(labels.Set(old.Labels)) {
			return control.Answer{}, fmt.Errorf("%s already has a node %s with another size or other labels (%s CPU, %s of memory); choose another --name, or delete it with kubectl first",
				m.name, old.Name, &old.CPU, &old.Memory)
		}
		return control.Answer{Node: node.Name}, nil
	}
	if _, err := m.client.CoreV1().Nodes().Create(ctx, nodes.New(node.Name, nodes.Size{CPU: node.CPU, Memory: node.Memory}, node.Labels), metav1.CreateOptions{}); err != nil {
		return control.Answer{}, fmt.Errorf("create node %s in %s: %w", node.Name, m.name, err)
	}
	return control.Answer{Changed: true, Node: node.Name}, nil
}

func (m *member) nodes(ctx context.Context) ([]control.Node, error) {
	list, err := m.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the nodes of %s: %w", m.name, err)
	}
	described := make([]control.Node, len(list.Items))
	for i, node := range list.Items {
		size := node.Status.Allocatable
		described[i] = control.Node{Name: node.Name, CPU: size[corev1.ResourceCPU], Memory: size[corev1.ResourceMemory], Labels: node.Labels}
	}
	return described, nil
}
