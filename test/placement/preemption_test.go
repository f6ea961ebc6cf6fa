package placement

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

const (
	lowPriority  = "priority: 10"
	highPriority = "priority: 1000"
)

// fillTwoClusters gives the first two members room for three pods each, and lets the app "low" take it all.
func (s *scenario) fillTwoClusters(fields ...string) {
	s.Helper()
	s.nodes(s.one, 2, 1)
	s.nodes(s.two, 2, 1)
	s.apply(s.app("low", 6, 1, append(fields, lowPriority)...))
	s.runs("low", counts{3, 3, 0})
}

// preemptedInOrder checks the steps of the one preemption in which "high" took room from "low".
func (s *scenario) preemptedInOrder() {
	s.Helper()
	history := s.history()
	steps := []int{
		first(s, history, "high announced a nomination", "high", func(sub *appsapi.Subscription) bool { return len(sub.Status.NominatedClusters) > 0 }),
		first(s, history, "low gave way", "low", func(p *appsapi.Placement) bool { return len(p.Spec.Losses) > 0 }),
		s.evictions("low")[0].revision,
		first(s, history, "high got a share", "high", func(p *appsapi.Placement) bool { return placed(p) > 0 }),
	}
	if !slices.IsSorted(steps) {
		s.Errorf("nomination, loss, eviction and share came at the revisions %v, want them in that order", steps)
	}
}

func TestTwoReplicasTakeTwoVictimsWhoLaterReturn(t *testing.T) {
	s := parallel(t)
	s.fillTwoClusters()
	s.isSettled("low")
	s.AwaitTunnels(t)
	planning := s.command("plan", "--fleet", "-f", "-")
	planning.Stdin = s.app("high", 2, 1, highPriority)
	plan := planning.Try(s)
	must(s, mentions(plan.Stdout+plan.Stderr, "GIVES WAY", "unplaced: 2 of 6 replicas of Deployment "+s.ns+"/low"))

	release := s.holdDeletion()
	s.apply(s.app("high", 2, 1, highPriority))
	s.reports("high", appsapi.ConditionPreempting, appsapi.ReasonPreempting, s.ns+"/low")
	s.reports("low", appsapi.ConditionPreempted, appsapi.ReasonPreempted, s.ns+"/high")
	s.barrier(s.one)
	s.peaked("high", counts{}) // its victims are still on their nodes

	release()
	taken := s.runsInAll("high", 2)
	s.runs("low", counts{3 - taken[0], 3 - taken[1], 0})
	s.isSettled("high")
	s.lacks("low", 2, "cpu")
	s.awaitEvent("high", appsapi.ReasonPreempting, s.ns+"/low")
	s.awaitEvent("low", appsapi.ReasonPreempted, s.ns+"/high")
	must(s, mentions(s.atoll("status", "low"), s.ns+"/high"))
	s.preemptedInOrder()

	s.atoll("delete", "subscription", "high")
	s.runs("low", counts{3, 3, 0})
	s.isSettled("low")
	s.hasLost("low", 2)
}

func TestNoVictimWhenAThirdClusterHasRoom(t *testing.T) {
	s := parallel(t)
	s.fillTwoClusters()
	s.nodes(s.three, 2)
	s.barrier(s.three)
	s.apply(s.app("high", 2, 1, highPriority))
	s.runs("high", counts{0, 0, 2})
	s.neverNominated()
	s.hasLost("low", 0)
}

func TestVictimsGoWhereThereIsRoom(t *testing.T) {
	s := parallel(t)
	s.fillTwoClusters()
	s.nodes(s.three, 2)
	s.apply(s.app("high", 2, 1, highPriority, to(s.one)))
	s.runs("high", counts{2, 0, 0})
	s.runs("low", counts{1, 3, 2})
	s.isSettled("low")
	s.hasLost("low", 2)
	s.neverUnschedulable()
}

func TestNoVictim(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ low, high []string }{
		"of equal priority":    {high: []string{lowPriority}},
		"with Never":           {high: []string{highPriority, "preemptionPolicy: Never"}},
		"that says it is none": {low: []string{"preemptible: false"}, high: []string{highPriority}},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			s.fillTwoClusters(c.low...)
			s.apply(s.app("high", 2, 1, c.high...))
			s.lacks("high", 2, "cpu")
			s.reports("high", appsapi.ConditionReady, appsapi.ReasonUnplaced)
			s.barrier(s.one)
			s.neverNominated()
			s.hasLost("low", 0)

			// Nothing else stood in the way.
			s.apply(s.subscription("low", lowPriority), s.subscription("high", highPriority))
			s.runsInAll("high", 2)
			s.hasLost("low", 2)
		})
	}
}

func TestNoVictimWhilePreemptionIsDisabled(t *testing.T) {
	s := alone(t)
	s.restartHub(t, "--disable-preemption")
	s.Cleanup(func() { s.restartHub(t) })
	s.fillTwoClusters()
	s.apply(s.app("high", 2, 1, highPriority))
	s.lacks("high", 2, "cpu")
	s.barrier(s.one)
	s.neverNominated()
	s.hasLost("low", 0)
}

