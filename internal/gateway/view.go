package gateway

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/tunnel"
	"github.com/atoll-fleet/atoll/internal/wake"
)

const byName = "name"

// view is what a replica knows of the hub without asking. It has informers of its own, as the controllers' may not be running.
// What it returns is shared, and must not be changed.
type view struct {
	clusters, credentials, addresses, holders toolscache.SharedIndexInformer
	// changed gets a value when there may be something to publish.
	changed wake.Signal

	mu sync.Mutex
	// followers are the open tunnels and streams, by the name of their cluster.
	followers map[string]map[wake.Signal]bool
}

func startView(ctx context.Context, hub client.WithWatch, running *sync.WaitGroup) (*view, error) {
	v := &view{changed: wake.New(), followers: map[string]map[wake.Signal]bool{}}
	named := func(name string) fields.Selector { return fields.OneTermEqualSelector(metav1.ObjectNameField, name) }
	var synced []toolscache.DoneChecker
	for _, s := range []struct {
		informer *toolscache.SharedIndexInformer
		object   client.Object
		source   source
		onChange func(name string)
	}{
		{&v.clusters, &clustersapi.ManagedCluster{}, source{hub, &clustersapi.ManagedClusterList{}, "", nil}, v.clusterChanged},
		{&v.credentials, &corev1.Secret{}, source{hub, &corev1.SecretList{}, "", named(membership.CredentialName)}, func(string) {}},
		{&v.addresses, &corev1.ConfigMap{}, source{hub, &corev1.ConfigMapList{}, "", named(tunnel.AddressName)}, func(string) { v.changed.Raise() }},
		{&v.holders, &coordinationv1.Lease{}, source{hub, &coordinationv1.LeaseList{}, clustersapi.AgentsNamespace, nil}, func(string) {}},
	} {
		// An informer would retry a refusal for ever.
		if _, err := s.source.list(ctx, metav1.ListOptions{Limit: 1}); err != nil {
			return nil, fmt.Errorf("%w; 'atoll install' gives a hub the kinds and rights that it needs", err)
		}
		informer := toolscache.NewSharedIndexInformer(&toolscache.ListWatch{ListWithContextFunc: s.source.list, WatchFuncWithContext: s.source.watch}, s.object, 0,
			toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc, byName: indexByName})
		if err := informer.SetTransform(trim); err != nil {
			return nil, err
		}
		if _, err := informer.AddEventHandler(onChange(s.onChange)); err != nil {
			return nil, err
		}
		*s.informer, synced = informer, append(synced, informer.HasSyncedChecker())
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	if !toolscache.WaitFor(ctx, "", synced...) {
		return nil, context.Cause(ctx)
	}
	return v, nil
}

func (v *view) clusterChanged(name string) {
	v.changed.Raise()
	v.mu.Lock()
	defer v.mu.Unlock()
	for follower := range v.followers[name] {
		follower.Raise()
	}
}

// follow signals each change to the clusters of a name, until stop is called.
func (v *view) follow(name string) (changed <-chan struct{}, stop func()) {
	follower := wake.New()
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.followers[name] == nil {
		v.followers[name] = map[wake.Signal]bool{}
	}
	v.followers[name][follower] = true
	return follower, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.followers[name], follower)
		if len(v.followers[name]) == 0 {
			delete(v.followers, name)
		}
	}
}

// member returns the cluster that delivery knows by a name, or nil.
func (v *view) member(name string) *clustersapi.ManagedCluster {
	named := indexed(v.clusters, byName, name)
	var rivals []*clustersapi.ManagedCluster
	for _, cluster := range named {
		rivals = append(rivals, indexed(v.clusters, toolscache.NamespaceIndex, cluster.Namespace)...)
	}
	return memberAmong(rivals, name)
}

// memberAmong keeps a later ManagedCluster from taking over a name or a namespace.
func memberAmong(clusters []*clustersapi.ManagedCluster, name string) *clustersapi.ManagedCluster {
	members, _ := fleet.Members(clusters)
	for _, cluster := range clusters {
		if cluster.Name == name && cluster.DeletionTimestamp == nil &&
			slices.ContainsFunc(members, func(m fleet.Cluster) bool { return m.Name == name && m.Namespace == cluster.Namespace }) {
			return cluster
		}
	}
	return nil
}

// unchanged says why what was opened for a cluster must end, if it must.
func (v *view) unchanged(cluster *clustersapi.ManagedCluster) refusal {
	switch now := v.member(cluster.Name); {
	case now == nil || now.UID != cluster.UID:
		return tunnel.Refusal(http.StatusNotFound, "cluster %s has left the hub", cluster.Name)
	case now.Spec.SyncMode != cluster.Spec.SyncMode:
		return tunnel.Refusal(http.StatusConflict, "the syncMode of cluster %s has changed to %s", cluster.Name, now.Spec.SyncMode)
	}
	return nil
}

func indexed(informer toolscache.SharedIndexInformer, index, value string) []*clustersapi.ManagedCluster {
	found, _ := informer.GetIndexer().ByIndex(index, value) // the index exists
	clusters := make([]*clustersapi.ManagedCluster, len(found))
	for i, object := range found {
		clusters[i] = object.(*clustersapi.ManagedCluster)
	}
	return clusters
}

// cached returns nil if the informer does not have the object.
func cached[T any](informer toolscache.SharedIndexInformer, namespace, name string) *T {
	object, _, _ := informer.GetStore().GetByKey(namespace + "/" + name) // a store in memory does not fail
	typed, _ := object.(*T)
	return typed
}
