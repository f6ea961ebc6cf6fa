package agent

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/deliver"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/observe"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/tenure"
	"github.com/atoll-fleet/atoll/internal/tunnel"
	"github.com/atoll-fleet/atoll/internal/wake"
	"github.com/atoll-fleet/atoll/internal/wire"
)

// capacityPause separates two reports of the capacity of a member that is being watched.
const capacityPause = 10 * time.Second

var errAway = errors.New("the hub cannot be reached")

// connection is a client of the hub whose connections can be dropped.
type connection struct {
	client.WithWatch
	connections *connrotation.Dialer
}

func connect(endpoint membership.Endpoint, token func() string) (*connection, error) {
	config, err := endpoint.Config()
	if err != nil {
		return nil, err
	}
	c := &connection{connections: connrotation.NewDialer((&net.Dialer{Timeout: hubTimeout, KeepAlive: 30 * time.Second}).DialContext)}
	config.Dial, config.UserAgent = c.connections.DialContext, "atoll-agent"
	membership.SignWith(config, token)
	config.Wrap(tenure.Guard)
	c.WithWatch, err = store.Connect(config)
	return c, err
}

// session is an agent's time with one credential.
type session struct {
	*Agent
	held credential
	hub  *connection
	// token is the newest, which the member's Secret may not have yet.
	token atomic.Pointer[membership.Token]
	// away is set while heartbeats do not reach the hub, so that nothing waits for it.
	away atomic.Bool
	// failing is set while heartbeats fail for any reason.
	failing atomic.Bool
	// interval separates two heartbeats.
	interval atomic.Int64

	descriptions *mirror[*appsapi.Description]
	queries      *mirror[*clustersapi.FitQuery]
	payloads     payloads
	lookout      *observe.Lookout
	// delivery is nil between terms.
	delivery atomic.Pointer[deliver.Member]
	// news wakes the heartbeat, asked and moved the answers about room, and measured the survey.
	news, asked, moved, measured wake.Signal
	// reasked is set when the hub may have lost the last answers.
	reasked atomic.Bool

	mu     sync.Mutex
	report wire.Report
}

func (a *Agent) newSession(held credential) (s *session, err error) {
	s = &session{Agent: a, held: held, news: wake.New(), asked: wake.New(), moved: wake.New(), measured: wake.New(), report: wire.Report{Tunnel: a.Tunnel}}
	s.token.Store(&held.Token)
	s.interval.Store(int64(briskest))
	if s.hub, err = connect(held.Endpoint, s.currentToken); err != nil {
		return nil, err
	}
	s.lookout = observe.NewLookout(a.Log, s.moved, s.measured, capacityPause)
	s.descriptions = newMirror(s, &appsapi.DescriptionList{}, s.describedAnew, func(d *appsapi.Description) { d.Spec.History = nil })
	s.queries = newMirror(s, &clustersapi.FitQueryList{}, func(name string) {
		if name == "" {
			s.reasked.Store(true)
		}
		s.asked.Raise()
	}, func(*clustersapi.FitQuery) {})
	return s, nil
}

func (s *session) currentToken() string { return s.token.Load().Value }

func (s *session) beatInterval() time.Duration { return time.Duration(s.interval.Load()) }

func (s *session) beatTimeout() time.Duration { return min(patience(s.beatInterval()), time.Minute) }

// run keeps in touch with the hub and the member. It ends with ctx, or when either is no longer this agent's.
func (s *session) run(ctx context.Context) error {
	defer s.hub.connections.CloseAll()
	defer s.lookout.Close()
	group, ctx := errgroup.WithContext(ctx)
	for _, loop := range []func(context.Context) error{s.beat, s.probe, s.renew, s.descriptions.run, s.queries.run} {
		group.Go(func() error { return loop(ctx) })
	}
	return group.Wait()
}

// work does, until ctx ends, what only one agent of a cluster may do.
func (s *session) work(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { s.deliver(ctx) })
	running.Go(func() { s.answer(ctx) })
	running.Go(func() { s.survey(ctx) })
	if s.Tunnel {
		running.Go(func() { s.tunnel(ctx) })
	}
	running.Wait()
}

// deliver waits for the hub's first list: without it, every Description would seem to be gone.
func (s *session) deliver(ctx context.Context) {
	select {
	case <-s.descriptions.synced:
	case <-ctx.Done():
	}
	defer s.delivery.Store(nil)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		member, err := deliver.NewMember(s.member, s.inbox(), s.Log)
		if err == nil {
			s.delivery.Store(member)
			err = member.Run(ctx)
		}
		if ctx.Err() == nil {
			s.Log.Error(err, "Delivery stopped; will start it again")
		}
	}, 5*time.Second)
}

func (s *session) describedAnew(name string) {
	s.payloads.keepOnly(s.descriptions.all)
	if member := s.delivery.Load(); member != nil && name == "" {
		member.Reread()
	} else if member != nil {
		member.Notify(name)
	}
}

func (s *session) tunnel(ctx context.Context) {
	report := func(trouble error) {
		s.update(func(r *wire.Report) {
			if trouble == nil {
				r.TunnelTrouble = ""
			} else if r.TunnelTrouble == "" { // later errors differ in their port numbers
				r.TunnelTrouble = trouble.Error()
			}
		})
	}
	err := tunnel.Serve(ctx, tunnel.Agent{
		Hub: s.hub, Namespace: s.held.namespace, Cluster: s.held.ClusterName, URL: s.TunnelURL, Token: s.currentToken, Member: s.member, Log: s.Log, Report: report,
		Spread: func() time.Duration { return spread(s.beatInterval()) },
	})
	if err != nil {
		s.Log.Error(err, "Cannot offer the tunnel")
		report(err)
	}
}

func (s *session) currentReport() wire.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.report
}

// update changes the report, and has it sent if that is news.
func (s *session) update(edit func(*wire.Report)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.report
	if edit(&s.report); s.report != before {
		s.news.Raise()
	}
}
