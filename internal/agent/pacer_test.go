package agent

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestReportsYieldToASlowHub(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacer()
		twelveWrites := func(each time.Duration) time.Duration {
			began := time.Now()
			var writers sync.WaitGroup
			for range 12 {
				writers.Go(func() {
					if err := p.do(t.Context(), func() error { time.Sleep(each); return nil }); err != nil {
						t.Error(err)
					}
				})
			}
			writers.Wait()
			defer time.Sleep(each)
			return time.Since(began)
		}
		for _, c := range []struct {
			hub        string
			each, want time.Duration
		}{
			{"prompt", 100 * time.Millisecond, 300 * time.Millisecond},
			{"turning slow", 10 * time.Second, 170 * time.Second},
			{"slow", 10 * time.Second, 230 * time.Second},
			{"recovering", 100 * time.Millisecond, 1200 * time.Millisecond},
			{"prompt again", 100 * time.Millisecond, 300 * time.Millisecond},
		} {
			if took := twelveWrites(c.each); took != c.want {
				t.Errorf("%s: twelve writes took %s, want %s", c.hub, took, c.want)
			}
		}
	})
}
