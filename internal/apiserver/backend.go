package apiserver

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/server/egressselector"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/feature"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/utils/clock"
)

const etcdTimeout = 20 * time.Second

// backend is a server's one connection to etcd. The library would open one for every resource.
type backend struct {
	client    *clientv3.Client
	prefix    string
	compactor interface {
		etcd3.Compactor
		Stop()
	}
}

func openBackend(ctx context.Context, config Config) (*backend, error) {
	client, err := dialEtcd(config.Storage)
	if err != nil {
		return nil, fmt.Errorf("connect to etcd: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	if _, err := client.Get(ctx, path.Join(config.Prefix, "health")); err != nil {
		_ = client.Close() // the first error says more
		return nil, fmt.Errorf("reach etcd at %s: %w", strings.Join(config.Storage.ServerList, ", "), err)
	}
	// Until this check is done, watch caches refuse streaming lists. With an old etcd they always do, and clients fall back.
	checker := feature.DefaultFeatureSupportChecker
	checker.CheckClient(client.Ctx(), client, storage.RequestWatchProgress)
	_ = wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, time.Second, true, func(context.Context) (bool, error) {
		return checker.Supports(storage.RequestWatchProgress), nil
	})
	// Every server runs a compactor. They take turns through a key in etcd, so history is kept for at least one interval.
	compactor := etcd3.NewCompactor(client, cmp.Or(config.compactEvery, storagebackend.DefaultCompactInterval), clock.RealClock{}, nil)
	return &backend{client: client, prefix: config.Prefix, compactor: compactor}, nil
}

func dialEtcd(config storagebackend.TransportConfig) (*clientv3.Client, error) {
	options := clientv3.Config{
		Endpoints:            config.ServerList,
		DialKeepAliveTime:    30 * time.Second,
		DialKeepAliveTimeout: 10 * time.Second,
		Logger:               zap.NewNop(), // errors reach the caller
	}
	if config.CertFile != "" || config.KeyFile != "" || config.TrustedCAFile != "" {
		var err error
		files := transport.TLSInfo{CertFile: config.CertFile, KeyFile: config.KeyFile, TrustedCAFile: config.TrustedCAFile}
		if options.TLS, err = files.ClientConfig(); err != nil {
			return nil, err
		}
	}
	if config.EgressLookup != nil {
		dial, err := config.EgressLookup(egressselector.Etcd.AsNetworkContext())
		if err != nil {
			return nil, err
		}
		options.DialOptions = append(options.DialOptions, grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return dial(ctx, "tcp", address)
		}))
	}
	return clientv3.New(options)
}

func (b *backend) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storagebackend.DefaultReadinessTimeout)
	defer cancel()
	_, err := b.client.Get(ctx, path.Join(b.prefix, "health"))
	return err
}

func (b *backend) close() {
	b.compactor.Stop()
	_ = b.client.Close() // it reports only that its own context ended
}
