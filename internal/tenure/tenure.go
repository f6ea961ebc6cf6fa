// Package tenure closes the gaps that a leader election leaves: a process that was paused still takes itself
// for the leader, and one whose store was restored from a backup still trusts what it remembers.
package tenure

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/atoll-fleet/atoll/internal/wake"
)

// Lock is an election's lock that knows whether this process surely holds it.
type Lock struct {
	resourcelock.Interface
	now func() time.Time
	// renewed is raised after each write that was answered.
	renewed wake.Signal

	mu sync.Mutex
	// written is the time in the last such write, and until when it runs out. Both are zero while the Lease is not this process's.
	written, until time.Time
	// yielded is set from seeing another holder until the next attempt to write.
	yielded bool
	// interrupt ends the work that Run began.
	interrupt context.CancelFunc
}

// New wraps the lock that an elector will use.
func New(lock resourcelock.Interface) *Lock {
	return &Lock{Interface: lock, now: time.Now, renewed: wake.New(), interrupt: func() {}}
}

// Get notices a Lease that is another's, or older than this process left it.
func (l *Lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err != nil && !apierrors.IsNotFound(err) {
		return record, raw, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	mine := err == nil && record.HolderIdentity == l.Identity()
	if !mine || record.RenewTime.Time.Before(l.written) {
		l.written, l.until = time.Time{}, time.Time{}
		l.interrupt()
	}
	if mine && l.yielded {
		// A backup has brought back an earlier term. Whoever led since may still be at work, so the Lease must run out first.
		record.HolderIdentity += " (in an earlier term)"
	} else if err == nil && !mine {
		l.yielded = true
	}
	return record, raw, err
}

// Create takes the Lease.
func (l *Lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

// Update takes, renews or releases the Lease.
func (l *Lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *Lock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	began := l.now() // no rival can have seen the write earlier
	err := write(ctx, record)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.yielded = false
	if err != nil {
		return err
	}
	l.written, l.until = time.Time{}, time.Time{}
	if record.HolderIdentity == l.Identity() {
		l.written, l.until = record.RenewTime.Truncate(time.Microsecond), began.Add(time.Duration(record.LeaseDurationSeconds)*time.Second)
		l.renewed.Raise()
	}
	return nil
}

// held asks both clocks: the monotonic one stops while a machine is suspended, and the wall clock can be set back.
func (l *Lock) held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	return now.Before(l.until) && now.Round(0).Before(l.until.Round(0))
}

// Run calls work while the Lease is held. If the Lease is found changed, work's context ends, and work is called afresh after the next renewal.
func (l *Lock) Run(ctx context.Context, work func(context.Context) error) error {
	for ctx.Err() == nil {
		term, interrupt := context.WithCancel(ctx)
		l.mu.Lock()
		l.interrupt = interrupt
		l.mu.Unlock()
		if !l.held() {
			l.renewed.Await(ctx, time.Minute)
		} else if err := work(l.Fence(term)); term.Err() == nil {
			interrupt()
			return err
		}
		interrupt()
	}
	return nil
}
