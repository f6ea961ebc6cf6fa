package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/wake"
)

// fault is one kind of trouble.
type fault struct {
	name string
	// takes names what no other fault of its round may act on.
	takes string
	// inject returns when the fault is over. It tells whether Atoll met it; one that nobody met does not count.
	inject func(*strike) (hit bool)
	// slow ones wait for a Lease to run out, or for an API server to start, and are left out of the short run.
	slow bool
}

const (
	election = "the hub's Lease"
	storage  = "etcd and the API server"
)

var faults = []fault{
	{name: "kill the leader", takes: election, inject: func(s *strike) bool { return s.killLeader(true) }},
	{name: "kill an agent", inject: (*strike).killAgent},
	{name: "kill at a write", inject: (*strike).killAtWrite},
	{name: "kill an etcd member", takes: storage, inject: (*strike).killEtcd},
	{name: "partition, refusing", inject: (*strike).refuse},
	{name: "partition, silent", inject: (*strike).silence},
	{name: "drop replies", inject: (*strike).dropReplies},
	{name: "throttle", inject: (*strike).throttle},
	{name: "delay watches", inject: (*strike).delayWatches},
	{name: "compact", takes: storage, inject: (*strike).compact},
	{name: "promote a stale standby", takes: election, inject: (*strike).promoteStale},
	{name: "kill the leader, and await its Lease", takes: election, inject: func(s *strike) bool { return s.killLeader(false) }, slow: true},
	{name: "isolate the leader", takes: election, inject: (*strike).isolateLeader, slow: true},
	{name: "freeze the leader", takes: election, inject: (*strike).freezeLeader, slow: true},
	{name: "kill the API server", takes: storage, inject: (*strike).killAPIServer, slow: true},
}

// strike is one injection. It runs beside the user, and perhaps beside another.
type strike struct {
	*world
	*rand.Rand
	ctx context.Context
	// lasts is about how long the fault does, and grace how long it may wait for delivery.
	lasts, grace time.Duration
	// active is called once the fault is in place, which the user's edits wait for.
	active func()
}

func (s *strike) begin(format string, args ...any) {
	s.history.note("fault: "+format, args...)
	s.active()
}

func (s *strike) sleep(d time.Duration) { wake.Sleep(s.ctx, d) }

// last waits for the fault's time, and a little longer if nothing has met it yet.
func (s *strike) last(hit *atomic.Bool) bool {
	s.sleep(s.lasts)
	return s.await(2*time.Second, hit.Load)
}

func (s *strike) succeeds(err error) bool {
	if err != nil && s.ctx.Err() == nil {
		s.t.Errorf("a fault went wrong: %v", err)
	}
	return err == nil
}

