package place

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
)

// member is a cluster for the length of one round.
type member struct {
	fit.Member
	// err is why it has no room in this round.
	err error
	// unsent holds the claims that go with the next question.
	unsent []fit.Claim
	// levels holds the priorities of the Subscriptions that could give way here.
	levels map[int32]bool
	// arriving holds the Subscriptions whose replicas here are not all bound to nodes yet.
	arriving map[appsapi.SubscriptionRef]bool
	// takenBy is the highest priority that took or nominated room in this round.
	takenBy *int32
}

func (s *scheduler) member(name string) *member {
	m := s.members[name]
	if m == nil {
		m = &member{Member: s.Member(name), levels: map[int32]bool{}, arriving: map[appsapi.SubscriptionRef]bool{}}
		s.members[name] = m
	}
	return m
}

func (m *member) ask(ctx context.Context, question fit.Question) fit.Answer {
	if m.err != nil {
		return fit.Answer{}
	}
	question.Claims, m.unsent = m.unsent, nil
	answer, err := m.Answer(ctx, question)
	m.err = err
	if err != nil {
		return fit.Answer{}
	}
	return answer
}

// parallelQuestions bounds the round trips that are under way.
const parallelQuestions = 256

// askAll puts a question to each of n different members. A nil one is not asked.
func askAll(ctx context.Context, n int, question func(i int) (*member, fit.Question)) []fit.Answer {
	answers := make([]fit.Answer, n)
	var distant errgroup.Group
	distant.SetLimit(parallelQuestions)
	for i := range answers {
		m, q := question(i)
		if m == nil {
			continue
		}
		if _, far := m.Member.(fit.Distant); far {
			distant.Go(m.asking(ctx, q, &answers[i]))
		} else {
			answers[i] = m.ask(ctx, q)
		}
	}
	_ = distant.Wait() // a member keeps its failure
	return answers
}

func (m *member) asking(ctx context.Context, question fit.Question, answer *fit.Answer) func() error {
	return func() error {
		*answer = m.ask(ctx, question)
		return nil
	}
}

func (m *member) take(priority int32) {
	if m.takenBy == nil {
		m.takenBy = &priority
	}
}

// open tells every member all that is promised in it, and learns which replicas are stuck or still arriving.
func (s *scheduler) open(queue []*claimant) {
	for _, c := range queue {
		for _, w := range c.workloads {
			for i := range w.shares {
				if w.shares[i] > 0 || w.notes[i] != nil {
					w.claim(i)
				}
			}
		}
	}
	names := slices.Sorted(maps.Keys(s.members))
	answers := askAll(s.ctx, len(names), func(i int) (*member, fit.Question) {
		return s.members[names[i]], fit.Question{Complete: true, Now: s.Now, Patience: s.Patience}
	})
	for n, name := range names {
		m, answer := s.members[name], answers[n]
		for _, stuck := range answer.Stuck {
			if w, i := s.find(stuck.Key, name); w != nil {
				w.note(i).stuck = stuck
			}
		}
		for _, key := range answer.Arriving {
			m.arriving[key.Subscription] = true
		}
	}
	for _, c := range queue {
		s.standAside(c)
	}
}

// find returns a workload and the index of a cluster among its candidates, or nil.
func (s *scheduler) find(key fit.Key, cluster string) (*placing, int) {
	if c := s.claimants[key.Subscription]; c != nil {
		return c.find(key.Workload, cluster)
	}
	return nil, 0
}
