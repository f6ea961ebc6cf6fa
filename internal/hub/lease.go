package hub

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

const (
	leaseName = "atoll-hub"
	// staleAfter allows for a change of leader, and for clocks that differ.
	staleAfter = time.Minute
)

// StoppedSince tells whether the usual Lease shows that no hub is running. Without a Lease to read, it says no.
func StoppedSince(ctx context.Context, reader client.Reader, now time.Time) (since time.Time, stopped bool) {
	var lease coordinationv1.Lease
	if reader.Get(ctx, client.ObjectKey{Namespace: appsapi.TemplateNamespace, Name: leaseName}, &lease) != nil || lease.Spec.RenewTime == nil {
		return time.Time{}, false
	}
	since = lease.Spec.RenewTime.Time
	return since, ptr.Deref(lease.Spec.HolderIdentity, "") == "" || now.Sub(since) > staleAfter
}
