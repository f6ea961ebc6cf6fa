package placement

import (
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// uids returns those of an app's workload and pods in a member.
func (s *scenario) uids(member *rig.Cluster, app string) map[types.UID]bool {
	uids := map[types.UID]bool{}
	for _, c := range s.journal.present() {
		if c.cluster == member && c.object.GetNamespace() == s.ns && c.object.GetLabels()["app"] == app {
			uids[c.object.GetUID()] = true
		}
	}
	return uids
}

func TestACutOffClusterKeepsItsObjectsUnlessFailoverWasAskedFor(t *testing.T) {
	s := alone(t)
	s.nodesEverywhere(48)
	const failover = "failover: {after: 1s}"
	staying, leaving := []string{"stays", "stays-static"}, []string{"leaves", "leaves-static"}
	s.apply(s.app("stays", 6, 1), s.app("stays-static", 6, 1, static), s.app("leaves", 6, 1, failover), s.app("leaves-static", 6, 1, static, failover))
	before := map[string]map[types.UID]bool{}
	for _, app := range append(staying, leaving...) {
		s.runs(app, counts{2, 2, 2})
		s.isSettled(app)
		before[app] = s.uids(s.three, app)
	}

	s.proxies[s.three].CutOff()
	reconnect := func() { s.proxies[s.three].SetHook(nil); s.AwaitMember(t, s.three, true) }
	s.Cleanup(reconnect)
	s.AwaitMember(t, s.three, false)
	noticed := time.Now()
	for _, app := range leaving {
		s.runs(app, counts{3, 3, 2}) // nobody can tell the third
		s.status(app, func(status appsapi.SubscriptionStatus) error {
			return mentions(fmt.Sprintf("%+v", status.Clusters), "Name:"+s.three.Name+" State:"+string(appsapi.StateFailedOver))
		})
	}
	s.apply(s.app("newcomer", 4, 1))
	s.runs("newcomer", counts{2, 2, 0})
	time.Sleep(time.Until(noticed.Add(patience))) // the last of the hub's timeouts
	s.barrier(s.one)

	reconnect()
	for _, app := range leaving {
		s.runs(app, counts{3, 3, 0})
		s.isSettled(app)
		s.neverDipped(app, 6)
	}
	for _, app := range staying {
		s.isSettled(app)
		s.peaked(app, counts{2, 2, 2})
		s.hasLost(app, 0)
		if after := s.uids(s.three, app); len(after) != 3 || !maps.Equal(after, before[app]) {
			t.Errorf("the Deployment and pods of %s were %v, and are %v", app, before[app], after)
		}
	}

	s.moves(func() { s.atoll("rebalance", "leaves-static") }, counts{2, 2, 2}, "leaves-static")
}

func TestAMemberThatGivesNoAnswerBlocksNobody(t *testing.T) {
	s := alone(t)
	s.nodes(s.three, 8)
	// The member passes the hub's probes, but leaves every question about its room unanswered.
	answering := make(chan struct{})
	s.KillHub()
	s.KillAgents()
	s.proxies[s.three].SetHook(func(r rig.Request, _ rig.Moment) bool {
		if r.Resource == "pods" || r.Resource == "nodes" {
			select {
			case <-answering:
			case <-r.Abandoned:
				return false
			}
		}
		return true
	})
	defer s.proxies[s.three].SetHook(nil)
	s.restartHub(t)
	s.StartAgents(t)
	answer := sync.OnceFunc(func() { close(answering) })
	defer answer()

	s.fillTwoClusters()
	s.apply(s.app("high", 2, 1, highPriority))
	taken := s.runsInAll("high", 2)
	s.lacks("low", 2)
	answer()
	s.runs("low", counts{3 - taken[0], 3 - taken[1], 2})
	s.hasLost("low", 2)
}
