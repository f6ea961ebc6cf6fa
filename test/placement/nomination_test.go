package placement

import (
	"fmt"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// awaitEvictions waits until that many of an app's pods have been told to end.
func (s *scenario) awaitEvictions(app string, want int) {
	s.Helper()
	testenv.Eventually(s, func() error {
		if evictions := s.evictions(app); len(evictions) < want {
			return fmt.Errorf("%s has lost %d pods, want %d", app, len(evictions), want)
		}
		return nil
	})
}

func TestNominatedRoomIsKeptFromLowerPriorities(t *testing.T) {
	s := parallel(t)
	s.nodes(s.one, 2)
	s.apply(s.app("low", 2, 1, lowPriority))
	s.runs("low", counts{2, 0, 0})
	// One victim ends at once, which leaves room for a small pod but not yet for the nominee.
	var quick sync.Map
	release := s.setGate(func(_ *rig.Cluster, pod *corev1.Pod) bool {
		if pod.DeletionTimestamp == nil {
			return true
		}
		name, _ := quick.LoadOrStore("pod", pod.Name)
		return name == pod.Name
	})
	s.apply(s.app("high", 1, 2, highPriority))
	s.awaitEvictions("low", 2)
	s.apply(s.app("middle", 1, 1, "priority: 500"))
	s.lacks("middle", 1)
	s.barrier(s.one)
	release()
	s.runs("high", counts{1, 0, 0})
	s.peaked("middle", counts{})
	s.hasLost("low", 2)
	s.neverUnschedulable()
}

func TestAPreemptorTakesRoomThatAppearsElsewhereFirst(t *testing.T) {
	s := parallel(t)
	s.fillTwoClusters(to(s.one, s.two))
	release := s.holdDeletion()
	s.apply(s.app("high", 2, 1, highPriority))
	s.awaitEvictions("low", 2)
	s.nodes(s.three, 2)
	s.runs("high", counts{0, 0, 2})
	s.isSettled("high")
	release()
	s.runs("low", counts{3, 3, 0})
	s.isSettled("low")
	s.hasLost("low", 2)
}

func TestASecondSchedulerThatTakesFreedRoomCausesNoLivelock(t *testing.T) {
	s := parallel(t)
	s.nodes(s.one, 4, 4)
	s.apply(s.app("low", 8, 1, lowPriority))
	s.runs("low", counts{8, 0, 0})
	// The thief binds a pod of its own to a victim's node before the victim is gone, so it wins every time.
	stop := s.setGate(func(member *rig.Cluster, pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil || client.IgnoreAlreadyExists(member.Client.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: "after-" + pod.Name, Labels: map[string]string{"app": "thief"}},
			Spec:       corev1.PodSpec{SchedulerName: "thief", NodeName: pod.Spec.NodeName, Containers: pod.Spec.Containers},
		})) == nil
	})
	s.apply(s.app("high", 1, 1, highPriority))
	s.reports("high", appsapi.ConditionPreempting, appsapi.ReasonBackOff)
	s.awaitEvent("high", appsapi.ReasonBackOff)

	const attempts = 3
	for i := 1; i <= attempts; i++ {
		s.runs("low", counts{int32(8 - i), 0, 0})
	}
	evictions := s.evictions("low")
	for i, pause := 1, 2*patience; i < attempts; i, pause = i+1, 2*pause {
		// The API keeps times to the second. A slow machine only makes the gaps longer.
		if gap := evictions[i].seen.Sub(evictions[i-1].seen); gap < pause-time.Second {
			t.Errorf("eviction %d came %v after the one before, want at least %v", i+1, gap, pause)
		}
	}

	// Backing off keeps nobody from room that is free.
	stop()
	must(s, s.one.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(s.ns), client.MatchingLabels{"app": "thief"}))
	s.runs("high", counts{1, 0, 0})
	s.runs("low", counts{7, 0, 0})
	s.hasLost("low", attempts)
}

// stepOf names the state in which a write of the hub has left an object, as far as a preemption depends on it.
func stepOf(cluster *rig.Cluster, r rig.Request) (step string, matters bool) {
	object, matters := map[string]client.Object{
		"placements": &appsapi.Placement{}, "subscriptions/status": &appsapi.Subscription{}, "descriptions": &appsapi.Description{},
		"deployments": &appsv1.Deployment{}, "pods": &corev1.Pod{},
	}[r.Resource]
	if !r.Write || !matters {
		return "", false
	}
	step = fmt.Sprintf("%s %s %s/%s", r.Resource, cluster.Name, r.Namespace, r.Name)
	if r.Name == "" || cluster.Client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Name}, object) != nil {
		return step, true
	}
	switch o := object.(type) {
	case *appsapi.Placement:
		return fmt.Sprint(step, " nominations ", len(o.Spec.Nominations), " placed ", placed(o)), true
	case *appsapi.Subscription:
		return step, len(o.Status.NominatedClusters) > 0
	case *appsapi.Description:
		return fmt.Sprint(step, " generation ", o.Generation), true
	case *appsv1.Deployment:
		return fmt.Sprint(step, " replicas ", *o.Spec.Replicas), true
	}
	return step, true
}

func TestAHubKilledAtEachStepPreemptsOnceAndLosesNothing(t *testing.T) {
	s := alone(t)
	s.fillTwoClusters()
	s.isSettled("low")

	var mu sync.Mutex
	steps, killedAfter := map[string]bool{}, map[string]bool{}
	disarm := func() {
		for _, proxy := range s.proxies {
			proxy.SetHook(nil)
		}
	}
	revive := func() {
		mu.Lock()
		defer mu.Unlock()
		select {
		case <-s.Controllers.Exited():
			s.restartHub(t)
		default:
		}
	}
	s.Cleanup(func() { disarm(); revive() })
	for cluster, proxy := range s.proxies {
		proxy.SetHook(func(r rig.Request, moment rig.Moment) bool {
			if moment != rig.After {
				return true
			}
			step, matters := stepOf(cluster, r)
			mu.Lock()
			defer mu.Unlock()
			if !matters || steps[step] {
				return true
			}
			steps[step], killedAfter[r.Resource] = true, true
			s.KillHub()
			return false
		})
	}

	s.apply(s.app("high", 2, 1, highPriority))
	testenv.Eventually(s, func() error {
		revive()
		if got, err := s.running("high"); err != nil || got[0]+got[1] != 2 {
			return fmt.Errorf("high runs %v", got)
		}
		return nil
	})
	disarm()
	revive()
	mu.Lock()
	if len(killedAfter) != 5 {
		t.Errorf("the hub was killed only after %v", steps)
	}
	mu.Unlock()
	s.isSettled("high")
	s.lacks("low", 2)
	s.reports("low", appsapi.ConditionPreempted, appsapi.ReasonPreempted, s.ns+"/high")
	s.preemptedInOrder()

	s.restartHub(t)
	s.nodes(s.three, 2)
	s.runsInAll("low", 6)
	s.isSettled("low")
	s.hasLost("low", 2)
	s.hasLost("high", 0)
}
