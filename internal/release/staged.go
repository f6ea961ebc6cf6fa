package release

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// staged decides the moves of a Subscription that has spec.rollout.
type staged struct {
	*Input
	plan  *Plan
	steps []*Step
	// stored is the rollout as the Subscription's status has it, and the only ground for a move.
	stored *appsapi.RolloutStatus
	// goal is what is being rolled out: Revision number revision, or with 0, one that is yet to be cut.
	goal     *Subject
	revision int64
}

func (in *Input) decideStaged(plan *Plan, steps []*Step) {
	s := &staged{Input: in, plan: plan, steps: steps, stored: in.storedRollout()}
	status := s.stored
	if plan.Block == (Block{}) {
		plan.Trigger = in.trigger(status, steps)
	}
	if plan.Trigger.Token != "" && plan.Trigger.Token == in.Confirmed.Token {
		status, plan.Trigger = rollout.Begin(status, in.Confirmed.Revision, rollout.Requests(in.Subscription), in.Now), Trigger{}
	}
	status = rollout.Abort(status, in.Subscription.Annotations[appsapi.AnnotationAbort])

	var err error
	s.goal = in.Subject
	if status.ID != "" && !plan.Trigger.Cuts {
		s.revision = status.Revision
		s.goal, err = in.withCurrent(s.revision)
	}
	var turn []string
	if err != nil {
		plan.Block = cmp.Or(plan.Block, Block{appsapi.ReasonInvalid, fmt.Sprintf("the rollout waits, since %v; store it again with %s", err, in.command("sync"))})
	} else if members := s.members(status); plan.Trigger.Token == "" && !plan.Block.stopsRemoval() {
		progress := in.strategy.Advance(status, rollout.Input{
			Members: members, Approved: in.Subscription.Annotations[appsapi.AnnotationApprovedStage], Now: in.Now, Awake: in.Awake,
			Asked: status.Observed != s.stored.Observed,
		})
		status, turn, plan.Recheck = progress.Status, progress.Turn, place.Earliest(plan.Recheck, progress.Recheck)
	}
	if status.ID != "" {
		plan.Rollout = status
	}
	for _, step := range steps {
		_, isTurn := slices.BinarySearch(turn, step.Cluster.Name)
		s.decide(step, status, isTurn)
	}
}

// members sets each step's Next, and describes the clusters to the gates.
func (s *staged) members(status *appsapi.RolloutStatus) []rollout.Member {
	members := make([]rollout.Member, len(s.steps))
	for i, step := range s.steps {
		members[i].Stage, step.Stage = s.strategy.StageOf(step.Cluster.Labels)
		if step.Cause = s.whyBehind(step, status); step.Cause != "" {
			step.Next = s.goal.target(s.revision, step.Cluster, step.Cause)
		}
	}
	if status.Phase == appsapi.RolloutProgressing || s.plan.Trigger.Cuts {
		s.sendAhead(members)
	}
	for i, step := range s.steps {
		m := &members[i]
		m.Name, m.Behind, m.Held, m.Since = step.Cluster.Name, step.Next != nil, step.Hold != nil, step.Cluster.Since
		if m.Held && unproven(step, status) && !step.Hold.metBy(&step.Description.Spec) {
			m.Behind = true // it is about to be rolled back, so its health proves nothing
		} else if m.Behind {
			if m.Exposed = unproven(step, status); m.Exposed {
				describeHealth(m, step.Description)
			}
			m.Problem = firstFailure(s.Findings(s.goal, step.Cluster))
			step.Obstacle = m.Problem
		} else if m.Updated = unproven(step, status); m.Updated {
			describeHealth(m, step.Description)
		}
		if m.Unreachable = step.Cluster.NotReady != ""; m.Unreachable {
			m.Problem = step.Cluster.NotReady
		}
	}
	return members
}

// whyBehind says why a cluster needs its turn, or returns "". Localizations alone never are the reason.
func (s *staged) whyBehind(step *Step, status *appsapi.RolloutStatus) string {
	if !step.Placed() {
		return causeSelected
	}
	if why := s.goal.whyDiffers(step); why != "" {
		return why
	}
	if unproven(step, status) && step.Description.Spec.Revision != s.revision {
		return "a newer Revision replaced the one on its way"
	}
	return ""
}

// whyDiffers says why a placed cluster is due for a Subject that would change it, or returns "".
func (s *Subject) whyDiffers(step *Step) string {
	recorded, wanted := step.Description.Spec.Inputs, s.Inputs(step.Cluster)
	if recorded.Templates == wanted.Templates && len(Changes(recorded.Overrides, wanted.Overrides)) == 0 && slices.Equal(recorded.Charts, wanted.Charts) {
		return ""
	}
	recorded.Overrides, wanted.Overrides = globalizations(recorded.Overrides), globalizations(wanted.Overrides)
	return cause(&recorded, wanted)
}

// unproven tells whether a cluster has what a rollout gave it that has not completed.
func unproven(step *Step, status *appsapi.RolloutStatus) bool {
	return step.Placed() && status.ID != "" && status.Phase != appsapi.RolloutCompleted &&
		(step.Description.Spec.Change.Series == status.Series || step.Description.Spec.Revision > status.CompletedRevision)
}

