// Package etcd gives the embedded hub its storage: an etcd inside the process,
// which has no port, or a connection to the user's own cluster.
package etcd

import (
	"context"
	"net"
	"sync"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/server/egressselector"
	"k8s.io/apiserver/pkg/storage/storagebackend"
)

// Store is a way to reach an etcd. Make one with Start, Connect or Attach.
type Store struct {
	transport storagebackend.TransportConfig
	client    *clientv3.Client
	server    *server // nil if another process runs the etcd
	closeOnce sync.Once
}

// dialed returns a store whose connections all come from dial.
func dialed(dial func(context.Context) (net.Conn, error)) (*Store, error) {
	// The name is never resolved. It is unique because the API server library
	// keeps one compactor for each endpoint in the process.
	endpoints := []string{"http://" + uuid.NewString() + ".invalid"}
	client, err := clientv3.New(clientv3.Config{
		Endpoints:   endpoints,
		Logger:      zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) })},
	})
	if err != nil {
		return nil, err
	}
	return &Store{client: client, transport: storagebackend.TransportConfig{
		ServerList:     endpoints,
		TracerProvider: noop.NewTracerProvider(),
		EgressLookup: func(egressselector.NetworkContext) (utilnet.DialFunc, error) {
			return func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }, nil
		},
	}}, nil
}

// Transport tells an API server how to reach the store.
func (s *Store) Transport() storagebackend.TransportConfig { return s.transport }

// Client is shared by all callers, and is closed with the store.
func (s *Store) Client() *clientv3.Client { return s.client }

// Usage gives the bytes that hold data, and the most that there may be. Both are 0 for an etcd that another process runs.
func (s *Store) Usage() (used, quota int64) {
	if s.server == nil {
		return 0, 0
	}
	return s.server.etcd.Server.Backend().SizeInUse(), s.server.options.Quota
}

// Guard returns a context that also ends when an embedded etcd cannot go on, as on a full disk.
// Its cause then says why.
func (s *Store) Guard(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if s.server != nil {
		forget := context.AfterFunc(s.server.failure, func() { cancel(s.Err()) })
		context.AfterFunc(ctx, func() { forget() })
	}
	return ctx, cancel
}

// Err says why an embedded etcd cannot go on, or returns nil.
func (s *Store) Err() error {
	if s.server == nil {
		return nil
	}
	return context.Cause(s.server.failure)
}

// Close ends the connection and stops an embedded etcd. Stop the API servers
// that use the store first.
func (s *Store) Close() {
	s.closeOnce.Do(func() {
		_ = s.client.Close() // it reports only that its own context was cancelled
		if s.server != nil {
			s.server.stop()
		}
	})
}
