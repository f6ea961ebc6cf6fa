// Package up puts the embedded hub together: etcd, an API server with Atoll's kinds, the controllers and the sandbox.
package up

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/auth"
	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/apiserver/lifecycle"
	"github.com/atoll-fleet/atoll/internal/datadir"
	"github.com/atoll-fleet/atoll/internal/etcd"
	"github.com/atoll-fleet/atoll/internal/sandbox"
)

// Hub is a running embedded hub.
type Hub struct {
	options   Options
	dir       *datadir.Dir
	listener  net.Listener
	url       string
	store     *etcd.Store
	authority *auth.Authority
	loopback  *rest.Config
	sandbox   *sandbox.Sandbox

	gateway    net.Listener
	gatewayURL string

	// The controllers stop first, so that they can give up their Lease, and see no member go.
	controllers, members, server *layer

	stopped chan struct{}
	err     error
}

// Start returns once the hub is ready and its kubeconfig is written. It runs until ctx ends, or a part fails.
// If ctx ends during the start, the error is its cause.
func Start(ctx context.Context, options Options) (*Hub, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	dir, err := datadir.Open(options.DataDir)
	if err != nil {
		return nil, err
	}
	running, fail := context.WithCancelCause(logr.NewContext(ctx, options.Log.V(1))) // the libraries log to it
	h := &Hub{
		options: options, dir: dir, stopped: make(chan struct{}),
		controllers: newLayer(running, fail), members: newLayer(running, fail), server: newLayer(running, fail),
	}
	if err = h.open(running); err == nil {
		running, _ = h.store.Guard(running) // fail ends it
		err = h.start(running)
	}
	if err != nil {
		fail(err)
		h.stop()
		return nil, context.Cause(running)
	}
	go func() {
		defer close(h.stopped)
		<-running.Done()
		if ctx.Err() == nil {
			h.err = context.Cause(running)
		}
		fail(nil)
		h.stop()
		h.err = cmp.Or(h.store.Err(), h.err)
	}()
	return h, nil
}

// open takes the ports before it touches the data.
func (h *Hub) open(ctx context.Context) (err error) {
	if h.listener, err = listen(h.options.Listen, h.dir.Port()); err != nil {
		return err
	}
	if h.gateway, err = listenForGateway(h.options.GatewayAddr, h.listener.Addr().(*net.TCPAddr), h.dir.GatewayPort()); err != nil {
		return err
	}
	if h.store, err = h.dir.Store(ctx, h.options.Etcd, etcd.Options{Quota: h.options.Quota, Log: h.options.Log}); err != nil {
		return err
	}
	if h.options.AuditDir != "" {
		if err := os.MkdirAll(h.options.AuditDir, 0o700); err != nil {
			return fmt.Errorf("make --audit-dir: %w", err)
		}
	}
	port := h.gateway.Addr().(*net.TCPAddr).Port
	if last := h.dir.GatewayPort(); last != 0 && last != port {
		h.options.Log.Info("The gateway has moved, so run 'atoll kubeconfig' again for each member that you use", "from", last, "to", port)
	}
	if err := h.dir.SetGatewayPort(port); err != nil {
		return err
	}
	return h.dir.SetPort(h.listener.Addr().(*net.TCPAddr).Port)
}

func (h *Hub) start(ctx context.Context) error {
	starts, starting := errgroup.WithContext(ctx)
	starts.Go(func() error { return h.members.await(starting, h.startSandbox) })
	starts.Go(func() error {
		if err := h.server.await(starting, h.startServer); err != nil {
			return err
		}
		return install(starting, h.loopback, h.options.Etcd == nil)
	})
	if err := starts.Wait(); err != nil {
		return err
	}
	if err := h.sandbox.Join(ctx, h.loopback); err != nil {
		return err
	}
	if err := h.controllers.await(ctx, h.startGateway); err != nil {
		return err
	}
	h.controllers.run(func(ctx context.Context) error { return lifecycle.Run(ctx, h.loopback) })
	if h.options.Controllers {
		h.controllers.run(func(ctx context.Context) error { return runControllers(ctx, h.loopback, h.options) })
	}
	if err := h.writeKubeconfig(); err != nil {
		return err
	}
	h.controllers.run(h.followRenewals)
	return nil
}

func (h *Hub) startServer(ctx context.Context) (err error) {
	prefix := h.dir.Prefix() + "/hub"
	var hosts []string
	h.url, hosts = reachedAt(h.options, h.listener.Addr().(*net.TCPAddr))
	h.authority, err = auth.Open(ctx, h.store.Client(), prefix, auth.Options{Hosts: hosts, RevokeAdmin: h.options.RevokeAdmin, Log: h.options.Log})
	if err != nil {
		return err
	}
	config := apiserver.Config{
		Name: hubContext, Listener: h.listener, Storage: h.store.Transport(), Prefix: prefix,
		Resources: builtin.Hub(), Access: h.authority.Access,
	}
	if h.options.AuditDir != "" {
		config.AuditLog = filepath.Join(h.options.AuditDir, hubContext+".log")
	}
	server, err := apiserver.Start(ctx, config)
	if err != nil {
		return err
	}
	h.server.run(func(context.Context) error { return cmp.Or(server.Wait(), errors.New("the hub's API server stopped")) })
	h.loopback = rest.CopyConfig(server.Loopback())
	h.loopback.QPS, h.loopback.UserAgent = -1, "atoll"
	return nil
}

func (h *Hub) startSandbox(ctx context.Context) (err error) {
	h.sandbox, err = sandbox.Start(ctx, sandbox.Options{
		Count: h.options.Sandbox, Store: h.store, Prefix: h.dir.Prefix(), Shared: h.options.Etcd != nil,
		RevokeAdmin: h.options.RevokeAdmin, AuditDir: h.options.AuditDir, Log: h.options.Log,
	})
	if err == nil {
		h.members.run(func(context.Context) error { return h.sandbox.Wait() })
	}
	return err
}

func (h *Hub) stop() {
	if h.options.OnStop != nil {
		h.options.OnStop()
	}
	if h.store != nil {
		broken, release := h.store.Guard(context.Background())
		defer release(nil)
		h.controllers.stop(broken.Done())
		h.dir.RemoveKubeconfig()
		h.members.stop(broken.Done())
		h.server.stop(broken.Done())
		h.store.Close()
	}
	for _, listener := range []net.Listener{h.listener, h.gateway} {
		if listener != nil {
			_ = listener.Close() // its server has closed it, if it got that far
		}
	}
	h.dir.Close()
}

// Kubeconfig is the path of the administrator's kubeconfig.
func (h *Hub) Kubeconfig() string { return h.dir.Kubeconfig() }

// URL is where this machine reaches the hub.
func (h *Hub) URL() string { return h.url }

// Loopback is how the controllers reach the hub.
func (h *Hub) Loopback() *rest.Config { return h.loopback }

// Usage is that of the hub's etcd.
func (h *Hub) Usage() (used, quota int64) { return h.store.Usage() }

// Members names the simulated members, which are contexts of the kubeconfig.
func (h *Hub) Members() []string {
	var names []string
	for _, member := range h.sandbox.Members() {
		names = append(names, member.Name)
	}
	return names
}

// Wait returns when all has stopped, with the failure that stopped it, if any.
func (h *Hub) Wait() error {
	<-h.stopped
	return h.err
}
