// Package embedded starts in-process API servers for tests. They need nothing but Go.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/auth"
	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/etcd"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// Server is a running API server with an administrator.
type Server struct {
	*apiserver.Server
	// Config, Client and the file Kubeconfig reach the Listener as the administrator.
	// If the caller gave its own Access, they only know the address.
	Config     *rest.Config
	Client     kubernetes.Interface
	Kubeconfig string
	// Etcd is nil if the caller gave its own Storage.
	Etcd *etcd.Store

	cleanup []func() error
}

// The libraries' log is global, and may be set only before anything uses it.
var silence = sync.OnceFunc(func() {
	if os.Getenv("ATOLL_TEST_KLOG") == "" {
		klog.SetLogger(logr.Discard())
	}
})

// Start is Run for a server that stops when the test ends.
func Start(tb testing.TB, config apiserver.Config) *Server {
	tb.Helper()
	s, err := Run(config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := s.Stop(); err != nil {
			tb.Error(err)
		}
	})
	return s
}

// Run starts a server that a package's tests can share. It fills in what config leaves out: a temporary
// etcd, a loopback port, a member's kinds, and the real access rules. The libraries' log is discarded
// unless ATOLL_TEST_KLOG is set.
func Run(config apiserver.Config) (*Server, error) {
	silence()
	s := &Server{}
	if err := s.start(config); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

// Stop ends the server and removes what Run made. It may be called again.
func (s *Server) Stop() error {
	var err error
	for i := len(s.cleanup) - 1; i >= 0; i-- {
		err = errors.Join(err, s.cleanup[i]())
	}
	s.cleanup = nil
	return err
}

func (s *Server) start(config apiserver.Config) error {
	dir, err := os.MkdirTemp("", "embedded-")
	if err != nil {
		return err
	}
	s.cleanup = append(s.cleanup, func() error { return os.RemoveAll(dir) })
	config.Name = cmp.Or(config.Name, "test")
	config.Prefix = cmp.Or(config.Prefix, "/"+config.Name)
	if config.Resources == nil {
		config.Resources = builtin.Member()
	}
	if len(config.Storage.ServerList) == 0 {
		if s.Etcd, err = etcd.Start(context.Background(), filepath.Join(dir, "etcd"), etcd.Options{NoSync: true}); err != nil {
			return err
		}
		s.cleanup = append(s.cleanup, func() error { s.Etcd.Close(); return nil })
		config.Storage = s.Etcd.Transport()
	}
	s.Config = &rest.Config{QPS: -1}
	if config.Access == nil {
		if config.Access, err = s.openAuthority(config.Prefix); err != nil {
			return err
		}
	}
	if config.Listener == nil {
		if config.Listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return err
		}
	}
	s.Config.Host = "https://" + config.Listener.Addr().String()

	ctx, cancel := context.WithCancel(context.Background())
	if s.Server, err = apiserver.Start(ctx, config); err != nil {
		cancel()
		return err
	}
	s.cleanup = append(s.cleanup, func() error { cancel(); return s.Wait() })
	if s.Client, err = kubernetes.NewForConfig(s.Config); err != nil {
		return err
	}
	s.Kubeconfig = filepath.Join(dir, "kubeconfig")
	return kube.WriteKubeconfig(s.Kubeconfig, config.Name, s.Config)
}

func (s *Server) openAuthority(prefix string) (func(*apiserver.Env) (apiserver.Access, error), error) {
	if s.Etcd == nil {
		return nil, errors.New("a server on the caller's own etcd needs the caller's Access too")
	}
	authority, err := auth.Open(context.Background(), s.Etcd.Client(), prefix, auth.Options{})
	if err != nil {
		return nil, err
	}
	admin := authority.Admin()
	s.Config.TLSClientConfig = rest.TLSClientConfig{CAData: admin.CA, CertData: admin.Certificate, KeyData: admin.Key}
	return authority.Access, nil
}
