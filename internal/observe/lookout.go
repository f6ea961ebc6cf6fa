package observe

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/rest"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/probe"
	"github.com/atoll-fleet/atoll/internal/wake"
)

// Lookout runs an Observer while its cluster is wanted and known to be the right one.
type Lookout struct {
	log logr.Logger
	// changes is raised when an answer may have become another, and reported when the capacity has.
	changes, reported wake.Signal
	// pause separates two measurements of capacity.
	pause   time.Duration
	running sync.WaitGroup

	mu     sync.Mutex
	wanted bool
	// config is nil unless the right cluster was the last to answer, and failure is nil unless the last probe failed.
	config  *rest.Config
	failure error
	// observer is nil unless it runs. measured is nil when there are no figures that can be trusted.
	observer *Observer
	stop     context.CancelFunc
	measured *clustersapi.Capacity
	warm     bool
}

// NewLookout observes nothing yet. The pause separates two measurements of capacity.
func NewLookout(log logr.Logger, changes, reported wake.Signal, pause time.Duration) *Lookout {
	return &Lookout{log: log, changes: changes, reported: reported, pause: pause}
}

// Want says whether anybody may ask about the cluster's room.
func (l *Lookout) Want(wanted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wanted = wanted
	l.adjust()
}

// Probed takes the result of each probe. returned says that the member has been away for long.
func (l *Lookout) Probed(config *rest.Config, found probe.Finding, returned bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var failure error
	if found.Ready() {
		l.config = config
	} else if failure = errors.New(found.Message); found.Reason == clustersapi.ReasonWrongCluster || found.Reason == clustersapi.ReasonNoCredential {
		l.config = nil
	}
	if l.wanted && fmt.Sprint(failure) != fmt.Sprint(l.failure) {
		defer l.changes.Raise()
	}
	l.failure = failure
	if l.observer != nil {
		if returned {
			l.observer.Resync()
		}
		l.observer.Doubt(failure)
	}
	l.adjust()
}

// Close returns once no observer runs.
func (l *Lookout) Close() {
	l.mu.Lock()
	l.config = nil
	if l.failure == nil {
		l.failure = errStopped
	}
	l.adjust()
	l.mu.Unlock()
	l.running.Wait()
}

func (l *Lookout) adjust() {
	switch needed := l.wanted && l.config != nil; {
	case !needed && l.observer != nil:
		l.stop()
		l.observer, l.measured, l.warm = nil, nil, false
		l.reported.Raise()
	case needed && l.observer == nil && l.failure == nil:
		dirty := wake.New()
		observer, err := New(l.config, l.log, func() {
			l.changes.Raise()
			dirty.Raise()
		})
		l.failure = err
		if err != nil {
			return
		}
		ctx, stop := context.WithCancel(context.Background()) // Close ends it
		l.observer, l.stop = observer, stop
		l.running.Go(func() { observer.Run(ctx) })
		l.running.Go(func() { l.measure(ctx, observer, dirty) })
	}
}

// Member is good for one round.
func (l *Lookout) Member() fit.Member {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.observer != nil:
		return l.observer
	case l.failure != nil:
		return fit.Absent{Why: fmt.Errorf("%w: %w", fit.ErrStale, l.failure)}
	}
	return fit.Absent{Why: fit.ErrWarming}
}

func (l *Lookout) measure(ctx context.Context, observer *Observer, dirty wake.Signal) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-dirty:
		}
		capacity, _ := observer.Capacity() // no figures are better than old ones
		l.mu.Lock()
		if next := NextCapacity(l.measured, capacity); l.observer == observer && (next != l.measured || !l.warm) {
			l.measured, l.warm = next, true
			l.reported.Raise()
		}
		l.mu.Unlock()
		wake.Sleep(ctx, l.pause)
	}
}

// Capacity returns what a status should say in place of stored. While the hub is starting, a cluster that
// is not wanted may be so in a moment.
func (l *Lookout) Capacity(stored *clustersapi.Capacity, starting bool) *clustersapi.Capacity {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.warm && l.failure == nil && (l.wanted || starting) {
		return stored
	}
	return NextCapacity(stored, l.measured)
}

// NextCapacity keeps the stored figures, with their time, unless there are others.
func NextCapacity(stored, measured *clustersapi.Capacity) *clustersapi.Capacity {
	if stored == nil || measured == nil {
		return measured
	}
	undated := *measured
	undated.Time = stored.Time
	if equality.Semantic.DeepEqual(&undated, stored) {
		return stored
	}
	return measured
}
