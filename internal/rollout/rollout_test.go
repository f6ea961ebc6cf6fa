package rollout

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

var now = time.Unix(1_800_000_000, 0)

func ago(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }

// The canary stage takes two clusters at once and soaks for 30 minutes, and prod is Manual.
func twoStages() *appsapi.Rollout {
	return &appsapi.Rollout{Stages: []appsapi.Stage{
		{Name: "canary", MaxConcurrent: new(intstr.FromInt32(2)), Soak: &metav1.Duration{Duration: 30 * time.Minute}},
		{Name: "prod", Approval: appsapi.ManualApproval},
	}}
}

func TestAdvance(t *testing.T) {
	var (
		behind    = Member{Behind: true}
		healthy   = Member{Updated: true, Health: Healthy}
		unheard   = Member{Updated: true, Since: ago(1)}
		failed    = Member{Updated: true, Health: Failed, Since: now}
		away      = Member{Behind: true, Unreachable: true, Since: ago(1)}
		illFor    = func(minutes int) Member { return Member{Updated: true, Health: Unhealthy, Since: ago(minutes)} }
		running   = appsapi.StageStatus{State: appsapi.StageProgressing, Since: stamp(ago(60))}
		soakedFor = func(minutes int) appsapi.StageStatus {
			return appsapi.StageStatus{State: appsapi.StageSoaking, Since: stamp(ago(60)), HealthySince: stamp(ago(minutes))}
		}
		allowOne = func(r *appsapi.Rollout) { r.MaxUnreachable = new(intstr.FromInt32(1)) }
	)
	const going, waits = "Progressing: Progressing Pending", "Progressing: Passed AwaitingApproval"
	for name, c := range map[string]struct {
		stored     appsapi.StageStatus
		canaries   []Member
		edit       func(*appsapi.Rollout)
		in         Input
		want, turn string
		recheck    time.Duration
	}{
		"a stage is written before it has turns": {canaries: []Member{behind}, want: going},
		"turns are limited":                      {stored: running, canaries: []Member{behind, behind, behind}, want: going, turn: "0 1"},
		"an unheard cluster takes a place":       {stored: running, canaries: []Member{unheard, behind, behind}, want: going, turn: "1", recheck: 9 * time.Minute},
		"so does one that an earlier attempt cut off": {
			stored: running, canaries: []Member{{Behind: true, Exposed: true, Unreachable: true, Since: ago(1)}, behind, behind}, want: going, turn: "1", recheck: 9 * time.Minute,
		},
		"broken clusters go first":              {stored: running, canaries: []Member{behind, behind, {Behind: true, Exposed: true, Health: Failed}}, want: going, turn: "0 2"},
		"a held cluster has no turn or limit":   {stored: running, canaries: []Member{healthy, {Behind: true, Held: true}}, want: going},
		"the soak begins":                       {stored: running, canaries: []Member{healthy}, want: "Progressing: Soaking Pending", recheck: 30 * time.Minute},
		"the soak ends":                         {stored: soakedFor(30), canaries: []Member{healthy}, want: waits},
		"but not as the hub wakes":              {stored: soakedFor(30), canaries: []Member{healthy}, in: Input{Awake: now}, want: "Progressing: Soaking Pending", recheck: wakeTime},
		"nor while a cluster is unheard":        {stored: soakedFor(30), canaries: []Member{unheard}, want: "Progressing: Soaking Pending", recheck: 9 * time.Minute},
		"a wrong clock does not prolong it":     {stored: soakedFor(30), canaries: []Member{{Updated: true, Health: Healthy, HealthySince: ago(-5)}}, want: waits},
		"ill health ends it":                    {stored: soakedFor(30), canaries: []Member{illFor(1)}, want: going, recheck: 9 * time.Minute},
		"a latecomer does not":                  {stored: soakedFor(30), canaries: []Member{healthy, behind}, want: waits},
		"a canary with more to get does":        {stored: soakedFor(30), canaries: []Member{healthy, {Behind: true, Exposed: true}}, want: going, turn: "1"},
		"and so does a request for more":        {stored: soakedFor(30), canaries: []Member{healthy, behind}, in: Input{Asked: true}, want: going, turn: "1"},
		"an approval starts the next stage":     {stored: soakedFor(30), canaries: []Member{healthy}, in: Input{Approved: "id/prod"}, want: "Progressing: Passed Progressing"},
		"that of another rollout does not":      {stored: soakedFor(30), canaries: []Member{healthy}, in: Input{Approved: "old/prod"}, want: waits},
		"the deadline passes":                   {stored: running, canaries: []Member{illFor(10), behind}, want: "Paused: Failed Pending"},
		"but not while no hub ran":              {stored: running, canaries: []Member{illFor(10)}, in: Input{Awake: ago(2)}, want: going, recheck: 8 * time.Minute},
		"a failure needs no deadline":           {stored: running, canaries: []Member{failed}, edit: func(r *appsapi.Rollout) { r.OnFailure = appsapi.RollbackOnFailure }, want: "RolledBack: Failed Pending"},
		"an unreachable cluster is awaited":     {stored: running, canaries: []Member{healthy, away}, want: going, recheck: 9 * time.Minute},
		"unless it is allowed for":              {stored: soakedFor(30), canaries: []Member{healthy, away}, edit: allowOne, want: waits},
		"which the only canary never is":        {stored: running, canaries: []Member{away}, edit: allowOne, want: going, recheck: 9 * time.Minute},
		"a stage with nothing to do is skipped": {canaries: []Member{{}}, want: "Progressing: Skipped AwaitingApproval"},
		"one that lost its clusters fails":      {stored: running, want: "Paused: Failed Pending"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := twoStages()
			if c.edit != nil {
				c.edit(spec)
			}
			strategy, err := Parse(spec)
			if err != nil {
				t.Fatal(err)
			}
			for i, m := range c.canaries {
				m.Name = fmt.Sprint(i)
				c.in.Members = append(c.in.Members, m)
			}
			c.stored.Name, c.in.Now, c.in.Members = "canary", now, append(c.in.Members, Member{Name: "p", Stage: 1, Behind: true})
			p := strategy.Advance(&appsapi.RolloutStatus{ID: "id", Revision: 2, CompletedRevision: 1, Phase: appsapi.RolloutProgressing, Stages: []appsapi.StageStatus{c.stored}}, c.in)
			var recheck time.Duration
			if !p.Recheck.IsZero() {
				recheck = p.Recheck.Sub(now)
			}
			got, turn := fmt.Sprintf("%s: %s %s", p.Status.Phase, p.Status.Stages[0].State, p.Status.Stages[1].State), strings.Join(p.Turn, " ")
			if got != c.want || turn != c.turn || recheck != c.recheck {
				t.Errorf("got %q, turn %q, recheck in %s; want %q, %q, %s", got, turn, recheck, c.want, c.turn, c.recheck)
			}
			if stage := p.Status.Stages[0]; stage.State == appsapi.StageSoaking {
				c.in.Awake = now.Add(time.Second)
				if again := strategy.Advance(p.Status, c.in).Status.Stages[0]; again.Message != stage.Message {
					t.Errorf("a restart changes the message from %q to %q", stage.Message, again.Message)
				}
			}
		})
	}
}

