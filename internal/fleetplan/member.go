package fleetplan

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/forecast"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// member is a cluster's snapshot, less the pods that the plan has removed.
type member struct {
	objects []runtime.Object
	// pods are by namespace.
	pods map[string][]*corev1.Pod
	gone map[runtime.Object]bool
	// room is nil until the scheduler asks.
	room *fit.Ledger
}

func newMember(objects []runtime.Object) *member {
	m := &member{objects: objects, pods: map[string][]*corev1.Pod{}, gone: map[runtime.Object]bool{}}
	for _, object := range objects {
		if pod, is := object.(*corev1.Pod); is {
			m.pods[pod.Namespace] = append(m.pods[pod.Namespace], pod)
		}
	}
	return m
}

// ledger is first called in the first round, before any pod is removed.
func (m *member) ledger() *fit.Ledger {
	if m.room == nil {
		m.room = fit.FromObjects(m.objects...)
	}
	return m.room
}

func (m *member) remove(namespace string, names []string) {
	m.pods[namespace] = slices.DeleteFunc(m.pods[namespace], func(pod *corev1.Pod) bool {
		if !slices.Contains(names, pod.Name) {
			return false
		}
		m.gone[pod] = true
		if m.room != nil {
			m.room.Delete(pod)
		}
		return true
	})
}

// silent is a member without a snapshot.
type silent struct{}

func (silent) Answer(context.Context, fit.Question) (fit.Answer, error) {
	return fit.Answer{}, errors.New("its nodes and pods could not be read")
}

// removeSurplus frees the room of the replicas that a tenant no longer has in its clusters.
func (p *Planner) removeSurplus(t *tenant) {
	for cluster, c := range t.cargo {
		if m := p.members[cluster]; m != nil {
			for _, w := range c.shrinking {
				m.remove(w.Pod.Namespace, forecast.Surplus(w, m.pods[w.Pod.Namespace]))
			}
		}
	}
}

// forecast plays what all tenants bring to a cluster through its own scheduler. It returns nil if that is no pod.
func (p *Planner) forecast(ctx context.Context, cluster string) (*forecast.Plan, error) {
	var templates []*fleet.Template
	options := forecast.Options{DisablePreemption: p.DisablePreemption, Replaced: map[appsapi.ObjectRef]bool{}}
	seen, hasWorkloads := map[appsapi.ObjectRef]bool{}, false
	for _, t := range p.tenants {
		if c := t.cargo[cluster]; c != nil {
			for _, template := range c.arriving {
				if _, makesPods := workload.SpecPath(template.Ref); !seen[template.Ref] {
					templates, seen[template.Ref], hasWorkloads = append(templates, template), true, hasWorkloads || makesPods
				}
				if replaced, known := c.replaced[template.Ref]; known {
					options.Replaced[template.Ref] = replaced
				}
			}
		}
	}
	input, err := workload.Read(templates)
	if err != nil || !hasWorkloads && len(input.Custom) == 0 {
		return nil, err
	}
	f, err := forecast.New(input, options)
	if err != nil {
		return nil, err
	}
	m := p.members[cluster]
	for _, object := range m.objects {
		if !m.gone[object] {
			f.Add(object)
		}
	}
	return f.Plan(ctx)
}
