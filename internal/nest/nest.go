// Package nest delivers to a member that is itself a hub. It stores each Description there as one change, as
// 'atoll apply' would, and reports what the child's Subscriptions make of it. The decisions are in package parcel.
package nest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/tenure"
	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	// The rest after a round gathers events, and grows with the round's length, so that a large child is read less often.
	shortestRest, longestRest = 200 * time.Millisecond, 5 * time.Second
	// visitTimeout bounds one Description's turn, in which the whole child may be read.
	visitTimeout = 3 * time.Minute
	longestRetry = 30 * time.Second
	idle         = time.Hour
)

// Parent is where a child's Descriptions come from. It cannot name deliver.Hub, since that package imports this one.
type Parent interface {
	Descriptions(ctx context.Context) ([]*appsapi.Description, error)
	Content(ctx context.Context, description *appsapi.Description) ([]byte, error)
	Archive(ctx context.Context, digest string) ([]byte, error)
	WriteStatus(ctx context.Context, description *appsapi.Description, status appsapi.DescriptionStatus) error
}

// Child delivers to one hub. Its Descriptions take turns, so each decides on what the one before has written.
type Child struct {
	parent   Parent
	hub      client.Client
	metadata metadata.Interface
	log      logr.Logger
	woken    wake.Signal

	mu   sync.Mutex
	news news

	// Only Run uses the rest.
	gifts map[string]*gift
	// reading is shared by the visits of one round, until one of them writes.
	reading  *change.Hub
	watches  []func() bool
	watching sync.WaitGroup
}

// news is what has happened since a round began.
type news struct {
	// resync says that all that is known may be wrong.
	resync bool
	// altered holds the parent's Subscriptions whose objects were changed in the child.
	altered sets.Set[string]
	// stirred holds the child's Subscriptions that were written.
	stirred sets.Set[appsapi.SubscriptionRef]
}

func noNews() news {
	return news{altered: sets.New[string](), stirred: sets.New[appsapi.SubscriptionRef]()}
}

// New makes no request.
func New(config *rest.Config, parent Parent, log logr.Logger) (c *Child, err error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // the store bounds the requests under way
	config.Wrap(tenure.Guard)
	c = &Child{parent: parent, log: log, woken: wake.New(), news: noNews(), gifts: map[string]*gift{}}
	if c.hub, err = store.Connect(config); err == nil {
		c.metadata, err = metadata.NewForConfig(config)
	}
	if err != nil {
		return nil, fmt.Errorf("make a client for the child hub: %w", err)
	}
	return c, nil
}

// Notify says that a Description was added, changed or deleted.
func (c *Child) Notify() { c.woken.Raise() }

// Resync says that the child or the parent is back, and may have been restored.
func (c *Child) Resync() { c.tell(func(n *news) { n.resync = true }) }

func (c *Child) tell(add func(*news)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	add(&c.news)
	c.woken.Raise()
}

func (c *Child) takeNews() news {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.news
	c.news = noNews()
	return taken
}

// Run follows the Descriptions that are marked for a hub until ctx ends. It may be called once.
func (c *Child) Run(ctx context.Context) {
	defer c.watching.Wait()
	c.watch(ctx)
	for ctx.Err() == nil {
		began := time.Now()
		next := c.round(ctx)
		wake.Sleep(ctx, min(max(time.Since(began), shortestRest), longestRest))
		c.woken.Await(ctx, time.Until(next))
	}
}

// round visits what is due, and returns when the next round is needed even without news.
func (c *Child) round(ctx context.Context) time.Time {
	descriptions, err := c.parent.Descriptions(ctx)
	if err != nil {
		c.log.Error(err, "Cannot list Descriptions")
		return time.Now().Add(longestRest)
	}
	c.follow(descriptions, c.takeNews())
	defer func() { c.reading = nil }()
	next := time.Now().Add(idle)
	for _, name := range slices.Sorted(maps.Keys(c.gifts)) {
		g := c.gifts[name]
		c.visit(ctx, g)
		if ctx.Err() != nil {
			break
		}
		for _, due := range []time.Time{c.report(ctx, g), g.due()} {
			if !due.IsZero() && due.Before(next) {
				next = due
			}
		}
	}
	return next
}

// follow brings the gifts in line with the Descriptions. One whose Description is merely gone stays in the child.
func (c *Child) follow(descriptions []*appsapi.Description, n news) {
	gifts, changed := map[string]*gift{}, false
	for _, d := range descriptions {
		if !d.Spec.Hub {
			continue
		}
		g := c.gifts[d.Name]
		if g == nil || g.description.UID != d.UID {
			g = &gift{written: d.Status}
		}
		changed = g.hear(d, n) || changed
		gifts[d.Name] = g
	}
	changed = changed || len(gifts) != len(c.gifts)
	for _, g := range gifts {
		if changed && g.decision.Entangled {
			g.stale, g.notBefore = true, time.Time{}
		}
	}
	c.gifts = gifts
}

func retryDelay(failures int) time.Duration {
	return wake.BackOff(shortestRest, failures, longestRetry)
}
