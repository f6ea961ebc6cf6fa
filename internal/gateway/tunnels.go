package gateway

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

const (
	// annotationPeer holds, on a tunnel's Lease, the address of the replica that has the tunnel.
	annotationPeer = "clusters.clusternet.io/gateway-peer"
	// maxOpenings allows for an agent that is being replaced, and for dead connections that are not noticed yet.
	maxOpenings = 3
	// releaseTimeout is short, as it delays a hub's exit, and the agent's next tunnel overwrites the Lease in any case.
	releaseTimeout = 2 * time.Second
)

// tunnels are those that this replica holds. A Lease for each, written once and not renewed, tells the other replicas.
type tunnels struct {
	hub     client.Client
	view    *view
	options Options

	mu sync.Mutex
	// open is by cluster name, oldest first.
	open     map[string][]*opening
	stopping bool
	serving  sync.WaitGroup
}

type opening struct {
	// cluster tells the member from an earlier one of its name.
	cluster types.UID
	session *tunnel.Session
}

// add puts a tunnel in service, until remove closes it.
func (t *tunnels) add(cluster *clustersapi.ManagedCluster, session *tunnel.Session) (remove func()) {
	added := &opening{cluster.UID, session}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopping {
		return session.Close
	}
	t.serving.Add(1)
	open := t.open[cluster.Name]
	if len(open) == maxOpenings {
		go open[0].session.Close()
		open = open[1:]
	}
	open = append(open, added)
	t.open[cluster.Name] = open
	return func() {
		defer t.serving.Done()
		if t.drop(cluster.Name, added) {
			t.release(cluster.Name)
		}
		session.Close()
	}
}

func (t *tunnels) drop(name string, dropped *opening) (last bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[name] = slices.DeleteFunc(t.open[name], func(o *opening) bool { return o == dropped })
	if last = len(t.open[name]) == 0; last {
		delete(t.open, name)
	}
	return last
}

func (t *tunnels) awaitClosed() {
	t.mu.Lock()
	t.stopping = true
	t.mu.Unlock()
	t.serving.Wait()
}

// local returns this replica's newest tunnel to a cluster, or nil.
func (t *tunnels) local(cluster *clustersapi.ManagedCluster) *tunnel.Session {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, o := range slices.Backward(t.open[cluster.Name]) {
		if o.cluster == cluster.UID {
			return o.session
		}
	}
	return nil
}

func leaseOf(cluster string) client.ObjectKey {
	return client.ObjectKey{Namespace: clustersapi.AgentsNamespace, Name: "tunnel-" + cluster}
}

// holder returns the address of another replica that claims a cluster's tunnel, if one does.
func (t *tunnels) holder(ctx context.Context, cluster *clustersapi.ManagedCluster) string {
	key := leaseOf(cluster.Name)
	lease := cached[coordinationv1.Lease](t.view.holders, key.Namespace, key.Name)
	if lease == nil {
		ctx, cancel := context.WithTimeout(ctx, hubTimeout)
		defer cancel()
		if lease = new(coordinationv1.Lease); t.hub.Get(ctx, key, lease) != nil { // the view may lag
			return ""
		}
	}
	if peer := lease.Annotations[annotationPeer]; peer != t.options.PeerAddr {
		return peer
	}
	return ""
}

// claim records that this replica has a cluster's tunnel. Only a new tunnel displaces another replica's claim.
func (t *tunnels) claim(ctx context.Context, cluster *clustersapi.ManagedCluster, displace bool) error {
	key := leaseOf(cluster.Name)
	if t.options.PeerAddr == "" || !displace && cached[coordinationv1.Lease](t.view.holders, key.Namespace, key.Name) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	lease := coordinationapply.Lease(key.Name, key.Namespace).WithAnnotations(map[string]string{annotationPeer: t.options.PeerAddr}).
		WithSpec(coordinationapply.LeaseSpec().WithHolderIdentity(t.options.Identity).WithAcquireTime(metav1.NowMicro()))
	if err := t.hub.Apply(ctx, lease, fieldOwner, client.ForceOwnership); err != nil {
		return fmt.Errorf("write Lease %s: %w", key, err)
	}
	return nil
}

// release withdraws this replica's claim, and leaves one that has taken its place.
func (t *tunnels) release(cluster string) {
	key := leaseOf(cluster)
	lease := cached[coordinationv1.Lease](t.view.holders, key.Namespace, key.Name)
	if lease == nil || lease.Annotations[annotationPeer] != t.options.PeerAddr {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	err := t.hub.Delete(ctx, lease.DeepCopy(), client.Preconditions{ResourceVersion: &lease.ResourceVersion})
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		t.options.Log.V(1).Info("Cannot delete a closed tunnel's Lease", "lease", key, "error", err)
	}
}
