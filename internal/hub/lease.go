package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/tenure"
)

const (
	leaseName = "atoll-hub"
	// renewDeadline is the manager's default.
	renewDeadline = 10 * time.Second
	// staleAfter allows for a change of leader, and for clocks that differ.
	staleAfter = time.Minute
)

// whileLeading serves health and metrics, and calls work for each term as the leader.
// A standby keeps no cache: one that had fallen behind would undo changes in the members when it took over.
func whileLeading(ctx context.Context, hub *rest.Config, options Options, work manager.RunnableFunc) error {
	settings := manager.Options{
		Logger:                 options.Log.V(1),
		HealthProbeBindAddress: options.HealthAddr,
		Metrics:                metricsserver.Options{BindAddress: cmp.Or(options.MetricsAddr, "0")},
	}
	lead := work
	if options.LeaderElectionNamespace != "" {
		host, _ := os.Hostname() // only for people who read the Lease
		lease, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, options.LeaderElectionNamespace, leaseName,
			resourcelock.ResourceLockConfig{Identity: cmp.Or(options.Identity, host+"_"+rand.Text())}, hub, renewDeadline)
		if err != nil {
			return err
		}
		lock := tenure.New(lease)
		settings.LeaderElection, settings.LeaderElectionID, settings.LeaderElectionReleaseOnCancel = true, leaseName, true
		settings.LeaderElectionResourceLockInterface = lock
		lead = func(ctx context.Context) error { return lock.Run(ctx, work) }
	}
	mgr, err := manager.New(hub, settings)
	if err == nil {
		err = errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping), mgr.Add(lead))
	}
	if err != nil {
		return fmt.Errorf("set up the hub: %w", err)
	}
	return mgr.Start(ctx)
}

// StoppedSince tells whether the usual Lease shows that no hub is running. Without a Lease to read, it says no.
func StoppedSince(ctx context.Context, reader client.Reader, now time.Time) (since time.Time, stopped bool) {
	var lease coordinationv1.Lease
	if reader.Get(ctx, client.ObjectKey{Namespace: appsapi.TemplateNamespace, Name: leaseName}, &lease) != nil || lease.Spec.RenewTime == nil {
		return time.Time{}, false
	}
	since = lease.Spec.RenewTime.Time
	return since, ptr.Deref(lease.Spec.HolderIdentity, "") == "" || now.Sub(since) > staleAfter
}
