package sandbox

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/sandbox/control"
	"github.com/atoll-fleet/atoll/internal/spelling"
)

// answer carries out one request of 'atoll sandbox'. Calls do not overlap.
func (s *Sandbox) answer(ctx context.Context, hub client.Reader, request control.Request) (control.Answer, error) {
	if request.Verb == control.List {
		return s.list(ctx)
	}
	m, err := s.find(ctx, hub, request.Cluster)
	if err != nil {
		return control.Answer{}, err
	}
	switch request.Verb {
	case control.AddNode:
		return m.addNode(ctx, request.Node)
	case control.Disconnect:
		return m.disconnect(ctx)
	case control.Reconnect:
		return m.reconnect(ctx)
	}
	return control.Answer{}, fmt.Errorf("the sandbox does not know %q; use the release of Atoll that runs the hub", request.Verb)
}

// find returns a running member by its name in the sandbox, or by the one under which it has joined since.
func (s *Sandbox) find(ctx context.Context, hub client.Reader, name string) (*member, error) {
	var names []string
	for _, m := range s.members {
		if m.name == name {
			return m, nil
		}
		names = append(names, m.name)
	}
	if slices.Contains(s.stopped, name) {
		return nil, fmt.Errorf("simulated cluster %s is stopped; start the hub with a larger --sandbox", name)
	}
	joined, err := findCluster(ctx, hub, name)
	switch {
	case err != nil:
		return nil, err
	case joined == nil:
		return nil, fmt.Errorf("the sandbox has no cluster %q; %s", name, spelling.Advice(name, names, "'atoll sandbox' lists them"))
	case !fleet.NewCluster(joined).Simulated():
		return nil, fmt.Errorf("cluster %s is not simulated, so it was left alone; 'atoll sandbox' lists those that are", name)
	}
	if i := slices.IndexFunc(s.members, func(m *member) bool { return m.id == joined.Spec.ClusterID }); i >= 0 {
		return s.members[i], nil
	}
	return nil, fmt.Errorf("simulated cluster %s does not run in this hub's sandbox; 'atoll sandbox' lists those that do", name)
}

func (s *Sandbox) list(ctx context.Context) (answer control.Answer, _ error) {
	for _, m := range s.members {
		nodes, err := m.nodes(ctx)
		if err != nil {
			return control.Answer{}, err
		}
		cluster := control.Cluster{Name: m.name, State: control.Connected, Server: m.server, Nodes: nodes}
		if m.record.Disconnected {
			cluster.State = control.Disconnected
		}
		answer.Clusters = append(answer.Clusters, cluster)
	}
	for _, name := range s.stopped {
		answer.Clusters = append(answer.Clusters, control.Cluster{Name: name, State: control.Stopped, Nodes: []control.Node{}})
	}
	return answer, nil
}

func (m *member) disconnect(ctx context.Context) (control.Answer, error) {
	answer := control.Answer{Changed: !m.record.Disconnected}
	if err := m.remember(ctx, func(r *record) { r.Disconnected = true }); err != nil {
		return control.Answer{}, err
	}
	m.gate.shut()
	return answer, nil
}

func (m *member) reconnect(ctx context.Context) (control.Answer, error) {
	answer := control.Answer{Changed: m.record.Disconnected}
	if err := m.gate.open(); err != nil {
		return control.Answer{}, fmt.Errorf("%s cannot have its port back (%w); free it, or restart the hub, which takes another", m.name, err)
	}
	if err := m.remember(ctx, func(r *record) { r.Disconnected = false }); err != nil {
		m.gate.shut()
		return control.Answer{}, err
	}
	return answer, nil
}