// sendAhead adds clusters that are not due, when a later stage is about to get a Globalization that is pending for them too.
// Without this, a change for production alone would carry it there past the canary.
func (s *staged) sendAhead(members []rollout.Member) {
	pending := func(step *Step) []Change {
		if !step.Placed() {
			return nil
		}
		return Changes(globalizations(step.Description.Spec.Inputs.Overrides), globalizations(s.goal.Inputs(step.Cluster).Overrides))
	}
	lastStage := map[string]int{}
	for i, step := range s.steps {
		if step.Next != nil {
			for _, change := range pending(step) {
				lastStage[change.Name] = max(lastStage[change.Name], members[i].Stage)
			}
		}
	}
	for i, step := range s.steps {
		for _, change := range pending(step) {
			if step.Next == nil && members[i].Stage < lastStage[change.Name] {
				step.Cause = change.String()
				step.Next = s.goal.target(s.revision, step.Cluster, step.Cause)
			}
		}
	}
}

func describeHealth(m *rollout.Member, d *appsapi.Description) {
	since := []time.Time{m.Since, d.Spec.Change.Time.Time}
	if report := currentReport(d); report != nil {
		m.Health, m.Problem, since = rollout.Unhealthy, report.Message, append(since, report.LastTransitionTime.Time)
		if report.Status == metav1.ConditionTrue {
			m.Health, m.HealthySince = rollout.Healthy, report.LastTransitionTime.Time
		} else if report.Reason == appsapi.ReasonUnhealthy {
			m.Health = rollout.Failed
		}
	}
	m.Since = slices.MaxFunc(since, time.Time.Compare)
}

// decide moves one cluster, if it may. Status is the rollout as it is about to be stored.
func (s *staged) decide(step *Step, status *appsapi.RolloutStatus, isTurn bool) {
	steady := s.steady(status)
	if steady && status.Phase == appsapi.RolloutProgressing && !step.Placed() {
		isTurn = isTurn || rollout.Stage(s.stored, step.Stage).State == appsapi.StagePassed
	}
	switch {
	case step.Hold != nil:
		step.Next, step.Obstacle = nil, ""
		s.hold(s.plan, step)
	case s.plan.Block.Reason == appsapi.ReasonSuspended:
	case s.runsRolledBack(step, status):
		step.Cause = "the rollout was rolled back"
		target, err := s.fallback(s.plan, step, status)
		s.try(step, target, err)
	case !s.plan.mayMove(step):
	case !step.Placed() && s.welcome(step):
	case step.Next != nil && steady && status.Phase == appsapi.RolloutCompleted && !s.passedBy(step, status) && !s.relabelled(step):
		s.try(step, step.Next, nil)
	case step.Next != nil && steady && isTurn:
		step.Next.Series = status.Series
		s.try(step, step.Next, nil)
	case step.Placed():
		if hurried := s.hurry(step, steady); !hurried && steady && step.Next == nil {
			s.restamp(step)
		}
	}
	if step.Action == Move && s.isGoal(step.Target) {
		step.Next = nil
	}
}

// steady tells whether nothing is waiting to be written to the status first.
func (s *staged) steady(status *appsapi.RolloutStatus) bool {
	return s.plan.Trigger.Token == "" && status.ID != "" &&
		status.ID == s.stored.ID && status.Phase == s.stored.Phase && status.Observed == s.stored.Observed
}

// runsRolledBack tells whether a cluster still has what a rollout gave it whose rollback is stored.
func (s *staged) runsRolledBack(step *Step, status *appsapi.RolloutStatus) bool {
	return s.stored.Phase == appsapi.RolloutRolledBack && status.ID == s.stored.ID &&
		step.Placed() && step.Description.Spec.Change.Series == status.Series
}

// isGoal tells whether a move leaves a cluster nothing more to get from this rollout.
func (s *staged) isGoal(target *Target) bool {
	return target.Revision == s.revision && target.Restores == 0 && target.Record.SubscriptionGeneration == s.Subscription.Generation
}

// welcome gives a new cluster the last Revision that completed.
func (s *staged) welcome(step *Step) bool {
	if s.stored.CompletedRevision == 0 || s.stored.Phase == appsapi.RolloutCompleted && s.stored.Revision == s.revision {
		return false
	}
	target, err := s.newcomerTarget(step, s.stored.CompletedRevision)
	return s.try(step, target, err)
}

// hurry takes a change of ApplyNow Localizations past the stages, on the Revision that the cluster runs, and tells whether there is one.
func (s *staged) hurry(step *Step, steady bool) bool {
	spec := &step.Description.Spec
	running, err := s.withCurrent(spec.Revision)
	current := step.Inputs
	if err == nil {
		current = running.Inputs(step.Cluster)
	}
	why := firstUrgent(Changes(localizations(spec.Inputs.Overrides), localizations(current.Overrides)))
	if why == "" {
		return false
	}
	cluster := step.Cluster
	if err == nil && (step.Next != nil || !steady) {
		// ApplyLater Localizations may have been written for the Revision that it waits for, and wait with it.
		sources, readErr := readSources(step.Description, s.Unpack)
		if err = readErr; err == nil {
			running, err = s.with(spec.Revision, withUrgent(compile(sources.Localizations), s.localizationsOf(cluster)), sources.Pins)
		}
	}
	var target *Target
	step.Cause = cmp.Or(step.Cause, why)
	if err == nil {
		target = running.target(spec.Revision, cluster, why).stillDue(spec.Inputs)
		target.Series = spec.Change.Series
	}
	s.try(step, target, err)
	return true
}

// restamp notes that a cluster was due and had nothing to get, so that no later override passes for part of that change.
func (s *staged) restamp(step *Step) {
	if wanted := s.goal.Inputs(step.Cluster); cause(&step.Description.Spec.Inputs, wanted) != "" {
		step.Action, step.Target = Restamp, s.goal.target(step.Description.Spec.Revision, step.Cluster, "")
	}
}
