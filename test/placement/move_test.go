package placement

import (
	"fmt"
	"slices"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// moves checks that after the cause each app grows to its new shares, and keeps its old pods until the new ones are ready.
func (s *scenario) moves(cause func(), want counts, apps ...string) {
	s.Helper()
	release := s.holdReadiness()
	cause()
	for _, app := range apps {
		testenv.Eventually(s, func() error {
			var got counts
			for _, c := range s.journal.present() {
				if pod, ok := podOf(c, app); ok && pod.Namespace == s.ns {
					got[slices.Index(s.Members, c.cluster)]++
				}
			}
			if got[0] < want[0] || got[1] < want[1] || got[2] < want[2] {
				return fmt.Errorf("%s has %v pods, want at least %v", app, got, want)
			}
			return nil
		})
	}
	s.barrier(s.two) // time for a source to shrink too early
	release()
	for _, app := range apps {
		s.runs(app, want)
		s.isSettled(app)
		s.neverDipped(app, int(want[0]+want[1]+want[2]))
	}
}

func (s *scenario) nodesEverywhere(cpu int64) {
	s.Helper()
	for _, member := range s.Members {
		s.nodes(member, cpu)
	}
}

func TestStaticSharesFollowWeightsAndTheTotalWithoutADip(t *testing.T) {
	s := parallel(t)
	s.nodesEverywhere(8)
	s.apply(s.app("web", 6, 1, static, s.weights(1, 2, 3)))
	s.runs("web", counts{1, 2, 3})
	s.peaked("web", counts{1, 2, 3})
	s.moves(func() { s.apply(s.subscription("web", static, s.weights(3, 2, 1))) }, counts{3, 2, 1}, "web")
	s.moves(func() { s.apply(s.subscription("web", static, s.weights(1, 1))) }, counts{3, 3, 0}, "web")
	s.apply(s.deployment("web", 8, 1))
	s.runs("web", counts{4, 4, 0})
	s.hasLost("web", 3)
}

func TestRunningReplicasStayUntilARebalance(t *testing.T) {
	s := parallel(t)
	s.nodes(s.one, 4)
	s.apply(s.app("web", 4, 1))
	s.runs("web", counts{4, 0, 0})
	s.nodes(s.two, 4)
	s.barrier(s.two)
	s.peaked("web", counts{4, 0, 0})
	s.moves(func() { s.atoll("rebalance", "web") }, counts{2, 2, 0}, "web")
	s.hasLost("web", 2)
}

func (s *scenario) setTaints(member *rig.Cluster, taints string) {
	s.Helper()
	managed := &clustersapi.ManagedCluster{}
	managed.Namespace, managed.Name = member.Namespace, member.Name
	must(s, s.Hub.Client.Patch(ctx, managed, client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"taints":`+taints+`}}`))))
}

func TestCordonDrainAndNoExecute(t *testing.T) {
	s := alone(t)
	s.Cleanup(func() { s.setTaints(s.one, "null"); s.setTaints(s.three, "null") })
	s.nodesEverywhere(24)
	both := func(replicas int) string {
		return stream(s.app("web", replicas, 1), s.app("fixed", replicas, 1, static))
	}
	s.apply(both(6))
	s.runs("web", counts{2, 2, 2})
	s.runs("fixed", counts{2, 2, 2})

	s.Atoll(t, "cordon", s.one.Name)
	s.apply(both(8))
	s.runs("web", counts{2, 3, 3})
	s.runs("fixed", counts{2, 3, 3})

	var drain *testenv.Process
	s.AwaitTunnels(t)
	s.moves(func() { drain = s.Command("drain", s.one.Name).Start(t); s.Cleanup(drain.Kill) }, counts{0, 4, 4}, "web", "fixed")
	if code := drain.ExitCode(); code != 0 {
		t.Errorf("drain ended with %d:\n%s", code, drain.Log())
	}
	s.moves(func() { s.setTaints(s.three, `[{"key":"maintenance","effect":"NoExecute"}]`) }, counts{0, 8, 0}, "web", "fixed")

	s.Atoll(t, "uncordon", s.one.Name)
	s.runs("fixed", counts{4, 4, 0})
	s.neverDipped("fixed", 8)
	s.runs("web", counts{0, 8, 0})
}
