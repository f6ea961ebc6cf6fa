package push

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
	"github.com/atoll-fleet/atoll/internal/observe"
)

// lookout runs an observer for one link, while the cluster is wanted and known to be the right one.
type lookout struct {
	log logr.Logger
	// changes wakes the scheduler, and reported the supervisor.
	changes, reported signal
	// pause separates two measurements of capacity.
	pause   time.Duration
	running sync.WaitGroup

	mu     sync.Mutex
	wanted bool
	// config is nil unless the right cluster was the last to answer, and failure is nil unless the last probe failed.
	config  *rest.Config
	failure error
	// observer is nil unless it runs. measured is nil when there are no figures that can be trusted.
	observer *observe.Observer
	stop     context.CancelFunc
	measured *clustersapi.Capacity
	warm     bool
}

func (l *lookout) want(wanted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wanted = wanted
	l.adjust()
}

// probed takes the result of each probe. returned says that the member has been away for long.
func (l *lookout) probed(config *rest.Config, found finding, returned bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var failure error
	if found.ready() {
		l.config = config
	} else if failure = errors.New(found.message); found.reason == clustersapi.ReasonWrongCluster || found.reason == clustersapi.ReasonNoCredential {
		l.config = nil
	}
	if l.wanted && fmt.Sprint(failure) != fmt.Sprint(l.failure) {
		defer l.changes.raise()
	}
	if l.failure = failure; l.observer != nil {
		if returned {
			l.observer.Resync()
		}
		l.observer.Doubt(failure)
	}
	l.adjust()
}

// close returns once no observer runs.
func (l *lookout) close() {
	l.mu.Lock()
	if l.config = nil; l.failure == nil {
		l.failure = errNoLink
	}
	l.adjust()
	l.mu.Unlock()
	l.running.Wait()
}

func (l *lookout) adjust() {
	switch needed := l.wanted && l.config != nil; {
	case !needed && l.observer != nil:
		l.stop()
		l.observer, l.measured, l.warm = nil, nil, false
		l.reported.raise()
	case needed && l.observer == nil && l.failure == nil:
		dirty := newSignal()
		observer, err := observe.New(l.config, l.log, func() {
			l.changes.raise()
			dirty.raise()
		})
		if l.failure = err; err != nil {
			return
		}
		ctx, stop := context.WithCancel(context.Background()) // close ends it
		l.observer, l.stop = observer, stop
		l.running.Go(func() { observer.Run(ctx) })
		l.running.Go(func() { l.measure(ctx, observer, dirty) })
	}
}

func (l *lookout) member() fit.Member {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.observer != nil:
		return l.observer
	case l.failure != nil:
		return absent{fmt.Errorf("%w: %w", fit.ErrStale, l.failure)}
	}
	return absent{fit.ErrWarming}
}

func (l *lookout) measure(ctx context.Context, observer *observe.Observer, dirty signal) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-dirty:
		}
		capacity, _ := observer.Capacity() // no figures are better than old ones
		l.mu.Lock()
		if next := nextCapacity(l.measured, capacity); l.observer == observer && (next != l.measured || !l.warm) {
			l.measured, l.warm = next, true
			l.reported.raise()
		}
		l.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-time.After(l.pause):
		}
	}
}

// capacity returns what a status should say in place of stored. While the hub is starting, a cluster that
// is not wanted may be so in a moment.
func (l *lookout) capacity(stored *clustersapi.Capacity, starting bool) *clustersapi.Capacity {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.warm && l.failure == nil && (l.wanted || starting) {
		return stored
	}
	return nextCapacity(stored, l.measured)
}

// nextCapacity keeps the stored figures, with their time, unless there are others.
func nextCapacity(stored, measured *clustersapi.Capacity) *clustersapi.Capacity {
	if stored == nil || measured == nil {
		return measured
	}
	undated := *measured
	if undated.Time = stored.Time; equality.Semantic.DeepEqual(&undated, stored) {
		return stored
	}
	return measured
}
