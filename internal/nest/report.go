package nest

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/nest/parcel"
)

// report tells the parent what is new, or returns when it may.
func (c *Child) report(ctx context.Context, g *gift) time.Time {
	if g.result == nil {
		return time.Time{}
	}
	report := *g.result
	report.Kept, report.Drift = g.kept, g.drift
	status := plan.Status(g.description, g.written, report, time.Now())
	if g.below != nil {
		status.Below = g.below
	} else if status.Below != nil { // the clusters are still there, but what they run is not known to be this
		status.Below.Ready = 0
	}
	if !g.unsure && equality.Semantic.DeepEqual(status, g.written) {
		return time.Time{}
	}
	pause := parcel.Pause(&g.written, &status)
	if g.writeFailures > 0 {
		pause = retryDelay(g.writeFailures)
	}
	if at := g.writtenAt.Add(pause); time.Now().Before(at) {
		return at
	}
	ctx, cancel := context.WithTimeout(ctx, longestRetry)
	defer cancel()
	err := c.parent.WriteStatus(ctx, g.description, *status.DeepCopy())
	g.written, g.writtenAt, g.unsure = status, time.Now(), err != nil
	if err == nil {
		g.writeFailures = 0
		return time.Time{}
	}
	if g.writeFailures++; g.writeFailures == 2 {
		c.log.Error(err, "Cannot report to the parent hub; will retry", "description", g.description.Name)
	}
	return g.writtenAt.Add(retryDelay(g.writeFailures))
}
