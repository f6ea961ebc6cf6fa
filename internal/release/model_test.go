package release

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

var (
	modelSeed  = flag.Uint64("model.seed", 0, "the first seed of the rollout model")
	modelCases = flag.Uint64("model.cases", 60, "how many seeds of the rollout model to run")
)

func TestRandomHistoriesPassNoGateEarlyAndSettleOnWhatRenderShows(t *testing.T) {
	for seed := *modelSeed; seed < *modelSeed+*modelCases; seed++ {
		if script := newScript(seed); play(script, nil) != nil {
			t.Fatalf("seed %d: %v", seed, play(shrink(script), nil))
		}
	}
}

func TestTheCheckerCatchesBrokenGates(t *testing.T) {
	inEveryStage := func(edit func(*appsapi.Stage)) func(*world) {
		return func(w *world) {
			for i := range w.sub.Spec.Rollout.Stages {
				edit(&w.sub.Spec.Rollout.Stages[i])
			}
		}
	}
	for name, c := range map[string]struct {
		tamper func(*world)
		want   error
	}{
		"soak ignored":          {inEveryStage(func(s *appsapi.Stage) { s.Soak = nil }), errUnproven},
		"approval ignored":      {inEveryStage(func(s *appsapi.Stage) { s.Approval = appsapi.AutomaticApproval }), errUnapproved},
		"maxConcurrent ignored": {inEveryStage(func(s *appsapi.Stage) { s.MaxConcurrent = nil }), errTooMany},
		"holds ignored":         {func(w *world) { delete(w.sub.Annotations, appsapi.AnnotationHold) }, errHeld},
		"health of an older Revision counted": {func(w *world) {
			for _, d := range w.descriptions {
				d.Status.ObservedGeneration = d.Generation
			}
		}, errUnproven},
		"soak restarted by a restart": {func(w *world) {
			if status := w.sub.Status.Rollout; status != nil {
				for i, stage := range status.Stages {
					if stage.State == appsapi.StageSoaking && stage.HealthySince.Time.Before(w.awake) {
						status.Stages[i].HealthySince = nil
					}
				}
			}
		}, errRestless},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(500) {
				if errors.Is(play(newScript(seed), c.tamper), c.want) {
					return
				}
			}
			t.Errorf("no history ended with %q", c.want)
		})
	}
}

// A script is the seeds of a fleet and of what happens to it, so that any event can be left out.
func newScript(seed uint64) []uint64 {
	random, script := rand.New(rand.NewPCG(seed, 0)), make([]uint64, 50)
	for i := range script {
		script[i] = random.Uint64()
	}
	return script
}

func shrink(script []uint64) []uint64 {
	for i := len(script) - 1; i > 0; i-- {
		if shorter := slices.Delete(slices.Clone(script), i, i+1); play(shorter, nil) != nil {
			return shrink(shorter)
		}
	}
	return script
}

// model plays users, members and the hub's controller around the real decisions.
type model struct {
	*world
	*rand.Rand
	check *checker
	// tamper changes what the hub reads.
	tamper func(*world)
	log    []string
	edits  int
}

var (
	modelStages  = []string{"canary", "prod", appsapi.RestStage}
	modelRegions = []string{"east", "west"}
)

func pick[T any](m *model, from ...T) T { return from[m.IntN(len(from))] }

func play(script []uint64, tamper func(*world)) error {
	m := &model{world: newWorld(), Rand: rand.New(rand.NewPCG(script[0], 0)), tamper: tamper}
	m.check = newChecker(m.world)
	m.start()
	for _, seed := range script[1:] {
		if m.check.err != nil {
			break
		}
		m.Rand = rand.New(rand.NewPCG(seed, 0))
		m.wait(time.Second)
		m.event()
		m.check.observe()
		switch m.IntN(5) {
		case 0:
		case 1:
			m.logf("the hub is killed after %d writes", m.reconcile(m.IntN(3)))
			m.awake = m.now
		case 2:
			m.quiesce()
		default:
			m.quiesce()
			m.reportAll()
			m.quiesce()
		}
	}
	if m.check.err == nil {
		m.finish()
	}
	if m.check.err != nil {
		return fmt.Errorf("%w\n%s", m.check.err, strings.Join(m.log, "\n"))
	}
	return nil
}