func TestJobsAndStaticSharesAreNoVictims(t *testing.T) {
	s := parallel(t)
	s.nodes(s.one, 3)
	job := document("batch/v1", "Job", "batch", s.template("batch", 1, "restartPolicy: Never"))
	s.apply(job, s.app("batch", 1, 0, lowPriority, to(s.one)), s.app("fixed", 2, 1, static, lowPriority, to(s.one)))
	s.runs("fixed", counts{2, 0, 0})
	testenv.Eventually(s, func() error {
		if ready, _ := s.running("batch"); ready[0] != 2 {
			return fmt.Errorf("the Job and its companion have %v ready pods", ready)
		}
		return nil
	})
	s.barrier(s.one)
	s.apply(s.app("high", 1, 1, highPriority))
	s.lacks("high", 1, "cpu")
	s.barrier(s.one)
	s.neverNominated()
	s.hasLost("batch", 0)
	s.hasLost("fixed", 0)
}

func TestTheLowestPriorityInTheFleetGivesWayFirst(t *testing.T) {
	s := parallel(t)
	s.nodes(s.one, 2)
	s.nodes(s.two, 2)
	s.apply(s.app("middle", 2, 1, "priority: 500", to(s.one)), s.app("low", 2, 1, lowPriority, to(s.two)))
	s.runs("middle", counts{2, 0, 0})
	s.runs("low", counts{0, 2, 0})
	class := "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: " + s.ns + "}\nvalue: 1000"
	s.apply(class, s.app("high", 3, 1, "priorityClassName: "+s.ns))
	s.runs("high", counts{1, 2, 0})
	s.hasLost("low", 2)
	s.hasLost("middle", 1)
	s.neverUnschedulable()
}

func TestVictimsKeepWhatTheirBudgetRequires(t *testing.T) {
	t.Parallel()
	for _, budget := range []string{"minAvailable: 3", "maxUnavailable: 1"} {
		t.Run(budget, func(t *testing.T) {
			s := parallel(t)
			s.nodes(s.one, 4)
			s.apply(s.app("low", 4, 1, lowPriority), document("policy/v1", "PodDisruptionBudget", "low", selector("low"), budget))
			s.runs("low", counts{4, 0, 0})
			s.budgetCovers("low", 4)
			s.apply(s.app("high", 3, 1, highPriority))
			s.runs("high", counts{1, 0, 0})
			s.lacks("high", 2)
			s.budgetCovers("low", 3) // maxUnavailable now allows one more, of a smaller Deployment
			s.barrier(s.one)
			s.lacks("high", 2)
			s.neverDipped("low", 3)
		})
	}
}

// budgetCovers waits until the first member's disruption controller has counted that many pods.
func (s *scenario) budgetCovers(app string, pods int32) {
	s.Helper()
	testenv.Eventually(s, func() error {
		var budget policyv1.PodDisruptionBudget
		err := s.one.Client.Get(ctx, client.ObjectKey{Namespace: s.ns, Name: app}, &budget)
		if err == nil && (budget.Status.ExpectedPods != pods || budget.Status.CurrentHealthy != pods) {
			return fmt.Errorf("the budget has %+v, want %d healthy pods", budget.Status, pods)
		}
		return err
	})
}

func TestAStatefulSetGivesUpItsHighestOrdinals(t *testing.T) {
	s := parallel(t)
	s.nodes(s.one, 1, 1, 1, 1)
	s.apply(document("apps/v1", "StatefulSet", "low", "replicas: 4", selector("low"), s.template("low", 1)), s.subscription("low", lowPriority))
	s.runs("low", counts{4, 0, 0})
	s.apply(s.app("high", 2, 1, highPriority))
	s.runs("high", counts{2, 0, 0})
	if victims := s.hasLost("low", 2); victims[0].Name != "low-3" || victims[1].Name != "low-2" {
		t.Errorf("the victims were %s and %s, want low-3 and low-2", victims[0].Name, victims[1].Name)
	}
	s.neverUnschedulable()
}

func TestScatteredRoomIsNoRoomAndVictimsFreeOneNode(t *testing.T) {
	s := parallel(t)
	s.nodes(s.one, 4, 4, 4, 4)
	s.apply(s.app("low", 12, 1, lowPriority))
	s.runs("low", counts{12, 0, 0})
	onNode := map[string]int{}
	for _, c := range s.journal.present() {
		if pod, ok := podOf(c, "low"); ok && pod.Namespace == s.ns {
			if onNode[pod.Spec.NodeName]++; onNode[pod.Spec.NodeName] > 3 {
				t.Fatalf("the scheduler did not leave one CPU free on %s", pod.Spec.NodeName)
			}
		}
	}

	s.apply(s.app("high", 1, 4, highPriority, "preemptionPolicy: Never"))
	s.lacks("high", 1, "Insufficient cpu")
	s.peaked("high", counts{})

	// The victims fit into the gaps, but would be put on the freed node if they came back before the large pod arrived.
	var admitted atomic.Bool
	s.proxies[s.one].SetHook(func(r rig.Request, _ rig.Moment) bool {
		return admitted.Load() || !r.Write || r.Namespace != s.ns || r.Name != "high" && r.Method != http.MethodPost
	})
	defer s.proxies[s.one].SetHook(nil)
	s.apply(s.subscription("high", highPriority))
	s.reports("high", appsapi.ConditionPreempting, appsapi.ReasonPlaced)
	s.nodes(s.two, 0)
	s.barrier(s.two)
	s.runs("low", counts{9, 0, 0})
	admitted.Store(true)
	s.runs("high", counts{1, 0, 0})
	s.runs("low", counts{12, 0, 0})
	s.neverUnschedulable()
	victims := s.hasLost("low", 3)
	for _, victim := range victims {
		if victim.Spec.NodeName != victims[0].Spec.NodeName {
			t.Errorf("there were victims on both %s and %s", victim.Spec.NodeName, victims[0].Spec.NodeName)
		}
	}
}
