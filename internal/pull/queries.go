package pull

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/wake"
	"github.com/atoll-fleet/atoll/internal/workloop"
)

// settleTime lets the scheduler of a hub that has just started say which clusters it wants.
const settleTime = 10 * time.Second

// queries gives a FitQuery to each cluster that the scheduler wants, and to no other.
type queries struct {
	client  client.Client
	cache   cache.Cache
	changes wake.Signal
	trouble func(namespace string) error
	queue   workloop.Queue[string]
	stop    context.CancelFunc
	settled time.Time

	mu      sync.Mutex
	remotes map[string]*Remote
}

func newQueries(mgr manager.Manager, changes wake.Signal, trouble func(string) error) *queries {
	lifetime, stop := context.WithCancel(context.Background())
	return &queries{
		client: mgr.GetClient(), cache: mgr.GetCache(), changes: changes, trouble: trouble,
		queue: workloop.New[string](lifetime), stop: stop, remotes: map[string]*Remote{},
	}
}

func (q *queries) remote(namespace string) *Remote {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.remotes[namespace] == nil {
		q.remotes[namespace] = &Remote{queries: q, namespace: namespace, updated: wake.New()}
	}
	return q.remotes[namespace]
}

func (q *queries) known(namespace string) *Remote {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.remotes[namespace]
}

func (q *queries) forget(namespace string) {
	q.announce(namespace)
	q.mu.Lock()
	delete(q.remotes, namespace)
	q.mu.Unlock()
	q.queue.Add(namespace)
}

// announce says that a cluster's answers may have changed.
func (q *queries) announce(namespace string) {
	if r := q.known(namespace); r != nil && r.wanted.Load() {
		r.updated.Raise()
		q.changes.Raise()
	}
}

// Start runs until the context ends.
func (q *queries) Start(ctx context.Context) error {
	defer context.AfterFunc(ctx, q.stop)()
	q.settled = time.Now().Add(settleTime)
	requeue := func(object any) {
		if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
			q.announce(name.Namespace)
			q.queue.Add(name.Namespace)
		}
	}
	informer, err := q.cache.GetInformer(ctx, &clustersapi.FitQuery{})
	if err == nil {
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: requeue, DeleteFunc: requeue, UpdateFunc: func(_, query any) { requeue(query) }})
	}
	if err != nil && ctx.Err() == nil {
		return err
	}
	q.queue.Run(ctx, workers, q.sync)
	return nil
}

// cached returns nil if the cluster has no FitQuery. The caller must not change it.
func (q *queries) cached(ctx context.Context, namespace string) (*clustersapi.FitQuery, error) {
	query := &clustersapi.FitQuery{}
	if err := q.cache.Get(ctx, client.ObjectKey{Namespace: namespace, Name: clustersapi.AgentAccount}, query, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return query, nil
}

func (q *queries) sync(ctx context.Context, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	stored, err := q.cached(ctx, namespace)
	if err != nil {
		return err
	}
	r := q.known(namespace)
	switch wanted := r != nil && r.wanted.Load(); {
	case wanted && stored == nil:
		return client.IgnoreAlreadyExists(q.client.Create(ctx, emptyQuery(namespace)))
	case wanted || stored == nil:
	case time.Now().Before(q.settled):
		q.queue.AddAfter(namespace, time.Until(q.settled))
	default:
		return client.IgnoreNotFound(q.client.Delete(ctx, emptyQuery(namespace), client.Preconditions{UID: &stored.UID}))
	}
	return nil
}

func emptyQuery(namespace string) *clustersapi.FitQuery {
	return &clustersapi.FitQuery{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: clustersapi.AgentAccount}}
}
