package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

// upstreamOf chooses the way to a member.
func (g *Gateway) upstreamOf(ctx context.Context, cluster *clustersapi.ManagedCluster) (tunnel.Upstream, refusal) {
	switch cluster.Spec.SyncMode {
	case clustersapi.Push:
		direct, err := g.upstreams.of(cluster.Name, cached[corev1.Secret](g.view.credentials, cluster.Namespace, membership.CredentialName))
		if err != nil {
			return direct, tunnel.Refusal(http.StatusServiceUnavailable, "the hub has no usable credential for cluster %s (%v); run 'atoll join %[1]s' again", cluster.Name, err)
		}
		return direct, nil
	case clustersapi.Dual:
		if session := g.tunnels.local(cluster); session != nil {
			return session.Member(), nil
		}
		if peer := g.tunnels.holder(ctx, cluster); peer != "" {
			return g.peerUpstream(peer, cluster), nil
		}
		return tunnel.Upstream{}, noTunnel(cluster.Name)
	}
	return tunnel.Upstream{}, tunnel.Refusal(http.StatusServiceUnavailable, "%s", pullOnly(cluster.Name))
}

func pullOnly(cluster string) string {
	return fmt.Sprintf("cluster %s is in Pull mode, in which the hub has no way into it; run its agent with --tunnel, and set its syncMode to Dual", cluster)
}

func noTunnel(cluster string) refusal {
	return tunnel.Refusal(http.StatusServiceUnavailable, "the agent of cluster %s has no tunnel open; check that it runs with --tunnel, and see its log", cluster)
}

// upstreams keeps the way to each push member that is in use, until its credential changes.
type upstreams struct{ known *cache.LRUExpireCache }

func newUpstreams() *upstreams { return &upstreams{cache.NewLRUExpireCache(memoSize)} }

func (u *upstreams) of(cluster string, secret *corev1.Secret) (tunnel.Upstream, error) {
	if secret == nil {
		return tunnel.Upstream{}, errors.New("its Secret is missing")
	}
	key := [...]string{cluster, string(secret.UID), secret.ResourceVersion}
	if known, ok := u.known.Get(key); ok {
		return known.(tunnel.Upstream), nil
	}
	credential, err := membership.ParseCredential(secret)
	if err != nil {
		return tunnel.Upstream{}, err
	}
	if credential.ClusterName != cluster {
		return tunnel.Upstream{}, fmt.Errorf("the one in its namespace is that of cluster %s", credential.ClusterName)
	}
	config, err := credential.Config()
	if err != nil {
		return tunnel.Upstream{}, err
	}
	config.BearerToken = credential.Token.Value
	upstream, err := tunnel.NewUpstream(config)
	if err == nil {
		u.known.Add(key, upstream, time.Hour)
	}
	return upstream, err
}
