// Package deliver makes one member cluster match its Descriptions: it applies their objects, undoes drift,
// deletes what left them, and reports health. The decisions are in package plan.
package deliver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/metrics"
	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	// A pass never waits for an object, only for replies, so these bound the requests in flight.
	parallelDescriptions = 32
	parallelObjects      = 8
	// everyDescription stands in the queue for all of them. No Description has this name.
	everyDescription = ""
)

// Hub is where a member's Descriptions come from.
type Hub interface {
	// Descriptions returns all of this cluster's, from a synced cache. They are not modified.
	Descriptions(ctx context.Context) ([]*appsapi.Description, error)
	// Content returns a Description's unpacked payload.
	Content(ctx context.Context, description *appsapi.Description) ([]byte, error)
	// Archive returns the chart archive with a digest.
	Archive(ctx context.Context, digest string) ([]byte, error)
	// WriteStatus replaces a Description's status.
	WriteStatus(ctx context.Context, description *appsapi.Description, status appsapi.DescriptionStatus) error
}

// Member delivers to one cluster. No two may run for the same cluster at once.
type Member struct {
	hub         Hub
	log         logr.Logger
	client      *client
	discovery   *discovery
	inventories *inventories
	queue       workqueue.TypedInterface[string]
	running     sync.WaitGroup
	objectLocks objectLocks
	childHub    childHub
	// operations holds, for each release that Helm is busy with, the Subscription for which it is.
	operations sync.Map
	// epoch rises when back-off is to be forgotten, and resyncs when all that was read from the member is.
	epoch, resyncs atomic.Int64
	// rereads rises when the hub may have lost a status.
	rereads atomic.Int64

	mu       sync.Mutex
	apps     map[string]*app
	watchers map[watchKey]*watcher
}

// NewMember makes no request.
func NewMember(config *rest.Config, hub Hub, log logr.Logger) (*Member, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, fmt.Errorf("make a client for the member: %w", err)
	}
	return &Member{
		hub: hub, log: log, client: c,
		childHub:    childHub{config: config},
		discovery:   &discovery{client: c},
		inventories: &inventories{client: c, byOwner: map[string]stored{}},
		queue:       workqueue.NewTyped[string](),
		apps:        map[string]*app{},
		watchers:    map[watchKey]*watcher{},
	}, nil
}

// Run visits every Description, and then follows changes until ctx ends. It returns when all its work
// has stopped, and may be called once.
func (m *Member) Run(ctx context.Context) error {
	context.AfterFunc(ctx, m.queue.ShutDown)
	defer metrics.FollowQueue(m.queue.Len)()
	m.queue.Add(everyDescription)
	var passes errgroup.Group
	passes.SetLimit(parallelDescriptions)
	for {
		name, stopped := m.queue.Get()
		if stopped || ctx.Err() != nil {
			break
		}
		passes.Go(func() error {
			defer m.queue.Done(name)
			if name == everyDescription {
				m.notifyAll(ctx)
			} else {
				m.visit(ctx, name)
			}
			return nil
		})
	}
	err := passes.Wait()
	m.running.Wait()
	return err
}

// Notify says that a Description was added, changed or deleted.
func (m *Member) Notify(descriptionName string) { m.queue.Add(descriptionName) }

// Resync says that the member is back: back-off is forgotten, and everything is read again.
func (m *Member) Resync() {
	m.resyncs.Add(1)
	m.discovery.known.Clear()
	m.mu.Lock()
	for _, w := range m.watchers {
		w.restart()
	}
	m.mu.Unlock()
	m.retryAll()
}

// Reread says that the Descriptions were listed anew. The hub may have been restored, so statuses that differ are written again.
func (m *Member) Reread() {
	m.rereads.Add(1)
	m.retryAll()
}

func (m *Member) retryAll() {
	m.childHub.resync()
	m.epoch.Add(1)
	m.queue.Add(everyDescription)
}

func (m *Member) notifyAll(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; failures++ {
		descriptions, err := m.hub.Descriptions(ctx)
		if err == nil {
			for _, d := range descriptions {
				m.queue.Add(d.Name)
			}
			return
		}
		m.log.Error(err, "Cannot list Descriptions")
		wake.Sleep(ctx, retryDelay(failures))
	}
}

// notifyListers queues the Descriptions whose inventories list any of refs, except one.
func (m *Member) notifyListers(except string, refs ...appsapi.ObjectRef) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, a := range m.apps {
		entries := m.inventories.of(a.owner).entries
		if name != except && slices.ContainsFunc(refs, func(ref appsapi.ObjectRef) bool { _, listed := entries[ref]; return listed }) {
			m.queue.Add(name)
		}
	}
}

// objectLocks makes Descriptions that share an object take their turns at reading, deciding and writing.
type objectLocks struct {
	held sync.Map // appsapi.ObjectRef to a channel that is closed on release
}

func (l *objectLocks) lock(ref appsapi.ObjectRef) (unlock func()) {
	released := make(chan struct{})
	for {
		other, taken := l.held.LoadOrStore(ref, released)
		if !taken {
			return func() {
				l.held.Delete(ref)
				close(released)
			}
		}
		<-other.(chan struct{})
	}
}
