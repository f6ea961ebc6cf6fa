// Package sandbox runs simulated member clusters beside an embedded hub. Each has an API server, workload
// controllers, a scheduler and nodes of its own. No container runs.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/apiserver/auth"
	"github.com/atoll-fleet/atoll/internal/etcd"
	"github.com/atoll-fleet/atoll/internal/sandbox/control"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/wake"
)

// MaxCount bounds the members, as each is a whole API server.
const MaxCount = 20

// Options describe a sandbox.
type Options struct {
	// Count may be zero. Members of earlier runs beyond it are kept, but not started.
	Count int
	Store *etcd.Store
	// Prefix starts all keys in the store.
	Prefix string
	// Shared says that other hubs may use the same etcd.
	Shared bool
	// RevokeAdmin ends the administrators' credentials that were handed out before.
	RevokeAdmin bool
	// AuditDir, if set, gets a file NAME.log of each member's writes.
	AuditDir string
	Log      logr.Logger
}

// Sandbox is a running set of members.
type Sandbox struct {
	options Options
	members []*member
	// stopped names the members that have data but do not run.
	stopped []string
	tasks   *tasks
	changed wake.Signal
	// unlock is called when all has ended.
	unlock func()
}

// Member is an administrator's way into a simulated cluster.
type Member struct {
	Name   string
	Config *rest.Config
}

// CheckCount refuses a number of members that Start would.
func CheckCount(count int) error {
	if count < 0 || count > MaxCount {
		return fmt.Errorf("--sandbox takes 0 to %d simulated clusters, not %d", MaxCount, count)
	}
	return nil
}

// Start returns when every member serves. They run until ctx ends, or one of them fails.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	if err := CheckCount(options.Count); err != nil {
		return nil, err
	}
	s := &Sandbox{options: options, tasks: newTasks(ctx), changed: wake.New(), unlock: func() {}}
	if err := s.start(s.tasks.ctx); err != nil {
		s.tasks.stop()
		return nil, errors.Join(s.Wait(), err)
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context) error {
	kv := s.options.Store.Client()
	if s.options.Shared && s.options.Count > 0 {
		session, err := lock(ctx, kv, s.options.Prefix)
		if err != nil {
			return err
		}
		s.unlock = func() { _ = session.Close() } // else its lease expires
		s.tasks.run("the sandbox", func(ctx context.Context) error {
			select {
			case <-ctx.Done():
				return nil
			case <-session.Done():
				return errors.New("its lock in etcd has expired, so another hub may run it now; check etcd, and start again")
			}
		})
	}
	records, err := readRecords(ctx, kv, s.options.Prefix)
	if err != nil {
		return err
	}
	for i := range s.options.Count {
		name := fmt.Sprintf("cluster-%02d", i+1)
		s.members = append(s.members, &member{name: name, labels: labelsOf(i), record: records[name], options: s.options, log: s.options.Log.WithValues("cluster", name)})
		delete(records, name)
	}
	s.stopped = slices.Sorted(maps.Keys(records))
	if err := s.revokeStopped(ctx); err != nil {
		return err
	}
	var starts errgroup.Group
	for _, m := range s.members {
		starts.Go(func() error {
			if err := m.start(ctx, s.tasks); err != nil {
				return fmt.Errorf("start simulated cluster %s: %w", m.name, err)
			}
			go s.relayRenewals(ctx, m)
			return nil
		})
	}
	return starts.Wait()
}

// revokeStopped does for the members that do not start what the others do as they start.
// An old kubeconfig would otherwise work again with a larger Count, or in another hub's sandbox.
func (s *Sandbox) revokeStopped(ctx context.Context) error {
	if !s.options.RevokeAdmin {
		return nil
	}
	for _, name := range s.stopped {
		if _, err := auth.Open(ctx, s.options.Store.Client(), s.options.Prefix+membersFolder+name, auth.Options{RevokeAdmin: true}); err != nil {
			return fmt.Errorf("revoke the credentials of simulated cluster %s: %w", name, err)
		}
	}
	return nil
}

// labelsOf returns the labels with which the i-th member first joins.
func labelsOf(i int) map[string]string {
	return map[string]string{
		"region":      []string{"eu", "us", "us"}[i%3],
		"environment": []string{"production", "staging", "production"}[i%3],
	}
}

// Join adds new members to a hub that has Atoll's kinds, refreshes its credentials for the others, and begins
// to answer 'atoll sandbox'. Call it once, even with no members.
func (s *Sandbox) Join(ctx context.Context, config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent = -1, userAgent
	hub, err := store.Connect(config)
	if err != nil {
		return err
	}
	if len(s.members) == 0 {
		return s.standDown(ctx, hub)
	}
	var joins errgroup.Group
	for _, m := range s.members {
		joins.Go(func() error {
			if err := m.join(ctx, hub); err != nil {
				return fmt.Errorf("join simulated cluster %s: %w", m.name, err)
			}
			return nil
		})
	}
	if err := joins.Wait(); err != nil {
		return err
	}
	s.reportStopped()
	s.tasks.run("the sandbox", func(ctx context.Context) error {
		control.Serve(ctx, hub, s.options.Log, func(ctx context.Context, request control.Request) (control.Answer, error) {
			return s.answer(ctx, hub, request)
		})
		return nil
	})
	return control.Announce(ctx, hub)
}

// standDown tells the hub that an earlier sandbox does not run now, unless another hub runs it.
func (s *Sandbox) standDown(ctx context.Context, hub client.Client) error {
	if len(s.stopped) == 0 {
		return nil
	}
	if locked, err := isLocked(ctx, s.options.Store.Client(), s.options.Prefix); locked || err != nil {
		return err
	}
	s.reportStopped()
	return control.Withdraw(ctx, hub)
}

func (s *Sandbox) reportStopped() {
	if len(s.stopped) > 0 {
		s.options.Log.Info("Simulated clusters of an earlier run are not started. Their data is kept, and the hub reports them as unreachable; "+
			"a larger --sandbox starts them, and 'atoll leave' takes them off the hub", "clusters", s.stopped)
	}
}

// Members returns the running members, sorted by name.
func (s *Sandbox) Members() []Member {
	members := make([]Member, len(s.members))
	for i, m := range s.members {
		members[i] = Member{Name: m.name, Config: m.administrator()}
	}
	return members
}

// Changed receives a value after a credential in the result of Members was renewed. It is for one reader.
func (s *Sandbox) Changed() <-chan struct{} { return s.changed }

func (s *Sandbox) relayRenewals(ctx context.Context, m *member) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.authority.Changed():
		}
		s.changed.Raise()
	}
}

// Wait returns when the sandbox has stopped, with the failure that stopped it, if any.
func (s *Sandbox) Wait() error {
	defer s.unlock()
	return s.tasks.wait()
}
