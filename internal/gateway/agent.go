package gateway

import (
	"context"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

// tokenTimeout allows for a slow link that is busy with a large answer.
const tokenTimeout = 30 * time.Second

// serveAgent lasts as long as the tunnel.
func (g *Gateway) serveAgent(w http.ResponseWriter, request *http.Request) {
	who, refused := g.reviewer.byToken(request.Context(), bearerToken(request.Header))
	if refused != nil {
		g.refuseStranger(w, request, refused)
		return
	}
	namespace, name, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, tunnel.PathPrefix), "/")
	log := g.options.Log.WithValues("cluster", name, "user", who.GetName(), "from", request.RemoteAddr)
	cluster := g.view.member(name)
	if refused := admitAgent(who.GetName(), namespace, name, cluster, request.Header.Get("Upgrade")); refused != nil {
		log.Info("Tunnel refused", "reason", refused.Error())
		tunnel.Refuse(w, request, refused)
		return
	}
	session, err := tunnel.Accept(w)
	if err != nil {
		log.Error(err, "Cannot open a tunnel")
		return
	}
	ctx, end := context.WithCancel(request.Context())
	defer end()
	go func() {
		<-session.Done()
		end()
	}()
	remove := g.tunnels.add(cluster, session)
	defer remove()
	log.Info("Tunnel opened")

	recheck := func() refusal {
		if err := g.tunnels.claim(ctx, cluster, false); err != nil && ctx.Err() == nil {
			log.Error(err, "Other replicas cannot use this tunnel")
		}
		return g.recheckAgent(ctx, session, namespace)
	}
	if err := g.tunnels.claim(ctx, cluster, true); err != nil && ctx.Err() == nil {
		log.Error(err, "Other replicas cannot use this tunnel")
	}
	if refused = g.recheckAgent(ctx, session, namespace); refused == nil {
		refused = g.watchOver(ctx, cluster, recheck)
	}
	reason := "the connection ended"
	if refused != nil {
		reason = refused.Error()
	}
	log.Info("Tunnel closed", "reason", reason)
}

func agentOf(namespace string) string {
	return serviceaccount.MakeUsername(namespace, clustersapi.AgentAccount)
}

// admitAgent decides whether a user may open a tunnel. cluster is the member of that name, or nil.
func admitAgent(user, namespace, name string, cluster *clustersapi.ManagedCluster, upgrade string) refusal {
	switch {
	case user != agentOf(namespace):
		return tunnel.Refusal(http.StatusForbidden, "only ServiceAccount %s/%s may open this tunnel, and %q is not that", namespace, clustersapi.AgentAccount, user)
	case cluster == nil || cluster.Namespace != namespace:
		return tunnel.Refusal(http.StatusForbidden, "the hub has no member %s in namespace %s; if the cluster has left, join it again", name, namespace)
	case cluster.Spec.SyncMode != clustersapi.Dual:
		return tunnel.Refusal(http.StatusConflict, "the syncMode of cluster %s is %s; set it to Dual, or run the agent without --tunnel", name, cluster.Spec.SyncMode)
	case upgrade != tunnel.Protocol:
		return tunnel.Refusal(http.StatusBadRequest, "the gateway speaks %s, and was asked for %.40q; run the same release of Atoll on both sides", tunnel.Protocol, upgrade)
	}
	return nil
}

// recheckAgent keeps a tunnel through an outage of the hub's API server, which all agents coming back at once would not help.
func (g *Gateway) recheckAgent(ctx context.Context, session *tunnel.Session, namespace string) refusal {
	asking, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	token, err := session.Token(asking)
	if err != nil {
		return tunnel.Refusal(http.StatusBadGateway, "the agent does not answer: %v", err)
	}
	switch who, refused := g.reviewer.byToken(ctx, token); {
	case refused != nil && apierrors.IsUnauthorized(refused):
		return refused
	case refused == nil && who.GetName() != agentOf(namespace):
		return tunnel.Refusal(http.StatusForbidden, "the agent's token is now that of %q", who.GetName())
	}
	return nil
}
