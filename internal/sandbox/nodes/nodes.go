// Package nodes plays the nodes of a simulated cluster: what their kubelets and kernels would do with pods, and
// what Kubernetes does about a node's taints or its loss. No container runs.
package nodes

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	informerscorev1 "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/atoll-fleet/atoll/internal/sandbox/loop"
)

// object is a node or a pod.
type object interface {
	metav1.Object
	runtime.Object
}

type controller struct {
	*loop.Loop
	client kubernetes.Interface
	cached informerscorev1.Interface
	// told has, for each node, the problems with annotations that have had their Event.
	told map[string][]problem
}

type problem struct {
	owner types.UID
	text  string
}

// Run plays every node of a cluster until ctx ends. It registers its informers with the factory and starts them.
func Run(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory) error {
	c := &controller{Loop: loop.New("sandbox-kubelet", client, factory), client: client, cached: factory.Core().V1(), told: map[string][]problem{}}
	c.Watch(c.cached.Nodes().Informer(), func(node any) string { return node.(*corev1.Node).Name })
	c.Watch(c.cached.Pods().Informer(), func(pod any) string { return pod.(*corev1.Pod).Spec.NodeName })
	return c.Run(ctx, c.pass)
}

func (c *controller) pass(ctx context.Context, name string) (time.Time, error) {
	all, podsErr := c.cached.Pods().Lister().List(labels.Everything())
	nodes, nodesErr := c.cached.Nodes().Lister().List(labels.Everything())
	if err := errors.Join(podsErr, nodesErr); err != nil {
		return time.Time{}, err
	}
	o := decide(name, nodes, all, time.Now())
	c.tell(name, o.problems)
	if o.node != nil {
		cached := nodes[slices.IndexFunc(nodes, func(n *corev1.Node) bool { return n.Name == name })]
		if err := c.writeNode(ctx, cached, o); err != nil {
			return time.Time{}, err
		}
	} else if len(o.lives) > 0 {
		// The cache may only be late with a new node, whose arrival then brings another pass.
		if _, err := c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return time.Time{}, err
		}
	}
	return o.next, loop.Each(o.lives, func(l *life) error { return c.writePod(ctx, l) })
}

// writeNode waits for the cache, which the scheduler shares, so that no evicted pod's successor is sent back before the taint shows.
func (c *controller) writeNode(ctx context.Context, stored *corev1.Node, o *outcome) (err error) {
	same := equality.Semantic.DeepEqual
	if !same(stored.Labels, o.node.Labels) || !same(stored.Spec, o.node.Spec) {
		if stored, err = c.UpdateNode(ctx, o.node); err != nil {
			return err
		}
	}
	if !same(stored.Status, o.node.Status) {
		if err := c.SetNodeStatus(ctx, stored, &o.node.Status); err != nil {
			return err
		}
	}
	c.record(stored, o.events)
	return c.Settle(ctx)
}

func (c *controller) writePod(ctx context.Context, l *life) error {
	if l.changed() {
		if err := c.SetPodStatus(ctx, l.pod, l.status); err != nil {
			return err
		}
		c.record(l.pod, l.events)
	}
	if l.remove == keep {
		return nil
	}
	return c.DeletePod(ctx, l.pod, l.remove == atOnce)
}

func (c *controller) record(about object, events []event) {
	for _, e := range events {
		c.Events.Event(about, e.kind, e.reason, e.message)
	}
}

// tell gives each new problem on a node its Warning.
func (c *controller) tell(node string, problems map[object][]error) {
	told := c.told[node]
	delete(c.told, node)
	for owner, errs := range problems {
		for _, err := range errs {
			p := problem{owner.GetUID(), err.Error()}
			if !slices.Contains(told, p) {
				c.Events.Event(owner, corev1.EventTypeWarning, "InvalidAnnotation", p.text)
			}
			c.told[node] = append(c.told[node], p)
		}
	}
}
