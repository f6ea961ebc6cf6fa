package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/atoll-fleet/atoll/internal/wake"
)

// leastRest gathers the writes of one change into one reading.
const leastRest = 250 * time.Millisecond

// board reads the fleet in the background, so that a search never waits for that.
type board struct {
	source  Source
	changed wake.Signal
	// wanted is raised by each request. Without a page that is open, nothing is computed.
	wanted wake.Signal

	mu     sync.Mutex
	latest *reading
}

// reading is the fleet at one time. With an err, it is empty.
type reading struct {
	*index
	version  int64
	err      error
	replaced chan struct{}
}

func newBoard(source Source, changed wake.Signal) *board {
	return &board{source: source, changed: changed, wanted: wake.New(), latest: &reading{index: newIndex(&Fleet{}), replaced: make(chan struct{})}}
}

func (b *board) run(ctx context.Context) {
	for first := true; ; first = false {
		select {
		case <-ctx.Done():
			return
		case <-b.wanted:
		}
		began := time.Now()
		err := b.read(ctx)
		// Reading takes at most half of the time. The first says nothing of that, since it waits for the hub's lists.
		if !first {
			wake.Sleep(ctx, max(leastRest, time.Since(began)))
		}
		if err != nil {
			b.changed.Await(ctx, pulseTime)
			continue
		}
		select {
		case <-ctx.Done():
		case <-b.changed:
		}
	}
}

func (b *board) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*readTime)
	defer cancel()
	fleet, err := b.source.Status(ctx)
	next := &reading{err: err, replaced: make(chan struct{})}
	if err == nil {
		next.index = newIndex(fleet)
	} else {
		next.index = newIndex(&Fleet{})
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	next.version = b.latest.version + 1
	close(b.latest.replaced)
	b.latest = next
	return err
}

// after returns a reading of another version or, when ctx ends first, the latest.
func (b *board) after(ctx context.Context, version int64) *reading {
	b.wanted.Raise()
	for {
		b.mu.Lock()
		latest := b.latest
		b.mu.Unlock()
		if latest.version != version {
			return latest
		}
		select {
		case <-ctx.Done():
			return latest
		case <-latest.replaced:
		}
	}
}

// current waits only for the first reading.
func (b *board) current(ctx context.Context) (*reading, error) {
	latest := b.after(ctx, 0)
	if latest.version == 0 {
		return nil, ctx.Err()
	}
	return latest, latest.err
}
