package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/uuid"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

// lingering is the age at which a request counts as a stream, and is supervised.
const lingering = time.Second

// visit is a caller's request that has passed every check.
type visit struct {
	who     user.Info
	as      identity
	cluster *clustersapi.ManagedCluster
}

func (g *Gateway) serveCaller(w http.ResponseWriter, request *http.Request) {
	from, _, _ := net.SplitHostPort(request.RemoteAddr)
	who, refused := g.reviewer.authenticate(request)
	if refused != nil {
		g.refuseStranger(w, request, refused)
		return
	}
	// The query is left out, as that of an exec holds the command.
	log := g.options.Log.WithValues("user", who.GetName(), "from", from, "method", request.Method, "path", request.URL.Path)
	v, refused := g.admit(request, who)
	var to tunnel.Upstream
	if refused == nil {
		to, refused = g.upstreamOf(request.Context(), v.cluster)
	}
	if refused != nil {
		log.Info("Access refused", "status", refused.ErrStatus.Code, "reason", refused.Error())
		tunnel.Refuse(w, request, refused)
		return
	}

	auditID, prefix := uuid.NewString(), clustersPath+v.cluster.Name
	log = log.WithValues("cluster", v.cluster.Name, "as", v.as.user, "auditID", auditID)
	var logged sync.Once // an upgrade can fail after its answer
	ctx, end := context.WithCancel(request.Context())
	defer end()
	defer time.AfterFunc(lingering, func() { g.supervise(ctx, end, v, log) }).Stop()
	http.StripPrefix(prefix, tunnel.Relay{
		To: to,
		Prepare: func(header http.Header) {
			v.as.stamp(header)
			header.Set("Audit-Id", auditID)
			header.Set("X-Forwarded-For", from)
		},
		Answered: func(response *http.Response) error {
			if refused := adjust(response, request.URL, v.cluster.Name); refused != nil {
				return refused
			}
			logged.Do(func() { log.Info("Access", "status", response.StatusCode) })
			return nil
		},
		Failed: func(w http.ResponseWriter, request *http.Request, err error) {
			refused := unreachable(v.cluster.Name, err)
			logged.Do(func() { log.Info("Access", "status", refused.ErrStatus.Code, "reason", refused.Error()) })
			tunnel.Refuse(w, request, refused)
		},
	}).ServeHTTP(w, request.WithContext(ctx))
}

// refuseStranger keeps to the verbose log what anybody can cause, and to the log what is the hub's own trouble.
func (g *Gateway) refuseStranger(w http.ResponseWriter, request *http.Request, refused refusal) {
	if apierrors.IsUnauthorized(refused) {
		g.options.Log.V(1).Info("Access refused", "from", request.RemoteAddr, "status", refused.ErrStatus.Code, "reason", refused.Error())
	} else {
		g.options.Log.Error(refused, "Cannot authenticate", "from", request.RemoteAddr)
		refused = tunnel.Refusal(http.StatusServiceUnavailable, "the gateway cannot ask the hub's API server who you are; the hub's log says why")
	}
	tunnel.Refuse(w, request, refused)
}

func (g *Gateway) admit(request *http.Request, who user.Info) (v visit, refused refusal) {
	name, refused := clusterIn(request, clustersPath)
	if refused != nil {
		return v, refused
	}
	v = visit{who: who, cluster: g.view.member(name)}
	// Only those who could reach a cluster learn that there is none.
	namespace := fleet.DefaultClusterNamespace(name)
	if v.cluster != nil {
		namespace = v.cluster.Namespace
	}
	if refused := g.reviewer.authorize(request.Context(), who, namespace, name); refused != nil {
		return v, refused
	}
	if v.cluster == nil {
		// Not 404, which kubectl and Helm would take for the member's word that an object does not exist.
		return v, tunnel.Refusal(http.StatusServiceUnavailable, "cluster %s is not a member of this hub; 'atoll clusters' lists the members", name)
	}
	if refused := checkRequest(request); refused != nil {
		return v, refused
	}
	v.as, refused = identityOf(who)
	return v, refused
}

// supervise ends a stream when its cluster leaves or its caller loses the right. As in Kubernetes, it outlives
// the credential that opened it, which may last only minutes, and an outage of the hub's API server.
func (g *Gateway) supervise(ctx context.Context, end func(), v visit, log logr.Logger) {
	refused := g.watchOver(ctx, v.cluster, func() refusal {
		if refused := g.reviewer.authorize(ctx, v.who, v.cluster.Namespace, v.cluster.Name); refused != nil && apierrors.IsForbidden(refused) {
			return refused
		}
		return nil
	})
	if refused != nil {
		log.Info("Access ended", "reason", refused.Error())
		end()
	}
}

func unreachable(cluster string, err error) refusal {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused
	}
	return tunnel.Refusal(http.StatusBadGateway, "the hub cannot reach cluster %s: %v; see 'atoll clusters'", cluster, err)
}
