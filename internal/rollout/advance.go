package rollout

import (
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// Health is what a member last said of the content that it has now.
type Health int

// Unknown lasts from a write to the member's next report. Failed means that waiting will not help.
const (
	Unknown Health = iota
	Healthy
	Unhealthy
	Failed
)

// Member is an eligible cluster.
type Member struct {
	Name  string
	Stage int
	// Behind is set while it is yet to get the Revision, and Updated once a rollout that has not
	// completed has given it. With neither, it takes no part.
	Behind, Updated bool
	// Exposed is set for one that is Behind and runs something from a rollout that has not completed.
	Exposed           bool
	Held, Unreachable bool
	// Health is known for those that are Updated or Exposed, and HealthySince for the healthy ones.
	Health       Health
	HealthySince time.Time
	// Problem says why it is unreachable or unhealthy or, if it is Behind, why it cannot be rendered.
	Problem string
	// Since is when its content, health or reachability last changed.
	Since time.Time
}

// Input is all that progress is decided from.
type Input struct {
	// Members are sorted by name.
	Members []Member
	// Approved is the value of the annotation.
	Approved string
	// Asked is set in the pass that takes account of a sync, a resume or a change of the spec.
	Asked bool
	Now   time.Time
	// Awake is when this hub began to act. Nothing was delivered or reported while none did.
	Awake time.Time
}

// Progress is a rollout's next status, and what may be done under the present one.
type Progress struct {
	Status *appsapi.RolloutStatus
	// Turn names the clusters whose turn it is.
	Turn []string
	// Recheck is when time alone changes the progress. It is zero if it never does.
	Recheck time.Time
}

// Advance takes a rollout as far as it may go. A stage has turns only once the given status shows it started.
func (s *Strategy) Advance(status *appsapi.RolloutStatus, in Input) Progress {
	p := Progress{Status: status.DeepCopy()}
	if status.Phase != appsapi.RolloutProgressing {
		return p
	}
	next := p.Status
	next.Stages = nil
	lastStarted := s.lastStarted(status)
	open, proven := true, false
	for i, st := range s.stages {
		g := gate{Strategy: s, stage: st, in: &in, status: Stage(status, st.name), proven: proven}
		selected := g.gather(i)
		if in.Asked {
			g.reopen()
		}
		switch over := g.status.State == appsapi.StagePassed || g.status.State == appsapi.StageSkipped; {
		case !open:
			g.status.State, g.status.Since, g.status.HealthySince, g.status.Message = appsapi.StagePending, nil, nil, ""
		case over && i < lastStarted: // until a later stage starts, one that passed is still watched
		case selected == 0 && !proven && (g.status.State == appsapi.StageProgressing || g.status.State == appsapi.StageSoaking):
			g.status.State, g.status.Message, open = appsapi.StageFailed, "all its clusters left it before it passed", false
		case len(g.members) == 0:
			g.skip(selected)
		case g.status.Since == nil && st.manual && in.Approved != Approval(status, st.name):
			g.status.State, g.status.Message, open = appsapi.StageAwaitingApproval, "waiting for approval", false
		default:
			p.Turn, p.Recheck = g.run()
			open = g.status.State == appsapi.StagePassed
		}
		proven = proven || g.status.State == appsapi.StagePassed
		if selected > 0 || st.name != appsapi.RestStage || g.status.State == appsapi.StageFailed {
			next.Stages = append(next.Stages, g.status)
		}
	}
	s.conclude(next, open && len(in.Members) > 0) // clusters that come back must not find an untried Revision completed
	return p
}

// lastStarted returns the index of the last stage that has started, or 0.
func (s *Strategy) lastStarted(status *appsapi.RolloutStatus) (index int) {
	for i, st := range s.stages {
		if Stage(status, st.name).Since != nil {
			index = i
		}
	}
	return index
}

// conclude ends a rollout that is through all its stages, and stops one with a stage that has failed.
func (s *Strategy) conclude(status *appsapi.RolloutStatus, through bool) {
	if through {
		status.Phase, status.CompletedRevision = appsapi.RolloutCompleted, status.Revision
		return
	}
	i := slices.IndexFunc(status.Stages, func(stage appsapi.StageStatus) bool { return stage.State == appsapi.StageFailed })
	if i < 0 {
		return
	}
	status.Phase, status.Message = appsapi.RolloutPaused, "stage "+status.Stages[i].Name+" failed: "+status.Stages[i].Message
	if s.rollsBack && status.CompletedRevision > 0 {
		status.Phase = appsapi.RolloutRolledBack
	}
}

// Abort rolls a rollout back if the annotation's value names it, and if there is something to go back to.
func Abort(status *appsapi.RolloutStatus, request string) *appsapi.RolloutStatus {
	if !Unfinished(status) || request != status.ID || status.CompletedRevision == 0 {
		return status
	}
	next := status.DeepCopy()
	next.Phase, next.Message = appsapi.RolloutRolledBack, "it was aborted"
	if status.Message != "" {
		next.Message += " after " + status.Message
	}
	if stage := Current(next); stage != nil && stage.State != appsapi.StageFailed {
		stage.State, stage.Message = appsapi.StageFailed, "aborted"
	}
	return next
}
