package apiserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/apiserver/openapi"
	"github.com/atoll-fleet/atoll/internal/inmemory"
)

const (
	startTimeout = time.Minute
	// drainTimeout is how long requests other than watches may go on once the server is told to stop.
	drainTimeout = 5 * time.Second
)

// Server is a running API server.
type Server struct {
	config   Config
	env      *Env
	access   Access
	pipes    *inmemory.Listener
	loopback *rest.Config
	generic  *server.GenericAPIServer
	// closers release what build acquired, last first.
	closers []func()

	done chan struct{}
	err  error
}

// Start returns once the server is ready and has the namespaces default and kube-system. It stops when ctx ends.
func Start(ctx context.Context, config Config) (*Server, error) {
	if config.Listener == nil || config.Access == nil || config.Prefix == "" {
		return nil, fmt.Errorf("API server %s needs a listener, access rules and a prefix in etcd", config.Name)
	}
	s := &Server{config: config, pipes: inmemory.Listen(net.Pipe), done: make(chan struct{})}
	s.closers = append(s.closers, func() { _ = config.Listener.Close() }) // it may be closed already
	if err := s.build(ctx); err != nil {
		s.close()
		return nil, fmt.Errorf("start API server %s: %w", config.Name, err)
	}

	running, stop := context.WithCancelCause(ctx)
	ready := make(chan struct{})
	go func() {
		defer close(s.done)
		defer s.close()
		s.run(running, stop, ready)
		if ctx.Err() == nil {
			s.err = fmt.Errorf("API server %s: %w", config.Name, context.Cause(running))
		}
	}()
	if err := s.prepare(running); err != nil {
		stop(err)
		<-s.done
		return nil, fmt.Errorf("start API server %s: %w", config.Name, context.Cause(running))
	}
	close(ready)
	return s, nil
}

// Loopback returns the configuration of a client that may do anything. It reaches the server in
// memory, whatever becomes of the Listener, and so is of no use to another process. Its writes are not audited.
func (s *Server) Loopback() *rest.Config { return rest.CopyConfig(s.loopback) }

// Informers are shared with the server's own parts, and never resync. Call Start after asking for more.
func (s *Server) Informers() informers.SharedInformerFactory { return s.env.Informers }

// Wait returns when the server has stopped: nil if that is because its context ended.
func (s *Server) Wait() error {
	<-s.done
	return s.err
}

func (s *Server) close() {
	for i := len(s.closers) - 1; i >= 0; i-- {
		s.closers[i]()
	}
}

// build puts the server together, but answers no request yet.
func (s *Server) build(ctx context.Context) error {
	backend, err := openBackend(ctx, s.config)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, backend.close)

	s.loopback = loopbackConfig(s.pipes, rand.Text())
	client, err := kubernetes.NewForConfig(s.loopback)
	if err != nil {
		return err
	}
	s.env = &Env{
		Client: client, Informers: informers.NewSharedInformerFactory(client, 0),
		stores: map[schema.GroupResource]*registry.Store{},
	}
	if s.access, err = s.config.Access(s.env); err != nil {
		return err
	}
	if s.access.Certificate == nil || s.access.Authenticator == nil || s.access.Authorizer == nil {
		return errors.New("its access rules need a certificate, an authenticator and an authorizer")
	}

	config, err := s.genericConfig(backend)
	if err != nil {
		return err
	}
	completed := (&extensions.Config{GenericConfig: config, ExtraConfig: extensions.ExtraConfig{
		CRDRESTOptionsGetter: backend.customResources(),
		MasterCount:          1,
		ServiceResolver:      webhook.NewDefaultServiceResolver(),
		AuthResolverWrapper:  func(r webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver { return r },
	}}).Complete()
	config.EnableDiscovery = true // Complete leaves it to an aggregator, and there is none
	custom, err := completed.New(server.NewEmptyDelegate())
	if err != nil {
		return err
	}
	s.generic = custom.GenericAPIServer

	resources := append(append([]Resource{}, s.config.Resources...), s.access.Resources...)
	served, err := newCatalog(s.env, backend, resources, s.access.Subresources)
	if err != nil {
		return err
	}
	if err := served.install(s.generic, &config.Config); err != nil {
		return err
	}
	crds := custom.Informers.Apiextensions().V1().CustomResourceDefinitions()
	if err := listCustomGroups(s.generic.DiscoveryGroupManager, crds, served.groups()); err != nil {
		return err
	}
	documents := openapi.NewHandler(s.generic.Handler.GoRestfulContainer, crds.Lister(), config.EffectiveVersion.Info().GitVersion)
	s.generic.Handler.NonGoRestfulMux.Handle("/openapi/v2", documents)
	s.generic.Handler.NonGoRestfulMux.Handle("/openapi/v3", documents)
	s.generic.Handler.NonGoRestfulMux.HandlePrefix("/openapi/v3/", documents)
	return nil
}

