package pull

import (
	"fmt"
	"math"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/observe"
	"github.com/atoll-fleet/atoll/internal/probe"
	"github.com/atoll-fleet/atoll/internal/wire"
)

// pulse is what one agent's Lease has shown. Only the hub's clock counts, so a member's may be wrong.
type pulse struct {
	// renewed is the agent's own stamp, and heard when the hub saw it change.
	renewed, heard time.Time
	// allowed is the duration that the agent knew of when it was heard, and written the one in the Lease now.
	allowed, written time.Duration
	text             string
	// report is nil until the agent has sent one.
	report *wire.Report
	// confirmed is set once this process has heard the agent, and silent once it has waited in vain.
	confirmed, silent bool
}

// observe tells whether the finding may have changed.
func (p *pulse) observe(lease *coordinationv1.Lease, atStart bool, now time.Time) (news bool) {
	var renewed time.Time
	if lease.Spec.RenewTime != nil {
		renewed = lease.Spec.RenewTime.Time
	}
	first := p.heard.IsZero()
	if p.written = durationOf(lease); !first && renewed.Equal(p.renewed) {
		return false
	}
	shortest, longest := wire.LeaseDuration(0, 0), wire.LeaseDuration(math.MaxInt32/2, 0)
	p.renewed, p.heard, p.allowed = renewed, now, min(max(p.written, shortest), longest)
	text := lease.Annotations[clustersapi.AnnotationReport]
	news = first || p.silent || !p.confirmed || text != p.text
	if text != p.text {
		p.text, p.report = text, new(wire.ParseReport(text))
	}
	p.confirmed, p.silent = !atStart, false
	return news
}

// lapses tells whether the agent has just fallen silent. The hub has been able to hear it since listening.
func (p *pulse) lapses(listening, now time.Time) bool {
	if p.silent || now.Sub(p.heard) < p.allowed || now.Sub(listening) < p.allowed {
		return false
	}
	p.silent = true
	return true
}

func (p *pulse) finding(cluster *clustersapi.ManagedCluster) (*probe.Finding, *clustersapi.Capacity) {
	switch {
	case p.silent:
		return &probe.Finding{
			Reason:  appsapi.ReasonUnreachable,
			Message: "its agent sends no heartbeat; delivery resumes when it does. In the member, see 'kubectl -n atoll-system logs deploy/atoll-agent'",
		}, nil
	case !p.confirmed || p.report == nil:
		return nil, nil
	}
	found := p.report.Finding
	switch dual := cluster.Spec.SyncMode == clustersapi.Dual; {
	case !found.Ready():
	case dual && !p.report.Tunnel:
		found.Message += "; it has no tunnel, as the agent runs without --tunnel"
	case dual && p.report.TunnelTrouble != "":
		found.Message += "; its tunnel is not open: " + p.report.TunnelTrouble
	case !dual && p.report.Tunnel:
		found.Message += fmt.Sprintf("; it offers a tunnel, which opens when spec.syncMode is %s", clustersapi.Dual)
	}
	return &found, observe.NextCapacity(cluster.Status.Capacity, p.report.Capacity)
}
