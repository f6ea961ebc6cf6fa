package judge

import (
	"fmt"
	"time"
)

const (
	hubLogs = "kubectl -n atoll-system logs deploy/atoll-hub"
	// leaseLate is when a standby would have taken over.
	leaseLate = 20 * time.Second
)

func (f *Facts) hubStopped() bool {
	return f.Leader == nil && !f.hasGap(CheckHub) || f.Leader != nil && f.Leader.Stopped
}

func (h *hearing) hub() string {
	const meanwhile = "so nothing is delivered, and every status is as it was left"
	start := "atoll hub"
	if d := h.Deployment; d != nil {
		if start = hubLogs; d.Replicas == 0 {
			start = "kubectl -n atoll-system scale deploy/atoll-hub --replicas 2"
		} else if d.Available < d.Replicas {
			h.find(Warning, "ReplicasUnavailable", "Deployment atoll-system/atoll-hub", "kubectl -n atoll-system describe pods -l app.kubernetes.io/component=hub",
				"%d of %d replicas are available", d.Available, d.Replicas)
		}
	}
	const lease = "Lease atoll-hub"
	switch leader := h.Leader; {
	case leader == nil && h.hubStopped():
		h.find(Failure, "NotRunning", lease, start, "no hub has ever held it, %s; one that runs with --leader-elect=false cannot be seen", meanwhile)
	case leader == nil:
	case leader.Stopped:
		h.find(Failure, "NotRunning", lease, start, "no hub has held it for %s, %s", h.age(leader.Renewed), meanwhile)
	default:
		if h.Now.Sub(leader.Renewed) > leaseLate {
			h.find(Warning, "LeaseLate", lease, start, "it was last renewed %s ago, so the hub has just stopped, or its clock or yours is wrong", h.age(leader.Renewed))
		}
		return fmt.Sprintf("%.100s leads", leader.Identity)
	}
	return "no hub is running"
}
