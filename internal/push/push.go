// Package push delivers from the hub to members in Push mode, and keeps every ManagedCluster's status.
//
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
	return mgr.Add(&supervisor{
		hubClients:  hubClients{cached: mgr.GetCache(), live: mgr.GetAPIReader(), writer: mgr.GetClient()},
		informers:   mgr.GetCache(),
		credentials: credentials,
		recorder:    mgr.GetEventRecorder("atoll-push"),
		log:         log.WithName("push"),
		timing:      pace,
		observers:   observers,
		changed:     newSignal(),
		links:       map[string]*link{},
	})
}

type hubClients struct {
	cached, live client.Reader
	writer       client.Client
}

// signal wakes one goroutine. Raising it never blocks, and several raises count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

type supervisor struct {
	hubClients
	informers   cache.Informers
	credentials toolscache.SharedInformer
	recorder    events.EventRecorder
	log         logr.Logger
	timing      timing
	changed     signal
	running     sync.WaitGroup
	observers   *Observers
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
		s.changed.raise()
	}).Stop()
	for ctx.Err() == nil {
		var retry <-chan time.Time
		if err := s.sync(ctx); err != nil && ctx.Err() == nil {
			s.log.Error(err, "Cannot update clusters; will retry")
			retry = time.After(s.timing.retry)
		}
		select {
		case <-ctx.Done():
		case <-s.changed:
		case <-retry:
		}
	}
	return nil
}

func (s *supervisor) watch(ctx context.Context) error {
	changed := func(any) { s.changed.raise() }
	onAnyChange := toolscache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, _ any) { s.changed.raise() }}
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
	toolscache.WaitForCacheSync(ctx.Done(), s.credentials.HasSynced)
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
	candidates := admit(list.Items, secrets)
	links := s.relink(ctx, candidates)
	s.observers.reroute(candidates, links)

	var writers errgroup.Group
	writers.SetLimit(hubWriters)
	failures := make([]error, len(candidates))
	for i, c := range candidates {
		found := c.refusal
		var capacity *clustersapi.Capacity
		if found == nil {
			l := links[c.cluster.Namespace]
			found, capacity = l.finding.Load(), l.lookout.capacity(c.cluster.Status.Capacity, !s.settled.Load())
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
		if c.refusal != nil {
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
		reported: s.changed, wake: newSignal(), cancel: cancel, done: make(chan struct{}),
	}
	l.lookout = &lookout{log: l.log, changes: s.observers.changes, reported: s.changed, pause: s.timing.capacity}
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
