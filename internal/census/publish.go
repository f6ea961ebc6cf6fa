package census

import (
	"context"
	"encoding/json"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/wake"
)

const (
	// pace separates two counts, and so two writes.
	pace = 2 * time.Second
	// recheck is when a census that has not changed is compared with the stored one, which may have been deleted.
	recheck = 5 * time.Minute
	timeout = 30 * time.Second
)

// Publisher keeps a hub's census current. As a manager's runnable, it runs only in the leader.
type Publisher struct {
	// Cached must hold ManagedClusters.
	Cached, Live client.Reader
	Writer       client.Writer
	Log          logr.Logger
}

// Start returns when ctx ends.
func (p *Publisher) Start(ctx context.Context) error {
	var published clustersapi.Census
	var at time.Time
	for ; ctx.Err() == nil; wake.Sleep(ctx, pace) {
		counted, err := p.count(ctx)
		if err == nil && (counted != published || time.Since(at) > recheck) {
			if err = p.store(ctx, counted); err == nil {
				published, at = counted, time.Now()
			}
		}
		if err != nil && ctx.Err() == nil {
			p.Log.V(1).Info("Cannot publish the count of clusters; will retry", "error", err.Error())
		}
	}
	return nil
}

func (p *Publisher) count(ctx context.Context) (clustersapi.Census, error) {
	var list clustersapi.ManagedClusterList
	err := p.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy)
	members := make([]*clustersapi.ManagedCluster, len(list.Items))
	for i := range list.Items {
		members[i] = &list.Items[i]
	}
	return Take(members), err
}

func (p *Publisher) store(ctx context.Context, counted clustersapi.Census) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: appsapi.TemplateNamespace, Name: clustersapi.CensusLease}}
	if err := p.Live.Get(ctx, client.ObjectKeyFromObject(lease), lease); client.IgnoreNotFound(err) != nil {
		return err
	}
	if Parse(lease.Annotations[clustersapi.AnnotationCensus]) == counted {
		return nil
	}
	text, _ := json.Marshal(counted) // numbers always encode
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, clustersapi.AnnotationCensus, string(text))
	if lease.UID == "" {
		return p.Writer.Create(ctx, lease)
	}
	return p.Writer.Update(ctx, lease)
}
