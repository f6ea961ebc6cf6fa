package agent

import (
	"testing"
	"time"
)

func TestALargeFleetReturnsToItsHubGradually(t *testing.T) {
	for _, c := range []struct {
		failures              int
		interval, least, most time.Duration
	}{
		{0, 5 * time.Second, 250 * time.Millisecond, 500 * time.Millisecond},
		{9, 5 * time.Second, 2500 * time.Millisecond, 5 * time.Second},
		{0, 75 * time.Second, 250 * time.Millisecond, 71 * time.Second},
		{9, 75 * time.Second, 72 * time.Second, 145 * time.Second},
	} {
		for range 100 {
			if pause := hubPause(c.failures, c.interval); pause < c.least || pause > c.most {
				t.Fatalf("%+v: a pause of %s", c, pause)
			}
		}
	}
}

func TestAReturningFleetIsNoFasterThanItsHeartbeats(t *testing.T) {
	const agents, interval, window = 10_000, 75 * time.Second, 10 * time.Second
	attempts := map[time.Duration]int{}
	for range agents {
		var at time.Duration
		for failures := range 4 {
			at += hubPause(failures, interval)
			attempts[at.Truncate(window)]++
		}
	}
	atRest := int(agents * window / interval)
	for at, count := range attempts {
		if count > atRest*5/4 {
			t.Errorf("%d attempts in the %s after %s, against %d heartbeats", count, window, at, atRest)
		}
	}
}
