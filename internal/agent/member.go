package agent

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/observe"
	"github.com/atoll-fleet/atoll/internal/probe"
	"github.com/atoll-fleet/atoll/internal/wake"
	"github.com/atoll-fleet/atoll/internal/wire"
)

// beatsPerSurvey separates two listings of the nodes and pods of a member that is not watched.
const beatsPerSurvey = 20

// probe follows the member's health, and fails if another cluster answers.
func (s *session) probe(ctx context.Context) error {
	var failures probe.Streak
	for ; ; wake.Sleep(ctx, wait.Jitter(failures.Pause(s.beatInterval(), time.Second), 0.1)) {
		self, err := s.prober.Probe(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil && self.ClusterID != s.held.ClusterID {
			return fmt.Errorf("another cluster than %s answers at %s; if it was rebuilt, run 'atoll leave %[1]s' on the hub and join with a new token", s.held.ClusterName, s.member.Host)
		}
		found := diagnose(self, err)
		returned := failures.Returned(found)
		s.lookout.Probed(s.member, found, returned)
		if member := s.delivery.Load(); returned && member != nil {
			member.Resync()
		}
		if failures.Confirms(found) {
			s.update(func(r *wire.Report) { r.Finding = found })
		}
		if failures == probe.FailuresToReport {
			s.Log.Error(err, "The member fails its probes")
		}
	}
}

func diagnose(self probe.Answer, err error) probe.Finding {
	switch {
	case err == nil:
		return self.Ready("its agent sends heartbeats, and its API server answers")
	case refused(err):
		return probe.Finding{Reason: clustersapi.ReasonUnauthorized, Message: "its API server refuses the agent, as when the agent's ServiceAccount or binding is deleted; run 'atoll install --agent' there again"}
	}
	return probe.Finding{Reason: appsapi.ReasonUnreachable, Message: fmt.Sprintf("its agent cannot reach its API server: %s; delivery resumes when that answers", probe.CauseOf(err))}
}

// survey reports the capacity: from the watches while the scheduler wants those, and else from a listing now and then.
func (s *session) survey(ctx context.Context) {
	var due time.Time
	for ctx.Err() == nil {
		capacity := s.lookout.Capacity(nil, false)
		if capacity == nil && !time.Now().Before(due) {
			began := time.Now()
			attempt, cancel := context.WithTimeout(ctx, 5*time.Minute)
			var err error
			capacity, err = observe.Measure(attempt, s.member)
			cancel()
			// A cluster with many pods is listed less often.
			due = time.Now().Add(wait.Jitter(max(beatsPerSurvey*s.beatInterval(), min(100*time.Since(began), time.Hour)), 0.1))
			if err != nil {
				s.Log.V(1).Info("Cannot measure the capacity", "error", err.Error())
				due = time.Now().Add(max(4*s.beatInterval(), time.Since(began)))
			}
		}
		if capacity != nil {
			s.update(func(r *wire.Report) { r.Capacity = observe.NextCapacity(r.Capacity, capacity) })
		}
		s.measured.Await(ctx, max(time.Until(due), capacityPause))
	}
}
