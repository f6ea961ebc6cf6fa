// Package push delivers from the hub to members in Push mode, and keeps every ManagedCluster's status.
//
// What is known of the other members comes from package pull.
// One loop, the supervisor, speaks only to the hub. All that can wait on a member runs in that member's link.
package push

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/observe"
	"github.com/atoll-fleet/atoll/internal/pull"
	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	hubTimeout = 30 * time.Second
	// hubWriters bounds the ManagedClusters that are written at once.
	hubWriters = 16
)

// timing paces the probes.
type timing struct {
	// interval separates probes of a member that answers, and retry all other attempts.
	interval, retry time.Duration
	// timeout bounds each request of a probe.
	timeout time.Duration
	// renewRetry separates attempts to renew a token, so that a wrong clock cannot cause a stream of writes.
	renewRetry time.Duration
	// capacity separates reports of a member's capacity.
	capacity time.Duration
}

// Add makes the manager's leader deliver to members, and serve observers.
// The manager's cache must hold Descriptions and ManagedClusters.
func Add(mgr manager.Manager, log logr.Logger, observers *Observers) error {
	return add(mgr, log, observers, timing{interval: 5 * time.Second, retry: time.Second, timeout: 5 * time.Second, renewRetry: time.Minute, capacity: 10 * time.Second})
}

func add(mgr manager.Manager, log logr.Logger, observers *Observers, pace timing) error {
	core, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	// The manager's cache has no Secret's data, and should not.
	onlyCredentials := fields.OneTermEqualSelector(metav1.ObjectNameField, membership.CredentialName)
	credentials := toolscache.NewSharedInformer(toolscache.NewListWatchFromClient(core.RESTClient(), "secrets", metav1.NamespaceAll, onlyCredentials), &corev1.Secret{}, 0)
	changed := wake.New()
	agents, err := pull.Add(mgr, log, changed, observers.changes)
	if err != nil {
		return err
	}
	return mgr.Add(&supervisor{
		agents:      agents,
		hubClients:  hubClients{cached: mgr.GetCache(), live: mgr.GetAPIReader(), writer: mgr.GetClient()},
		informers:   mgr.GetCache(),
		credentials: credentials,
		recorder:    mgr.GetEventRecorder("atoll-push"),
		log:         log.WithName("push"),
		timing:      pace,
		observers:   observers,
		changed:     changed,
		links:       map[string]*link{},
	})
}

type hubClients struct {
	cached, live client.Reader
	writer       client.Client
}

type supervisor struct {
	hubClients
	informers   cache.Informers
	credentials toolscache.SharedInformer
	recorder    events.EventRecorder
	log         logr.Logger
	timing      timing
	changed     wake.Signal
	running     sync.WaitGroup
	observers   *Observers
	agents      *pull.Agents
	// settled is set once the scheduler has had time to say which clusters it wants.
	settled atomic.Bool

	mu sync.Mutex
	// links are keyed by the cluster's namespace.
	links map[string]*link
}

// NeedLeaderElection keeps two hubs from delivering at once.
func (s *supervisor) NeedLeaderElection() bool { return true }

// Start returns once the context has ended and every link has stopped.
func (s *supervisor) Start(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer s.running.Wait()
	defer cancel()
	if err := s.watch(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	defer time.AfterFunc(s.timing.capacity, func() {
		s.settled.Store(true)
		s.changed.Raise()
	}).Stop()
	for ctx.Err() == nil {
		var retry <-chan time.Time
		began := time.Now()
		if err := s.sync(ctx); err != nil && ctx.Err() == nil {
			s.log.Error(err, "Cannot update clusters; will retry")
			retry = time.After(s.timing.retry)
		}
		wake.Sleep(ctx, min(4*time.Since(began), s.timing.retry)) // a pass reads every cluster, and a large fleet never rests
		select {
		case <-ctx.Done():
		case <-s.changed:
		case <-retry:
		}
	}
	return nil
}

func (s *supervisor) watch(ctx context.Context) error {
	changed := func(any) { s.changed.Raise() }
	onAnyChange := toolscache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, _ any) { s.changed.Raise() }}
	onNewSpec := toolscache.ResourceEventHandlerFuncs{AddFunc: s.notify, DeleteFunc: s.notify, UpdateFunc: func(before, after any) {
		if a, b := before.(client.Object), after.(client.Object); a.GetGeneration() != b.GetGeneration() || a.GetUID() != b.GetUID() {
			s.notify(after)
		}
	}}
	for kind, handler := range map[client.Object]toolscache.ResourceEventHandler{&clustersapi.ManagedCluster{}: onAnyChange, &appsapi.Description{}: onNewSpec} {
		informer, err := s.informers.GetInformer(ctx, kind)
		if err == nil {
			_, err = informer.AddEventHandler(handler)
		}
		if err != nil {
			return fmt.Errorf("watch %T: %w", kind, err)
		}
	}
	if _, err := s.credentials.AddEventHandler(onAnyChange); err != nil {
		return fmt.Errorf("watch credentials: %w", err)
	}
	s.running.Go(func() { s.credentials.RunWithContext(ctx) })
	toolscache.WaitForCacheSync(ctx.Done(), s.credentials.HasSynced, s.agents.HasSynced)
	return ctx.Err()
}

