package release

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

var (
	errUnproven   = errors.New("content passed a stage that was not healthy on it for its soak")
	errUnapproved = errors.New("content entered a stage without approval")
	errTooMany    = errors.New("maxConcurrent was exceeded")
	errHeld       = errors.New("a held cluster changed")
	errRestless   = errors.New("a settled hub wrote")
	errAstray     = errors.New("the fleet settled on the wrong thing")
)

// checker judges each delivery by what users wrote, what members hold and report, approvals and the clock.
// It knows nothing of Revisions, plans or the status. Every edit writes a new value, which it follows through the fleet.
type checker struct {
	w       *world
	values  map[any]*trackedValue
	members map[string]*trackedMember
	err     error
}

// trackedValue is an edit of the template or of a Globalization.
type trackedValue struct {
	template bool
	region   string
	// passed and approved are by stage, and ran is set once any member has been healthy on it.
	passed, approved map[string]bool
	ran              bool
	// Since the edit, these clusters have joined or been relabelled, been unreachable within an allowance, or been held.
	moved, missed, held map[string]bool
}

type trackedMember struct {
	data map[string]any
	// healthySince has the values that the member has reported healthy ever since.
	healthySince map[any]time.Time
	healthy      bool
	hold         Hold
	// heldChanges counts the changes under the present hold, the first of which is the rollback itself.
	heldChanges int
	had         map[any]bool
}

func newChecker(w *world) *checker {
	return &checker{w: w, values: map[any]*trackedValue{}, members: map[string]*trackedMember{}}
}

func (k *checker) fail(kind error, format string, args ...any) {
	if k.err == nil {
		k.err = fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
	}
}

func (k *checker) written(value string, template bool, region string) {
	k.values[value] = &trackedValue{
		template: template, region: region, passed: map[string]bool{}, approved: map[string]bool{},
		moved: map[string]bool{}, missed: map[string]bool{}, held: map[string]bool{},
	}
}

func (k *checker) moved(cluster string) {
	if k.members[cluster] == nil {
		k.members[cluster] = &trackedMember{healthySince: map[any]time.Time{}, had: map[any]bool{}}
	}
	for _, v := range k.values {
		v.moved[cluster] = true
	}
}

func (k *checker) approved(stage string) {
	for _, v := range k.values {
		v.approved[stage] = true
	}
}

func (k *checker) reported(cluster string, healthy bool) {
	m := k.members[cluster]
	if m.healthy = healthy; !healthy {
		clear(m.healthySince)
		return
	}
	for _, value := range m.data {
		if _, known := m.healthySince[value]; !known {
			m.healthySince[value] = k.w.now
		}
		if v := k.values[value]; v != nil {
			v.ran = true
		}
	}
	k.observe()
}

func (k *checker) hold(cluster string) *Hold { return must(ReadHolds(k.w.sub)).Of(cluster) }

// stageOf gives len(stages) for the clusters that no stage selects.
func (k *checker) stageOf(c fleet.Cluster) int {
	stages := k.w.sub.Spec.Rollout.Stages
	if i := slices.IndexFunc(stages, func(s appsapi.Stage) bool { return s.Name == c.Labels["stage"] }); i >= 0 {
		return i
	}
	return len(stages)
}

// observe notes the gates that are open at this moment. What has passed one may go on at any later time.
func (k *checker) observe() {
	spec, holds := k.w.sub.Spec.Rollout, must(ReadHolds(k.w.sub))
	for _, c := range k.w.clusters {
		m, hold := k.members[c.Name], holds.Of(c.Name)
		if hold == nil {
			hold = &Hold{}
		}
		if *hold != m.hold {
			m.hold, m.heldChanges = *hold, 0
		}
		for _, v := range k.values {
			if c.NotReady != "" && spec.MaxUnreachable.IntValue() > 0 {
				v.missed[c.Name] = true
			}
			if hold.Revision != 0 {
				v.held[c.Name] = true
			}
		}
	}
	for value, v := range k.values {
		for i, stage := range spec.Stages {
			v.approved[stage.Name] = v.approved[stage.Name] || stage.Approval != appsapi.ManualApproval
			v.passed[stage.Name] = v.passed[stage.Name] || k.soaked(value, i)
		}
	}
}

func (k *checker) soaked(value any, stage int) bool {
	v := k.values[value]
	return !slices.ContainsFunc(k.w.clusters, func(c fleet.Cluster) bool {
		if k.stageOf(c) != stage || c.Labels["app"] != "on" || v.region != "" && v.region != c.Labels["region"] {
			return false
		}
		if v.moved[c.Name] || v.missed[c.Name] && (v.ran || !v.template) {
			return false
		}
		since, healthy := k.members[c.Name].healthySince[value]
		return !healthy || k.w.now.Sub(since) < k.w.sub.Spec.Rollout.Stages[stage].Soak.Duration
	})
}

// delivered takes a write of a Description. Data is nil for a removal.
func (k *checker) delivered(cluster string, data map[string]any) {
	k.observe()
	m, held := k.members[cluster], k.hold(cluster) != nil
	if data == nil {
		m.heldChanges = 0
		k.moved(cluster)
	} else if held && !maps.Equal(data, m.data) {
		if m.heldChanges++; m.heldChanges > 1 {
			k.fail(errHeld, "%s went from %v to %v", cluster, m.data, data)
		}
	}
	for _, value := range data {
		if k.values[value] != nil && !m.had[value] && !held {
			k.admit(*k.w.cluster(cluster), value)
		}
		m.had[value] = true
	}
	m.healthy = m.healthy && maps.Equal(data, m.data)
	m.data = data
	maps.DeleteFunc(m.healthySince, func(value any, _ time.Time) bool { return !m.has(value) })
}

func (m *trackedMember) has(value any) bool {
	return slices.Contains(slices.Collect(maps.Values(m.data)), value)
}

// admit checks the gates before a cluster that gets a value for the first time.
func (k *checker) admit(c fleet.Cluster, value any) {
	v, stages, own := k.values[value], k.w.sub.Spec.Rollout.Stages, k.stageOf(c)
	// Such a cluster may be given the last completed Revision, with Globalizations that no other has been due for.
	latecomer := v.moved[c.Name] || v.held[c.Name]
	if latecomer && !v.template {
		return
	}
	for _, earlier := range stages[:own] {
		if !v.passed[earlier.Name] {
			k.fail(errUnproven, "%s got %s ahead of stage %s", c.Name, value, earlier.Name)
		}
	}
	if own == len(stages) || latecomer && k.members[c.Name].data == nil {
		return
	}
	if !v.approved[stages[own].Name] {
		k.fail(errUnapproved, "%s got %s", c.Name, value)
	}
	var onTheirWay []string
	for _, other := range k.w.clusters {
		if m := k.members[other.Name]; k.stageOf(other) == own && m.has(value) && !m.healthy && !v.moved[other.Name] && !v.missed[other.Name] && !v.held[other.Name] {
			onTheirWay = append(onTheirWay, other.Name)
		}
	}
	// A cluster that is not healthy as it is adds nothing to those at risk.
	if k.members[c.Name].healthy && !latecomer && !v.missed[c.Name] && len(onTheirWay) >= stages[own].MaxConcurrent.IntValue() {
		k.fail(errTooMany, "%s got %s while %v were not healthy on it", c.Name, value, onTheirWay)
	}
}
