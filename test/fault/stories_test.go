package fault

import (
	"sync"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
)

// TestAReplicaThatIsBehindUndoesNothing aims the faults that random edits meet too seldom: one object replaces another
// while one replica hears nothing, and that replica then acts.
func TestAReplicaThatIsBehindUndoesNothing(t *testing.T) {
	t.Parallel()
	var stories sync.WaitGroup // both mostly wait, so they share one of the few parallel slots
	defer stories.Wait()
	for name, inject := range map[string]func(*strike) bool{"a standby takes over": (*strike).promoteStale, "a frozen leader wakes up": (*strike).freezeLeader} {
		stories.Go(func() {
			t.Run(name, func(t *testing.T) {
				hub := embedded.Start(t, apiserver.Config{Name: "hub"})
				w := newWorld(t, layout{program: program(t), hub: hub.Config, replicas: 2, pushed: 1})
				w.open()
				var hit bool
				var running sync.WaitGroup
				t.Cleanup(running.Wait)
				active := make(chan struct{})
				s := &strike{world: w, ctx: t.Context(), lasts: 2 * time.Second, grace: testenv.Deadline, active: sync.OnceFunc(func() { close(active) })}
				running.Go(func() {
					defer s.active()
					hit = inject(s)
				})
				<-active
				w.give("app", "config-2")
				if running.Wait(); !hit {
					t.Error("the fault did not hit")
				}
				if w.rest(); w.violations() != "" {
					t.Error(w.violations())
				}
			})
		})
	}
}
