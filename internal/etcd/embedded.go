package etcd

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/test/bufconn"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/server/egressselector"
	"k8s.io/apiserver/pkg/storage/storagebackend"
)

// Options adjust an embedded etcd. The zero value suits a real hub.
type Options struct {
	// NoSync skips fsync, for data that need not outlive the process.
	NoSync bool
}

// pipeBytes is allocated twice for each connection, and an API server opens
// one for every kind.
const pipeBytes = 16 << 10

type server struct {
	etcd *embed.Etcd
	grpc *grpc.Server
}

// Start runs an etcd on the data in dir, which it creates if need be, and
// returns when it serves. ctx limits only the start: the etcd runs until Close.
func Start(ctx context.Context, dir string, opts Options) (*Store, error) {
	cfg := embed.NewConfig()
	cfg.Dir = dir
	cfg.ListenClientUrls, cfg.ListenPeerUrls = nil, nil
	cfg.TickMs, cfg.ElectionMs = 20, 100
	cfg.UnsafeNoFsync = opts.NoSync
	cfg.WatchProgressNotifyInterval = 5 * time.Second
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	e, err := embed.StartEtcd(cfg)
	if err != nil {
		return nil, fmt.Errorf("start etcd in %s: %w", dir, err)
	}
	select {
	case <-e.Server.ReadyNotify():
	case <-ctx.Done():
		e.Close()
		return nil, context.Cause(ctx)
	}

	// Without the policy, the server drops the API servers' connections for pinging too often.
	srv := &server{etcd: e, grpc: v3rpc.Server(e.Server, nil, nil,
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}))}
	pipe := bufconn.Listen(pipeBytes)
	go func() { _ = srv.grpc.Serve(pipe) }() // it returns when stopped

	// The name is never resolved. It is unique because the API server library
	// keeps one compactor for each endpoint in the process.
	endpoints := []string{"http://" + uuid.NewString() + ".invalid"}
	client, err := clientv3.New(clientv3.Config{
		Endpoints: endpoints,
		Logger:    zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return pipe.DialContext(ctx)
		})},
	})
	if err != nil {
		srv.stop()
		return nil, fmt.Errorf("connect to the embedded etcd: %w", err)
	}
	return &Store{client: client, server: srv, transport: storagebackend.TransportConfig{
		ServerList:     endpoints,
		TracerProvider: noop.NewTracerProvider(),
		EgressLookup: func(egressselector.NetworkContext) (utilnet.DialFunc, error) {
			return func(ctx context.Context, _, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }, nil
		},
	}}, nil
}

func (s *server) stop() {
	s.grpc.Stop()
	s.etcd.Close()
}
