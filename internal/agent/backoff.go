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
	pause := min(500*time.Millisecond<<min(failures, 10), limit)
	return pause/2 + rand.N(pause/2+1)
}

// hubPause stretches backOff as the hub has stretched the heartbeats, so that a fleet of any size
// asks no more of a hub that is starting than of one at rest, and returns to it gradually.
func hubPause(failures int, beatInterval time.Duration) time.Duration {
	briskest := wire.LeaseDuration(0, 0) / wire.BeatsPerLease
	stretched := time.Duration(float64(backOff(failures, briskest)) * float64(beatInterval) / float64(briskest))
	return min(stretched+rand.N((beatInterval-briskest)/3+1), beatInterval)
}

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
