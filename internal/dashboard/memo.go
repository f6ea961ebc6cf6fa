package dashboard

import (
	"context"
	"sync"
	"time"
)

const maxRemembered = 16

// memo keeps the last few costly answers.
type memo struct {
	mu      sync.Mutex
	answers map[memoKey]remembered
}

type memoKey struct{ view, subscription, cluster string }

type remembered struct {
	value   any
	version int64
	expires time.Time
}

// recall reuses an answer for the same version, for as long as it is told to or five times as long as it took.
func recall[T any](ctx context.Context, m *memo, key memoKey, version int64, lasts time.Duration, read func(context.Context) (T, error)) (T, error) {
	m.mu.Lock()
	known, found := m.answers[key]
	m.mu.Unlock()
	began := time.Now()
	if found && known.version == version && began.Before(known.expires) {
		return known.value.(T), nil
	}
	value, err := read(ctx)
	if err != nil {
		return value, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.answers == nil || !found && len(m.answers) >= maxRemembered {
		m.answers = map[memoKey]remembered{}
	}
	m.answers[key] = remembered{value, version, time.Now().Add(max(lasts, 5*time.Since(began)))}
	return value, nil
}
