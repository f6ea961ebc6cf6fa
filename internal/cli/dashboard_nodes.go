package cli

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/dashboard"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/pods/qos"
	"github.com/atoll-fleet/atoll/internal/store"
)

func (s *dashboardSource) Pressure(ctx context.Context, cluster string) (*dashboard.Pressure, error) {
	result := &dashboard.Pressure{}
	nodes, warnings, err := s.warningTo(&result.Notices).readNodes(ctx, &snapshotFlags{cluster: cluster})
	if err != nil {
		return nil, fmt.Errorf("the nodes of %s cannot be read: %w", cluster, err)
	}
	view := &pressureView{options: &pressureOptions{memoryThreshold: thresholdFlag{qos.DefaultMemoryThreshold}}, nodes: nodes, warnings: warnings}
	view.noteAssumptions()
	result.Notices = append(result.Notices, view.warnings...)
	for _, summary := range view.worstFirst() {
		pressure := summary.node.MemoryPressure(qos.DefaultMemoryThreshold)
		node := dashboard.Node{
			Name: summary.node.Name, CPU: dashboard.Commitment(summary.cpu), Memory: dashboard.Commitment(summary.memory),
			Headroom: pressure.Available - pressure.Threshold, Pods: []dashboard.Pod{},
		}
		add := func(pod *qos.Pod, usage int64, evicted bool) {
			node.Pods = append(node.Pods, dashboard.Pod{
				Name: pod.Key(), Class: pod.Class, Priority: pod.Priority, CPU: pod.Requests.CPU, Memory: pod.Requests.Memory,
				MemoryUsage: usage, Critical: pod.Critical(), Evicted: evicted,
			})
		}
		for i, candidate := range pressure.Order {
			add(candidate.Pod, candidate.Usage, i < pressure.Evictions)
		}
		for _, pod := range summary.node.Pods {
			if pod.Critical() {
				add(pod, pod.Usage().Memory, false)
			}
		}
		result.Nodes = append(result.Nodes, node)
	}
	return result, nil
}

// Preemptions gives what it can read of the hub's Placements and of the member's Events.
func (s *dashboardSource) Preemptions(ctx context.Context, name string) (*dashboard.Preemptions, error) {
	result := &dashboard.Preemptions{}
	placements, err := store.List[*appsapi.Placement](ctx, s.hub, &appsapi.PlacementList{}, client.InNamespace(s.namespace))
	if err != nil {
		result.Notices = append(result.Notices, "Preemptions between Subscriptions are not known: "+s.Advise(err))
	}
	for _, placement := range placements {
		for _, loss := range placement.Spec.Losses {
			if loss.Cluster == name {
				result.Recent = append(result.Recent, dashboard.Preemption{
					Time: loss.Time.Time, Victim: "Subscription " + placement.Namespace + "/" + placement.Name,
					Message: fmt.Sprintf("Gave %s of %s to Subscription %s", phrase.Count(loss.Replicas, "replica"), loss.Workload, loss.To),
				})
			}
		}
	}
	events, err := s.preemptedPods(ctx, name)
	if err != nil {
		result.Notices = append(result.Notices, "Preemptions by the cluster's scheduler are not known: "+s.Advise(err))
	}
	for _, event := range events {
		result.Recent = append(result.Recent, dashboard.Preemption{
			Time:   cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time),
			Victim: "Pod " + event.InvolvedObject.Namespace + "/" + event.InvolvedObject.Name, Message: event.Message,
		})
	}
	return result, nil
}

func (s *dashboardSource) preemptedPods(ctx context.Context, name string) ([]*corev1.Event, error) {
	cluster, err := s.member(ctx, name)
	switch {
	case err != nil || cluster.Hub():
		return nil, err
	case cluster.NotReady != "":
		return nil, fmt.Errorf("%s is not ready", name)
	}
	config, err := s.reachMember(ctx, s.hub, name)
	if err != nil {
		return nil, err
	}
	member, err := store.Connect(config)
	if err != nil {
		return nil, err
	}
	return store.List[*corev1.Event](ctx, member, &corev1.EventList{}, client.MatchingFields{"reason": "Preempted", "involvedObject.kind": "Pod"})
}