func (m *model) logf(format string, args ...any) {
	if m.check.err == nil {
		m.log = append(m.log, m.now.UTC().Format("15:04:05 ")+fmt.Sprintf(format, args...))
	}
}

func (m *model) start() {
	m.sub.Spec.ConfirmRemovals = new(false)
	m.sub.Spec.Rollout = &appsapi.Rollout{}
	for _, name := range modelStages[:2] {
		m.sub.Spec.Rollout.Stages = append(m.sub.Spec.Rollout.Stages, m.anyStage(name))
	}
	m.editPolicy()
	for _, stage := range []string{"canary", "prod", "prod", appsapi.RestStage, pick(m, modelStages...)} {
		m.add(stage)
	}
	m.editTemplate()
	if m.IntN(4) > 0 {
		m.finish()
	}
}

func (m *model) anyStage(name string) appsapi.Stage {
	stage := appsapi.Stage{
		Name: name, ClusterAffinity: &metav1.LabelSelector{MatchLabels: map[string]string{"stage": name}},
		MaxConcurrent: new(intstr.FromInt32(pick[int32](m, 1, 1, 2, 9))), Soak: &metav1.Duration{Duration: pick(m, 0, time.Minute)},
		Approval: pick(m, appsapi.AutomaticApproval, appsapi.AutomaticApproval, appsapi.ManualApproval),
	}
	m.logf("stage %s: %s at once, soak %s, %s", name, stage.MaxConcurrent, stage.Soak.Duration, stage.Approval)
	return stage
}

func (m *model) editPolicy() {
	r := m.sub.Spec.Rollout
	r.MaxUnreachable, r.OnFailure = new(intstr.FromInt32(pick[int32](m, 0, 1))), pick(m, appsapi.PauseOnFailure, appsapi.RollbackOnFailure)
	m.logf("maxUnreachable %s, onFailure %s", r.MaxUnreachable, r.OnFailure)
}

func (m *model) add(stage string) {
	name := fmt.Sprint("c", len(m.clusters))
	m.join(name)
	m.relabel(name, "stage", stage)
	m.relabel(name, "region", pick(m, modelRegions...))
}

func (m *model) relabel(cluster, key, value string) {
	m.logf("%s gets the label %s=%s", cluster, key, value)
	m.cluster(cluster).Labels[key] = value
	m.check.moved(cluster)
}

func (m *model) newValue() string {
	m.edits++
	return fmt.Sprint("v", m.edits)
}

func (m *model) editTemplate() {
	m.templates["conf"] = m.newValue()
	m.logf("the template is %s", m.templates["conf"])
	m.check.written(m.templates["conf"], true, "")
}

// editOverride gives each override a key of its own, and a value that nothing else has had.
func (m *model) editOverride(id fleet.OverrideID, policy appsapi.OverridePolicy) {
	value, region := m.newValue(), ""
	if id.Kind == appsapi.KindGlobalization {
		region = pick(m, "", "east", "west")
		m.check.written(value, false, region)
	}
	m.set(id, policy, "", strings.Fields(region)...)
	m.overrides[id].Spec.Overrides[0].Value = fmt.Sprintf(`[{"op": "add", "path": "/data/%s", "value": %q}]`, id.Name, value)
	m.logf("%v is %s, %s, region %q", id, value, policy, region)
}

