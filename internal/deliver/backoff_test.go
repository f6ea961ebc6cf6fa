package deliver

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/atoll-fleet/atoll/internal/deliver/plan"
)

func TestRepairsSlowDownAndRecover(t *testing.T) {
	var m memory
	now := time.Unix(1e9, 0)
	var waits []int
	for range 16 {
		now = now.Add(time.Millisecond)
		at := m.repairAt(now)
		if again := m.repairAt(at); !again.Equal(at) {
			t.Fatalf("waiting moved the repair from %v to %v", at, again)
		}
		waits, now = append(waits, int(at.Sub(now).Round(time.Second).Seconds())), at
		m.repaired(now)
	}
	if diff := cmp.Diff([]int{0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300}, waits); diff != "" {
		t.Errorf("seconds waited (-want +got):\n%s", diff)
	}
	if later := now.Add(2 * truce); !m.repairAt(later).Equal(later) {
		t.Error("still slowed down after a truce")
	}
}

func TestBackoffEndsWhenCircumstancesChange(t *testing.T) {
	var m memory
	now, in := time.Unix(1e9, 0), circumstances{generation: 1, uid: "a"}
	for range 100 {
		m.fail(plan.Outcome{}, in, now)
	}
	for name, test := range map[string]struct {
		in    circumstances
		after time.Duration
		want  bool
	}{
		"nothing changed":     {in, maxRetryDelay - 1, true},
		"time is up":          {in, maxRetryDelay, false},
		"new generation":      {circumstances{generation: 2, uid: "a"}, 0, false},
		"the member is back":  {circumstances{generation: 1, uid: "a", epoch: 1}, 0, false},
		"a rollback":          {circumstances{generation: 1, uid: "a", digest: "earlier"}, 0, false},
		"the object has gone": {circumstances{generation: 1}, 0, false},
	} {
		if got := m.backingOff(test.in, now.Add(test.after)); got != test.want {
			t.Errorf("%s: backing off is %v", name, got)
		}
	}
}
