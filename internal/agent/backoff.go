package agent

import (
	"math/rand/v2"
	"time"
)

const longestPause = 30 * time.Second

// backOff doubles up to a limit. It is spread over half of its length, so that a fleet that lost its hub together does not return together.
func backOff(failures int, limit time.Duration) time.Duration {
	pause := min(500*time.Millisecond<<min(failures, 10), limit)
	return pause/2 + rand.N(pause/2+1)
}
