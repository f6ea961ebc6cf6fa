package release

import (
	"fmt"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

// below returns a child hub's counts, or nil. Its clusters count as ready only while the hub is heard and has what it should.
func below(step *Step, state appsapi.ClusterState) *appsapi.Tally {
	d := step.Description
	if !step.Cluster.Hub() || d == nil || d.Status.Below == nil {
		return nil
	}
	tally := *d.Status.Below
	behind := step.Action != Stay || step.Cause != "" || step.Next != nil || step.Hold != nil || currentReport(d) == nil
	if state != appsapi.StateReady && (behind || step.Cluster.NotReady != "") {
		tally.Ready = 0
	}
	return &tally
}

// fleetTally sums the selected clusters and what is below those that are hubs.
type fleetTally struct{ sum appsapi.Tally }

func (f *fleetTally) count(step *Step, s *appsapi.ClusterStatus) {
	switch {
	case !step.Eligible:
	case !step.Cluster.Hub():
		f.sum = fleet.AddTallies(f.sum, appsapi.Tally{
			Clusters: 1, Ready: one(s.State == appsapi.StateReady), Failed: one(s.State == appsapi.StateFailed), Pending: one(len(s.Pending) > 0),
		})
	default:
		f.sum = fleet.AddTallies(f.sum, appsapi.Tally{Hubs: 1})
		if s.Below != nil {
			f.sum = fleet.AddTallies(f.sum, *s.Below)
		}
	}
}

// result is nil without a hub, since the status has those counts already.
func (f *fleetTally) result() *appsapi.Tally {
	if f.sum.Hubs == 0 {
		return nil
	}
	return &f.sum
}

// MemberNoun says what a status counts, apart from its Fleet.
func MemberNoun(status *appsapi.SubscriptionStatus) string {
	if status.Fleet != nil {
		return "member"
	}
	return "cluster"
}

// DescribeTally gives the form used in messages, such as "2990 of 3000 clusters ready through 3 hubs, 10 failed".
func DescribeTally(t appsapi.Tally) string {
	text := fmt.Sprintf("%d of %s ready", t.Ready, phrase.Count(t.Clusters, "cluster"))
	if t.Hubs > 0 {
		text += " through " + phrase.Count(t.Hubs, "hub")
	}
	if t.Failed > 0 {
		text += fmt.Sprintf(", %d failed", t.Failed)
	}
	if t.Pending > 0 {
		text += fmt.Sprintf(", %d with overrides pending", t.Pending)
	}
	return text
}