func (s *supervisor) notify(description any) {
	name, err := toolscache.DeletionHandlingObjectToName(description)
	if err != nil {
		s.log.Error(err, "Cannot name a changed Description")
		return
	}
	s.mu.Lock()
	l := s.links[name.Namespace]
	s.mu.Unlock()
	if l != nil {
		l.notify(name.Name)
	}
}

// sync gives every usable cluster a link, and writes what is known of each. It reads only caches.
func (s *supervisor) sync(ctx context.Context) error {
	var list clustersapi.ManagedClusterList
	if err := s.cached.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	secrets := map[string]*corev1.Secret{}
	for _, object := range s.credentials.GetStore().List() {
		secret := object.(*corev1.Secret)
		secrets[secret.Namespace] = secret
	}
	candidates := admit(list.Items, secrets, s.agents.Has)
	links := s.relink(ctx, candidates)
	s.observers.reroute(candidates, func(c candidate) lookout {
		if c.pulls() {
			return s.agents.Remote(c.cluster.Namespace)
		}
		return links[c.cluster.Namespace].lookout
	})

	var writers errgroup.Group
	writers.SetLimit(hubWriters)
	failures := make([]error, len(candidates))
	for i, c := range candidates {
		found := c.refusal
		var capacity *clustersapi.Capacity
		if found == nil && c.pulls() {
			found, capacity = s.agents.Finding(c.cluster)
		} else if found == nil {
			l := links[c.cluster.Namespace]
			found, capacity = l.finding.Load(), l.lookout.Capacity(c.cluster.Status.Capacity, !s.settled.Load())
		}
		writers.Go(func() error {
			// A conflict means that the cache is behind, and its catching up brings another pass.
			if err := s.report(ctx, c.cluster, found, capacity); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
				failures[i] = fmt.Errorf("cluster %s: %w", c.cluster.Name, err)
			}
			return nil
		})
	}
	_ = writers.Wait() // the writers record their failures, so that one hides no other
	return errors.Join(failures...)
}

func (s *supervisor) relink(ctx context.Context, candidates []candidate) map[string]*link {
	s.mu.Lock()
	defer s.mu.Unlock()
	links := make(map[string]*link, len(candidates))
	for _, c := range candidates {
		if c.refusal != nil || c.pulls() {
			continue
		}
		l := s.links[c.cluster.Namespace]
		if l == nil || l.stopping || l.identity != c.credential.Identity {
			l = s.startLink(ctx, c, l)
		}
		l.use(c.secret, c.credential.Token)
		links[c.cluster.Namespace] = l
	}
	for namespace, old := range s.links {
		if links[namespace] != old {
			old.stop()
		}
		// A link is remembered until it has ended, so that a successor can wait for it.
		if links[namespace] == nil && !old.ended() {
			links[namespace] = old
		}
	}
	s.links = links
	return links
}

func (s *supervisor) startLink(ctx context.Context, c candidate, predecessor *link) *link {
	ctx, cancel := context.WithCancel(ctx)
	l := &link{
		hub: s.hubClients, namespace: c.cluster.Namespace, identity: c.credential.Identity,
		timing: s.timing, log: s.log.WithValues("cluster", c.cluster.Name),
		reported: s.changed, renewed: wake.New(), cancel: cancel, done: make(chan struct{}),
	}
	l.lookout = observe.NewLookout(l.log, s.observers.changes, s.changed, s.timing.capacity)
	l.use(c.secret, c.credential.Token)
	s.running.Go(func() {
		defer close(l.done)
		if predecessor != nil {
			<-predecessor.done // two deliverers in one member would undo each other's work
		}
		l.run(ctx)
	})
	return l
}
