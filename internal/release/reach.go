package release

import (
	"maps"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Mark is an override's standing in one cluster. Greater is worse.
type Mark uint8

// The marks. The first two both count as applied.
const (
	MarkIneffective Mark = iota + 1
	MarkApplied
	MarkPending
	MarkFailed
)

// Reach is what became of one override in one Subscription.
type Reach struct {
	// Marks are by cluster name.
	Marks map[string]Mark
	// Failure and Conflict describe the first of each.
	Failure, Conflict string
	// Waiting is set when a pending change needs something to make its cluster due.
	Waiting bool
}

// Equal tells whether other, which may be nil, says the same.
func (r *Reach) Equal(other *Reach) bool {
	return other != nil && r.Failure == other.Failure && r.Conflict == other.Conflict && r.Waiting == other.Waiting && maps.Equal(r.Marks, other.Marks)
}

// Reaches returns an entry for every override that matches one of the templates, or that a cluster is yet to lose.
func Reaches(in *Input, plan *Plan) map[fleet.OverrideID]*Reach {
	reaches := map[fleet.OverrideID]*Reach{}
	of := func(id fleet.OverrideID) *Reach {
		if reaches[id] == nil {
			reaches[id] = &Reach{Marks: map[string]Mark{}}
		}
		return reaches[id]
	}
	for _, override := range in.Renderer.Overrides() {
		of(override.OverrideID)
	}
	for i := range plan.Steps {
		if step := &plan.Steps[i]; step.Eligible {
			markCluster(step, of)
		}
	}
	return reaches
}

// markCluster sets the marks from the mildest to the worst, so that the worst stays.
func markCluster(step *Step, of func(fleet.OverrideID) *Reach) {
	cluster := step.Cluster.Name
	id := func(kind, name string) fleet.OverrideID {
		if kind == appsapi.KindLocalization {
			return fleet.OverrideID{Kind: kind, Namespace: step.Cluster.Namespace, Name: name}
		}
		return fleet.OverrideID{Kind: kind, Name: name}
	}
	for _, override := range step.Inputs.Overrides {
		if !override.Idle {
			of(id(override.Kind, override.Name)).Marks[cluster] = MarkApplied
		}
	}
	if step.Findings != nil {
		for _, ineffective := range step.Findings.Ineffective {
			of(ineffective).Marks[cluster] = MarkIneffective
		}
	}
	for _, change := range step.Changes {
		if change.Kind == appsapi.KindHelmChart {
			continue
		}
		reach := of(id(change.Kind, change.Name))
		reach.Marks[cluster], reach.Waiting = MarkPending, reach.Waiting || step.Cause == ""
	}
	if step.Findings == nil {
		return
	}
	for _, failure := range step.Findings.Failures {
		if failure.Override == (fleet.OverrideID{}) {
			continue
		}
		reach := of(failure.Override)
		reach.Marks[cluster] = MarkFailed
		if reach.Failure == "" {
			reach.Failure = cluster + ": " + failure.Message
		}
	}
	for _, conflict := range step.Findings.Conflicts {
		for _, side := range []fleet.OverrideID{conflict.Loser, conflict.Winner} {
			if reach := of(side); reach.Conflict == "" {
				reach.Conflict = cluster + ": " + render.DescribeConflict(conflict.Loser, conflict.Winner, conflict.Field())
			}
		}
	}
}

// ReachesAny tells whether an override has any standing in some cluster.
func ReachesAny(reaches map[appsapi.SubscriptionRef]*Reach) bool {
	for _, reach := range reaches {
		if len(reach.Marks) > 0 {
			return true
		}
	}
	return false
}