func (s *Server) genericConfig(backend *backend) (*server.RecommendedConfig, error) {
	c := server.NewRecommendedConfig(extensions.Codecs)
	c.ExternalAddress = s.config.Listener.Addr().String()
	c.EffectiveVersion = newVersion()
	c.LoopbackClientConfig = s.Loopback()
	c.MergedResourceConfig = extensions.DefaultAPIResourceConfigSource()
	c.RESTOptionsGetter = backend.definitions()
	c.OpenAPIV3Config = openapi.ForCustomResources()
	c.SkipOpenAPIInstallation = true
	c.EnableProfiling = false
	c.StorageObjectCountTracker = nil
	// This hook ends the whole process if the server is stopped early. Readiness waits for the same informer through discovery.
	c.DisabledPostStartHooks.Insert("crd-informer-synced")
	c.AddReadyzChecks(healthz.NamedCheck("etcd", func(r *http.Request) error { return backend.check(r.Context()) }))

	c.Authentication.Authenticator = authenticate(s.access.Authenticator)
	c.Authentication.APIAudiences = s.access.Audiences
	c.Authorization.Authorizer = authorize(s.access.Authorizer)
	var err error
	if c.AdmissionControl, err = s.admission(sets.New(systemNamespaces()...)); err != nil {
		return nil, err
	}
	if s.config.AuditLog != "" {
		closeLog, err := auditWrites(&c.Config, s.config.AuditLog)
		if err != nil {
			return nil, err
		}
		s.closers = append(s.closers, closeLog)
	}
	return c, nil
}

// run serves the loopback clients, and the Listener once ready is closed, until ctx ends.
func (s *Server) run(ctx context.Context, stop context.CancelCauseFunc, ready <-chan struct{}) {
	s.generic.PrepareRun()
	requests, endRequests := context.WithCancel(context.Background())
	inner := newHTTPServer(requests, s.generic.Handler)
	outer := newHTTPServer(requests, withWarning(s.generic.Handler, s.config.Warning))
	go func() { stop(inner.Serve(s.pipes)) }()
	go func() {
		select {
		case <-ready:
			stop(serveTLS(outer, s.config.Listener, s.access.Certificate))
		case <-ctx.Done():
		}
	}()
	// The library's own Run needs to own the listener, and would tell systemd that the whole process is ready.
	s.generic.RunPostStartHooks(ctx)
	<-ctx.Done()

	impatience := time.AfterFunc(drainTimeout, endRequests)
	s.generic.NonLongRunningRequestWaitGroup.Wait()
	impatience.Stop()
	endRequests()
	shutDown(outer)
	shutDown(inner)
	s.generic.Destroy()
}

// prepare does what must be done before any client comes.
func (s *Server) prepare(ctx context.Context) error {
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s.env.Informers.Start(ctx.Done())
	if err := createSystemNamespaces(starting, s.env.Client); err != nil {
		return err
	}
	if err := createInitial(starting, s.env, s.config.Resources); err != nil {
		return err
	}
	if err := finishEstablishing(starting, s.loopback); err != nil {
		return err
	}
	if s.access.Prepare != nil {
		if err := s.access.Prepare(ctx); err != nil {
			return err
		}
		s.env.Informers.Start(ctx.Done())
	}
	if err := s.env.Informers.WaitForCacheSyncWithContext(starting).AsError(); err != nil {
		return err
	}
	var notReady error
	err := wait.PollUntilContextCancel(starting, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		_, notReady = s.env.Client.Discovery().RESTClient().Get().AbsPath("/readyz").DoRaw(ctx)
		return notReady == nil, nil
	})
	return errors.Join(err, notReady)
}
