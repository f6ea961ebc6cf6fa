package release

import (
	"fmt"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
)

// Divided lists the workloads whose replicas are divided. It is empty while the Subscription is blocked.
func (d *Division) Divided() []place.Workload { return d.workloads }

// Decided tells whether Goal knows the shares.
func (d *Division) Decided() bool { return d.goals != nil }

// Goals returns a cluster's shares once all moves are over, or nil unless they are Decided.
func (d *Division) Goals(cluster string) (shares []appsapi.Share) {
	for _, w := range d.workloads {
		if replicas, known := d.Goal(cluster, w.Ref); known {
			shares = append(shares, appsapi.Share{ObjectRef: w.Ref, Path: w.Path, Replicas: replicas})
		}
	}
	return shares
}

// Stays tells whether a cluster that is no longer selected keeps all that it has, because its removal awaits approval.
func (p *Plan) Stays(step *Step) bool { return p.stays(step) }

// PathsOf returns where each workload has its replica count.
func PathsOf(workloads []place.Workload) map[appsapi.ObjectRef]string {
	paths := make(map[appsapi.ObjectRef]string, len(workloads))
	for _, w := range workloads {
		paths[w.Ref] = w.Path
	}
	return paths
}

// markDivided tells the Renderer which replica counts no override can set.
func (s *Subject) markDivided() {
	if fleet.DividingOf(&s.Subscription.Spec) == "" {
		return
	}
	workloads, _, _ := place.Workloads(s.Templates, s.Definitions, nil) // the plan reports a fault
	s.Renderer.Divide(PathsOf(workloads))
	s.divided = fleet.Hash(fmt.Sprint(workloads))
}
