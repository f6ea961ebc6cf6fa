// Package fault runs random edits against a fleet while things break, and holds the history against package model.
package fault

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
	"github.com/atoll-fleet/atoll/test/fault/model"
)

var (
	seed   = flag.Uint64("seed", 1, "chooses the edits and the faults")
	wanted = flag.Int("faults", 0, "go on until so many faults have hit, of all kinds; 0 for the short run")
	only   = flag.String("only", "", "inject only the faults whose names hold this text")
	other  = flag.String("atoll", "", "test this binary, such as an earlier release, instead of the source")
	keep   = flag.Bool("keep", false, "keep the history and the logs of a run that passes")
	saved  = flag.String("history", "", "check this saved history instead of making one")
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func program(t *testing.T) string {
	if *other != "" {
		return *other
	}
	return rig.Binary(t)
}

// The restores are the user's own doing, so no command runs during one.
const (
	restore     = "restore a backup"
	restoreBack = "restore a backup, revisions going back"
)

// schedule deals faults in rounds.
type schedule struct {
	*traffic
	dice *rand.Rand
	long bool
	// kinds is a full deck, and deck what is left to deal.
	kinds, deck []fault
	hits        map[string]int
	total       int
}

func TestTheFleetStaysRightUnderFaults(t *testing.T) {
	if *saved != "" {
		for _, violation := range recheck(t, *saved) {
			t.Error(violation)
		}
		return
	}
	t.Parallel()
	quorum := kube.StartQuorum(t, watchCache(false))
	w := newWorld(t, layout{program: program(t), hub: quorum.API.Config, replicas: 2, pushed: 2, pull: 2})
	w.quorum = quorum
	s := newSchedule(w)
	began := time.Now()
	s.populate()
	for round := 1; !s.done() && w.violations() == "" && !t.Failed(); round++ {
		if round > 100+*wanted*2 {
			t.Fatalf("too few faults hit: %v", s.hits)
		}
		if s.round(); round%3 == 0 {
			s.restOrRollBack(round%6 == 3)
			s.postpone()
		}
	}
	if w.violations() == "" {
		w.rest() // before the sync, which would make up for a change that was lost
		w.finish()
	}
	s.report(time.Since(began))
}

func newSchedule(w *world) *schedule {
	s := &schedule{traffic: &traffic{world: w, Rand: rand.New(rand.NewPCG(*seed, 1))}, dice: rand.New(rand.NewPCG(*seed, 2)), long: *wanted > 0, hits: map[string]int{}}
	for _, f := range append(slices.Clip(faults), fault{name: restore, takes: storage, slow: true}, fault{name: restoreBack, takes: storage}) {
		if strings.Contains(f.name, *only) && (s.long || !f.slow) {
			s.kinds = append(s.kinds, f)
		}
	}
	if len(s.kinds) == 0 {
		w.t.Fatalf("no fault has %q in its name; the slow ones need -faults", *only)
	}
	return s
}

func (s *schedule) missed() []fault {
	return slices.DeleteFunc(slices.Clone(s.kinds), func(f fault) bool { return s.hits[f.name] > 0 })
}

func (s *schedule) done() bool { return s.total >= *wanted && len(s.missed()) == 0 }

// deal returns up to four faults. A long run has three of each quick kind for one of a slow kind.
// The restore of the short run comes last, since the API server then has its watch cache.
func (s *schedule) deal() (dealt []fault) {
	if len(s.deck) == 0 {
		if s.deck = s.missed(); s.total < *wanted {
			quick := slices.DeleteFunc(slices.Clone(s.kinds), func(f fault) bool { return f.slow || f.inject == nil })
			s.deck = slices.Concat(s.kinds, quick, quick)
		}
		if !s.long && len(s.deck) > 1 {
			s.deck = slices.DeleteFunc(s.deck, func(f fault) bool { return f.inject == nil })
		}
		s.dice.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
	}
	var rest []fault
	for _, f := range s.deck {
		if len(dealt) < 4 && !slices.ContainsFunc(dealt, func(other fault) bool { return f.takes != "" && f.takes == other.takes }) {
			dealt = append(dealt, f)
		} else {
			rest = append(rest, f)
		}
	}
	s.deck = rest
	return dealt
}

// round makes a few edits under several faults at once, and returns when those are over.
func (s *schedule) round() {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running, active sync.WaitGroup
	defer running.Wait()
	defer cancel()
	dealt := s.deal()
	hit := make([]bool, len(dealt))
	for i, f := range dealt {
		if f.inject == nil {
			defer s.restore(f.name == restore)()
			hit[i] = true
		}
	}
	for i, f := range dealt {
		if f.inject == nil {
			continue
		}
		active.Add(1)
		one := &strike{world: s.world, Rand: rand.New(rand.NewPCG(s.dice.Uint64(), 0)), ctx: ctx, grace: 3 * time.Second, active: sync.OnceFunc(active.Done)}
		one.lasts = time.Second + time.Duration(one.Int64N(int64(2*time.Second)))
		running.Go(func() {
			defer one.active()
			hit[i] = f.inject(one)
			s.history.note("over: %s; it hit: %t", f.name, hit[i])
		})
	}
	active.Wait()
	for range 6 {
		s.step()
		time.Sleep(time.Duration(s.IntN(300)) * time.Millisecond)
	}
	running.Wait()
	for i, f := range dealt {
		if hit[i] {
			s.hits[f.name]++
			s.total++
		}
	}
}

// restore takes a backup while a change is on its way, makes more, and goes back. One agent hears of it only when heal is called.
func (s *schedule) restore(bump bool) (heal func()) {
	s.step()
	s.history.add(model.Event{Kind: model.Backup})
	backup := s.state
	check(s.t, s.quorum.Backup())
	name := fmt.Sprint(late, s.edits)
	s.respecify("create", map[string]model.Subscription{name: {Feeds: append(s.some(templates, 2), lateTemplate), Rings: rings}})
	for range 3 {
		s.step()
	}
	if !s.long || s.dice.IntN(2) == 0 {
		s.rest()
	}
	away := pick(s.dice, s.agents()).link
	away.cut()
	check(s.t, s.withoutAPIServer(func() error {
		s.state = backup
		s.history.add(model.Event{Kind: model.Restore, Text: fmt.Sprint("revisions go back: ", !bump)})
		return s.quorum.Restore(bump)
	}))
	return func() { check(s.t, away.mend()) }
}

func (s *schedule) report(took time.Duration) {
	violations, tally := s.history.verdict()
	for _, violation := range violations {
		s.t.Error(violation)
	}
	for _, agent := range s.agents() {
		for _, exit := range agent.ended() {
			s.t.Errorf("an agent gave up, though nothing needed a person: %s", exit)
		}
	}
	for _, name := range model.Keys(s.hits) {
		s.t.Logf("%4d %s", s.hits[name], name)
	}
	s.t.Logf("seed %d: %d faults in %v, %+v; the slowest rest took %v; replicas ended by themselves %d times",
		*seed, s.total, took.Round(time.Second), tally, s.slowest.Round(time.Second), len(s.hubs[0].ended())+len(s.hubs[1].ended()))
	if len(violations) == 0 && *only == "" && min(tally.Writes, tally.Deletions, tally.Pending, tally.Forgotten, tally.Strangers) == 0 {
		s.t.Error("the run was too quiet to put every rule to the test")
	}
}
