// Package wake lets goroutines wake one another, and pause.
package wake

import (
	"context"
	"time"
)

// Signal wakes one goroutine.
type Signal chan struct{}

// New returns a signal that is not raised.
func New() Signal { return make(Signal, 1) }

// Raise never blocks, and several raises count as one.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Await returns when the signal is raised, the time has passed or ctx ends.
func (s Signal) Await(ctx context.Context, atMost time.Duration) {
	timer := time.NewTimer(atMost)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-s:
	case <-timer.C:
	}
}

// Sleep returns early if ctx ends.
func Sleep(ctx context.Context, duration time.Duration) { Signal(nil).Await(ctx, duration) }

// BackOff is the pause after failures in a row: first, doubled for each of them, and at most limit.
func BackOff(first time.Duration, failures int, limit time.Duration) time.Duration {
	if failures = max(failures, 0); first > limit>>failures {
		return limit
	}
	return first << failures
}
