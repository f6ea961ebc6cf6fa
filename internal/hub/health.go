package hub

import (
	"errors"
	"sync"
	"time"
)

// contactLife outlasts several rounds of the election, each of which reads or writes the Lease.
const contactLife = 2 * renewDeadline

var endOfTime = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Health knows whether a replica is of use: it leads, or it follows the election and so could take over.
// A standby must count, or an upgrade that waits for its new pods would never end.
type Health struct {
	mu    sync.Mutex
	until time.Time
}

// Ready says why the replica is not, or returns nil.
func (h *Health) Ready() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.until.IsZero():
		return errors.New("the controllers have not reached their Lease")
	case time.Now().After(h.until):
		return errors.New("the controllers have lost touch with their Lease")
	}
	return nil
}

func (h *Health) heard() { h.readyUntil(time.Now().Add(contactLife)) }

func (h *Health) readyUntil(until time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.until = until
}