func TestBegin(t *testing.T) {
	edit, resume := appsapi.RolloutRequests{Generation: 1}, appsapi.RolloutRequests{Resume: "now"}
	for name, c := range map[string]struct {
		phase, want      appsapi.RolloutPhase
		revision         int64
		requests         appsapi.RolloutRequests
		newID, newSeries bool
		abandoned        []int64
	}{
		"an edit leaves it paused":         {phase: appsapi.RolloutPaused, revision: 2, requests: edit, want: appsapi.RolloutPaused},
		"an edit leaves it rolled back":    {phase: appsapi.RolloutRolledBack, revision: 2, requests: edit, want: appsapi.RolloutRolledBack},
		"a resume goes on":                 {phase: appsapi.RolloutPaused, revision: 2, requests: resume, want: appsapi.RolloutProgressing},
		"a resume after a rollback begins": {phase: appsapi.RolloutRolledBack, revision: 2, requests: resume, want: appsapi.RolloutProgressing, newID: true},
		"a correction abandons the others": {phase: appsapi.RolloutPaused, revision: 4, want: appsapi.RolloutProgressing, newID: true, abandoned: []int64{2, 3}},
		"a completed one ends its series":  {phase: appsapi.RolloutCompleted, revision: 3, want: appsapi.RolloutProgressing, newID: true, newSeries: true},
	} {
		stored := &appsapi.RolloutStatus{ID: "id", Series: "id", Revision: 2, CompletedRevision: 1, Phase: c.phase}
		if c.phase == appsapi.RolloutCompleted {
			stored.CompletedRevision = 2
		}
		got := Begin(stored, c.revision, c.requests, now)
		if got.Phase != c.want || (got.ID != "id") != c.newID || (got.Series != "id") != c.newSeries || !slices.Equal(got.AbandonedRevisions, c.abandoned) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAnAbortNeedsItsRolloutAndSomethingToGoBackTo(t *testing.T) {
	for status, want := range map[*appsapi.RolloutStatus]appsapi.RolloutPhase{
		{ID: "id", Phase: appsapi.RolloutPaused, CompletedRevision: 1}:    appsapi.RolloutRolledBack,
		{ID: "newer", Phase: appsapi.RolloutPaused, CompletedRevision: 1}: appsapi.RolloutPaused,
		{ID: "id", Phase: appsapi.RolloutCompleted, CompletedRevision: 1}: appsapi.RolloutCompleted,
		{ID: "id", Phase: appsapi.RolloutPaused}:                          appsapi.RolloutPaused,
	} {
		if got := Abort(status, "id").Phase; got != want {
			t.Errorf("%+v is %s after an abort, want %s", status, got, want)
		}
	}
}

func TestParseNamesTheFaultyField(t *testing.T) {
	for field, edit := range map[string]func(*appsapi.Rollout){
		"spec.rollout.progressDeadline": func(r *appsapi.Rollout) { r.ProgressDeadline = &metav1.Duration{} },
		"spec.rollout.stages[1].name":   func(r *appsapi.Rollout) { r.Stages[1].Name = "canary" },
		"spec.rollout.stages[0].clusterAffinity": func(r *appsapi.Rollout) {
			r.Stages[0].ClusterAffinity = &metav1.LabelSelector{MatchLabels: map[string]string{"no good": ""}}
		},
	} {
		spec := twoStages()
		edit(spec)
		if _, err := Parse(spec); err == nil || !strings.HasPrefix(err.Error(), field+":") {
			t.Errorf("%s: err = %v", field, err)
		}
	}
}
