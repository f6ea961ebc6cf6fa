package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/atoll-fleet/atoll/internal/tenure"
)

const (
	// LeaseName names the Lease that the leading replica holds.
	LeaseName = "atoll-hub"
	// renewDeadline is the manager's default.
	renewDeadline = 10 * time.Second
)

// whileLeading calls work for each term as the leader.
// A standby keeps no cache: one that had fallen behind would undo changes in the members when it took over.
func whileLeading(ctx context.Context, hub *rest.Config, options Options, work manager.RunnableFunc) error {
	if options.LeaderElectionNamespace == "" {
		options.Health.readyUntil(endOfTime)
		return work(ctx)
	}
	lease, err := newLease(ctx, hub, options)
	if err != nil {
		return fmt.Errorf("set up the hub: %w", err)
	}
	lock := tenure.New(lease)
	mgr, err := manager.New(hub, manager.Options{
		Logger: options.Log.V(1), Metrics: metricsserver.Options{BindAddress: "0"},
		LeaderElection: true, LeaderElectionID: LeaseName, LeaderElectionReleaseOnCancel: true, LeaderElectionResourceLockInterface: lock,
	})
	if err == nil {
		err = mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return lock.Run(ctx, work) }))
	}
	if err != nil {
		return fmt.Errorf("set up the hub: %w", err)
	}
	return mgr.Start(ctx)
}

func newLease(ctx context.Context, hub *rest.Config, options Options) (resourcelock.Interface, error) {
	hub = rest.AddUserAgent(rest.CopyConfig(hub), "leader-election")
	hub.Timeout = renewDeadline / 2 // one request that hangs must not cost the Lease
	clients, err := kubernetes.NewForConfig(hub)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // only for people who read the Lease
	identity := cmp.Or(options.Identity, host+"_"+rand.Text())
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: options.LeaderElectionNamespace, Name: LeaseName},
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		Client: &signedLeases{
			LeaseInterface: clients.CoordinationV1().Leases(options.LeaderElectionNamespace),
			identity:       identity, health: options.Health, log: options.Log,
			holder: sync.OnceValue(func() string { return describeSelf(ctx, clients) }),
		},
	}, nil
}

// signedLeases says in the Lease who holds it, and tells the replica's Health of each contact.
type signedLeases struct {
	coordinationv1client.LeaseInterface
	identity string
	// holder is first called for a write, so that a standby only ever reads.
	holder     func() string
	health     *Health
	log        logr.Logger
	standingBy sync.Once
}

func (s *signedLeases) Leases(string) coordinationv1client.LeaseInterface { return s }

func (s *signedLeases) Get(ctx context.Context, name string, options metav1.GetOptions) (*coordinationv1.Lease, error) {
	lease, err := s.LeaseInterface.Get(ctx, name, options)
	if err == nil && holderOf(lease) != "" && holderOf(lease) != s.identity { // a leader must be able to write as well
		s.health.heard()
		s.standingBy.Do(func() { s.log.Info("Standing by, as another replica holds the Lease", "holder", holderOf(lease)) })
	}
	return lease, err
}

func (s *signedLeases) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return s.written(s.LeaseInterface.Create(ctx, s.sign(lease), options))
}

func (s *signedLeases) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return s.written(s.LeaseInterface.Update(ctx, s.sign(lease), options))
}

func (s *signedLeases) sign(lease *coordinationv1.Lease) *coordinationv1.Lease {
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationHolder, s.holder())
	return lease
}

func (s *signedLeases) written(lease *coordinationv1.Lease, err error) (*coordinationv1.Lease, error) {
	if err == nil {
		s.health.heard()
	}
	return lease, err
}
