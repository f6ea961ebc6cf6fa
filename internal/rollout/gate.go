package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/place"
)

// wakeTime is how long after a hub starts no soak ends: until members are heard again, their reports are old.
const wakeTime = 5 * time.Second

// gate judges one stage.
type gate struct {
	*Strategy
	stage
	in      *Input
	status  appsapi.StageStatus
	members []Member
	// proven is set when an earlier stage has been healthy on the Revision.
	proven bool
}

// gather finds and counts the members that take part, and returns how many the stage selects.
func (g *gate) gather(index int) (selected int) {
	s := &g.status
	s.Clusters, s.Updated, s.Healthy, s.Unreachable = 0, 0, 0, 0
	for _, m := range g.in.Members {
		if m.Stage != index {
			continue
		}
		selected++
		if !m.Behind && !m.Updated {
			continue
		}
		g.members = append(g.members, m)
		s.Clusters++
		if m.Updated {
			s.Updated++
		}
		if m.Unreachable {
			s.Unreachable++
		} else if m.Updated && m.Health == Healthy {
			s.Healthy++
		}
	}
	return selected
}

// reopen takes back a stage's soak or verdict when a request gave its clusters more to get, which later stages must not get first.
func (g *gate) reopen() {
	if !slices.ContainsFunc(g.members, func(m Member) bool { return m.Behind && !m.Unreachable }) {
		return
	}
	g.status.HealthySince = nil
	if g.status.State == appsapi.StagePassed || g.status.State == appsapi.StageSkipped {
		g.status.State = appsapi.StagePending
	}
}

func (g *gate) skip(selected int) {
	g.status = appsapi.StageStatus{Name: g.name, State: appsapi.StageSkipped, Message: "nothing changes for its clusters"}
	if selected == 0 {
		g.status.Message = "it selects no cluster"
	}
}

// groups sorts a stage's members by what the stage waits for.
type groups struct {
	held, unreachable, unrenderable, waiting, unhealthy, unheard []Member
}

func (g *gate) sort() (by groups) {
	// A soak goes on without latecomers only as long as some cluster is there to soak.
	soaking := g.status.HealthySince != nil && slices.ContainsFunc(g.members, func(m Member) bool { return m.Updated && !m.Unreachable })
	var broken []Member
	for _, m := range g.members {
		switch {
		case m.Behind && m.Held:
			by.held = append(by.held, m)
		case m.Behind && soaking && (!m.Exposed || m.Unreachable): // it joined or came back late, and moves when the rollout completes
		case m.Unreachable:
			by.unreachable = append(by.unreachable, m)
		case m.Behind && m.Problem != "":
			by.unrenderable = append(by.unrenderable, m)
		case m.Exposed && m.Health != Healthy:
			broken = append(broken, m)
		case m.Behind:
			by.waiting = append(by.waiting, m)
		case m.Health == Unknown:
			by.unheard = append(by.unheard, m)
		case m.Health != Healthy:
			by.unhealthy = append(by.unhealthy, m)
		}
	}
	// A correction goes first to the clusters that an earlier attempt broke, and so puts no more of them at risk.
	by.waiting = append(broken, by.waiting...)
	// Some cluster must have run the Revision, or the allowance would let a canary be left out.
	tested := g.proven || len(by.unreachable) < len(g.members)
	if tested && len(by.unreachable) <= g.MayLeave(len(g.members)) {
		by.unreachable = nil
	}
	return by
}

// run judges a stage that may start or has.
func (g *gate) run() (turn []string, recheck time.Time) {
	s, started := &g.status, g.status.Since != nil
	if !started {
		s.Since = stamp(g.in.Now)
	}
	by := g.sort()
	troubled := slices.Concat(by.unhealthy, by.unrenderable, by.unreachable, by.unheard)
	for _, m := range troubled {
		due := latest(m.Since, s.Since.Time, g.in.Awake).Add(g.deadline)
		if outright := m.Updated && !m.Unreachable && m.Health == Failed; outright || !g.in.Now.Before(due) {
			s.State, s.HealthySince, s.Message = appsapi.StageFailed, nil, condition.Clip(g.failure(m, outright))
			return nil, time.Time{}
		}
		recheck = place.Earliest(recheck, due)
	}
	awaited := slices.Concat(troubled, by.held, by.waiting)
	if len(awaited) == 0 {
		return nil, g.soakOn()
	}
	// A write that changes no object, such as that of a policy, is unheard for a moment and must not restart the soak.
	if s.HealthySince != nil && len(awaited) == len(by.unheard) {
		s.State = appsapi.StageSoaking
		return nil, recheck
	}
	s.State, s.HealthySince, s.Message = appsapi.StageProgressing, nil, condition.Clip(describe(awaited[0]))
	if started {
		turn = g.turn(by)
	}
	return turn, recheck
}

func (g *gate) soakOn() (recheck time.Time) {
	s := &g.status
	if s.HealthySince == nil {
		s.HealthySince = stamp(g.in.Now)
	}
	// A member may have been ill while no hub looked. A time in the future is that of a wrong clock.
	for _, m := range g.members {
		if m.Updated && m.HealthySince.After(s.HealthySince.Time) && !m.HealthySince.After(g.in.Now) {
			s.HealthySince = stamp(m.HealthySince)
		}
	}
	ends := s.HealthySince.Add(g.soak)
	if g.soak > 0 {
		recheck = latest(ends, g.in.Awake.Add(wakeTime))
	}
	if s.State == appsapi.StagePassed && !g.in.Now.Before(ends) || !g.in.Now.Before(recheck) {
		s.State, s.Message = appsapi.StagePassed, ""
		return time.Time{}
	}
	// The message must not name the hub's start, or every restart would rewrite the status.
	s.State, s.Message = appsapi.StageSoaking, "soaking until "+ends.UTC().Format(time.RFC3339)
	if !g.in.Now.Before(ends) {
		s.Message = "its soak is over; the hub has just started, and first listens to the members"
	}
	return recheck
}

func (g *gate) turn(by groups) []string {
	free := max(1, scaled(g.maxConcurrent, len(g.members), true)) - len(by.unhealthy) - len(by.unheard)
	for _, m := range by.unreachable {
		if m.Updated || m.Exposed { // the rollout may be what cut it off
			free--
		}
	}
	var names []string
	for _, m := range by.waiting[:max(0, min(free, len(by.waiting)))] {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	return names
}

func (g *gate) failure(m Member, outright bool) string {
	if outright {
		return describe(m)
	}
	return fmt.Sprintf("after %s, %s", g.deadline, describe(m))
}

func describe(m Member) string {
	switch {
	case m.Behind && m.Held:
		return m.Name + " is held by a rollback until 'atoll resume'"
	case m.Unreachable:
		return m.Name + " is unreachable: " + m.Problem
	case m.Behind && m.Problem != "":
		return m.Name + " cannot be rendered: " + m.Problem
	case m.Behind:
		return m.Name + " is next"
	case m.Health == Unknown:
		return m.Name + " has not reported"
	}
	return m.Name + " is not healthy: " + cmp.Or(m.Problem, "it gives no reason")
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