func (m *model) event() {
	cluster := pick(m, m.clusters...).Name
	override := pick(m, global("g1"), global("g2"), local(cluster, "l1"))
	some := pick(m, nil, []string{cluster})
	switch n := m.IntN(40); {
	case n < 3:
		m.editTemplate()
	case n < 8:
		m.editOverride(override, pick(m, appsapi.ApplyNow, appsapi.ApplyLater))
	case n < 9:
		m.logf("%v is deleted", override)
		delete(m.overrides, override)
	case n < 10:
		m.quiesce()
		if m.overrides[override].Spec.OverridePolicy != appsapi.ApplyNow {
			m.editOverride(override, appsapi.ApplyLater)
			m.expectNoDelivery("an ApplyLater override")
		}
	case n < 11:
		m.relabel(cluster, "region", pick(m, modelRegions...))
	case n < 12:
		m.relabel(cluster, "stage", pick(m, modelStages...))
	case n < 13:
		m.relabel(cluster, "app", pick(m, "on", "off"))
	case n < 14:
		m.add(pick(m, modelStages...))
	case n < 16:
		m.editSpec(m.editRollout)
	case n < 18:
		c := m.cluster(cluster)
		c.NotReady, c.Since = map[string]string{"": "down"}[c.NotReady], m.now
		m.logf("%s is now %q", cluster, c.NotReady)
	case n < 21:
		m.report(cluster, pick(m, appsapi.ReasonReady, appsapi.ReasonProgressing, appsapi.ReasonProgressing, appsapi.ReasonUnhealthy))
	case n < 27:
		m.wait(pick(m, 30*time.Second, time.Minute, 11*time.Minute))
		m.logf("time passes")
	case n < 32:
		m.approve()
	case n < 33:
		m.logf("abort: %v", RequestAbort(m.sub))
	case n < 35:
		m.logf("sync %v", some)
		m.sync(some...)
	case n < 36:
		holds, err := first(m.decide()).RequestRollback(some, pick(m, 0, 0, m.sub.Status.Revision))
		if err == nil {
			err = holds.Write(m.sub)
		}
		m.logf("rollback %v: %v %s", some, err, m.sub.Annotations[appsapi.AnnotationHold])
	case n < 38:
		m.logf("resume %v: %v", some, RequestResume(m.sub, some, m.now))
	default:
		m.quiesce()
		m.logf("the hub restarts")
		if m.awake = m.now; m.quiesce() > 0 {
			m.check.fail(errRestless, "after a restart")
		}
	}
}

func (m *model) editRollout(spec *appsapi.SubscriptionSpec) {
	stages := &spec.Rollout.Stages
	switch i := m.IntN(len(*stages) + 2); {
	case i < len(*stages):
		(*stages)[i] = m.anyStage((*stages)[i].Name)
	case i == len(*stages):
		m.editPolicy()
	default:
		if m.logf("stage prod comes or goes"); len(*stages) == 1 {
			*stages = append(*stages, m.anyStage("prod"))
		} else {
			*stages = (*stages)[:1]
		}
		for _, c := range m.clusters {
			if c.Labels["stage"] == "prod" {
				m.check.moved(c.Name)
			}
		}
	}
}

func (m *model) approve() {
	if stage, err := RequestPromotion(m.sub, ""); err == nil {
		m.logf("stage %s is approved", stage.Name)
		m.check.approved(stage.Name)
	}
}

func (m *model) report(cluster, reason string) {
	d := m.description(cluster)
	if d == nil || m.cluster(cluster).NotReady != "" {
		return
	}
	if d.Spec.Remove {
		reason = appsapi.ReasonRemoved
	}
	if before := currentReport(d); before == nil || before.Reason != reason {
		m.logf("%s reports %s", cluster, reason)
	}
	m.reportNow(d, reason)
	m.check.reported(cluster, reason == appsapi.ReasonReady)
}

// reportNow reports with the time of the transition, as members do.
func (w *world) reportNow(d *appsapi.Description, reason string) {
	conditions := d.Status.Conditions
	report(d, reason)
	next := d.Status.Conditions[0]
	next.LastTransitionTime = metav1.NewTime(w.now)
	meta.SetStatusCondition(&conditions, next)
	d.Status.Conditions = conditions
}

func (m *model) reportAll() {
	for _, c := range m.clusters {
		m.report(c.Name, appsapi.ReasonReady)
	}
}

func (m *model) read() (*Input, *Plan) {
	if m.tamper == nil {
		return m.decide()
	}
	seen := *m.world
	seen.sub, seen.descriptions = m.sub.DeepCopy(), map[string]*appsapi.Description{}
	for namespace, d := range m.descriptions {
		seen.descriptions[namespace] = d.DeepCopy()
	}
	m.tamper(&seen)
	return seen.decide()
}

