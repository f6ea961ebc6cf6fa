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
		{0, 75 * time.Second, 3750 * time.Millisecond, 31 * time.Second},
		{9, 75 * time.Second, 37 * time.Second, 75 * time.Second},
	} {
		for range 100 {
			if pause := hubPause(c.failures, c.interval); pause < c.least || pause > c.most {
				t.Fatalf("%+v: a pause of %s", c, pause)
			}
		}
	}
}
