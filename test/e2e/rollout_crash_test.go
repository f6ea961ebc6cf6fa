package e2e

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/rollout"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// shortLives kills every hub at its first write for an app: one before the write, and the next after it.
type shortLives struct {
	*app
	proxy *rig.Proxy
	// inspect sees each write before the server does.
	inspect func(rig.Request)

	mu     sync.Mutex
	victim *testenv.Process
	moment rig.Moment
	kills  map[string]int
}

func (s *shortLives) hook(r rig.Request, moment rig.Moment) bool {
	if !r.Write || r.Resource == "events" || r.Namespace != s.ns && !strings.HasPrefix(r.Name, s.ns) {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.victim == nil {
		return false
	}
	if moment == rig.Before {
		s.inspect(r)
	}
	if moment != s.moment {
		return true
	}
	s.victim.Kill()
	s.victim = nil
	s.kills[string(moment)+" "+r.Resource]++
	s.moment = map[rig.Moment]rig.Moment{rig.Before: rig.After, rig.After: rig.Before}[moment]
	return false
}

// until makes a change, and then replaces each hub that was killed until done holds.
func (s *shortLives) until(change func(), done func(*appsapi.RolloutStatus) bool) {
	s.t.Helper()
	s.KillHub()
	change()
	s.mu.Lock()
	s.kills, s.moment = map[string]int{}, rig.Before
	s.mu.Unlock()
	s.proxy.SetHook(s.hook)
	for patience := time.Now().Add(testenv.Deadline); !done(s.rollout()); time.Sleep(20 * time.Millisecond) {
		s.mu.Lock()
		if s.victim == nil {
			s.StartHub(s.t, "--kubeconfig", s.proxy.Kubeconfig)
			s.victim, patience = s.Controllers, time.Now().Add(testenv.Deadline)
		}
		stuck := time.Now().After(patience) || s.kills["after subscriptions/status"] > 100
		s.mu.Unlock()
		if stuck {
			s.t.Fatalf("the rollout does not end: %+v", s.rollout())
		}
	}
	s.KillHub()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.victim = nil
	s.t.Log("kills:", s.kills)
	writes := []string{"revisions", "subscriptions/status", "descriptions"}
	if !rig.Pulls(s.t) {
		writes = append(writes, "descriptions/status")
	}
	for _, resource := range writes {
		if s.kills["after "+resource] == 0 {
			s.t.Errorf("no hub was killed after a write of %s: %v", resource, s.kills)
		}
	}
}

// rollout never fails the test outright, since hooks call it too.
func (a *app) rollout() *appsapi.RolloutStatus {
	var sub appsapi.Subscription
	if err := a.Hub.Client.Get(ctx, client.ObjectKey{Namespace: a.ns, Name: "app"}, &sub); err != nil {
		a.t.Error(err)
	}
	if sub.Status.Rollout == nil {
		return &appsapi.RolloutStatus{}
	}
	return sub.Status.Rollout
}

func TestKillingTheHubAroundEachWriteOfARollout(t *testing.T) {
	a := newApp(t)
	defer a.StartHub(t)
	a.deliver(a.web(goodImage), a.subscription("app"))
	lives := &shortLives{app: a, proxy: rig.NewProxy(t, a.Hub)}
	passEveryGate(lives)
	failAtTheCanary(lives)
}

func passEveryGate(s *shortLives) {
	const image, soak = "nginx:1.28", time.Second
	var approved atomic.Bool
	var soakBegan time.Time
	healthy := func(member *rig.Cluster) error {
		return s.in(member, "Deployment/web").compare(images+" {.status.observedGeneration} {.status.updatedReplicas}", image+" 2 2")
	}
	s.inspect = func(r rig.Request) {
		// Every status is followed by another write, so this sees them all but the last.
		status := s.rollout()
		since := rollout.Stage(status, "canary").HealthySince
		if soakBegan.IsZero() && since != nil {
			soakBegan = since.Time
		} else if !soakBegan.IsZero() && (since == nil || !since.Time.Equal(soakBegan)) {
			s.t.Errorf("the soak that began at %v was restarted: %+v", soakBegan, status)
		}
		var err error
		switch {
		case r.Resource != "descriptions" || r.Namespace == s.one.Namespace:
		case soakBegan.IsZero() || time.Since(soakBegan) < soak || !approved.Load():
			err = fmt.Errorf("the soak began at %v, and the approval is %v", soakBegan, approved.Load())
		case r.Namespace == s.two.Namespace:
			err = healthy(s.one)
		default:
			err = healthy(s.two)
		}
		if err != nil {
			s.t.Errorf("%s was written before its turn: %v", r.Namespace, err)
		}
	}
	s.until(func() {
		s.apply(s.web(image), s.staged(stages(stage("canary", s.one, "soak: "+soak.String()), stage("second", s.two, manual))))
	}, func(status *appsapi.RolloutStatus) bool {
		if rollout.Stage(status, "second").State == appsapi.StageAwaitingApproval && !approved.Swap(true) {
			s.atoll("promote", "app")
		}
		return status.Phase == appsapi.RolloutCompleted
	})
	for _, member := range s.Members {
		must(s.t, healthy(member))
	}
}

func failAtTheCanary(s *shortLives) {
	defer s.watchWrites(s.ns, s.two, s.three)()
	s.inspect = func(r rig.Request) {
		if r.Resource == "descriptions" && r.Namespace != s.one.Namespace {
			s.t.Errorf("%s was written, although the canary never passed", r.Namespace)
		}
	}
	canary := s.at(s.Hub, s.one.Namespace, "Description/"+s.ns+".app")
	s.until(func() {
		s.apply(s.web(badImage), s.staged(stages(stage("canary", s.one)), rollsBack, "progressDeadline: 1s"))
	}, func(status *appsapi.RolloutStatus) bool {
		return status.Phase == appsapi.RolloutRolledBack && canary.field("{.spec.revision} {.status.observedGeneration}") == "2 "+canary.field("{.metadata.generation}")
	})
	s.in(s.one, "Deployment/web").has(images, "nginx:1.28")
}