// reconcile makes one pass in the hub's order, stops it once it has made as many writes as it may, and returns their number.
func (m *model) reconcile(limit int) (writes int) {
	in, plan := m.read()
	for i := range plan.Steps {
		if step := &plan.Steps[i]; step.Action != Stay {
			if writes == limit {
				return writes
			}
			writes++
			m.write(in, step)
		}
	}
	if writes > 0 {
		in, plan = m.read()
	}
	if trigger := plan.Trigger; trigger.Token != "" && writes < limit {
		revision, known := in.storedRollout().Revision, len(m.revisions)
		if trigger.Cuts {
			revision = m.cut(in)
		}
		writes += len(m.revisions) - known
		m.confirmed = Confirmation{trigger.Token, revision}
		in, plan = m.read()
		m.confirmed = Confirmation{}
	}
	if writes == limit {
		return writes
	}
	if status := Summarize(in, plan, nil); !equality.Semantic.DeepEqual(status, m.sub.Status) {
		m.sub.Status = status
		m.logf("  status: %s", status.Conditions[0].Message)
		writes++
	}
	for _, expired := range in.ExpiredRevisions() {
		delete(m.revisions, expired.Spec.Number)
	}
	return writes
}

func (m *model) write(in *Input, step *Step) {
	if step.Action == Forget {
		delete(m.descriptions, step.Cluster.Namespace)
		return
	}
	d, _, err := in.Describe(step)
	if err != nil {
		m.check.fail(err, "describing %s", step.Cluster.Name)
		return
	}
	d.Generation++
	m.descriptions[d.Namespace] = d
	var data map[string]any
	if !d.Spec.Remove {
		objects := must(content.DecodeObjects(must(payload.Unpack(d.Spec.Payload, nil))))
		data = objects[0]["data"].(map[string]any)
	}
	m.logf("  %s %s: revision %d %v (%s)", actionNames[step.Action], step.Cluster.Name, d.Spec.Revision, data, step.Cause)
	m.check.delivered(step.Cluster.Name, data)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// quiesce makes passes until one writes nothing, and returns how many did.
func (m *model) quiesce() (passes int) {
	for ; m.check.err == nil && m.reconcile(1000) > 0; passes++ {
		if passes > 20 {
			m.check.fail(errRestless, "without end")
		}
	}
	if status := m.sub.Status.Rollout; status != nil && status.Phase == appsapi.RolloutRolledBack {
		for _, c := range m.clusters {
			if d := m.description(c.Name); d != nil && !d.Spec.Remove && m.check.hold(c.Name) == nil && d.Spec.Revision > status.CompletedRevision {
				m.check.fail(errAstray, "%s keeps revision %d after the rollback", c.Name, d.Spec.Revision)
			}
		}
	}
	return passes
}

func (m *model) expectNoDelivery(after string) {
	before := maps.Clone(m.descriptions)
	if m.quiesce(); !maps.Equal(before, m.descriptions) {
		m.check.fail(errRestless, "a Description after %s", after)
	}
}

// finish ends all trouble, asks once for everything, and from then on only approves and waits.
func (m *model) finish() {
	m.logf("all is well again; resume and sync")
	for i := range m.clusters {
		m.clusters[i].NotReady = ""
	}
	m.reportAll()
	m.quiesce()
	m.wait(time.Second)
	_ = RequestResume(m.sub, nil, m.now) // there may be nothing to resume
	m.sync()
	m.check.observe()
	for range 40 {
		m.quiesce()
		if m.sub.Status.Conditions[0].Reason == appsapi.ReasonReady || rollout.Stopped(m.sub.Status.Rollout) {
			break
		}
		m.reportAll()
		m.approve()
		m.wait(time.Minute)
		m.check.observe()
	}
	in, _ := m.decide()
	for _, c := range m.clusters {
		var want map[string]any
		if c.Labels["app"] == "on" {
			want = in.Renderer.Render(c).Objects[0].Content["data"].(map[string]any)
		}
		if got := m.check.members[c.Name].data; !maps.Equal(got, want) {
			m.check.fail(errAstray, "%s has %v, and render shows %v", c.Name, got, want)
		}
	}
	if ready := m.sub.Status.Conditions[0]; ready.Reason != appsapi.ReasonReady {
		m.check.fail(errAstray, "the status says %s", ready.Message)
	}
	if m.wait(time.Hour); m.quiesce() > 0 {
		m.check.fail(errRestless, "an hour after it settled")
	}
}
