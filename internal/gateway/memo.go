package gateway

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"
)

const memoSize = 4096

// memo keeps answers for a while, and asks once for all who want the same one at a time, as kubectl's discovery does.
type memo[T any] struct {
	life    time.Duration
	answers *cache.LRUExpireCache
	asking  singleflight.Group
}

func newMemo[T any](life time.Duration) *memo[T] {
	return &memo[T]{life: life, answers: cache.NewLRUExpireCache(memoSize)}
}

// get lets ask say what to keep. A refusal is not kept: a new right then works at once, and strangers cannot fill the memo.
func (m *memo[T]) get(ctx context.Context, key string, ask func(context.Context) (answer T, keep bool, err error)) (T, error) {
	answer, found := m.answers.Get(key)
	var err error
	if !found {
		answer, err, _ = m.asking.Do(key, func() (any, error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hubTimeout) // others wait for it too
			defer cancel()
			answer, keep, err := ask(ctx)
			if keep && err == nil {
				m.answers.Add(key, answer, m.life)
			}
			return answer, err
		})
	}
	typed, _ := answer.(T) // a nil interface has no type
	return typed, err
}
