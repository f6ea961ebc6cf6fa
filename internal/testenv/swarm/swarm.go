// Package swarm runs many real agents in one process. Each joins by token, has its own credential, connection and watches,
// and delivers to a member that lives in memory.
package swarm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"

	"github.com/atoll-fleet/atoll/internal/agent"
	"github.com/atoll-fleet/atoll/internal/bootstrap"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

// joining bounds the agents that ask to join at once.
const joining = 32

// Swarm is a number of members with their agents.
type Swarm struct {
	// Members are by the cluster's name.
	Members map[string]*Member
	// Log gets what the agents log. Set it before they start.
	Log logr.Logger

	ctx     context.Context
	running sync.WaitGroup
}

// New returns a swarm without members, whose agents stop when the test ends.
func New(tb testing.TB) *Swarm {
	ctx, stop := context.WithCancel(context.Background())
	s := &Swarm{Members: map[string]*Member{}, Log: logr.Discard(), ctx: ctx}
	tb.Cleanup(func() {
		stop()
		s.running.Wait()
	})
	return s
}

// Names returns count names with a prefix, numbered from first.
func Names(prefix string, first, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%05d", prefix, first+i)
	}
	return names
}

// Join adds members with what 'atoll token create' printed, and returns when all have their credentials.
func (s *Swarm) Join(tb testing.TB, bootstrapKubeconfig string, names ...string) {
	tb.Helper()
	invitation, err := bootstrap.ParseKubeconfig([]byte(bootstrapKubeconfig))
	if err != nil {
		tb.Fatal(err)
	}
	group, failed := errgroup.WithContext(s.ctx)
	group.SetLimit(joining)
	for _, name := range names {
		if failed.Err() != nil {
			break
		}
		member := NewMember()
		s.Members[name] = member
		group.Go(func() error {
			if err := s.start(member, agent.Options{Name: name, Invitation: &invitation, Log: s.Log.WithValues("cluster", name)}); err != nil {
				return fmt.Errorf("cluster %s: %w", name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		tb.Fatal(err)
	}
}

func (s *Swarm) start(member *Member, options agent.Options) error {
	a, err := agent.New(member.Config(), options)
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	s.running.Go(func() {
		err := a.Run(s.ctx)
		if ended <- err; err != nil {
			options.Log.Error(err, "The agent ended")
		}
	})
	for began := time.Now(); !a.Ready(); {
		select {
		case err := <-ended:
			return errors.Join(errors.New("the agent ended"), err)
		case <-time.After(20 * time.Millisecond):
		}
		if time.Since(began) > testenv.Deadline {
			return errors.New("the hub does not answer the request to join")
		}
	}
	return nil
}
