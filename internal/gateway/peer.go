package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"time"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

// headerCluster carries the UID of the cluster for which a caller was authorized, as two replicas' views may differ.
const headerCluster = "Atoll-Cluster-Uid"

const peerTimeout = 5 * time.Second

// newPeerTransport speaks HTTP/1.1, which upgrades need, and only to a holder of the gateway's CA.
func newPeerTransport(k *keys) *http.Transport {
	return &http.Transport{
		DialContext:         (&net.Dialer{Timeout: peerTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{ServerName: tunnel.ServerName, RootCAs: k.roots, Certificates: []tls.Certificate{k.leaf}, MinVersion: tls.VersionTLS13},
		TLSHandshakeTimeout: peerTimeout,
		DisableCompression:  true, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
	}
}

func (g *Gateway) peerUpstream(peer string, cluster *clustersapi.ManagedCluster) tunnel.Upstream {
	return tunnel.Upstream{URL: &url.URL{Scheme: "https", Host: peer, Path: peerPath + cluster.Name}, Transport: toPeer{g.keys.current.Load().peers, cluster}}
}

type toPeer struct {
	next    http.RoundTripper
	cluster *clustersapi.ManagedCluster
}

func (t toPeer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set(headerCluster, string(t.cluster.UID))
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, tunnel.Refusal(http.StatusServiceUnavailable, "the hub's replica that had the tunnel of cluster %s does not answer: %v; "+
			"try again when the agent has reconnected, or check that replica's --gateway-peer-addr", t.cluster.Name, err)
	}
	return response, nil
}

// servePeer takes a request that another replica has checked and logged. It forwards no further, so there can be no loop.
func (g *Gateway) servePeer(w http.ResponseWriter, request *http.Request) {
	if !g.keys.current.Load().isReplica(request.TLS) {
		tunnel.Refuse(w, request, tunnel.Refusal(http.StatusForbidden, "only the hub's replicas may use %s; a member's paths start with %sNAME", peerPath, clustersPath))
		return
	}
	name, refused := clusterIn(request, peerPath)
	if refused != nil {
		tunnel.Refuse(w, request, refused)
		return
	}
	var session *tunnel.Session
	if cluster := g.view.member(name); cluster != nil && string(cluster.UID) == request.Header.Get(headerCluster) {
		session = g.tunnels.local(cluster)
	}
	if session == nil {
		tunnel.Refuse(w, request, noTunnel(name))
		return
	}
	http.StripPrefix(peerPath+name, tunnel.Relay{
		To:      session.Member(),
		Prepare: func(header http.Header) { header.Del(headerCluster) },
		Failed: func(w http.ResponseWriter, request *http.Request, err error) {
			tunnel.Refuse(w, request, unreachable(name, err))
		},
	}).ServeHTTP(w, request)
}

// isReplica checks the name too, as an administrator's own CA may sign more than replicas.
func (k *keys) isReplica(connection *tls.ConnectionState) bool {
	if len(connection.PeerCertificates) == 0 {
		return false
	}
	_, err := connection.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: k.roots, DNSName: tunnel.ServerName, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err == nil
}
