// Package forecast plays workloads against a snapshot of a cluster: their controllers make and remove pods,
// and the scheduler places them. It is pure.
package forecast

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// MaxPods bounds the pods of one plan.
const MaxPods = 100_000

// Rollout says whether a running workload's pod template counts as changed, which a snapshot cannot fully show.
type Rollout string

// RolloutAuto takes a template to be unchanged only if its pods look the same and their number differs. The others do not guess.
const (
	RolloutAuto   Rollout = "auto"
	RolloutAlways Rollout = "always"
	RolloutNever  Rollout = "never"
)

// Options steer a plan. The zero value is the default.
type Options struct {
	DisablePreemption bool
	Rollout           Rollout
	// Replaced tells, for the workloads of which it is known, whether their pod templates changed. It beats Rollout.
	Replaced map[appsapi.ObjectRef]bool
}

// Forecast takes a snapshot's objects, each once and in any order, and then gives one plan.
type Forecast struct {
	input   workload.Input
	options Options
	cluster *pods.Cluster
	runs    []*run
	owners  owners
	budgets []*newBudget

	classes     []*schedulingv1.PriorityClass
	limitRanges map[string][]*corev1.LimitRange
	// nodes are kept only for DaemonSets, and are nil without any.
	nodes map[string]*corev1.Node
	// queued has the priorities of others' pods that wait for a node.
	queued map[string]int32
	// taken holds the names that a made-up name must avoid.
	taken map[string]bool

	// live and placed find, by namespace/name, the workloads' pods of the snapshot and of the plan.
	live   map[string]*livePod
	placed map[string]*slot
	// changes counts what has happened to the cluster. A pod that failed is tried again only after it has grown.
	changes  int
	warnings remarks
}

// New refuses an input that is too large, before any snapshot is read.
func New(input workload.Input, options Options) (*Forecast, error) {
	f := &Forecast{
		input: input, options: options, cluster: pods.NewCluster(), limitRanges: map[string][]*corev1.LimitRange{},
		queued: map[string]int32{}, taken: map[string]bool{}, live: map[string]*livePod{}, placed: map[string]*slot{},
	}
	for _, w := range input.Workloads {
		f.runs = append(f.runs, &run{Workload: w, desired: int(w.Replicas), failedAt: -1})
		if w.Ref.Kind == workload.KindDaemonSet {
			f.nodes = map[string]*corev1.Node{}
		}
	}
	f.owners = newOwners(f.runs)
	for _, budget := range input.Budgets {
		counted, err := countingBudget(budget)
		if err != nil {
			return nil, input.Locate(budget, fmt.Errorf("PodDisruptionBudget %s: %w", key(budget.Namespace, budget.Name), err))
		}
		f.budgets = append(f.budgets, counted)
	}
	return f, f.checkSize()
}

func (f *Forecast) checkSize() error {
	total := 0
	for _, r := range f.runs {
		if total += r.desired; total > MaxPods {
			return fmt.Errorf("%s: with its %s the plan is over the limit of %d; lower the number, or plan fewer workloads at a time", r.Describe(), phrase.Count(r.desired, "pod"), MaxPods)
		}
	}
	return nil
}

// Add takes one object of the snapshot. It passes over the kinds that it has no use for.
func (f *Forecast) Add(object runtime.Object) {
	switch object := object.(type) {
	case *corev1.Pod:
		f.addPod(object)
	case *corev1.Node:
		f.cluster.SetNode(object)
		if f.nodes != nil {
			f.nodes[object.Name] = &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: object.Name, Labels: object.Labels},
				Spec:       corev1.NodeSpec{Taints: object.Spec.Taints},
			}
		}
	case *corev1.Namespace:
		f.cluster.SetNamespace(object)
	case *corev1.LimitRange:
		others := slices.DeleteFunc(f.limitRanges[object.Namespace], func(other *corev1.LimitRange) bool { return other.Name == object.Name })
		f.limitRanges[object.Namespace] = append(others, object)
	case *schedulingv1.PriorityClass:
		f.classes = append(f.classes, object)
	case *policyv1.PodDisruptionBudget:
		f.cluster.SetBudget(object)
		for _, budget := range f.budgets {
			budget.compare(object)
		}
	}
}

// Plan uses the Forecast up. Its error has every reason for which an API server would refuse the input.
func (f *Forecast) Plan(ctx context.Context) (*Plan, error) {
	classes, err := f.applySettings()
	if err != nil {
		return nil, err
	}
	var refusals remarks
	for _, r := range f.runs {
		f.prepare(r, classes, &refusals)
	}
	if err := cmp.Or(refusals.err(), f.checkSize()); err != nil {
		return nil, err
	}
	slices.SortStableFunc(f.runs, func(a, b *run) int { return cmp.Compare(b.priority(), a.priority()) })
	for _, r := range f.runs {
		f.control(r)
		for _, s := range r.slots {
			f.reserve(r.Pod.Namespace, s.name)
		}
	}
	for _, r := range f.runs {
		f.nameSlots(r)
	}
	// Like the scheduler, try again when later pods have changed the cluster.
	for seen := -1; seen != f.changes; {
		seen = f.changes
		for _, r := range f.runs {
			f.advance(ctx, r)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
		}
	}
	return f.report(), nil
}

// applySettings lays the input's other objects over the snapshot's.
func (f *Forecast) applySettings() (*admit.Classes, error) {
	classes, err := admit.NewClasses(f.classes)
	if err != nil {
		return nil, fmt.Errorf("the snapshot: %w", err)
	}
	var problems []error
	// A class that gives up being the default makes way for another.
	for _, isDefault := range []bool{false, true} {
		for _, class := range f.input.Classes {
			if class.GlobalDefault != isDefault {
				continue
			}
			if err := classes.Apply(class); err != nil {
				problems = append(problems, f.input.Locate(class, err))
			}
		}
	}
	for _, limitRange := range f.input.LimitRanges {
		f.Add(limitRange)
	}
	for _, namespace := range f.input.Namespaces {
		labelled := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace.Name, Labels: withLabel(namespace.Labels, corev1.LabelMetadataName, namespace.Name)}}
		f.cluster.SetNamespace(labelled)
	}
	for _, budget := range f.budgets {
		if !budget.unchanged {
			f.cluster.SetBudget(budget.withStatus())
		}
	}
	return classes, errors.Join(problems...)
}

// withLabel returns a copy of labels with one more.
func withLabel(labels map[string]string, key, value string) map[string]string {
	more := make(map[string]string, len(labels)+1)
	maps.Copy(more, labels)
	more[key] = value
	return more
}

func key(namespace, name string) string { return namespace + "/" + name }
