// Package gateway lets a hub's users reach its members, each as themselves. Every replica of the hub runs one.
package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

const (
	// clustersPath and a cluster's name make the path of that member's API.
	clustersPath = "/clusters/"
	// peerPath takes the place of clustersPath between replicas.
	peerPath = "/peer/"

	// hubTimeout bounds each question to the hub's API server.
	hubTimeout = 10 * time.Second
)

// Gateway is one replica's server.
type Gateway struct {
	options   Options
	view      *view
	keys      *keyring
	reviewer  *reviewer
	tunnels   *tunnels
	upstreams *upstreams

	running sync.WaitGroup
	err     error
}

// Start returns once the gateway serves, which it does until ctx ends. It takes over the listener.
func Start(ctx context.Context, hub *rest.Config, listener net.Listener, options Options) (_ *Gateway, err error) {
	ctx, stop := context.WithCancel(ctx)
	g := &Gateway{}
	defer func() {
		if err != nil {
			stop()
			_ = listener.Close() // nothing was accepted
			g.running.Wait()
			err = fmt.Errorf("start the gateway: %w", err)
		}
	}()
	if g.options, err = options.withDefaults(listener.Addr().String()); err != nil {
		return nil, err
	}
	live, err := store.Connect(hub)
	if err != nil {
		return nil, err
	}
	if g.view, err = startView(ctx, live, &g.running); err != nil {
		return nil, err
	}
	if err := g.assemble(ctx, live); err != nil {
		return nil, err
	}
	g.running.Go(func() {
		defer stop()
		g.err = g.serve(ctx, listener)
	})
	g.options.Log.V(1).Info("The gateway is running", "address", listener.Addr().String(), "url", g.options.URL)
	return g, nil
}

func (g *Gateway) assemble(ctx context.Context, live client.Client) error {
	g.keys = &keyring{hub: live}
	g.reviewer = newReviewer(live, g.options)
	g.tunnels = &tunnels{hub: live, view: g.view, options: g.options, open: map[string][]*opening{}}
	g.upstreams = newUpstreams()

	p := &publisher{hub: live, view: g.view, keys: g.keys, options: g.options}
	err := p.publish(ctx)
	if g.keys.current.Load() == nil {
		return err
	}
	g.running.Go(func() { p.run(ctx, err) })
	return nil
}

// Wait returns when the gateway has stopped, with the failure that stopped it, if any.
func (g *Gateway) Wait() error {
	g.running.Wait()
	return g.err
}

func (g *Gateway) serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           http.HandlerFunc(g.route),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    128 << 10,
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: 1000, SendPingTimeout: time.Minute},
		ErrorLog:          tunnel.Quiet,
		TLSConfig: &tls.Config{
			MinVersion:     tls.VersionTLS12,
			ClientAuth:     tls.RequestClientCert,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &g.keys.current.Load().leaf, nil },
		},
		DisableGeneralOptionsHandler: true,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() }) // clients retry at another replica
	if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("the gateway stopped: %w", err)
	}
	g.tunnels.awaitClosed()
	g.keys.current.Load().peers.CloseIdleConnections()
	return nil
}

// route is no ServeMux, which would tidy paths that are the member's to judge.
func (g *Gateway) route(w http.ResponseWriter, request *http.Request) {
	switch path := request.URL.EscapedPath(); {
	case strings.HasPrefix(path, clustersPath):
		g.serveCaller(w, request)
	case strings.HasPrefix(path, tunnel.PathPrefix):
		g.serveAgent(w, request)
	case strings.HasPrefix(path, peerPath):
		g.servePeer(w, request)
	default:
		tunnel.Refuse(w, request, tunnel.Refusal(http.StatusNotFound,
			"this is Atoll's gateway, where a member's paths start with %sNAME; with 'kubectl --raw', write that out", clustersPath))
	}
}

// refusal is an error that is sent to the client as it is.
type refusal = *apierrors.StatusError
