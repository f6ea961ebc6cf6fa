// Package agent runs in a member, or beside it, and only ever dials out. It joins a hub, follows the cluster's
// Descriptions, delivers them, and reports on the cluster.
package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/bootstrap"
	"github.com/atoll-fleet/atoll/internal/probe"
	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	hubTimeout   = 30 * time.Second
	probeTimeout = 5 * time.Second
)

// Options configure an agent.
type Options struct {
	// Name is the cluster's on the hub.
	Name string
	// Invitation may be nil for a cluster that has joined.
	Invitation *bootstrap.Invitation
	// Tunnel lets the hub's gateway reach the member. TunnelURL replaces the address that the hub publishes for that.
	Tunnel    bool
	TunnelURL string
	// Identity is this process's name in the election. Without one, the caller vouches that no other agent runs.
	Identity string
	Log      logr.Logger
}

// Agent serves one member.
type Agent struct {
	Options
	member *rest.Config
	prober *probe.Prober
	ready  atomic.Bool
}

// New makes no request.
func New(member *rest.Config, options Options) (*Agent, error) {
	member = rest.CopyConfig(member)
	member.WarningHandler = rest.NoWarnings{} // a simulated member warns in every answer
	prober, err := probe.New(member, probeTimeout)
	if err != nil {
		return nil, fmt.Errorf("make a client for the member: %w", err)
	}
	return &Agent{Options: options, member: member, prober: prober}, nil
}

// Ready tells whether the agent has a credential, or stands by for another. The hub may be away all the same.
func (a *Agent) Ready() bool { return a.ready.Load() }

// Run returns nil when ctx ends, and an error when only a person can help.
func (a *Agent) Run(ctx context.Context) error {
	defer a.prober.Close()
	err := a.run(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (a *Agent) run(ctx context.Context) error {
	self, err := a.identify(ctx)
	if err != nil {
		return err
	}
	election, err := a.campaign(ctx)
	if err != nil {
		return err
	}
	defer election.resign()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-election.rival:
			a.ready.Store(true)
		case term := <-election.terms:
			if err := a.lead(ctx, self, election, term); !errors.Is(err, errReplaced) {
				return err
			}
			a.Log.Info("Another agent leads; standing by")
			a.ready.Store(true)
		}
	}
}

// identify waits for the member to answer.
func (a *Agent) identify(ctx context.Context) (probe.Answer, error) {
	for failures := 0; ; failures++ {
		self, err := a.prober.Probe(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
			return self, err
		case refused(err) && failures >= probe.FailuresToReport:
			return self, fmt.Errorf("the member at %s refuses the agent: %w; run it with the account that 'atoll install --agent' makes, or with an administrator's --kubeconfig", a.member.Host, err)
		case failures == 0 && !refused(err):
			a.Log.Error(err, "The member does not answer; will keep trying", "server", a.member.Host)
		}
		wake.Sleep(ctx, backOff(failures, 5*time.Second))
	}
}

var errReplaced = errors.New("another agent leads")

// lead lasts until another agent is seen to lead. Between two terms, as while the member is down, only the heartbeat goes on.
func (a *Agent) lead(ctx context.Context, self probe.Answer, election *election, term context.Context) error { //nolint:revive // a term is a value here
	a.ready.Store(false)
	held, err := a.obtainCredential(ctx, self)
	if err != nil {
		return err
	}
	s, err := a.newSession(held)
	if err != nil {
		return err
	}
	a.ready.Store(true)
	a.Log.Info("The agent is running", "cluster", held.ClusterName, "hub", held.Server, "namespace", held.namespace)
	ctx, end := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	running.Go(func() { end(s.run(ctx)) })
	for ctx.Err() == nil {
		work, stop := context.WithCancel(ctx)
		unhook := context.AfterFunc(term, stop)
		if term.Err() == nil {
			s.work(election.fence(work))
		}
		unhook()
		stop()
		select {
		case <-ctx.Done():
		case term = <-election.terms:
		case <-election.rival:
			end(errReplaced)
		}
	}
	running.Wait()
	end(nil)
	return context.Cause(ctx)
}

func refused(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }
