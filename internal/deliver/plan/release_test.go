package plan

import (
	"testing"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func TestDecideRelease(t *testing.T) {
	now := time.Unix(1e9, 0)
	failed := func(times int, rolledBack bool, ago time.Duration) func(*ReleaseSituation) {
		return func(s *ReleaseSituation) {
			s.Last.Status = "failed"
			for range times {
				s.Entry = s.Entry.Failed("attempt", "why", rolledBack, now.Add(-ago))
			}
		}
	}
	byHand := func(ago time.Duration) func(*ReleaseSituation) {
		return func(s *ReleaseSituation) {
			s.Last.Status, s.Last.ByHand, s.Last.Touched = "pending-upgrade", true, now.Add(-ago)
		}
	}
	type want struct {
		state                        State
		follow, deploy, drift, claim bool
		wait                         time.Duration
	}
	for name, c := range map[string]struct {
		edit func(*ReleaseSituation)
		want want
	}{
		"settled":                     {func(*ReleaseSituation) {}, want{follow: true}},
		"changed":                     {func(s *ReleaseSituation) { s.Last.Key = "old" }, want{state: Waiting, follow: true, deploy: true}},
		"uninstalled by hand":         {func(s *ReleaseSituation) { s.Last = nil }, want{state: Waiting, deploy: true, drift: true}},
		"left by its owner":           {func(s *ReleaseSituation) { s.Last.Owner = "other" }, want{follow: true, claim: true}},
		"a stranger's":                {func(s *ReleaseSituation) { s.Last.Owner = "" }, want{state: Failed}},
		"left pending by a crash":     {func(s *ReleaseSituation) { s.Last.Status, s.Last.Touched = "pending-upgrade", now }, want{state: Waiting, deploy: true}},
		"being upgraded by hand":      {byHand(time.Minute), want{state: Waiting, wait: 4 * time.Minute}},
		"left pending by hand":        {byHand(time.Hour), want{state: Waiting, deploy: true, drift: true}},
		"failed just now":             {failed(1, false, 0), want{state: Failed, wait: 15 * time.Second}},
		"failed twice":                {failed(2, false, 0), want{state: Failed, wait: time.Minute}},
		"failed a while ago":          {failed(2, false, time.Hour), want{state: Waiting, deploy: true}},
		"failed too often":            {failed(3, false, time.Hour), want{state: Failed}},
		"rolled back, and not probed": {failed(1, true, time.Hour), want{state: Failed}},
	} {
		t.Run(name, func(t *testing.T) {
			s := ReleaseSituation{
				Owner: "ns/a", Release: &Release{Key: "key", Spec: appsapi.HelmChartSpec{TimeoutSeconds: 300}}, Entry: Entry{UID: "uid"}, Now: now,
				Last: &Record{Status: StatusDeployed, Owner: OwnerLabel("ns/a"), Key: "key"},
			}
			c.edit(&s)
			step := DecideRelease(s)
			if got := (want{step.Outcome.State, step.Follow, step.Deploy, step.Drift, step.Claim, max(0, step.Until.Sub(now))}); got != c.want {
				t.Errorf("got %+v, want %+v: %s", got, c.want, step.Outcome.Message)
			}
		})
	}
}

func TestASyncOrAChangeOfOptionsForgetsFailures(t *testing.T) {
	release, spec := &Release{Ref: ReleaseRef("ns", "shop"), Key: "key"}, &appsapi.DescriptionSpec{}
	for name, c := range map[string]struct {
		edit func()
		want int
	}{
		"another revision": {func() { spec.Revision++ }, 1},
		"a sync":           {func() { spec.Inputs.Sync += "x" }, 0},
		"a timeout":        {func() { release.Spec.TimeoutSeconds++ }, 0},
	} {
		inventory := Inventory{release.Ref: Entry{}.Failed(release.Attempt(spec), "why", false, time.Now())}
		c.edit()
		if inventory.ListRelease(release, release.Attempt(spec)); inventory[release.Ref].Helm.Failures != c.want {
			t.Errorf("after %s there are %d failures, want %d", name, inventory[release.Ref].Helm.Failures, c.want)
		}
	}
}
