package deliver

import (
	"time"

	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	minRetryDelay = 100 * time.Millisecond
	maxRetryDelay = 30 * time.Second
	// So many repairs in a row are made at once. More look like a fight with another controller.
	promptRepairs  = 5
	maxRepairDelay = 5 * time.Minute
	// A fight is over when a repair has lasted this long.
	truce = time.Minute
)

func retryDelay(failures int) time.Duration {
	return wake.BackOff(minRetryDelay, failures, maxRetryDelay)
}

// circumstances is what an attempt depended on. When it changes, there is no point in waiting to try again.
type circumstances struct {
	generation, epoch int64
	uid, fields       string
	// digest is of what was wanted, and empty for a removal. A Helm rollback changes it within one generation.
	digest string
}

// memory is what is known about one object between passes. Losing it costs only a request.
type memory struct {
	// failure stands until retryAt, so that events about other objects cause no retry.
	failure  plan.Outcome
	failedIn circumstances
	failures int
	retryAt  time.Time

	repairs               int
	repairedAt, driftedAt time.Time

	// markedAt is when one of its pods was last marked as a victim.
	markedAt time.Time

	// A watcher's fingerprint seenFields was found to equal checkedFields, once ignored fields are left out.
	seenFields, checkedFields string
}

func (m *memory) backingOff(in circumstances, now time.Time) bool {
	return m.failedIn == in && now.Before(m.retryAt)
}

func (m *memory) fail(failure plan.Outcome, in circumstances, now time.Time) {
	if m.failedIn.generation != in.generation {
		m.failures = 0
	}
	m.failure, m.failedIn, m.retryAt = failure, in, now.Add(retryDelay(m.failures))
	m.failures++
}

func (m *memory) succeed() { m.failures, m.retryAt = 0, time.Time{} }

// repairAt notes that the object has drifted, and returns when it may be repaired.
func (m *memory) repairAt(now time.Time) time.Time {
	if !m.driftedAt.After(m.repairedAt) {
		m.driftedAt = now
		if now.Sub(m.repairedAt) > truce {
			m.repairs = 0
		}
	}
	if m.repairs < promptRepairs {
		return now
	}
	return m.repairedAt.Add(wake.BackOff(time.Second, m.repairs-promptRepairs, maxRepairDelay))
}

func (m *memory) repaired(now time.Time) { m.repairs, m.repairedAt = m.repairs+1, now }
