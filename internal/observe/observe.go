// Package observe keeps a fit.Ledger up to date with one cluster, and answers from it.
// It needs only a connection to that cluster, so it can run beside the hub or inside the member.
package observe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fit"
)

var errStopped = errors.New("it is no longer watched")

// Observer is the fit.Member of one cluster.
type Observer struct {
	client      kubernetes.Interface
	connections *connrotation.Dialer
	log         logr.Logger
	changed     func()
	pace        pace

	// mu guards what follows, and is never held during a request.
	mu     sync.Mutex
	ledger *fit.Ledger
	feeds  []*feed
	doubt  error
}

// New makes no request. It calls changed, which must not block, whenever an answer may have become another.
func New(config *rest.Config, log logr.Logger, changed func()) (*Observer, error) {
	// Connections of its own can be dropped without disturbing anybody.
	connections := connrotation.NewDialer((&net.Dialer{Timeout: 30 * time.Second}).DialContext)
	config = rest.CopyConfig(config)
	config.Dial, config.Timeout, config.QPS = connections.DialContext, 0, -1
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("make a client for the member: %w", err)
	}
	o := &Observer{client: client, connections: connections, log: log, changed: changed, pace: usualPace, ledger: fit.NewLedger()}
	for _, k := range kinds {
		o.feeds = append(o.feeds, &feed{kind: k, observer: o, known: map[objectKey]uint64{}, trouble: fit.ErrWarming, interrupt: func() {}})
	}
	return o, nil
}

// Run follows the cluster until ctx ends, and may be called once.
func (o *Observer) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, f := range o.feeds {
		running.Go(func() { f.run(ctx) })
	}
	running.Wait()
	o.connections.CloseAll()
	o.Doubt(errStopped)
}

// Answer drops the question's claims if it returns an error.
func (o *Observer) Answer(ctx context.Context, question fit.Question) (fit.Answer, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.trouble(); err != nil {
		return fit.Answer{}, err
	}
	return o.ledger.Answer(ctx, question)
}

// Capacity sums up the cluster's nodes, and fails when Answer would.
func (o *Observer) Capacity() (*clustersapi.Capacity, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.trouble(); err != nil {
		return nil, err
	}
	return capacityOf(o.ledger, time.Now()), nil
}

// Doubt makes answers stale for a cause that the caller has found, such as a failed probe. Nil ends that.
func (o *Observer) Doubt(cause error) {
	o.update(func() {
		o.doubt = nil
		if cause != nil {
			o.doubt = fmt.Errorf("%w: %w", fit.ErrStale, cause)
		}
	})
}

// Resync says that the cluster is back after an absence. Answers are stale until everything has been read again.
func (o *Observer) Resync() {
	o.update(func() {
		for _, f := range o.feeds {
			f.interrupt()
			if f.trouble == nil {
				f.trouble = fmt.Errorf("%w: they are being read again", fit.ErrStale)
			}
		}
		o.connections.CloseAll()
	})
}

// trouble prefers a failure to warming, since nobody should wait for a first reading that fails.
func (o *Observer) trouble() error {
	if o.doubt != nil {
		return o.doubt
	}
	var warming error
	for _, f := range o.feeds {
		if errors.Is(f.trouble, fit.ErrWarming) {
			warming = f.trouble
		} else if f.trouble != nil {
			return f.trouble
		}
	}
	return warming
}

// update runs edit under the lock, and reports it if it changed whether or why answers fail.
func (o *Observer) update(edit func()) {
	o.mu.Lock()
	before := fmt.Sprint(o.trouble())
	edit()
	after := fmt.Sprint(o.trouble())
	o.mu.Unlock()
	if before != after {
		o.changed()
	}
}
