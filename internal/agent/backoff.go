package agent

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/atoll-fleet/atoll/internal/wake"
	"github.com/atoll-fleet/atoll/internal/wire"
)

const longestPause = 30 * time.Second

// backOff doubles up to a limit. It is spread over half of its length, so that a fleet that lost its hub together does not return together.
func backOff(failures int, limit time.Duration) time.Duration {
	pause := wake.BackOff(500*time.Millisecond, failures, limit)
	return pause/2 + rand.N(pause/2+1)
}

// briskest separates the heartbeats of a small fleet. The hub lengthens that as the fleet grows.
var briskest = wire.LeaseDuration(0, 0) / wire.BeatsPerLease

// spread is a random part of the time by which the hub has lengthened the heartbeats. A fleet that waits for it
// returns at no more than the rate of its heartbeats.
func spread(beatInterval time.Duration) time.Duration { return rand.N(beatInterval - briskest + 1) }

// hubPause lets a fleet of any size ask no more of a hub that is starting than of one at rest, and less if that fails.
// It stays within half of the Lease's duration, so that no agent is taken for lost once the hub is back.
func hubPause(failures int, beatInterval time.Duration) time.Duration {
	pause := backOff(failures, briskest) + spread(beatInterval)
	if failures > 0 {
		pause += beatInterval - briskest
	}
	return pause
}

// patience is how long the hub may be slow or refuse heartbeats, as an API server does while it loads its
// accounts and roles. An agent that gave up sooner would waste the work done for it, and so keep a busy hub from catching up.
func patience(beatInterval time.Duration) time.Duration { return 2 * beatInterval }

// insist repeats a request to the member until it has a real answer, or ctx ends.
func (a *Agent) insist(ctx context.Context, request func() error) error {
	for failures := 0; ; failures++ {
		err := request()
		if !passing(err) || ctx.Err() != nil {
			return err
		}
		if failures == 0 {
			a.Log.Error(err, "The member does not answer; will keep trying", "server", a.member.Host)
		}
		wake.Sleep(ctx, backOff(failures, 5*time.Second))
	}
}

// passing tells whether an error says nothing about the request itself.
func passing(err error) bool {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	return err != nil && (!answered || apierrors.IsTooManyRequests(err) || answer.Status().Code >= http.StatusInternalServerError)
}
