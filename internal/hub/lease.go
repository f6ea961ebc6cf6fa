package hub

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

const (
	leaseName = "atoll-hub"
	// renewDeadline is the manager's default.
	renewDeadline = 10 * time.Second
	// staleAfter allows for a change of leader, and for clocks that differ.
	staleAfter = time.Minute
)

// namedLock returns nil, which leaves the lock to the manager, unless the options name the holder.
func namedLock(hub *rest.Config, options Options) (resourcelock.Interface, error) {
	if options.Identity == "" {
		return nil, nil
	}
	return resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, options.LeaderElectionNamespace, leaseName,
		resourcelock.ResourceLockConfig{Identity: options.Identity}, hub, renewDeadline)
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
