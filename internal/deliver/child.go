package deliver

import (
	"context"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/nest"
)

// childHub takes the Descriptions of a member that is a hub. It starts with the first, so other members pay nothing for it.
type childHub struct {
	config *rest.Config

	mu    sync.Mutex
	child *nest.Child
}

// giveToChild hands a Description over whole: none of its objects may run in the member.
func (m *Member) giveToChild(ctx context.Context) (err error) {
	h := &m.childHub
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.child == nil {
		if h.child, err = nest.New(h.config, m.hub, m.log); err != nil {
			return err
		}
		child := h.child
		m.running.Go(func() { child.Run(ctx) })
	}
	h.child.Notify()
	return nil
}

func (h *childHub) ifStarted(tell func(*nest.Child)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.child != nil {
		tell(h.child)
	}
}

func (h *childHub) notify() { h.ifStarted((*nest.Child).Notify) }
func (h *childHub) resync() { h.ifStarted((*nest.Child).Resync) }