// await tells whether a condition came true in time.
func (s *strike) await(limit time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(limit); !condition(); s.sleep(100 * time.Millisecond) {
		if s.ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func hubLease() *coordinationv1.Lease {
	lease := &coordinationv1.Lease{}
	lease.Namespace, lease.Name = appsapi.TemplateNamespace, "atoll-hub"
	return lease
}

func (s *strike) holder() string {
	lease := hubLease()
	if s.client.Get(s.ctx, client.ObjectKeyFromObject(lease), lease) != nil {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// replicas returns the one that holds the Lease, and the other.
func (s *strike) replicas() (leader, standby *daemon) {
	var name string
	if s.await(testenv.Deadline, func() bool { name = s.holder(); return name != "" }); name == s.hubs[0].name {
		return s.hubs[0], s.hubs[1]
	}
	return s.hubs[1], s.hubs[0]
}

// handOver waits for the standby to lead. To hurry, it releases the Lease, which is safe only if its holder is dead.
func (s *strike) handOver(standby *daemon, hurry bool) bool {
	if hurry {
		s.await(testenv.Deadline, func() bool {
			patch := fmt.Appendf(nil, `[{"op":"test","path":"/spec/holderIdentity","value":%q},{"op":"replace","path":"/spec/holderIdentity","value":""}]`, s.other(standby).name)
			return s.client.Patch(s.ctx, hubLease(), client.RawPatch(types.JSONPatchType, patch)) == nil || s.holder() == standby.name
		})
	}
	return s.await(40*time.Second, func() bool { return s.holder() == standby.name })
}

func (s *strike) other(replica *daemon) *daemon {
	if replica == s.hubs[0] {
		return s.hubs[1]
	}
	return s.hubs[0]
}

// anyLink leaves out the standby, which does little.
func (s *strike) anyLink() *link {
	leader, _ := s.replicas()
	links := []*link{leader.link, leader.link, s.user, pick(s.Rand, s.agents()).link, pick(s.Rand, s.members).link}
	return pick(s.Rand, links)
}

func (s *strike) killLeader(hurry bool) bool {
	leader, standby := s.replicas()
	s.begin("%s will be killed", leader.name)
	s.sleep(s.lasts / 4)
	defer leader.release()
	return leader.kill() && s.handOver(standby, hurry)
}

// promoteStale lets the standby lead with watches that are behind.
func (s *strike) promoteStale() bool {
	leader, standby := s.replicas()
	_, end := s.stall(standby.link, watchOf("descriptions"), false)
	defer end()
	s.begin("%s will take over with its watch of Descriptions stalled", standby.name)
	s.sleep(s.lasts)
	s.awaitDelivery()
	defer leader.release()
	hit := leader.kill() && s.handOver(standby, true)
	s.sleep(s.lasts)
	return hit
}

// awaitDelivery gives the members time to get ahead of a replica that is behind.
func (s *strike) awaitDelivery() {
	s.await(s.grace, func() bool { return len(s.history.unsettled()) == 0 })
}

func watchOf(resource string) func(*http.Request) bool {
	return func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/"+resource) }
}

func (s *strike) isolateLeader() bool {
	leader, standby := s.replicas()
	_, end := s.stall(leader.link, func(*http.Request) bool { return true }, true)
	defer end()
	s.begin("%s reaches the members, but not the hub", leader.name)
	return s.handOver(standby, false)
}

// freezeLeader is a suspended machine: the process wakes up sure that it still leads.
func (s *strike) freezeLeader() bool {
	leader, standby := s.replicas()
	process := leader.running()
	if process == nil || process.Signal(syscall.SIGSTOP) != nil {
		return false
	}
	_, end := s.stall(leader.link, func(*http.Request) bool { return true }, false) // its watches have silently died
	defer end()
	s.begin("%s is frozen", leader.name)
	hit := s.handOver(standby, false)
	s.awaitDelivery()
	hit = process.Signal(syscall.SIGCONT) == nil && hit
	s.history.note("%s wakes up", leader.name)
	s.sleep(s.lasts)
	return hit
}

func (s *strike) killAgent() bool {
	agent := pick(s.Rand, s.agents())
	s.begin("%s's agent will be killed", agent.name)
	s.sleep(s.lasts / 4)
	defer agent.release()
	defer s.sleep(s.lasts / 2)
	return agent.kill()
}

// killAtWrite ends a deliverer or the leader after a server has carried out its write, and before it knows.
func (s *strike) killAtWrite() bool {
	victim, _ := s.replicas()
	way := victim.link
	if m := pick(s.Rand, s.members); s.IntN(3) > 0 {
		if way = m.link; m.agent != nil {
			victim = m.agent
		}
	}
	var left atomic.Int64
	left.Store(1 + s.Int64N(3))
	killed := make(chan bool, 1)
	defer way.add(&trouble{after: func(r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/leases/") || left.Add(-1) != 0 {
			return false
		}
		killed <- victim.kill()
		victim.release()
		return true
	}})()
	s.begin("%s will be killed at write %d on %s", victim.name, left.Load(), way.name)
	s.await(s.lasts+2*time.Second, func() bool { return left.Load() <= 0 })
	return left.Swap(-1) <= 0 && <-killed
}

func (s *strike) killEtcd() bool {
	member, err := s.quorum.Leader()
	if !s.succeeds(err) {
		return false
	}
	after := max(0, s.IntN(4)-1) // the leader half of the time
	member = (member + after) % 3
	s.begin("etcd member %d will be killed; it leads: %t", member, after == 0)
	s.sleep(s.lasts / 4)
	s.quorum.Kill(member)
	s.sleep(s.lasts * 3 / 4)
	return s.succeeds(s.quorum.Start(member))
}

func (s *strike) killAPIServer() bool {
	s.begin("the API server will be killed")
	s.sleep(s.lasts / 4)
	return s.succeeds(s.withoutAPIServer(func() error { return nil }))
}

// withoutAPIServer kills it, and starts it again with its watch cache switched the other way. Meanwhile its address refuses connections.
func (w *world) withoutAPIServer(meanwhile func() error) (err error) {
	links := append(w.watchers(), w.user)
	for _, l := range links {
		l.cut()
	}
	w.quorum.API.Stop()
	w.cached = !w.cached
	if err = meanwhile(); err == nil {
		err = w.quorum.StartAPI(watchCache(w.cached))
	}
	for _, l := range links {
		err = errors.Join(err, l.mend())
	}
	return err
}

// With the cache, reads can be stale. Without it, a compaction reaches the clients' watches.
func watchCache(on bool) string { return fmt.Sprint("--watch-cache=", on) }

func (s *strike) refuse() bool {
	l := s.anyLink()
	s.begin("%s will be cut", l.name)
	s.sleep(s.lasts / 8)
	failures := s.failures.Load()
	hit := l.cut()
	s.sleep(s.lasts)
	return s.succeeds(l.mend()) && (hit || l == s.user && s.failures.Load() > failures)
}

// stall holds back the watches that match, and if asked all other requests too. What was held goes on afterwards, late.
func (s *strike) stall(l *link, matches func(*http.Request) bool, requests bool) (held *atomic.Bool, end func()) {
	held = &atomic.Bool{}
	over := make(chan struct{})
	wait := func(r *http.Request) {
		if matches(r) {
			held.Store(true)
			select {
			case <-over:
			case <-r.Context().Done():
			}
		}
	}
	stalling := &trouble{during: wait}
	if requests {
		stalling.before = func(_ http.ResponseWriter, r *http.Request) bool { wait(r); return false }
	}
	remove := l.add(stalling)
	return held, func() {
		remove()
		close(over)
	}
}

func (s *strike) silence() bool {
	l := s.anyLink()
	held, end := s.stall(l, func(*http.Request) bool { return true }, true)
	defer end()
	s.begin("%s is silent", l.name)
	return s.last(held)
}

// delayWatches lets one kind lag behind the others in the leader's cache.
func (s *strike) delayWatches() bool {
	leader, _ := s.replicas()
	resource := pick(s.Rand, []string{"subscriptions", "manifests", "localizations", "globalizations", "managedclusters", "descriptions", "revisions"})
	held, end := s.stall(leader.link, watchOf(resource), false)
	defer end()
	s.begin("%s's watch of %s stalls", leader.name, resource)
	return s.last(held)
}

// disturb brings a trouble that strikes each request with some chance.
func (s *strike) disturb(verb string, chance float64, with func(strikes func() bool) *trouble) bool {
	l := s.anyLink()
	var (
		mu   sync.Mutex
		hit  atomic.Bool
		dice = rand.New(rand.NewPCG(s.Uint64(), 0))
	)
	defer l.add(with(func() bool {
		mu.Lock()
		defer mu.Unlock()
		strikes := dice.Float64() < chance
		hit.CompareAndSwap(false, strikes)
		return strikes
	}))()
	s.begin("%s %s", l.name, verb)
	return s.last(&hit)
}

func (s *strike) dropReplies() bool {
	return s.disturb("drops replies to writes", 0.6, func(strikes func() bool) *trouble {
		return &trouble{after: func(*http.Request) bool { return strikes() }}
	})
}

// throttle leaves out Retry-After half of the time. With it the client library tries again, and without it Atoll gets the error.
func (s *strike) throttle() bool {
	retryAfter := s.IntN(2) == 0
	return s.disturb("throttles", 0.5, func(strikes func() bool) *trouble {
		return &trouble{before: func(w http.ResponseWriter, _ *http.Request) bool {
			if !strikes() {
				return false
			}
			if retryAfter {
				w.Header().Set("Retry-After", "1")
			}
			http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
			return true
		}}
	})
}

// compact discards the history that interrupted watches would go on from. It counts only if one of them was told so.
func (s *strike) compact() bool {
	expired := func() (n int64) {
		for _, l := range s.watchers() {
			n += l.expired.Load()
		}
		return n
	}
	before := expired()
	for _, l := range s.watchers() {
		l.cut()
	}
	s.begin("etcd will be compacted while no watch is open")
	s.sleep(s.lasts / 2)
	err := s.quorum.Compact(0)
	for _, l := range s.watchers() {
		err = errors.Join(err, l.mend())
	}
	return s.succeeds(err) && !s.cached && s.await(10*time.Second, func() bool { return expired() > before })
}
