package agent

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/tenure"
	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	leaseDuration = 30 * time.Second
	renewDeadline = 20 * time.Second
	retryPeriod   = 3 * time.Second
)

// election keeps two agents from delivering to one member. Its Lease is in the member, so it needs no hub.
type election struct {
	// terms gets a context each time that this agent begins to lead, which ends when it no longer does.
	terms chan context.Context
	// rival is raised while another is known to lead.
	rival wake.Signal
	// resign lets another agent take over at once.
	resign func()
	// fence keeps an agent that was paused from writing before it learns that another leads.
	fence func(context.Context) context.Context
}

func (a *Agent) campaign(ctx context.Context) (*election, error) {
	if err := a.insist(ctx, func() error { return a.ensureNamespace(ctx) }); err != nil {
		return nil, err
	}
	e := &election{terms: make(chan context.Context, 1), rival: wake.New(), resign: func() {}, fence: func(ctx context.Context) context.Context { return ctx }}
	if a.Identity == "" {
		e.terms <- ctx
		return e, nil
	}
	lease, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, membership.AccountNamespace, manifests.AgentLease,
		resourcelock.ResourceLockConfig{Identity: a.Identity}, a.member, renewDeadline)
	if err != nil {
		return nil, err
	}
	lock := tenure.New(lease)
	e.fence = lock.Fence
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: e.begin,
			OnStoppedLeading: func() {},
			OnNewLeader: func(leader string) {
				if leader != a.Identity && leader != "" {
					a.Log.Info("Another agent holds the Lease", "holder", leader)
					e.rival.Raise()
				}
			},
		},
	})
	if err != nil {
		return nil, err
	}
	// The Lease is given up only after the work has stopped.
	running, stop := context.WithCancel(klog.NewContext(context.WithoutCancel(ctx), a.Log.V(1)))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for running.Err() == nil {
			elector.Run(running)
		}
	}()
	e.resign = func() {
		stop()
		<-done
	}
	return e, nil
}

func (e *election) begin(term context.Context) {
	select {
	case <-e.rival: // no longer true
	default:
	}
	select {
	case e.terms <- term:
	case <-term.Done():
	}
}

// ensureNamespace is for an agent that runs outside its cluster.
func (a *Agent) ensureNamespace(ctx context.Context) error {
	namespaces := a.prober.Client.Namespaces()
	_, err := namespaces.Get(ctx, membership.AccountNamespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: membership.AccountNamespace}}, metav1.CreateOptions{})
	}
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create namespace %s in the member: %w", membership.AccountNamespace, err)
	}
	return nil
}
